"""Upright crops of an image, for a recogniser."""

from types import ModuleType
from typing import Any, overload

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, Data, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    check_shape,
    geometry_dtype,
    whole_number,
)
from .._core.items import BOX, NUMBER
from .._core.registration import Operator, dense
from . import _feature_maps as feature_maps
from .to_corners import to_corners

# One hair-thin detection would otherwise pad the whole batch to any width.
_MAX_ASPECT = 100
# From this height for each unit of width, a region is a vertical line. PaddleOCR's recognisers are trained so.
_TALL = 1.5
_MAX_COLOURS = 4


@overload
def crop(
    image: ArrayLike[Array], regions: ArrayLike[Array], height: int, width: int, *, readable: bool = False
) -> Array: ...
@overload
def crop(
    image: ArrayLike[Array], regions: ArrayLike[Array], height: int, width: None = None, *, readable: bool = False
) -> tuple[Array, Array]: ...
def crop(image: Data, regions: Data, height: int, width: int | None = None, *, readable: bool = False) -> Any:
    """Cuts regions out of an image and turns them upright. It has no gradient; :func:`rroi_align` has.

    Each pixel averages about one bilinear sample for each pixel of the image that it covers, up to 32 × 32, so
    shrinking does not alias. What lies outside the image is 0.

    Args:
        image: A tensor of shape ``(C, H, W)``, an array of shape ``(H, W, C)``, or either of shape ``(H, W)``. It is
            uint8 or floating-point. A shape that suggests the other order of axes raises ``ValueError``.
        regions: Boxes of shape ``(K, 5)``, or quadrilaterals of shape ``(K, 4, 2)``. A box's ``w`` side runs along the
            crop. A quadrilateral starts at the crop's top left and runs either way round. If it is convex it is seen
            in perspective, and otherwise it is stretched bilinearly. An empty box gives 0. A region that is not finite
            gives NaN, or 0 in uint8.
        height: The height of every crop, in pixels.
        width: The width of every crop. Without one, each crop keeps its region's aspect ratio, up to 100:1, and is
            padded with 0 on the right.
        readable: Turns each region as a text recogniser expects it, however its box is spelt and whichever corner
            comes first. A region is set upright by the smallest turn. If it is then at least 1.5 times as tall as it
            is wide, it is laid down with its top at the left, so that a vertical line runs from left to right.

    Returns:
        ``K`` crops with the image's order of axes and dtype. Without ``width``, also their int64 widths, which on a
        GPU costs one synchronisation.

    >>> image = torch.arange(24, dtype=torch.uint8).reshape(4, 6)
    >>> crops, widths = crop(image, torch.tensor([[2, 2, 4, 2, torch.pi / 2], [5, 1, 2, 2, 0]]), height=2)
    >>> crops.tolist(), widths.tolist()
    ([[[2, 8, 14, 20], [1, 7, 13, 19]], [[4, 5, 0, 0], [10, 11, 0, 0]]], [4, 2])
    >>> crop(image, torch.tensor([[2, 2, 2, 4, 0]]), 2, 4, readable=True).tolist()
    [[[2, 8, 14, 20], [1, 7, 13, 19]]]
    """
    height = whole_number("height", height, 1)
    (pixels, shapes), any_tensor = to_tensors(image=(image, NUMBER), regions=(regions, BOX))
    is_array, is_grey = not isinstance(image, Tensor), pixels.ndim == 2
    _check_axes(pixels, is_array)
    quads, empty = _clockwise_quads(shapes.detach())
    if readable:
        quads = _in_reading_direction(quads)

    if width is None:
        if torch.jit.is_tracing():
            raise NotImplementedError("crop needs a width under torch.jit.trace, which would keep the example's")
        sides = (quads - quads.roll(-1, 1)).norm(dim=-1)
        aspect = ((sides[:, 0] + sides[:, 2]) / (sides[:, 1] + sides[:, 3])).nan_to_num(0).clamp(max=_MAX_ASPECT)
        widths = (aspect.masked_fill(empty, 0) * height).round().long().clamp(min=1)
        padded_width = torch.cat([widths, widths.new_zeros(1)]).max().item()
    else:
        padded_width = whole_number("width", width, 1)
        widths = torch.full_like(empty, padded_width, dtype=torch.int64)

    planes = pixels[None] if is_grey else pixels.permute(2, 0, 1) if is_array else pixels
    crops = crop_op(planes, quads, widths.masked_fill(empty, 0), height, padded_width, is_array)
    crops = like_inputs(
        crops[:, 0] if is_grey else crops.permute(0, 2, 3, 1).contiguous() if is_array else crops, any_tensor
    )
    return (crops, like_inputs(widths, any_tensor)) if width is None else crops


def _check_axes(pixels: Tensor, is_array: bool) -> None:
    expected = "(H, W, C) or (H, W)" if is_array else "(C, H, W) or (H, W)"
    check_shape("image", pixels, pixels.ndim in (2, 3), expected)
    if pixels.ndim == 2:
        return
    first, middle, last = pixels.shape
    if is_array:
        swapped = last > _MAX_COLOURS and last >= min(first, middle)
        remedy = "For channels first, or for this many channels, pass a tensor of shape (C, H, W)"
    else:
        swapped = 0 < last <= _MAX_COLOURS < min(first, middle)
        remedy = "For channels last, pass image.permute(2, 0, 1)"
    if swapped:
        raise ValueError(f"image: expected shape {expected}, got {tuple(pixels.shape)}. {remedy}")


def _in_reading_direction(quads: Tensor) -> Tensor:
    """Clockwise quadrilaterals, each starting at the corner where its line of text does."""
    sides = quads.roll(-1, 1) - quads
    lengths = sides.norm(dim=-1)
    # With each side as the top: the sum of the top and the bottom, and of their lengths.
    (x, y), widths = (sides - sides.roll(2, 1)).unbind(-1), lengths + lengths.roll(2, 1)
    # The top points most nearly to the right. Of two sides at 45° it is the rising one, however they are rounded.
    top = ((x - 1e-4 * y) / (x * x + y * y).sqrt()).nan_to_num(0).argmax(1, keepdim=True)
    tall = widths.roll(1, 1).gather(1, top) >= _TALL * widths.gather(1, top)
    order = (top + tall + torch.arange(4, device=quads.device)) % 4
    return quads.gather(1, order[..., None].expand(-1, -1, 2))


def _clockwise_quads(regions: Tensor) -> tuple[Tensor, Tensor]:
    """The regions' corners, and which regions are empty boxes."""
    regions = regions.to(geometry_dtype(regions=regions))
    if regions.ndim == 2 and regions.shape[1] == 5:
        return to_corners(regions), (regions[:, 2:4] <= 0).any(dim=1) & regions.isfinite().all(dim=1)
    check_shape("regions", regions, regions.ndim == 3 and regions.shape[1:] == (4, 2), "(K, 5) or (K, 4, 2)")
    first, second = (regions[:, 2:] - regions[:, :2]).unbind(1)  # the diagonals
    mirrored = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
    return torch.where(mirrored[:, None, None], regions.flip(1).roll(1, 1), regions), torch.zeros_like(mirrored)


def _allocate(image: Tensor, quads: Tensor, widths: Tensor, height: int, width: int, channels_last: bool) -> Tensor:
    if image.dtype not in (torch.uint8, *feature_maps.DTYPES):
        raise TypeError(f"image: expected uint8 or a floating-point dtype, got {image.dtype}")
    check_shape("image", image, image.ndim == 3 and image.shape[1] > 0 and image.shape[2] > 0, "(C, H, W) with pixels")
    check_shape("regions", quads, quads.ndim == 3 and quads.shape[1:] == (4, 2), "(K, 5) or (K, 4, 2)")
    check_shape("widths", widths, widths.shape == quads.shape[:1], "(K,)")
    return feature_maps.empty(image, (quads.shape[0], image.shape[0], height, width), image.dtype, channels_last)


def _run(kernels: ModuleType, queue: Queue, image: Tensor, quads: Tensor, widths: Tensor, *options: Any) -> Tensor:
    out = _allocate(image, quads, widths, *options)
    if out.numel():
        feature_maps.check_sizes(image.shape, out.shape[2:])
        pixels = feature_maps.with_even_rows(image[None])
        kernels.crop(queue, pixels, dense(quads, torch.float64), dense(widths, torch.int64), out)
    return out


crop_op = Operator(
    "crop(Tensor image, Tensor quads, Tensor widths, SymInt height, SymInt width, bool channels_last) -> Tensor",
    _run,
    _allocate,
)
crop_op.refuse_gradient("crop has no gradient: use rroi_align")
