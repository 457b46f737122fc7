"""The operators behind rroi_align and multiscale_rroi_align. A single map is a pyramid of one level."""

import math
from collections.abc import Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._checks import check_shape, geometry_dtype
from . import feature_maps
from .backends import Queue
from .registration import define, refuse_gradient, set_gradient

# A bin's taps are listed in memory, four a sample.
_MAX_SAMPLING_RATIO = 1024


def _levels(scales: Sequence[float], area_limits: Sequence[float]) -> list[tuple[float, float, float]]:
    """Each map's scale, and the range of the areas that it pools. The ranges cover everything once."""
    edges = [-math.inf, *area_limits, math.inf]
    if len(edges) != len(scales) + 1 or not all(-math.inf < a <= b and a < 1e300 for a, b in pairwise(edges[1:])):
        raise ValueError(f"area_limits: expected a rising, finite limit between each two maps, got {area_limits}")
    return list(zip(scales, edges, edges[1:], strict=False))


def _check_ratio(sampling_ratio: int) -> None:
    if not 0 <= sampling_ratio <= _MAX_SAMPLING_RATIO:
        raise ValueError(f"sampling_ratio: expected 0 to {_MAX_SAMPLING_RATIO}, got {sampling_ratio}")


def _allocate(
    inputs: Sequence[Tensor],
    rois: Tensor,
    output_size: Sequence[int],
    scales: Sequence[float],
    area_limits: Sequence[float],
    sampling_ratio: int,
    channels_last: bool,
) -> Tensor:
    if len(inputs) != len(scales) or not inputs:
        raise ValueError(f"features: expected one map for each of {len(scales)} spatial scales, got {len(inputs)}")
    _check_ratio(sampling_ratio)
    first = inputs[0]
    for input in inputs:
        feature_maps.check("input", input, rois, input.shape, output_size)
        check_shape("features", input, input.shape[:2] == first.shape[:2], "with the first map's N and C")
        if input.dtype != first.dtype:
            raise TypeError(f"features: expected one dtype, got {first.dtype} and {input.dtype}")
    return feature_maps.empty(first, (rois.shape[0], first.shape[1], *output_size), first.dtype, channels_last)


def _rroi_align(kernels: ModuleType, queue: Queue, inputs: Sequence[Tensor], rois: Tensor, *options: Any) -> Tensor:
    out = _allocate(inputs, rois, *options)
    _, scales, area_limits, sampling_ratio, _ = options
    for input, level in zip(inputs, _levels(scales, area_limits), strict=True):
        shape = feature_maps.shape_argument(input.shape, out)
        source = feature_maps.in_fast_layout(kernels, input, shape)
        feature_maps.call(kernels.rroi_align, queue, source, rois, level, shape, out, sampling_ratio)
    return out


def _allocate_gradient(
    grad: Tensor,
    rois: Tensor,
    input_size: Sequence[int],
    level: Sequence[float],
    sampling_ratio: int,
    channels_last: bool,
) -> Tensor:
    feature_maps.check_gradient(grad, rois, input_size)
    _check_ratio(sampling_ratio)
    return feature_maps.empty(grad, input_size, grad.dtype, channels_last)


def _rroi_align_backward(kernels: ModuleType, queue: Queue, grad: Tensor, rois: Tensor, *options: Any) -> Tensor:
    result = _allocate_gradient(grad, rois, *options)
    input_size, level, sampling_ratio, channels_last = options
    shape, wide = feature_maps.shape_argument(input_size, grad), geometry_dtype(grad=grad)
    turned = channels_last or kernels.wants_channels_last(shape)
    direct = wide == grad.dtype and turned == channels_last
    sums = result if direct else feature_maps.empty(grad, input_size, wide, turned)
    ordered = torch.are_deterministic_algorithms_enabled()
    feature_maps.call(
        kernels.rroi_align_backward, queue, grad, rois, tuple(level), shape, sums, ordered, sampling_ratio
    )
    return result if direct else result.copy_(sums)


rroi_align = define(
    "rroi_align(Tensor[] inputs, Tensor rois, SymInt[] output_size, float[] scales, float[] area_limits,"
    " int sampling_ratio, bool channels_last) -> Tensor",
    _rroi_align,
    _allocate,
)
rroi_align_backward = define(
    "rroi_align_backward(Tensor grad, Tensor rois, SymInt[] input_size, float[] level, int sampling_ratio,"
    " bool channels_last) -> Tensor",
    _rroi_align_backward,
    _allocate_gradient,
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    maps, rois, _, scales, area_limits, *ctx.options = inputs
    ctx.levels = list(zip([input.shape for input in maps], _levels(scales, area_limits), strict=True))
    ctx.save_for_backward(rois)


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    rois = ctx.saved_tensors[0].detach()
    gradients = [
        rroi_align_backward(grad, rois, size, level, *ctx.options) if needed else None
        for (size, level), needed in zip(ctx.levels, ctx.needs_input_grad[0], strict=True)
    ]
    # torch wants the structure of the inputs back, in which it counts an empty list as a list of tensors.
    return (gradients, None, None, None, None if len(gradients) > 1 else [], None, None)


set_gradient(rroi_align, _backward, _save)
refuse_gradient(rroi_align_backward, "rroi_align has no second derivative")
