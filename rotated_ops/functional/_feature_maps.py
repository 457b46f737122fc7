"""What the pooling ops share: their RoIs, checks and layouts."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.arrays import to_tensors
from .._core.checks import (
    check_count,
    check_shape,
    geometry_dtype,
    positive_number,
    whole_number,
)
from .._core.items import BOX, NUMBER, ROI
from .._core.registration import dense

OutputSize = int | Sequence[int]
DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


def _dimensions(value: Any) -> int:
    """Of a tensor, an array, or nested lists, in which `[]` is a list of no boxes."""
    if isinstance(value, (list, tuple)):
        return 1 + _dimensions(value[0]) if value else 2
    return getattr(value, "ndim", 0)


def check_features(input: Tensor) -> None:
    if not isinstance(input, Tensor):
        raise TypeError(f"input: expected a tensor, got {type(input).__name__}")
    check_shape("input", input, input.ndim == 4, "(N, C, H, W)")


def roi_table(input: Tensor, rois: Any) -> Tensor:
    """The (K, 6) form of `rois`, on the device of the features."""
    check_features(input)
    if not (isinstance(rois, (list, tuple)) and _dimensions(rois) == 3):
        return to_tensors(input=(input, NUMBER), rois=(rois, ROI))[0][1].detach()  # type: ignore[no-any-return]
    if len(rois) != input.shape[0]:
        raise ValueError(f"rois: expected one entry for each of {input.shape[0]} images, got {len(rois)}")
    tables = []
    for index, entry in enumerate(rois):
        name = f"rois[{index}]"
        (_, boxes), _ = to_tensors(input=(input, NUMBER), **{name: (entry, BOX)})
        BOX.leading(name, boxes, "K")
        # Widen first: half precision cannot count images.
        tables.append(torch.nn.functional.pad(boxes.detach().to(geometry_dtype(rois=boxes)), (1, 0), value=index))
    return torch.cat(tables)


def bins(output_size: OutputSize) -> list[int]:
    sizes = output_size if isinstance(output_size, (tuple, list)) else (output_size, output_size)
    return [whole_number("output_size", size, 1) for size in sizes]


def is_channels_last(input: Tensor) -> bool:
    return input.stride(1) == 1 and not input.is_contiguous()


def empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)


def check(name: str, features: Tensor, rois: Tensor, input_size: Sequence[int], output_size: Sequence[int]) -> None:
    if features.dtype not in DTYPES:
        raise TypeError(f"{name}: expected float16, bfloat16, float32 or float64, got {features.dtype}")
    check_shape(name, features, features.ndim == 4 and len(input_size) == 4, "(N, C, H, W)")
    check_shape("rois", rois, rois.ndim == 2 and rois.shape[1:] == ROI.fields, "(K, 6), batch index first")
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


def level(spatial_scale: float, min_area: float = -math.inf, max_area: float = math.inf) -> dict[str, float]:
    """A map's scale, and the range of the areas of the RoIs that it pools."""
    return {
        "spatial_scale": positive_number("spatial_scale", spatial_scale),
        "min_area": min_area,
        "max_area": max_area,
    }


def dense_rois(rois: Tensor) -> Tensor:
    return dense(rois, geometry_dtype(rois=rois))


def with_even_rows(maps: Tensor) -> Tensor:
    """The kernels step from each cell to the next by one stride, also from row to row."""
    _, _, height, width = maps.shape
    return maps if 1 in (height, width) or maps.stride(2) == width * maps.stride(3) else maps.contiguous()
