"""How much upright 3D boxes overlap."""

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import (
    geometry_dtype,
)
from .._core.items import BOX3D
from .box_iou import box_iou


def box3d_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, aligned: bool = False) -> Array:
    """:func:`box_iou` for upright 3D boxes ``(x, y, z, dx, dy, dz, yaw)``. Differentiable in both arguments.

    ``(x, y, z)`` is the centre, so add ``dz / 2`` to a z that names the bottom. The ``dx`` side points along
    ``(cos yaw, sin yaw, 0)``. Shapes are those of :func:`box_iou`, with 7 in the place of 5.

    >>> box3d_iou([[0, 0, 0, 4, 2, 2, 0.5]], [[0, 0, 0, 4, 2, 2, 0.5], [0, 0, 0.5, 4, 2, 1, 0.5]])
    array([[1. , 0.5]])
    """
    (first, second), any_tensor = to_tensors(a=(a, BOX3D), b=(b, BOX3D))
    for name, boxes in (("a", first), ("b", second)):
        BOX3D.leading(name, boxes, "..." if aligned else "..., N")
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
