"""Lays a grid of overlapping tiles over an image."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.checks import whole_pair

# 32 bytes each. More than this many come from a size or an overlap that is a mistake.
MAX_WINDOWS = 2**24


def tile_windows(image_size: Sequence[int], tile_size: int | Sequence[int], overlap: int | Sequence[int]) -> Tensor:
    """The windows of overlapping tiles that cover an image, row by row from the top left.

    As in DOTA's tools, the last tile of a row or column moves back until it ends with the image, so it overlaps its
    neighbour by more. A tile is smaller than ``tile_size`` only if the image is.

    Args:
        image_size: The image's ``(height, width)`` in pixels.
        tile_size: The side of a square tile, or a tile's ``(height, width)``.
        overlap: How many pixels neighbours share: one number, or ``(vertically, horizontally)``. It may be 0, and must
            be less than the tile's size.

    Returns:
        An int64 tensor of shape ``(T, 4)`` on the CPU, with at most 2²⁴ rows. A row is ``(left, top, right, bottom)``,
        and its tile is ``image[..., top:bottom, left:right]``.

    >>> tile_windows((100, 250), tile_size=128, overlap=32)
    tensor([[  0,   0, 128, 100],
            [ 96,   0, 224, 100],
            [122,   0, 250, 100]])
    """
    sizes, tiles = whole_pair("image_size", image_size, 1), _one_or_pair("tile_size", tile_size, 1)
    steps = [tile - shared for tile, shared in zip(tiles, _one_or_pair("overlap", overlap, 0), strict=True)]
    if min(steps) < 1:
        raise ValueError(f"overlap: expected less than the size of a tile, {tile_size}, got {overlap}")
    lasts = [max(size - tile, 0) for size, tile in zip(sizes, tiles, strict=True)]
    rows, columns = (-(-last // step) + 1 for last, step in zip(lasts, steps, strict=True))
    if rows * columns > MAX_WINDOWS:
        raise ValueError(f"tile_size: expected at most {MAX_WINDOWS:,} tiles, got {rows * columns:,}")
    starts = (
        (torch.arange(count, device="cpu") * step).clamp(max=last)
        for count, step, last in zip((rows, columns), steps, lasts, strict=True)
    )
    top, left = torch.cartesian_prod(*starts).unbind(1)
    height, width = map(min, sizes, tiles)
    return torch.stack([left, top, left + width, top + height], dim=1)


def _one_or_pair(name: str, value: Any, minimum: int) -> list[int]:
    return whole_pair(name, (value, value) if isinstance(value, numbers.Real) else value, minimum)
