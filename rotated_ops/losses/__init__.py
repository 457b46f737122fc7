"""Differentiable losses for detectors of rotated boxes.

Each box loss takes ``pred`` and ``target`` of shape ``(..., 5)``, which broadcast, and a ``reduction`` of ``"none"``,
``"mean"`` or ``"sum"``. The mean of no boxes is 0. With its default options, each but KFIoU is 0 for equal rectangles,
however they are written, and each is at least 1 if a box is empty.

ProbIoU, KLD, GWD and KFIoU treat a box as a Gaussian, so they pull boxes together from afar, and cannot tell a square's
angle. The distance D of KLD and GWD counts as at most 10³⁰.

Boxes' angles are radians everywhere. Only :func:`angle_loss` and :func:`selection_loss`, which read AS-RPN's maps, take
angles in half turns, that is, radians divided by π.
"""

from .box_loss import diou_loss, giou_loss, gwd_loss, iou_loss, kfiou_loss, kld_loss, probiou_loss
from .convex import convex_giou_loss
from .proposals import angle_loss, location_loss, multitask_loss, selection_loss, shape_loss

__all__ = [
    "angle_loss",
    "convex_giou_loss",
    "diou_loss",
    "giou_loss",
    "gwd_loss",
    "iou_loss",
    "kfiou_loss",
    "kld_loss",
    "location_loss",
    "multitask_loss",
    "probiou_loss",
    "selection_loss",
    "shape_loss",
]
