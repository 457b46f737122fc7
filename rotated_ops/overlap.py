"""How much boxes overlap."""

from . import _native
from ._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_tensors
from ._checks import check_option


def box_iou(a: ArrayLike, b: ArrayLike, *, mode: str = "iou", aligned: bool = False) -> Array:
    """The exact overlap of rotated boxes, also known as skew IoU. Differentiable in both arguments.

    Args:
        a: Boxes of shape ``(..., N, 5)``.
        b: Boxes of shape ``(..., M, 5)``. Leading dimensions broadcast with those of ``a``.
        mode: What the intersection is divided by: the union (``"iou"``), the area of the box from ``a``
            (``"iof"``), or the smaller area (``"ios"``).
        aligned: Compare each box with its counterpart only. Both inputs are then ``(..., 5)`` and broadcast.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned. Equal boxes give exactly 1. A box with
        a side ≤ 0 gives 0, and one that is not finite gives NaN.

    >>> box_iou([[0, 0, 4, 2, 0.0]], [[0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0], [9, 9, 4, 2, 0.7]])
    array([[1. , 0.6, 0. ]])
    """
    check_option("mode", mode, _native.MODES)
    (first, second), any_tensor = to_tensors(a=a, b=b)
    refuse_forward_mode(first, second)
    return like_inputs(_native.box_iou(first, second, mode, bool(aligned)), any_tensor)
