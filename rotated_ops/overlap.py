"""How much boxes and quadrilaterals overlap."""

import torch
from torch import Tensor

from . import _native
from ._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_tensors
from ._checks import check_option, check_shape, geometry_dtype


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


def quad_iou(a: ArrayLike, b: ArrayLike, *, mode: str = "iou", aligned: bool = False) -> Array:
    """:func:`box_iou` for quadrilaterals of shape ``(..., N, 4, 2)`` and ``(..., M, 4, 2)``. It has no gradient.

    They may wind either way, and be convex or concave. One whose sides cross counts as its convex hull, since its
    corners are in the wrong order. One without area gives 0. The work is done in float64 whatever the dtype.

    >>> square, dart = [[0, 0], [4, 0], [4, 4], [0, 4]], [[0, 0], [4, 0], [1, 1], [0, 4]]
    >>> quad_iou([square], [square[::-1], dart])
    array([[1.  , 0.25]], dtype=float32)
    """
    check_option("mode", mode, _native.MODES)
    (first, second), any_tensor = to_tensors(a=a, b=b, empty={"a": (0, 4, 2), "b": (0, 4, 2)})
    refuse_forward_mode(first, second)
    return like_inputs(_native.quad_iou(first, second, mode, bool(aligned)), any_tensor)


def box3d_iou(a: ArrayLike, b: ArrayLike, *, aligned: bool = False) -> Array:
    """:func:`box_iou` for upright 3D boxes ``(x, y, z, dx, dy, dz, yaw)``. Differentiable in both arguments.

    ``(x, y, z)`` is the centre, so add ``dz / 2`` to a z that names the bottom. The ``dx`` side points along
    ``(cos yaw, sin yaw, 0)``. Shapes are those of :func:`box_iou`, with 7 in the place of 5.

    >>> box3d_iou([[0, 0, 0, 4, 2, 2, 0.5]], [[0, 0, 0, 4, 2, 2, 0.5], [0, 0, 0.5, 4, 2, 1, 0.5]])
    array([[1. , 0.5]])
    """
    (first, second), any_tensor = to_tensors(a=a, b=b, empty={"a": (0, 7), "b": (0, 7)})
    for name, boxes in (("a", first), ("b", second)):
        valid = boxes.ndim >= 2 - bool(aligned) and boxes.shape[-1] == 7
        check_shape(name, boxes, valid, "(..., 7)" if aligned else "(..., N, 7)")
    dtype = geometry_dtype(a=first, b=second)
    (footprint, *own), (other_footprint, *other) = _prism(first.to(dtype)), _prism(second.to(dtype))
    covered = box_iou(footprint, other_footprint, mode="iof", aligned=aligned)
    if not aligned:
        own, other = [field[..., None] for field in own], [field[..., None, :] for field in other]
    (z, dx, dy, dz), (other_z, other_dx, other_dy, other_dz) = own, other

    # All is measured in units of the first box, so no volume overflows.
    rise = 2 * (other_z - z)
    shared = covered * dz.minimum(other_dz + rise).add_(dz.minimum(other_dz - rise)).relu_().div(dz).div_(2)
    volume = (other_dx / dx).clamp(max=1e18) * (other_dy / dy).clamp(max=1e18) * (other_dz / dz).clamp(max=1e18)
    iou = shared / ((1 - shared) + volume)
    return like_inputs(iou.masked_fill(iou >= 1, 1), any_tensor)  # equal boxes get no gradient


def _prism(boxes: Tensor) -> tuple[Tensor, ...]:
    """The footprint, z and the three sides. The footprint alone says whether the box is empty or not finite."""
    x, y, z, dx, dy, dz, yaw = boxes.unbind(-1)
    footprint = torch.stack(
        [x + z.detach() * 0 + dz.detach() * 0, y, torch.where(dz > 0, dx, dx.detach() * 0), dy, yaw], dim=-1
    )
    return footprint, z, *(torch.where(side > 0, side, 1) for side in (dx, dy, dz))
