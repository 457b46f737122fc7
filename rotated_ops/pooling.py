"""Fixed-size features from rotated regions."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from . import _native
from ._arrays import ArrayLike, refuse_forward_mode, to_tensors
from ._checks import (
    check_option,
    check_same_device,
    check_shape,
    geometry_dtype,
    positive_number,
    real_number,
    whole_number,
)

OutputSize = int | Sequence[int]


def _dimensions(value: Any) -> int:
    """Of a tensor, an array, or nested lists, in which `[]` is a list of no boxes."""
    if isinstance(value, (list, tuple)):
        return 1 + _dimensions(value[0]) if value else 2
    return getattr(value, "ndim", 0)


def _roi_table(input: Tensor, rois: Any) -> Tensor:
    """The (K, 6) form of `rois`, on the device of the features."""
    if not isinstance(input, Tensor):
        raise TypeError(f"input: expected a tensor, got {type(input).__name__}")
    check_shape("input", input, input.ndim == 4, "(N, C, H, W)")
    if not (isinstance(rois, (list, tuple)) and _dimensions(rois) == 3):
        return to_tensors(input=input, rois=rois)[0][1].detach()  # type: ignore[no-any-return]
    if len(rois) != input.shape[0]:
        raise ValueError(f"rois: expected one entry for each of {input.shape[0]} images, got {len(rois)}")
    tables = []
    for index, entry in enumerate(rois):
        name = f"rois[{index}]"
        (_, boxes), _ = to_tensors(input=input, **{name: entry})
        check_shape(name, boxes, boxes.ndim == 2 and boxes.shape[1] == 5, "(K, 5)")
        # Widen first: half precision cannot count images.
        tables.append(torch.nn.functional.pad(boxes.detach().to(geometry_dtype(rois=boxes)), (1, 0), value=index))
    return torch.cat(tables)


def _bins(output_size: OutputSize) -> list[int]:
    sizes = output_size if isinstance(output_size, (tuple, list)) else (output_size, output_size)
    return [whole_number("output_size", size, 1) for size in sizes]


def _is_channels_last(input: Tensor) -> bool:
    return input.stride(1) == 1 and not input.is_contiguous()


def rroi_pool(
    input: Tensor,
    rois: ArrayLike,
    output_size: OutputSize,
    spatial_scale: float = 1.0,
    *,
    method: str = "cover",
) -> Tensor:
    """The RRPN paper's RRoI pooling: the maximum of each bin of each rotated region.

    The gradient goes to the first maximum of each bin. The RoIs get none.

    Args:
        input: Features of shape ``(N, C, H, W)``, in float16, bfloat16, float32 or float64.
        rois: Shape ``(K, 6)`` with the batch index first, or a list of one ``(K_i, 5)`` for each image.
        output_size: Bins across h and along w, or one number for both.
        spatial_scale: Cells for each unit of the RoIs: 1/16 for a map of stride 16.
        method: ``"cover"`` takes every cell whose centre lies in the bin or, if the map has none, the cell under the
            bin's centre. ``"paper"`` is Algorithm 2 as printed, which never goes below 0 and skips small bins.

    Returns:
        Shape ``(K, C, *output_size)``, in the dtype and memory format of ``input``. A bin with no cell on the map
        is 0, and so is a RoI with a side ≤ 0. A RoI that is not finite, or has a side over 2²⁰ cells, is NaN.

    Raises:
        IndexError: On the CPU, for a batch index that names no image. On CUDA that RoI pools to NaN.

    >>> features = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> rroi_pool(features, torch.tensor([[0, 2, 2, 4, 4, torch.pi / 2]]), 2)
    tensor([[[[ 7., 15.],
              [ 5., 13.]]]])
    """
    check_option("method", method, _native.METHODS)
    table = _roi_table(input, rois)
    refuse_forward_mode(input)
    options = _bins(output_size), real_number("spatial_scale", spatial_scale), method, _is_channels_last(input)
    pooled: Tensor = _native.rroi_pool(input, table, *options, input.requires_grad and torch.is_grad_enabled())[0]
    return pooled


def rroi_align(
    input: Tensor, rois: ArrayLike, output_size: OutputSize, spatial_scale: float = 1.0, sampling_ratio: int = 0
) -> Tensor:
    """RoIAlign of rotated regions: each bin is the mean of a grid of bilinear samples.

    It samples as detectron2 and mmcv (``aligned=True, clockwise=True``) do, so their trained weights carry over.
    Arguments, results and errors are those of :func:`rroi_pool`.

    Args:
        sampling_ratio: Samples along each side of a bin, at most 1,024. With 0, that side's cells, rounded up.

    >>> features = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> rroi_align(features, torch.tensor([[0, 2, 2, 4, 4, torch.pi / 2]]), 2)
    tensor([[[[ 4.5000, 12.5000],
              [ 2.5000, 10.5000]]]])
    """
    return _align([input], rois, output_size, [real_number("spatial_scale", spatial_scale)], [], sampling_ratio)


def multiscale_rroi_align(
    features: Sequence[Tensor] | Mapping[str, Tensor],
    rois: ArrayLike,
    output_size: OutputSize,
    spatial_scales: Sequence[float],
    sampling_ratio: int = 0,
    *,
    canonical_size: float = 224,
) -> Tensor:
    """:func:`rroi_align` on a feature pyramid, each RoI from the level that suits its size. It never synchronises.

    Args:
        features: Maps from the finest to the coarsest, with the same N, C and dtype. The result has the memory
            format of the first.
        spatial_scales: One for each map, such as ``(1/4, 1/8, 1/16, 1/32)``.
        canonical_size: The smallest √(w h) that goes to a map of stride 16. Other strides take sizes in proportion,
            and the two end levels take the rest.

    >>> pyramid = [torch.full((1, 1, 64, 64), 8.0), torch.full((1, 1, 32, 32), 16.0)]
    >>> rois = [torch.tensor([[256, 256, 200, 200, 0.3], [256, 256, 300, 200, 0.3]])]
    >>> multiscale_rroi_align(pyramid, rois, 1, (1 / 8, 1 / 16), 1).flatten().round()
    tensor([ 8., 16.])
    """
    maps = list(features.values() if isinstance(features, Mapping) else features)
    scales = [real_number("spatial_scales", scale) for scale in spatial_scales]
    if not scales or len(maps) != len(scales):
        raise ValueError(f"features: expected one map for each of {len(scales)} spatial scales, got {len(maps)}")
    if not all(finer > coarser > 0 for finer, coarser in pairwise(scales)):
        raise ValueError(f"spatial_scales: expected positive numbers that fall, got {scales}")
    canonical_size = positive_number("canonical_size", canonical_size)
    area_limits = [(canonical_size / 16 / scale) ** 2 for scale in scales[1:]]
    return _align(maps, rois, output_size, scales, area_limits, sampling_ratio)


def _align(
    maps: list[Tensor], rois: Any, output_size: OutputSize, scales: list[float], area_limits: list[float], ratio: int
) -> Tensor:
    table = _roi_table(maps[0], rois)
    for other in maps[1:]:
        check_same_device(input=maps[0], features=other)
    refuse_forward_mode(*maps)
    options = whole_number("sampling_ratio", ratio, 0), _is_channels_last(maps[0])
    pooled: Tensor = _native.rroi_align(maps, table, _bins(output_size), scales, area_limits, *options)
    return pooled
