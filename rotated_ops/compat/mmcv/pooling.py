"""mmcv's pooling of rotated regions."""

import torch
from torch import Tensor, nn

from ..._core.checks import positive_number
from ...functional._feature_maps import OutputSize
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
