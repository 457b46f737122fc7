"""points_in_boxes."""

from torch import Tensor

from .._core.checks import geometry_dtype
from ..functional.points_in_boxes import points_in_boxes_op
from ._geometry import along_axes, prepare


def points_in_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    points_in_boxes_op.fake(points, boxes)
    dtype = geometry_dtype(points=points, boxes=boxes)
    x, y, w, h, c, s, _ = prepare(boxes.to(dtype)[..., None, :, :])
    point_x, point_y = points.to(dtype)[..., None, :].unbind(-1)
    u, v = along_axes(point_x - x, point_y - y, c, s)
    return (u.abs() <= w / 2) & (v.abs() <= h / 2) & (w > 0)
