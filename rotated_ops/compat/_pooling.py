"""What the RoIAlign of mmcv and that of detectron2 have in common."""

from torch import Tensor

from .. import rroi_align
from .._core.checks import check_shape, geometry_dtype
from ..functional._feature_maps import OutputSize


def split_rois(rois: Tensor) -> tuple[Tensor, ...]:
    """The column of batch indices, and the boxes."""
    check_shape("rois", rois, rois.ndim == 2 and rois.shape[1] == 6, "(K, 6), batch index first")
    return rois.detach().to(geometry_dtype(rois=rois)).split_with_sizes([1, 5], dim=1)


def align(input: Tensor, rois: Tensor, output_size: OutputSize, spatial_scale: float, sampling_ratio: int) -> Tensor:
    # Both read any negative ratio as 0, and their callers flatten the result with view().
    return rroi_align(input, rois, output_size, spatial_scale, max(sampling_ratio, 0)).contiguous()
