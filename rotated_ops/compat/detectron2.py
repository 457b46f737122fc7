"""The rotated ops of ``detectron2.layers``. Angles are counter-clockwise degrees.

``torch.jit.script`` takes all of them. It cannot read our public functions, so a script calls their operators, and
loads wherever ``rotated_ops`` has been imported.
"""

import math
from contextlib import ExitStack

import torch
from torch import Tensor

from .. import box_iou, convert, nms
from ..nn import RRoIAlign
from ._patching import swap_into
from ._pooling import align, split_rois

__all__ = [
    "ROIAlignRotated",
    "batched_nms_rotated",
    "nms_rotated",
    "pairwise_iou_rotated",
    "patch",
    "roi_align_rotated",
]


def _ours(boxes: Tensor) -> Tensor:
    if torch.jit.is_scripting():
        wide = boxes.detach().double() if boxes.dtype == torch.float64 else boxes.detach().float()
        return torch.cat([wide[:, :-1], wide[:, -1:] * (-math.pi / 180)], dim=1)
    return convert(boxes.detach(), "detectron2", "xywha")


def _nms(boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float) -> Tensor:
    if torch.jit.is_scripting():
        keep: Tensor = torch.ops.rotated_ops.nms(_ours(boxes), scores, labels, threshold, "iou", None, math.pi, False)
        return keep
    return nms(_ours(boxes), scores, threshold, labels=labels)


def pairwise_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """The ``(N, M)`` IoUs of ``(N, 5)`` and ``(M, 5)`` boxes, with no gradient.

    >>> pairwise_iou_rotated(torch.tensor([[0.0, 0, 4, 2, 90]]), torch.tensor([[0.0, 0, 2, 2, 0]]))
    tensor([[0.5000]])
    """
    if torch.jit.is_scripting():
        ratios: Tensor = torch.ops.rotated_ops.box_iou(_ours(boxes1), _ours(boxes2), "iou", False)
        return ratios
    return box_iou(_ours(boxes1), _ours(boxes2))


def nms_rotated(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The indices of the kept boxes, best first."""
    return _nms(boxes, scores, None, iou_threshold)


def batched_nms_rotated(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """:func:`nms_rotated` in which only boxes with equal ``idxs`` suppress each other."""
    return _nms(boxes, scores, idxs, iou_threshold)


def roi_align_rotated(
    input: Tensor, rois: Tensor, output_size: int | tuple[int, int], spatial_scale: float, sampling_ratio: int
) -> Tensor:
    """:func:`rotated_ops.rroi_align` of ``(K, 6)`` RoIs."""
    if torch.jit.is_scripting():
        bins = [output_size, output_size] if isinstance(output_size, int) else list(output_size)
        options = [spatial_scale], torch.jit.annotate(list[float], []), max(sampling_ratio, 0), False
        pooled: Tensor = torch.ops.rotated_ops.rroi_align([input], _ours(rois), bins, *options)
        return pooled
    images, boxes = split_rois(rois)
    return align(input, torch.cat([images, _ours(boxes)], dim=1), output_size, spatial_scale, sampling_ratio)


class ROIAlignRotated(RRoIAlign):
    """:func:`roi_align_rotated` as a module. Call it with ``(input, rois)``."""

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:  # type: ignore[override]
        return roi_align_rotated(input, rois, self.output_size, float(self.spatial_scale), self.sampling_ratio)  # type: ignore[arg-type]


def patch() -> ExitStack:
    """Makes detectron2, and all code that has imported these ops from it, use ours. Call it after the imports.

    Models that are built already switch too.

    Returns:
        A context manager. Leaving it, or calling its ``close()``, switches back.
    """
    return swap_into("detectron2.layers", [globals()[name] for name in __all__ if name != "patch"])
