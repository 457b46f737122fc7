"""What happens to boxes of shape ``(..., 5)`` when their image changes. Every size is ``(height, width)``."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from .._core.angles import cos_sin
from .._core.arrays import Array, ArrayLike, like_inputs, own_copy, to_boxes, to_tensors, write_back
from .._core.checks import (
    broadcast_batch,
    check_option,
    geometry_dtype,
    positive_number,
    real_number,
    size_pair,
)
from .._core.exportable import atan2, hypot
from .._core.items import BOX, NUMBER, POINT
from .._core.registration import is_plain_call
from ._kernels import by_kernel

Axis = Literal["horizontal", "vertical"]
_AXES = get_args(Axis)


def enlarge(boxes: ArrayLike[Array], factor: float = 1.0, *, margin: float | ArrayLike[Array] = 0.0) -> Array:
    """Grows each box about its centre, by a factor or by a distance.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        factor: Multiplies both sides. The RRPN paper adds context with 1.4, and takes it off again with 1 / 1.4.
        margin: Then moves each of the four edges outwards by this distance, as DBNet's "unclip" does. It is one
            number, or one for each box. A negative margin shrinks the box.

    >>> enlarge(torch.tensor([5, 5, 4, 2, 0.5]), 1.5)
    tensor([5.0000, 5.0000, 6.0000, 3.0000, 0.5000])
    >>> enlarge(torch.tensor([5, 5, 40, 2, 0.5]), margin=3)
    tensor([ 5.0000,  5.0000, 46.0000,  8.0000,  0.5000])
    """
    factor = positive_number("factor", factor)
    tensor, any_tensor = to_boxes(boxes)
    if isinstance(margin, (int, float)):
        growth: Any = 2 * real_number("margin", margin)
    else:
        (tensor, margins), any_tensor = to_tensors(boxes=(boxes, BOX), margin=(margin, NUMBER))
        batch = broadcast_batch("boxes", tensor.shape[:-1], "margin", margins.shape)
        tensor = tensor.to(geometry_dtype(boxes=tensor, margin=margins)).expand(*batch, -1)
        growth = 2 * margins.to(tensor.dtype)
    larger = own_copy(tensor)
    for field in (2, 3):
        side = larger.select(-1, field).mul_(factor)
        write_back(larger, field, side.add_(growth) if isinstance(growth, Tensor) or growth else side)
    return like_inputs(larger, any_tensor)


def rotate(boxes: ArrayLike[Array], angle: float | ArrayLike[Array], center: ArrayLike[Array]) -> Array:
    """Turns boxes clockwise on screen, as torchvision's ``rotate(image, -degrees(angle))`` turns their image.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        angle: How far to turn them, in radians. It is one number, or one for each box.
        center: The point ``(x, y)`` to turn them about, or one for each box. The centre of an image is
            ``(width / 2, height / 2)``.

    >>> rotate(torch.tensor([8, 5, 4, 2, 0.0]), torch.pi / 2, (5, 5))
    tensor([5.0000, 8.0000, 4.0000, 2.0000, 1.5708])
    """
    if isinstance(boxes, Tensor):
        # Filled in on the device, since copying numbers there would synchronise it.
        number = partial(boxes.new_full, (), dtype=geometry_dtype(boxes=boxes))
        angle = number(angle) if isinstance(angle, (int, float)) else angle
        if isinstance(center, (tuple, list)) and center and all(isinstance(value, (int, float)) for value in center):
            center = torch.stack([number(value) for value in center])
    (tensor, turn, pivot), any_tensor = to_tensors(boxes=(boxes, BOX), angle=(angle, NUMBER), center=(center, POINT))
    tensor, _ = to_boxes(tensor)
    POINT.leading("center", pivot)
    batch = broadcast_batch("boxes", tensor.shape[:-1], "angle", turn.shape)
    broadcast_batch("boxes", batch, "center", pivot.shape[:-1])
    turn, (cx, cy), (x, y, w, h, own) = turn.to(tensor.dtype), pivot.to(tensor.dtype).unbind(-1), tensor.unbind(-1)
    (cos, sin), dx, dy = cos_sin(turn), x - cx, y - cy
    fields = cx + dx * cos - dy * sin, cy + dx * sin + dy * cos, w, h, own + turn
    return like_inputs(torch.stack([field.expand(fields[0].shape) for field in fields], dim=-1), any_tensor)


def flip(boxes: ArrayLike[Array], image_size: Sequence[float], axis: Axis) -> Array:
    """Mirrors boxes with their image.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        image_size: The image's ``(height, width)``.
        axis: ``"horizontal"`` swaps left and right, and ``"vertical"`` swaps top and bottom.

    >>> flip(torch.tensor([2, 3, 4, 2, 0.5]), (20, 10), "horizontal")
    tensor([ 8.0000,  3.0000,  4.0000,  2.0000, -0.5000])
    """
    check_option("axis", axis, _AXES)
    height, width = size_pair("image_size", image_size)
    tensor, any_tensor = to_boxes(boxes)
    mirrored, (field, size) = own_copy(tensor), (0, width) if axis == "horizontal" else (1, height)
    write_back(mirrored, field, mirrored.select(-1, field).neg_().add_(size))
    write_back(mirrored, 4, mirrored.select(-1, 4).neg_())
    return like_inputs(mirrored, any_tensor)


def resize(boxes: ArrayLike[Array], old_size: Sequence[float], new_size: Sequence[float]) -> Array:
    """Scales boxes with their image.

    Stretching an image more in one direction turns a slanted box into a parallelogram. The result is then the box with
    the parallelogram's centre and area, whose long side is the stretched long side of the original.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        old_size: The image's ``(height, width)`` before resizing.
        new_size: Its ``(height, width)`` afterwards.

    >>> resize(torch.tensor([2, 3, 4, 2, 0.0]), (10, 10), (30, 20))
    tensor([4., 9., 8., 6., 0.])
    """
    (old_height, old_width), (height, width) = size_pair("old_size", old_size), size_pair("new_size", new_size)
    scale_x, scale_y = width / old_width, height / old_height
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    cos, sin = cos_sin(angle)
    w_is_long = w >= h
    long_x, long_y = torch.where(w_is_long, cos, -sin), torch.where(w_is_long, sin, cos)
    stretch = hypot(long_x * scale_x, long_y * scale_y)
    turn = atan2(long_x * long_y * (scale_y - scale_x), long_x**2 * scale_x + long_y**2 * scale_y)
    across = scale_x * scale_y / stretch
    w, h = w * torch.where(w_is_long, stretch, across), h * torch.where(w_is_long, across, stretch)
    return like_inputs(torch.stack([x * scale_x, y * scale_y, w, h, angle + turn], dim=-1), any_tensor)


def clip(boxes: ArrayLike[Array], image_size: Sequence[float]) -> Array:
    """Shortens each box to the part that an image shows, and keeps its angle.

    The result is the smallest box of that angle that holds everything visible, so the corners of a slanted box may
    stay outside the image. A box that is wholly outside gets a side of 0.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        image_size: The image's ``(height, width)``.

    >>> clip(torch.tensor([8, 5, 10, 2, 0.0]), (10, 10))
    tensor([6.5000, 5.0000, 7.0000, 2.0000, 0.0000])
    """
    height, width = size_pair("image_size", image_size)
    tensor, any_tensor = to_boxes(boxes)
    if is_plain_call(tensor):
        return like_inputs(by_kernel("clip", tensor, BOX.fields, height, width), any_tensor)
    x, y, w, h, angle = tensor.unbind(-1)
    cos, sin = cos_sin(angle)
    dx, dy = x - width / 2, y - height / 2

    def visible(length: Tensor, breadth: Tensor, c: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
        """The middle and length of the part of the axis (c, s) where the box's cross-section meets the image."""
        low, high = -length / 2, length / 2
        # The cross-section must meet the image's range of x, its range of y, and its range along this axis.
        for offset, slope, reach in (
            (dx, c, width + breadth * s.abs()),
            (dy, s, height + breadth * c.abs()),
            (dx * c + dy * s, torch.ones_like(c), width * c.abs() + height * s.abs()),
        ):
            flat = slope.abs() < 1e-15  # then the other axis decides
            steep = torch.where(flat, 1, slope)
            ends = (-reach / 2 - offset) / steep, (reach / 2 - offset) / steep
            low = torch.where(flat, low, low.maximum(torch.minimum(*ends)))
            high = torch.where(flat, high, high.minimum(torch.maximum(*ends)))
        return torch.where(high > low, (low + high) / 2, 0), (high - low).clamp(min=0)

    (u, new_w), (v, new_h) = visible(w, h, cos, sin), visible(h, w, -sin, cos)
    return like_inputs(
        torch.stack([x + u * cos - v * sin, y + u * sin + v * cos, new_w, new_h, angle], dim=-1), any_tensor
    )
