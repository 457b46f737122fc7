"""to_corners."""

from ._graph import DOUBLE, Value, geometry_dtype, stack
from ._numerics import cos_sin


def to_corners(boxes: Value) -> Value:
    dtype = geometry_dtype(boxes)
    x, y, w, h = boxes.to(dtype).to(DOUBLE).columns(4)
    c, s = (value / 2 for value in cos_sin(boxes.to(dtype).take(4, axis=-1)))
    signs = (-1, -1), (1, -1), (1, 1), (-1, 1)
    corners = [stack([x + (u * w * c - v * h * s), y + (u * w * s + v * h * c)], axis=-1) for u, v in signs]
    return stack(corners, axis=-2).to(dtype)
