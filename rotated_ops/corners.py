"""From boxes to points, and back."""

import torch

from . import _native
from ._angles import QUARTER_TURN, turn_into
from ._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_tensors
from ._checks import check_quads, geometry_dtype


def to_corners(boxes: ArrayLike) -> Array:
    """The corners of boxes of shape ``(..., 5)``. Differentiable.

    Returns:
        ``(x, y)`` of shape ``(..., 4, 2)``, clockwise on screen from each box's own top left.

    >>> to_corners([5, 5, 4, 2, 0.0]).tolist()
    [[3.0, 4.0], [7.0, 4.0], [7.0, 6.0], [3.0, 6.0]]
    """
    (tensor,), any_tensor = to_tensors(boxes=boxes)
    refuse_forward_mode(tensor)
    return like_inputs(_native.to_corners(tensor), any_tensor)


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
    (tensor,), any_tensor = to_tensors(points=points, empty={"points": (0, 1, 2)})
    refuse_forward_mode(tensor)
    return like_inputs(_native.min_area_box(tensor), any_tensor)


def quad_to_box(quads: ArrayLike) -> Array:
    """The AS-RPN slides' Algorithm 1, for quadrilaterals ABCD of shape ``(..., 4, 2)`` in either winding.

    The centre is the mean of the corners. w is the longer of AB and AD, and h the shorter. The angle, in
    [-π/2, π/2), is that of the longer line between the middles of opposite sides. Unlike :func:`min_area_box`, the
    box need not enclose the corners.

    >>> quad_to_box([[0, 0], [2, 0], [2, 6], [0, 6]]).round(2)
    array([ 1.  ,  3.  ,  6.  ,  2.  , -1.57], dtype=float32)
    """
    (tensor,), any_tensor = to_tensors(quads=quads)
    check_quads("quads", tensor)
    # With x and y first, each step runs along whole rows.
    a, b, c, d = tensor.to(geometry_dtype(quads=tensor)).movedim((-2, -1), (0, 1)).contiguous().unbind()
    ab, ad, along_ab, along_ad = b - a, d - a, (b - a) + (c - d), (d - a) + (c - b)
    first, second, first_midline, second_midline = (torch.hypot(*v.unbind()) for v in (ab, ad, along_ab, along_ad))
    dx, dy = torch.where(second_midline > first_midline, along_ad, along_ab).unbind()
    angle, _ = turn_into(torch.atan2(dy, dx), -QUARTER_TURN, 2)
    fields = *((a + b + c + d) / 4).unbind(), first.maximum(second), first.minimum(second), angle
    return like_inputs(torch.stack(fields, dim=-1), any_tensor)
