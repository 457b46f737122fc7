"""min_area_box. One side of the box joins two of the points, so it tries every pair, in the kernels' order."""

import math

from .._core.angles import QUARTER_TURN
from ._control import map_chunks, repeat_while
from ._graph import DOUBLE, INT64, Value, as_value, emit, full, geometry_dtype, maximum, minimum, stack, where
from ._numerics import atan2, finite_rows, power_of_two

# Sets times sides times points, at a time.
_PROJECTIONS_A_CHUNK = 2**16


def _extents(x: Value, y: Value, side_x: Value, side_y: Value) -> list[Value]:
    """Left, right, top and bottom of the points in the last axis, along and across a side."""
    side_x, side_y = side_x.unsqueeze(-1), side_y.unsqueeze(-1)
    projections = side_x * x + side_y * y, side_x * y - side_y * x
    return [projection.reduce(kind, axis=-1) for projection in projections for kind in ("Min", "Max")]


def _best_sides(x: Value, y: Value) -> Value:
    """(S, 2) from coordinates of shape (S, P)."""

    def offer(first: Value, area: Value, best_x: Value, best_y: Value) -> list[Value]:
        side_x, side_y = (values - values.take(first, axis=1).unsqueeze(1) for values in (x, y))
        left, right, top, bottom = _extents(x.unsqueeze(1), y.unsqueeze(1), side_x, side_y)
        length_squared = side_x * side_x + side_y * side_y
        areas = where(length_squared > 2.0**-400, (right - left) * (bottom - top) / length_squared, math.inf)
        second = emit("ArgMin", areas, dtype=INT64, axis=1)
        offered = [emit("GatherElements", values, second, axis=1).flatten() for values in (areas, side_x, side_y)]
        better = offered[0] < area
        return [first + 1, *(where(better, new, old) for new, old in zip(offered, (area, best_x, best_y), strict=True))]

    start = (full(value, DOUBLE, x.size()) for value in (math.inf, 1, 0))
    return stack(repeat_while(lambda first, *_: first < x.size(1) - 1, offer, as_value(0, INT64), *start)[2:], axis=1)


def min_area_box(points: Value) -> Value:
    dtype, batch, size = geometry_dtype(points), points.shape(end=-2), points.size(-2)
    count = batch.reduce("Prod")
    sets = points.to(dtype).to(DOUBLE).reshape(count, size, 2)
    origin = sets.take(0, axis=1)
    offsets = sets - origin.unsqueeze(1)
    unit = power_of_two(abs(offsets).reshape(count, size * 2).reduce("Max", axis=1))
    x, y = (offset / unit.unsqueeze(1) for offset in offsets.columns(2))
    sets_a_chunk = maximum(_PROJECTIONS_A_CHUNK / (size * size), 1)
    c, s = map_chunks(lambda chunk: _best_sides(x[chunk], y[chunk]), count, sets_a_chunk, 2).columns(2)
    length = (c * c + s * s).sqrt()
    c, s = c / length, s / length

    left, right, top, bottom = _extents(x, y, c, s)
    u, v, (origin_x, origin_y) = (left + right) / 2, (top + bottom) / 2, origin.columns(2)
    along, across = ((right - left) * unit).to(dtype), ((bottom - top) * unit).to(dtype)
    turn = (along < across) | (along.equals(across) & (abs(c) < abs(s)))
    angle = atan2(where(turn, -c, s) / where(turn, s, c), as_value(1, DOUBLE)).to(dtype)
    centre = (origin_x + (u * c - v * s) * unit).to(dtype), (origin_y + (u * s + v * c) * unit).to(dtype)
    fields = *centre, maximum(along, across), minimum(along, across), where(angle >= QUARTER_TURN, -QUARTER_TURN, angle)
    finite = finite_rows(offsets.reshape(count, size * 2)).unsqueeze(1)
    return where(finite, stack(fields, axis=1), math.nan).reshape(batch, 5)
