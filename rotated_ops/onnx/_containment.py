"""points_in_boxes."""

from ._graph import DOUBLE, Value, geometry_dtype
from ._numerics import cos_sin, finite_rows


def points_in_boxes(points: Value, boxes: Value) -> Value:
    regions = boxes.unsqueeze(-3)
    x, y, w, h = regions.to(DOUBLE).columns(4)
    c, s = cos_sin(regions.to(geometry_dtype(points, boxes)).take(4, axis=-1))
    point_x, point_y = points.to(DOUBLE).unsqueeze(-2).columns(2)
    dx, dy, solid = point_x - x, point_y - y, finite_rows(regions.to(DOUBLE)) & (w > 0) & (h > 0)
    return solid & (abs(dx * c + dy * s) <= w / 2) & (abs(dy * c - dx * s) <= h / 2)
