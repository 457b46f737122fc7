"""The box that the AS-RPN slides fit to a quadrilateral."""

import torch

from .._core.angles import QUARTER_TURN, angle_of, length_of, turn_into
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import (
    geometry_dtype,
)
from .._core.exportable import hypot
from .._core.items import QUAD


def quad_to_box(quads: ArrayLike[Array]) -> Array:
    """Fits a box to each quadrilateral ABCD, by the AS-RPN slides' Algorithm 1. Differentiable.

    The centre is the mean of the corners. w is the longer of AB and AD, and h the shorter. The angle, in
    [-π/2, π/2), is that of the longer line between the middles of opposite sides. Unlike :func:`min_area_box`, the
    box need not enclose the corners.

    Args:
        quads: Corners of shape ``(..., 4, 2)``, running either way round.

    Returns:
        Boxes of shape ``(..., 5)``.

    >>> quad_to_box([[0, 0], [2, 0], [2, 6], [0, 6]]).round(2)
    array([ 1.  ,  3.  ,  6.  ,  2.  , -1.57])
    """
    (tensor,), any_tensor = to_tensors(quads=(quads, QUAD))
    QUAD.leading("quads", tensor)
    # With x and y first, each step runs along whole rows.
    a, b, c, d = (
        tensor.to(geometry_dtype(quads=tensor))
        .movedim((tensor.ndim - 2, tensor.ndim - 1), (0, 1))
        .contiguous()
        .unbind()
    )
    ab, ad, along_ab, along_ad = b - a, d - a, (b - a) + (c - d), (d - a) + (c - b)
    first, second = length_of(*torch.stack([ab, ad], dim=1).unbind()).unbind()
    first_midline, second_midline = (hypot(*line.detach().unbind()) for line in (along_ab, along_ad))
    dx, dy = torch.where(second_midline > first_midline, along_ad, along_ab).unbind()
    angle, _ = turn_into(angle_of(dx, dy), -QUARTER_TURN, 2)
    fields = *((a + b + c + d) / 4).unbind(), first.maximum(second), first.minimum(second), angle
    return like_inputs(torch.stack(fields, dim=-1), any_tensor)
