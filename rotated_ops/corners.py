"""From boxes to points, and back."""

import torch

from . import _native
from ._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_boxes, to_tensors


def to_corners(boxes: ArrayLike) -> Array:
    """The corners of boxes of shape ``(..., 5)``. Differentiable.

    Returns:
        ``(x, y)`` of shape ``(..., 4, 2)``, clockwise on screen from each box's own top left.

    >>> to_corners([5, 5, 4, 2, 0.0]).tolist()
    [[3.0, 4.0], [7.0, 4.0], [7.0, 6.0], [3.0, 6.0]]
    """
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    cos, sin = angle.cos() / 2, angle.sin() / 2
    wx, wy, hx, hy = w * cos, w * sin, h * sin, h * cos
    # The two half diagonals, towards the bottom right and the top right.
    down_x, down_y, up_x, up_y = wx - hx, wy + hy, wx + hx, wy - hy
    corners = [x - down_x, y - down_y, x + up_x, y + up_y, x + down_x, y + down_y, x - up_x, y - up_y]
    return like_inputs(torch.stack(corners, dim=-1).unflatten(-1, (4, 2)), any_tensor)


def min_area_box(points: ArrayLike) -> Array:
    """The smallest box around each set of points. It has no gradient.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``, in any order. Pad a smaller set by repeating one of its points.

    Returns:
        Boxes of shape ``(..., 5)`` in ``"le90"`` form, so a text's reading direction is lost. Collinear points give
        h = 0, up to rounding. A set with a point that is not finite gives NaN.

    >>> min_area_box([[3, 4], [7, 6], [7, 4], [3, 6]])
    array([5., 5., 4., 2., 0.], dtype=float32)
    """
    (tensor,), any_tensor = to_tensors(points=points)
    refuse_forward_mode(tensor)
    return like_inputs(_native.min_area_box(tensor), any_tensor)
