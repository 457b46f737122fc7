"""Measures of boxes, which have the shape ``(..., 5)``."""

from collections.abc import Sequence

import torch

from .._core.angles import cos_sin
from .._core.arrays import Array, ArrayLike, like_inputs, to_boxes, to_tensors
from .._core.checks import (
    geometry_dtype,
    real_number,
    size_pair,
)
from .._core.items import BOUNDS
from .._core.registration import is_plain_call
from ._kernels import by_kernel


def area(boxes: ArrayLike[Array]) -> Array:
    """The area of each box of shape ``(..., 5)``, with shape ``(...)``. A box with a side ≤ 0 has an area of 0.

    >>> area(torch.tensor([[0, 0, 4, 2, 0.7], [0, 0, -4, -2, 0]]))
    tensor([8., 0.])
    """
    tensor, any_tensor = to_boxes(boxes)
    return like_inputs(tensor[..., 2].clamp(min=0) * tensor[..., 3].clamp(min=0), any_tensor)


def to_xyxy(boxes: ArrayLike[Array]) -> Array:
    """The smallest upright rectangle around each box.

    Args:
        boxes: Boxes of shape ``(..., 5)``.

    Returns:
        ``(left, top, right, bottom)``, of shape ``(..., 4)``.

    >>> to_xyxy(torch.tensor([5, 5, 4, 2, torch.pi / 2]))
    tensor([4., 3., 6., 7.])
    """
    tensor, any_tensor = to_boxes(boxes)
    if is_plain_call(tensor):
        return like_inputs(by_kernel("to_xyxy", tensor, BOUNDS.fields), any_tensor)
    x, y, w, h, angle = tensor.unbind(-1)
    cos, sin = (value.abs() / 2 for value in cos_sin(angle))
    w, h = w.clamp(min=0), h.clamp(min=0)
    dx, dy = w * cos + h * sin, w * sin + h * cos
    return like_inputs(torch.stack([x - dx, y - dy, x + dx, y + dy], dim=-1), any_tensor)


def from_xyxy(bounds: ArrayLike[Array]) -> Array:
    """Boxes with an angle of 0, from upright rectangles.

    Args:
        bounds: ``(left, top, right, bottom)``, of shape ``(..., 4)``.

    >>> from_xyxy(torch.tensor([4.0, 3, 6, 7]))
    tensor([5., 5., 2., 4., 0.])
    """
    (tensor,), any_tensor = to_tensors(bounds=(bounds, BOUNDS))
    BOUNDS.leading("bounds", tensor)
    left, top, right, bottom = tensor.to(geometry_dtype(bounds=tensor)).unbind(-1)
    fields = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top, torch.zeros_like(left)
    return like_inputs(torch.stack(fields, dim=-1), any_tensor)


def inside_image(boxes: ArrayLike[Array], image_size: Sequence[float], padding: float = 0.0) -> Array:
    """Whether each box lies wholly inside an image. This is the RRPN paper's filter for anchors at the border.

    Args:
        boxes: Boxes of shape ``(..., 5)``.
        image_size: The image's ``(height, width)``.
        padding: Moves each border outwards by this share of the image's width or height. The paper uses 0.25.

    >>> inside_image(torch.tensor([[5, 5, 10, 2, 0], [5, 5, 10, 10, 0.1]]), (10, 10))
    tensor([ True, False])
    """
    height, width = size_pair("image_size", image_size)
    padding = real_number("padding", padding)
    across, down = padding * width, padding * height
    region = {"left": -across, "top": -down, "right": width + across, "bottom": height + down}
    tensor, any_tensor = to_boxes(boxes)
    if is_plain_call(tensor):
        return like_inputs(by_kernel("inside_image", tensor, (), region, dtype=torch.bool), any_tensor)
    left, top, right, bottom = to_xyxy(tensor).unbind(-1)
    inside = (left >= region["left"]) & (right <= region["right"]) & (top >= region["top"])
    return like_inputs(inside & (bottom <= region["bottom"]), any_tensor)
