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


def area(boxes: ArrayLike[Array]) -> Array:
    """The areas, of shape ``(...)``. A box with a side ≤ 0 has none.

    >>> area([[0, 0, 4, 2, 0.7], [0, 0, -4, -2, 0]])
    array([8., 0.])
    """
    tensor, any_tensor = to_boxes(boxes)
    return like_inputs(tensor[..., 2].clamp(min=0) * tensor[..., 3].clamp(min=0), any_tensor)


def to_xyxy(boxes: ArrayLike[Array]) -> Array:
    """The upright bounds ``(left, top, right, bottom)``, of shape ``(..., 4)``.

    >>> to_xyxy([5, 5, 4, 2, torch.pi / 2])
    array([4., 3., 6., 7.])
    """
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    cos, sin = (value.abs() / 2 for value in cos_sin(angle))
    w, h = w.clamp(min=0), h.clamp(min=0)
    dx, dy = w * cos + h * sin, w * sin + h * cos
    return like_inputs(torch.stack([x - dx, y - dy, x + dx, y + dy], dim=-1), any_tensor)


def from_xyxy(bounds: ArrayLike[Array]) -> Array:
    """Upright boxes from ``(left, top, right, bottom)`` of shape ``(..., 4)``.

    >>> from_xyxy([4.0, 3, 6, 7])
    array([5., 5., 2., 4., 0.])
    """
    (tensor,), any_tensor = to_tensors(bounds=(bounds, BOUNDS))
    BOUNDS.leading("bounds", tensor)
    left, top, right, bottom = tensor.to(geometry_dtype(bounds=tensor)).unbind(-1)
    fields = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top, torch.zeros_like(left)
    return like_inputs(torch.stack(fields, dim=-1), any_tensor)


def inside_image(boxes: ArrayLike[Array], image_size: Sequence[float], padding: float = 0.0) -> Array:
    """The RRPN paper's border filter: whether each box lies wholly in an image of size ``(height, width)``.

    Args:
        padding: Widens the image at each border by this share of its side. The paper uses 0.25.

    >>> inside_image([[5, 5, 10, 2, 0], [5, 5, 10, 10, 0.1]], (10, 10))
    array([ True, False])
    """
    height, width = size_pair("image_size", image_size)
    padding = real_number("padding", padding)
    tensor, any_tensor = to_boxes(boxes)
    left, top, right, bottom = to_xyxy(tensor).unbind(-1)
    across = (left >= -padding * width) & (right <= width + padding * width)
    return like_inputs(across & (top >= -padding * height) & (bottom <= height + padding * height), any_tensor)
