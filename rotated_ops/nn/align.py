"""RRoIAlign on one feature map, and on a pyramid."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from .._core.arrays import Data
from ..functional._feature_maps import OutputSize
from ..functional.rroi_align import multiscale_rroi_align, rroi_align


def _describe(module: nn.Module, *names: str) -> str:
    return ", ".join(f"{name}={getattr(module, name)}" for name in names)


class RRoIAlign(nn.Module):
    """:func:`rotated_ops.rroi_align` as a module. Call it with ``(input, rois)``."""

    def __init__(
        self, output_size: OutputSize, spatial_scale: float = 1.0, sampling_ratio: int = 0, *, orientations: int = 1
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale
        self.sampling_ratio = sampling_ratio
        self.orientations = orientations

    def forward(self, input: Tensor, rois: Data) -> Tensor:
        options = self.output_size, self.spatial_scale, self.sampling_ratio
        return rroi_align(input, rois, *options, orientations=self.orientations)

    def extra_repr(self) -> str:
        return _describe(self, "output_size", "spatial_scale", "sampling_ratio", "orientations")


class MultiScaleRRoIAlign(nn.Module):
    """:func:`rotated_ops.multiscale_rroi_align` as a module. Call it with ``(features, rois)``."""

    def __init__(
        self,
        output_size: OutputSize,
        spatial_scales: Sequence[float],
        sampling_ratio: int = 0,
        *,
        canonical_size: float = 224,
        orientations: int = 1,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scales = tuple(spatial_scales)
        self.sampling_ratio = sampling_ratio
        self.orientations = orientations
        self.canonical_size = canonical_size

    def forward(self, features: Sequence[Tensor] | Mapping[str, Tensor], rois: Data) -> Tensor:
        options = self.output_size, self.spatial_scales, self.sampling_ratio
        return multiscale_rroi_align(
            features, rois, *options, canonical_size=self.canonical_size, orientations=self.orientations
        )

    def extra_repr(self) -> str:
        return _describe(self, "output_size", "spatial_scales", "canonical_size", "sampling_ratio", "orientations")
