"""RoIAlign of rotated regions. A single map is a pyramid of one level."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._core.angles import reduce_turns
from .._core.arrays import Data
from .._core.backends import Queue
from .._core.checks import (
    check_same_device,
    check_shape,
    geometry_dtype,
    positive_number,
    real_number,
    whole_number,
)
from .._core.registration import Operator
from . import _feature_maps as feature_maps
from ._feature_maps import OutputSize, dense_rois, with_even_rows


def rroi_align(
    input: Tensor,
    rois: Data,
    output_size: OutputSize,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    *,
    orientations: int = 1,
) -> Tensor:
    """RoIAlign of rotated regions: each region is cut into bins, and each bin is the mean of bilinear samples.

    It samples as detectron2 and mmcv (``aligned=True, clockwise=True``) do, so their trained weights carry over.
    The features get a gradient, and the RoIs get none.

    Args:
        input: Features of shape ``(N, C, H, W)``, in float16, bfloat16, float32 or float64.
        rois: Boxes with the index of their image in front, of shape ``(K, 6)``, or a list with boxes of shape
            ``(K_i, 5)`` for each image.
        output_size: The numbers of bins along a box's ``h`` and ``w``, or one number for both.
        spatial_scale: What turns the RoIs' coordinates into cells of the map: 1/16 for a map of stride 16.
        sampling_ratio: The number of samples along each side of a bin, at most 1,024. With 0 or -1, it is that side's
            length in cells, rounded up.
        orientations: Above 1, this is ReDet's rotation-invariant pooling (RiRoIAlign). Each run of this many channels
            then holds one filter's responses at evenly spaced turns, and is shifted round by the RoI's angle: with
            ``angle * orientations / 2π = k + f``, channel ``o`` of a run becomes ``1 - f`` of channel ``o - k`` and
            ``f`` of channel ``o - k + 1``.

    Returns:
        Shape ``(K, C, *output_size)``, in the dtype and memory format of ``input``. A sample counts as 0 if it is more
        than half a cell outside the map. A RoI with a side ≤ 0 is 0. One that is not finite, or has a side over 2²⁰
        cells, is NaN.

    Raises:
        IndexError: On the CPU, for a batch index that names no image. On CUDA that RoI pools to NaN.

    >>> features = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> rroi_align(features, torch.tensor([[0, 2, 2, 4, 4, torch.pi / 2]]), 2)
    tensor([[[[ 4.5000, 12.5000],
              [ 2.5000, 10.5000]]]])
    """
    scales = [real_number("spatial_scale", spatial_scale)]
    return _align([input], rois, output_size, scales, [], sampling_ratio, orientations)


def multiscale_rroi_align(
    features: Sequence[Tensor] | Mapping[str, Tensor],
    rois: Data,
    output_size: OutputSize,
    spatial_scales: Sequence[float],
    sampling_ratio: int = 0,
    *,
    canonical_size: float = 224,
    orientations: int = 1,
) -> Tensor:
    """:func:`rroi_align` on a feature pyramid, each RoI from the level that suits its size. It never synchronises.

    Args:
        features: Up to 16 maps from the finest to the coarsest, with the same N, C and dtype. The result has the
            memory format of the first.
        rois: The regions, as in :func:`rroi_align`.
        output_size: The numbers of bins, as in :func:`rroi_align`.
        spatial_scales: The scale of each map, such as ``(1/4, 1/8, 1/16, 1/32)``.
        sampling_ratio: The number of samples along each side of a bin, as in :func:`rroi_align`.
        canonical_size: The smallest √(w h) that goes to a map of stride 16. Other strides take sizes in proportion,
            and the two end levels take the rest.
        orientations: The number of channels that belong to one rotating filter, as in :func:`rroi_align`.

    >>> pyramid = [torch.full((1, 1, 64, 64), 8.0), torch.full((1, 1, 32, 32), 16.0)]
    >>> rois = [torch.tensor([[256, 256, 200, 200, 0.3], [256, 256, 300, 200, 0.3]])]
    >>> multiscale_rroi_align(pyramid, rois, 1, (1 / 8, 1 / 16), 1).flatten().round()
    tensor([ 8., 16.])
    """
    maps = list(features.values() if isinstance(features, Mapping) else features)
    scales = [real_number("spatial_scales", scale) for scale in spatial_scales]
    _check_map_count(len(maps), len(scales))
    if not all(finer > coarser > 0 for finer, coarser in pairwise(scales)):
        raise ValueError(f"spatial_scales: expected positive numbers that fall, got {scales}")
    canonical_size = positive_number("canonical_size", canonical_size)
    area_limits = [(canonical_size / 16 / scale) ** 2 for scale in scales[1:]]
    return _align(maps, rois, output_size, scales, area_limits, sampling_ratio, orientations)


def _align(
    maps: list[Tensor],
    rois: Any,
    output_size: OutputSize,
    scales: list[float],
    area_limits: list[float],
    sampling_ratio: int,
    orientations: int,
) -> Tensor:
    table = feature_maps.roi_table(maps[0], rois)
    for other in maps[1:]:
        check_same_device(input=maps[0], features=other)
    options = max(whole_number("sampling_ratio", sampling_ratio, -1), 0), feature_maps.is_channels_last(maps[0])
    pooled: Tensor = rroi_align_op(maps, table, feature_maps.bins(output_size), scales, area_limits, *options)
    return turn_channels(pooled, table[:, 5], orientations) if orientations != 1 else pooled


def turn_channels(pooled: Tensor, angles: Tensor, orientations: int) -> Tensor:
    """Shifts each run of `orientations` channels round by its RoI's angle."""
    count, channels, height, width = pooled.shape
    if whole_number("orientations", orientations, 1) == 1:
        return pooled
    if channels % orientations:
        raise ValueError(f"orientations: expected a divisor of the {channels} channels, got {orientations}")
    steps = reduce_turns(angles.to(geometry_dtype(rois=angles))) * (orientations / math.tau)
    # The result jumps at each whole step, so the angle that is nearest to one must count as exactly that.
    steps = steps.round().where((steps - steps.round()).abs() <= torch.finfo(steps.dtype).eps * steps.abs(), steps)
    whole, turns = steps.floor(), torch.arange(orientations, device=pooled.device)
    share, whole = (steps - whole)[:, None, None], whole[:, None, None]
    distance = (turns - turns[:, None] + whole) % orientations
    # A matrix for each RoI is several times as quick as gathering the channels.
    mixing = ((distance == 0) * (1 - share) + (distance == 1) * share).to(pooled.dtype)
    runs, bins, kind = channels // orientations, height * width, pooled.device.type
    with torch.autocast(kind, enabled=False) if kind != "meta" else nullcontext():
        if not feature_maps.is_channels_last(pooled):
            return (mixing[:, None] @ pooled.reshape(count, runs, orientations, bins)).reshape(pooled.shape)
        mixed = pooled.permute(0, 2, 3, 1).reshape(count, bins * runs, orientations) @ mixing.mT
        return mixed.reshape(count, height, width, channels).permute(0, 3, 1, 2)


# A bin's taps are listed in memory, four a sample.
_MAX_SAMPLING_RATIO = 1024
# A CUDA kernel takes them all as one argument.
_MAX_MAPS = 16


def _levels(scales: Sequence[float], area_limits: Sequence[float]) -> list[tuple[float, float, float]]:
    """Each map's scale, and the range of the areas that it pools. The ranges cover everything once."""
    edges = [-math.inf, *area_limits, math.inf]
    if len(edges) != len(scales) + 1 or not all(-math.inf < a <= b and a < 1e300 for a, b in pairwise(edges[1:])):
        raise ValueError(f"area_limits: expected a rising, finite limit between each two maps, got {area_limits}")
    return list(zip(scales, edges, edges[1:], strict=False))


def _check_map_count(maps: int, scales: float) -> None:
    if maps != scales or not maps:
        raise ValueError(f"features: expected one map for each of {scales} spatial scales, got {maps}")
    if maps > _MAX_MAPS:
        raise ValueError(f"features: expected at most {_MAX_MAPS} maps, got {maps}")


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
    _check_map_count(len(inputs), len(scales))
    _check_ratio(sampling_ratio)
    first = inputs[0]
    for input in inputs:
        feature_maps.check("input", input, rois, input.shape, output_size)
        check_shape("features", input, input.shape[:2] == first.shape[:2], "with the first map's N and C")
        if input.dtype != first.dtype:
            raise TypeError(f"features: expected one dtype, got {first.dtype} and {input.dtype}")
    return feature_maps.empty(first, (rois.shape[0], first.shape[1], *output_size), first.dtype, channels_last)


def _run(kernels: ModuleType, queue: Queue, inputs: Sequence[Tensor], rois: Tensor, *options: Any) -> Tensor:
    out = _allocate(inputs, rois, *options)
    _, scales, area_limits, sampling_ratio, _ = options
    levels = [feature_maps.level(*limits) for limits in _levels(scales, area_limits)]
    if out.numel():
        kernels.rroi_align(queue, list(map(with_even_rows, inputs)), dense_rois(rois), levels, out, sampling_ratio)
    return out


def _runs(values: Sequence[Any], length: int) -> list[Sequence[Any]]:
    return [values[start : start + length] for start in range(0, len(values), length)]


def _allocate_gradients(
    grad: Tensor,
    rois: Tensor,
    input_sizes: Sequence[int],
    levels: Sequence[float],
    sampling_ratio: int,
    channels_last: bool,
) -> list[Tensor]:
    """Each map has four entries of `input_sizes` and three of `levels`."""
    sizes = _runs(input_sizes, 4)
    _check_map_count(len(sizes), len(levels) / 3)
    _check_ratio(sampling_ratio)
    for size in sizes:
        feature_maps.check_gradient(grad, rois, size)
        if size[0] != sizes[0][0]:
            raise ValueError(f"input_sizes: expected maps with the same N, got {sizes}")
    return [feature_maps.empty(grad, size, grad.dtype, channels_last) for size in sizes]


def _run_backward(kernels: ModuleType, queue: Queue, grad: Tensor, rois: Tensor, *options: Any) -> list[Tensor]:
    results = _allocate_gradients(grad, rois, *options)
    _, limits, sampling_ratio, _ = options
    levels = [feature_maps.level(*own) for own in _runs(limits, 3)]
    kernels.rroi_align_backward(queue, with_even_rows(grad), dense_rois(rois), levels, results, sampling_ratio)
    return results


rroi_align_op = Operator(
    "rroi_align(Tensor[] inputs, Tensor rois, SymInt[] output_size, float[] scales, float[] area_limits,"
    " int sampling_ratio, bool channels_last) -> Tensor",
    _run,
    _allocate,
)
rroi_align_backward_op = Operator(
    "rroi_align_backward(Tensor grad, Tensor rois, SymInt[] input_sizes, float[] levels, int sampling_ratio,"
    " bool channels_last) -> Tensor[]",
    _run_backward,
    _allocate_gradients,
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    maps, rois, _, scales, area_limits, *ctx.options = inputs
    ctx.levels = list(zip([input.shape for input in maps], _levels(scales, area_limits), strict=True))
    ctx.save_for_backward(rois)


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    rois = ctx.saved_tensors[0].detach()
    needs = ctx.needs_input_grad[0]
    wanted = [map_and_level for map_and_level, needed in zip(ctx.levels, needs, strict=True) if needed]
    sizes, levels = [n for size, _ in wanted for n in size], [limit for _, level in wanted for limit in level]
    found = iter(rroi_align_backward_op(grad, rois, sizes, levels, *ctx.options) if wanted else ())
    gradients = [next(found) if needed else None for needed in needs]
    # torch wants the structure of the inputs back, in which it counts an empty list as a list of tensors.
    return (gradients, None, None, None, None if len(gradients) > 1 else [], None, None)


rroi_align_op.set_gradient(_backward, _save)
rroi_align_backward_op.refuse_gradient("rroi_align has no second derivative")
