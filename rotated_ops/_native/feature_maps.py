"""What the pooling operators share: checks, layouts, and the leading arguments of their kernels."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._checks import check_count, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue

ANY_AREA = (-math.inf, math.inf)


def empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)


def check(name: str, features: Tensor, rois: Tensor, input_size: Sequence[int], output_size: Sequence[int]) -> None:
    if features.dtype not in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
        raise TypeError(f"{name}: expected float16, bfloat16, float32 or float64, got {features.dtype}")
    check_shape(name, features, features.ndim == 4 and len(input_size) == 4, "(N, C, H, W)")
    check_shape("rois", rois, rois.ndim == 2 and rois.shape[1] == 6, "(K, 6), batch index first")
    geometry_dtype(rois=rois)
    check_sizes(input_size[1:], output_size)


def check_sizes(map_size: Sequence[int], output_size: Sequence[int]) -> None:
    channels, height, width = map_size
    if len(output_size) != 2 or output_size[0] < 1 or output_size[1] < 1:
        raise ValueError(f"output_size: expected a positive (height, width), got {tuple(output_size)}")
    for size in (height * width, height, width):
        check_count("input", size, "cells a channel")
    check_count("output_size", channels * output_size[0] * output_size[1], "outputs a RoI")


def check_gradient(grad: Tensor, rois: Tensor, input_size: Sequence[int]) -> None:
    check("grad", grad, rois, input_size, grad.shape[2:])
    check_shape("grad", grad, grad.shape[:2] == (rois.shape[0], input_size[1]), "(K, C, height, width)")


def shape_argument(input_size: Sequence[int], pooled: Tensor) -> tuple[int, ...]:
    count, _, height, width = pooled.shape
    return (*input_size, count, height, width)


def _dense_strides(tensor: Tensor) -> tuple[int, int, int]:
    """Item, channel and cell strides. torch's own are arbitrary for a dimension of size 1."""
    _, channels, height, width = tensor.shape
    cells = height * width
    return (channels * cells, cells, 1) if tensor.is_contiguous() else (channels * cells, 1, channels)


def call(
    kernel: Any,
    queue: Queue,
    source: Tensor,
    rois: Tensor,
    level: tuple[float, float, float],
    shape: tuple[int, ...],
    target: Tensor,
    *options: Any,
) -> None:
    """Runs a forward or backward kernel from `source` into the dense `target`.

    `level` is the map's spatial scale, and the range of the areas of the RoIs that it pools.
    """
    if not 0 < level[0] < math.inf:
        raise ValueError(f"spatial_scale: expected a positive, finite number, got {level[0]}")
    if target.numel():
        source, rois = source.flatten(2), rois.to(geometry_dtype(rois=rois)).contiguous()
        table = (rois.data_ptr(), DTYPE_CODES[rois.dtype], *level)
        reading = DTYPE_CODES[source.dtype], source.data_ptr(), source.stride()
        kernel(queue, *reading, table, shape, target.data_ptr(), _dense_strides(target), *options)


def in_fast_layout(kernels: ModuleType, input: Tensor, shape: tuple[int, ...]) -> Tensor:
    if input.stride(1) != 1 and kernels.wants_channels_last(shape):
        return input.contiguous(memory_format=torch.channels_last)
    return input
