"""The rotated ops of ``mmcv.ops``. Angles are radians, and quadrilaterals are rows of eight numbers."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn

from .._checks import check_shape, positive_number
from ..containment import points_in_quads
from ..corners import min_area_box, to_corners
from ..overlap import box3d_iou, box_iou, quad_iou
from ..pooling import OutputSize
from ..suppression import nms, quad_nms
from ._patching import swap_into
from ._pooling import align, split_rois

__all__ = [
    "RoIAlignRotated",
    "box_iou_quadri",
    "box_iou_rotated",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "min_area_polygons",
    "nms_quadri",
    "nms_rotated",
    "patch",
    "points_in_polygons",
    "roi_align_rotated",
]


def _ours(boxes: Tensor, clockwise: bool) -> Tensor:
    boxes = boxes.detach()
    return boxes if clockwise else torch.cat([boxes[..., :4], -boxes[..., 4:]], dim=-1)


def _points(name: str, rows: Tensor, count: int = 4) -> Tensor:
    check_shape(name, rows, rows.ndim == 2 and rows.shape[1] == 2 * count, f"(N, {2 * count})")
    return rows.detach().reshape(rows.shape[0], count, 2)


def _kept(dets: Tensor, scores: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([dets.index_select(0, keep), scores.index_select(0, keep).unsqueeze(1)], dim=1), keep


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: str = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """:func:`rotated_ops.box_iou`, with no gradient: assigners use its results as targets."""
    ratios: Tensor = box_iou(_ours(bboxes1, clockwise), _ours(bboxes2, clockwise), mode=mode, aligned=aligned)
    return ratios


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: str = "iou", aligned: bool = False) -> Tensor:
    """:func:`rotated_ops.quad_iou` of ``(N, 8)`` and ``(M, 8)``."""
    ratios: Tensor = quad_iou(_points("bboxes1", bboxes1), _points("bboxes2", bboxes2), mode=mode, aligned=aligned)
    return ratios


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """The differentiable ``(B, N)`` IoUs of pairs of ``(B, N, 5)`` boxes."""
    ratios: Tensor = box_iou(box1, box2, aligned=True)
    return ratios


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """The differentiable ``(B, N)`` IoUs of pairs of ``(B, N, 7)`` boxes."""
    ratios: Tensor = box3d_iou(box3d1, box3d2, aligned=True)
    return ratios


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """The kept boxes with their scores, of shape ``(K, 6)``, and their indices.

    >>> nms_rotated(torch.tensor([[0.0, 0, 8, 4, 0], [1, 0, 8, 4, 0]]), torch.tensor([1.0, 2]), 0.5)
    (tensor([[1., 0., 8., 4., 0., 2.]]), tensor([1]))
    """
    return _kept(dets, scores, nms(_ours(dets, clockwise), scores, iou_threshold, labels=labels))


def nms_quadri(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The kept quadrilaterals with their scores, of shape ``(K, 9)``, and their indices."""
    return _kept(dets, scores, quad_nms(_points("dets", dets), scores, iou_threshold, labels=labels))


def min_area_polygons(pointsets: Tensor) -> Tensor:
    """The ``(N, 8)`` corners of the smallest box around each set of nine points, from ``(N, 18)``."""
    corners: Tensor = to_corners(min_area_box(_points("pointsets", pointsets, 9)))
    return corners.flatten(1)


def points_in_polygons(points: Tensor, polygons: Tensor) -> Tensor:
    """Of ``(P, 2)`` and ``(N, 8)``: ``(P, N)`` in float32, with 1 where the point lies in or on the quadrilateral."""
    inside: Tensor = points_in_quads(points, _points("polygons", polygons))
    return inside.float()


def roi_align_rotated(
    input: Tensor,
    rois: Tensor,
    output_size: OutputSize,
    spatial_scale: float,
    sampling_ratio: int = 0,
    aligned: bool = True,
    clockwise: bool = False,
) -> Tensor:
    """:func:`rotated_ops.rroi_align` of ``(K, 6)`` RoIs, which here turn counter-clockwise by default.

    ``aligned=False`` moves them by half a cell, and makes each side at least one cell.
    """
    images, boxes = split_rois(rois)
    boxes = _ours(boxes, clockwise)
    if not aligned:
        cells, spatial_scale = boxes[:, :4] * positive_number("spatial_scale", spatial_scale), 1.0
        boxes = torch.cat([cells[:, :2] + 0.5, cells[:, 2:].clamp(min=1), boxes[:, 4:]], dim=1)
    return align(input, torch.cat([images, boxes], dim=1), output_size, spatial_scale, sampling_ratio)


class RoIAlignRotated(nn.Module):
    """:func:`roi_align_rotated` as a module. Call it with ``(input, rois)``.

    ``out_size`` and ``sample_num`` are the older names of ``output_size`` and ``sampling_ratio``.
    """

    def __init__(
        self,
        output_size: OutputSize | None = None,
        spatial_scale: float | None = None,
        sampling_ratio: int = 0,
        aligned: bool = True,
        clockwise: bool = False,
        *,
        out_size: OutputSize | None = None,
        sample_num: int | None = None,
    ) -> None:
        super().__init__()
        size = out_size if output_size is None else output_size
        if size is None or None not in (output_size, out_size):
            raise TypeError("output_size: expected either it or out_size")
        if sampling_ratio and sample_num is not None:
            raise TypeError("sampling_ratio: expected either it or sample_num")
        # mmdet's RoI extractors read this as a pair.
        self.output_size = tuple(size) if isinstance(size, (tuple, list)) else (size, size)
        self.spatial_scale = positive_number("spatial_scale", spatial_scale)
        self.sampling_ratio = sampling_ratio if sample_num is None else sample_num
        self.aligned = aligned
        self.clockwise = clockwise

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:
        options = self.spatial_scale, self.sampling_ratio, self.aligned, self.clockwise
        return roi_align_rotated(input, rois, self.output_size, *options)

    def extra_repr(self) -> str:
        names = "output_size", "spatial_scale", "sampling_ratio", "aligned", "clockwise"
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


def patch() -> ExitStack:
    """Makes ``mmcv.ops``, and all code that has imported these ops from it, use ours. Call it after the imports.

    Models that are built already switch too.

    Returns:
        A context manager. Leaving it, or calling its ``close()``, switches back.
    """
    return swap_into("mmcv.ops", [globals()[name] for name in __all__ if name != "patch"])
