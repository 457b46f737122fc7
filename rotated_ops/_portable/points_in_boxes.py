"""points_in_boxes, and the same for upright 3D boxes."""

import torch
from torch import Tensor

from .._core.checks import geometry_dtype
from ..functional.points_in_boxes import points_in_boxes_op
from ..functional.points_in_boxes3d import points_in_boxes3d_op
from ._geometry import along_axes, nan_unless_finite, prepare


def points_in_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    points_in_boxes_op.fake(points, boxes)
    dtype = geometry_dtype(points=points, boxes=boxes)
    x, y, w, h, c, s, _ = prepare(boxes.to(dtype)[..., None, :, :])
    point_x, point_y = points.to(dtype)[..., None, :].unbind(-1)
    u, v = along_axes(point_x - x, point_y - y, c, s)
    return (u.abs() <= w / 2) & (v.abs() <= h / 2) & (w > 0)


def points_in_boxes3d(points: Tensor, boxes: Tensor, first: bool) -> Tensor:
    points_in_boxes3d_op.fake(points, boxes, first)
    dtype = geometry_dtype(points=points, boxes=boxes)
    points, boxes = points.to(dtype), boxes.to(dtype)
    x, y, z, dx, dy, dz, yaw = boxes.unbind(-1)
    footprints = torch.stack([x + nan_unless_finite(boxes), y, dx.where(dz > 0, 0), dy, yaw], -1)
    holds = points_in_boxes(points[..., :2], footprints) & (
        (points[..., 2:] - z[..., None, :]).abs() <= dz[..., None, :] / 2
    )
    if not first:
        return holds
    before = (holds.float().cumsum(-1) == 0).sum(-1)
    return before.where(before < boxes.shape[-2], -1)
