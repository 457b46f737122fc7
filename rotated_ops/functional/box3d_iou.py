"""How much upright 3D boxes overlap."""

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import check_option
from .._core.items import BOX3D
from .box_iou import MODES, Mode, add_gradient, overlap_operator


def box3d_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """The exact overlap of upright 3D boxes ``(x, y, z, dx, dy, dz, yaw)``. It is differentiable in both arguments.

    ``(x, y, z)`` is the centre, so add ``dz / 2`` to a z that names the bottom. The ``dx`` side points along
    ``(cos yaw, sin yaw, 0)``.

    Args:
        a: Boxes of shape ``(..., N, 7)``.
        b: Boxes of shape ``(..., M, 7)``. Its leading dimensions broadcast with those of ``a``.
        mode: What the shared volume is divided by: the union (``"iou"``), the volume of the box from ``a``
            (``"iof"``), or the smaller of the two volumes (``"ios"``).
        aligned: If true, each box is compared only with the one in the same place of the other argument.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned. Equal boxes give exactly 1. A box with
        a side ≤ 0 gives 0, and one that is not finite gives NaN.

    >>> box3d_iou([[0, 0, 0, 4, 2, 2, 0.5]], [[0, 0, 0, 4, 2, 2, 0.5], [0, 0, 0.5, 4, 2, 1, 0.5]])
    array([[1. , 0.5]])
    """
    check_option("mode", mode, MODES)
    (first, second), any_tensor = to_tensors(a=(a, BOX3D), b=(b, BOX3D))
    return like_inputs(box3d_iou_op(first, second, mode, bool(aligned)), any_tensor)


box3d_iou_op = overlap_operator("box3d_iou", BOX3D)
add_gradient(box3d_iou_op, BOX3D)
