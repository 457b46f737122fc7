"""The rotated ops of ``detectron2.layers``. Angles are counter-clockwise degrees."""

from contextlib import ExitStack

import torch
from torch import Tensor

from .. import box_iou, convert, nms
from ..functional._feature_maps import OutputSize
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
    converted: Tensor = convert(boxes.detach(), "detectron2", "xywha")
    return converted


def pairwise_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """The ``(N, M)`` IoUs of ``(N, 5)`` and ``(M, 5)`` boxes, with no gradient.

    >>> pairwise_iou_rotated(torch.tensor([[0.0, 0, 4, 2, 90]]), torch.tensor([[0.0, 0, 2, 2, 0]]))
    tensor([[0.5000]])
    """
    ratios: Tensor = box_iou(_ours(boxes1), _ours(boxes2))
    return ratios


def nms_rotated(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The indices of the kept boxes, best first."""
    keep: Tensor = nms(_ours(boxes), scores, iou_threshold)
    return keep


def batched_nms_rotated(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """:func:`nms_rotated` in which only boxes with equal ``idxs`` suppress each other."""
    keep: Tensor = nms(_ours(boxes), scores, iou_threshold, labels=idxs)
    return keep


def roi_align_rotated(
    input: Tensor, rois: Tensor, output_size: OutputSize, spatial_scale: float, sampling_ratio: int
) -> Tensor:
    """:func:`rotated_ops.rroi_align` of ``(K, 6)`` RoIs."""
    images, boxes = split_rois(rois)
    return align(input, torch.cat([images, _ours(boxes)], dim=1), output_size, spatial_scale, sampling_ratio)


class ROIAlignRotated(RRoIAlign):
    """:func:`roi_align_rotated` as a module. Call it with ``(input, rois)``."""

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:  # type: ignore[override]
        return roi_align_rotated(input, rois, self.output_size, self.spatial_scale, self.sampling_ratio)


def patch() -> ExitStack:
    """Makes detectron2, and all code that has imported these ops from it, use ours. Call it after the imports.

    Models that are built already switch too.

    Returns:
        A context manager. Leaving it, or calling its ``close()``, switches back.
    """
    return swap_into("detectron2.layers", [globals()[name] for name in __all__ if name != "patch"])
