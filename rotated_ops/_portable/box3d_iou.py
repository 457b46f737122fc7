"""box3d_iou. All is measured in units of the first box, so no volume overflows."""

import torch
from torch import Tensor

from .._core.checks import geometry_dtype
from .._core.items import BOX3D
from ._geometry import nan_unless_finite
from .box_iou import box_iou


def _prism(name: str, boxes: Tensor) -> tuple[Tensor, ...]:
    """The footprint, z and the three sides. The footprint alone says whether the box is empty or not finite."""
    BOX3D.leading(name, boxes)
    x, y, z, dx, dy, dz, yaw = boxes.unbind(-1)
    footprint = torch.stack([x + nan_unless_finite(boxes), y, dx.where(dz > 0, 0), dy, yaw], -1)
    return footprint, z, *(side.where(side > 0, 1) for side in (dx, dy, dz))


def box3d_iou(a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    dtype = geometry_dtype(a=a, b=b)
    (footprint, *own), (other_footprint, *other) = _prism("a", a.to(dtype)), _prism("b", b.to(dtype))
    covered = box_iou(footprint, other_footprint, "iof", aligned)
    if not aligned:
        own, other = [field[..., None] for field in own], [field[..., None, :] for field in other]
    height = ((own[3] + other[3]) / 2 - (own[0] - other[0]).abs()).relu().minimum(own[3]).minimum(other[3])
    shared = covered * (height / own[3])
    x, y, z = ((theirs / ours).clamp(1e-12, 1e12) for ours, theirs in zip(own[1:], other[1:], strict=True))
    whole = {"iou": (1 - shared) + x * y * z, "iof": torch.ones_like(x), "ios": (x * y * z).clamp(max=1)}[mode]
    return (shared / whole).clamp(max=1) + (covered - covered)
