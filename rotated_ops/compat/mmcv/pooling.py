"""mmcv's pooling of rotated regions."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from ..._core.checks import check_shape, geometry_dtype, positive_number
from ...functional._feature_maps import OutputSize
from ...functional.align_features import align_features
from ...functional.rroi_align import turn_channels
from .._pooling import align, split_rois
from ._arguments import as_boxes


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
    boxes = as_boxes(boxes, clockwise)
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


def riroi_align_rotated(
    features: Tensor,
    rois: Tensor,
    out_size: OutputSize,
    spatial_scale: float,
    num_samples: int = 0,
    num_orientations: int = 8,
    clockwise: bool = False,
) -> Tensor:
    """ReDet's pooling: :func:`roi_align_rotated` with ``aligned=False``, whose channels turn with each RoI.

    See ``orientations`` in :func:`rotated_ops.rroi_align`.
    """
    pooled = roi_align_rotated(features, rois, out_size, spatial_scale, num_samples, False, clockwise)
    # mmcv turns the channels by the angle as it is given, whichever way that counts.
    return turn_channels(pooled, rois[:, 5].detach(), num_orientations)


class RiRoIAlignRotated(nn.Module):
    """:func:`riroi_align_rotated` as a module. Call it with ``(features, rois)``."""

    def __init__(
        self,
        out_size: OutputSize,
        spatial_scale: float,
        num_samples: int = 0,
        num_orientations: int = 8,
        clockwise: bool = False,
    ) -> None:
        super().__init__()
        self.out_size = out_size
        self.spatial_scale = positive_number("spatial_scale", spatial_scale)
        self.num_samples = num_samples
        self.num_orientations = num_orientations
        self.clockwise = clockwise

    def forward(self, features: Tensor, rois: Tensor) -> Tensor:
        options = self.spatial_scale, self.num_samples, self.num_orientations, self.clockwise
        return riroi_align_rotated(features, rois, self.out_size, *options)


def rotated_feature_align(
    features: Tensor, best_rbboxes: Tensor, spatial_scale: float = 1 / 8, points: Literal[1, 5] = 1
) -> Tensor:
    """:func:`rotated_ops.align_features`, for one box for each cell in any shape that ends in 5.

    Like mmcv, it reads a box's first field as y and its second as x. Weights that were trained there depend on that.
    """
    check_shape("features", features, features.ndim == 4, "(N, C, H, W)")
    shape = len(features), *features.shape[2:], 5
    check_shape("best_rbboxes", best_rbboxes, best_rbboxes.numel() == math.prod(shape), f"that flattens {shape}")
    boxes = best_rbboxes.detach().to(geometry_dtype(best_rbboxes=best_rbboxes)).reshape(shape)
    half_a_cell = 0.5 / positive_number("spatial_scale", spatial_scale)
    boxes = torch.cat([boxes[..., :2].flip(-1) + half_a_cell, boxes[..., 2:]], dim=-1)
    return align_features(features, boxes, spatial_scale, points)
