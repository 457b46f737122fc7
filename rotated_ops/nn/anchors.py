"""Anchors for the maps of a pyramid."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._core.checks import check_shape, geometry_dtype
from ..anchors.grid import ANGLES, RATIOS, SCALES, generate_anchors


def _generate(
    size: Sequence[int], stride: float, scales: Any, ratios: Any, angles: Any, dtype: Any, device: Any
) -> Tensor:
    return generate_anchors(size, stride, scales=scales, ratios=ratios, angles=angles, dtype=dtype, device=device)


# Enough for a pyramid at a few image sizes. Scale jittering would fill any larger cache.
_cached = functools.lru_cache(maxsize=16)(_generate)


class AnchorGenerator(nn.Module):
    """:func:`rotated_ops.generate_anchors` for the levels of a pyramid, with recent sizes cached.

    Call it with one feature map to get its anchors, or with a list or dict of maps to get a list. They are float32,
    or float64 for float64 features.

    >>> generator = AnchorGenerator(strides=(8, 16))
    >>> generator.anchors_per_cell, [len(a) for a in generator([torch.rand(1, 4, 6, 6), torch.rand(1, 4, 3, 3)])]
    (54, [1944, 486])
    """

    def __init__(
        self,
        strides: float | Sequence[float] = 16,
        *,
        scales: Sequence[float] = SCALES,
        ratios: Sequence[float] = RATIOS,
        angles: Sequence[float] = ANGLES,
    ) -> None:
        super().__init__()
        self.strides = tuple(strides) if isinstance(strides, Sequence) else (strides,)
        self.scales, self.ratios, self.angles = tuple(scales), tuple(ratios), tuple(angles)

    @property
    def anchors_per_cell(self) -> int:
        return len(self.scales) * len(self.ratios) * len(self.angles)

    def forward(self, features: Tensor | Sequence[Tensor] | Mapping[str, Tensor]) -> Any:
        if isinstance(features, Tensor):
            return self.forward([features])[0]
        maps = list(features.values() if isinstance(features, Mapping) else features)
        if len(maps) != len(self.strides):
            raise ValueError(f"features: expected one map for each of {len(self.strides)} strides, got {len(maps)}")
        anchors = []
        for level, stride in zip(maps, self.strides, strict=True):
            check_shape("features", level, level.ndim >= 2, "(..., H, W)")
            options = stride, self.scales, self.ratios, self.angles, geometry_dtype(features=level), level.device
            traced = torch.compiler.is_compiling() or type(level) is not Tensor
            # A copy, so that the caller may change it.
            anchors.append(
                _generate(level.shape[-2:], *options) if traced else _cached(level.shape[-2:], *options).clone()
            )
        return anchors

    def extra_repr(self) -> str:
        return f"strides={self.strides}, scales={self.scales}, ratios={self.ratios}, {len(self.angles)} angles"
