"""Differentiable losses for detectors of rotated boxes.

Each box loss takes ``pred`` and ``target`` of shape ``(..., 5)``, which broadcast, and a ``reduction`` of ``"none"``,
``"mean"`` or ``"sum"``. The mean of no boxes is 0. A loss is 0 for equal rectangles, however they are written,
and at least 1 if a box is empty. ProbIoU, KLD and GWD treat a box as a Gaussian, so they pull boxes together from
afar, and cannot tell a square's angle. The distance D of KLD and GWD counts as at most 10³⁰.
"""

from .box_loss import diou_loss, giou_loss, gwd_loss, iou_loss, kld_loss, probiou_loss
from .proposals import angle_loss, location_loss, multitask_loss, selection_loss, shape_loss

__all__ = [
    "angle_loss",
    "diou_loss",
    "giou_loss",
    "gwd_loss",
    "iou_loss",
    "kld_loss",
    "location_loss",
    "multitask_loss",
    "probiou_loss",
    "selection_loss",
    "shape_loss",
]
