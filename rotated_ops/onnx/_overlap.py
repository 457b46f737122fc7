"""box_iou. The formulas are those of src/geometry/overlap.h, which explains them, here always in float64."""

import math
import sys

from ._boxes import Boxes
from ._control import map_chunks
from ._graph import Value, concat, geometry_dtype, maximum, minimum, where
from ._numerics import finite_rows

# Enough pairs to hide the cost of starting a node, and few enough to stay in the cache.
_PAIRS_A_CHUNK = 4096


def _along_axes(x: Value, y: Value, c: Value, s: Value) -> tuple[Value, Value]:
    return x * c + y * s, y * c - x * s


def _skew_area(aw: Value, ah: Value, bw: Value, bh: Value, x: Value, y: Value, c: Value, s: Value) -> list[Value]:
    """The shared area and whether b holds a. Sides are full, (x, y) is twice b's centre, and c, s > 0."""
    u, v = _along_axes(x, y, c, s)
    rise_w, rise_h = bw * s, bh * c
    rise, tilt = rise_w + rise_h, rise_w - rise_h
    reach_w, reach_h, a_along_w, a_along_h = abs(u), abs(v), aw * c + ah * s, aw * s + ah * c
    meet = (abs(x) < bw * c + bh * s + aw) & (abs(y) < ah + rise)
    meet = meet & (reach_w < bw + a_along_w) & (reach_h < bh + a_along_h)

    left_side, top_side = -aw, -ah
    low, high, right, left = (corner.clamp(top_side, ah) for corner in (y - rise, y + rise, y + tilt, y - tilt))

    def edge(y0: Value, y1: Value, x_at_0: Value, dx_dy: Value, y_at_0: Value, half_dy_dx: Value) -> Value:
        x0, x1 = ((dx_dy * end + x_at_0).clamp(left_side, aw) for end in (y0, y1))
        step = ((x0 + x1) * half_dy_dx + y_at_0).clamp(y0, y1)
        return x0 * (step - y0) + x1 * (y1 - step)

    tangent, cotangent, minus_s = s / c, c / s, -s
    half_tangent, minus_tangent, minus_half_cotangent = tangent * 0.5, -tangent, cotangent * -0.5

    def w_edge(y0: Value, y1: Value, offset: Value) -> Value:
        return edge(y0, y1, offset / minus_s, cotangent, offset / c, half_tangent)

    def h_edge(y0: Value, y1: Value, offset: Value) -> Value:
        return edge(y0, y1, offset / c, minus_tangent, offset / s, minus_half_cotangent)

    rising = w_edge(low, right, v - bh) - h_edge(low, left, u - bw)
    integral = rising + (h_edge(right, high, u + bw) - w_edge(left, high, v + bh))
    return [where(meet, integral * 0.25, 0), (reach_w + a_along_w <= bw) & (reach_h + a_along_h <= bh)]


def _span(a: Value, b: Value, twice_offset: Value) -> Value:
    return ((a + b - abs(twice_offset)) * 0.5).clamp(0, minimum(a, b))


def overlap(a: Boxes, b: Boxes, over_union: bool) -> Value:
    """Of solid boxes: the shared area over the union, or else over a's area."""
    unit = maximum(a.unit, b.unit)
    aw, ah, bw, bh = (side / unit for side in (a.w, a.h, b.w, b.h))
    x, y = _along_axes((b.x - a.x) / unit * 2, (b.y - a.y) / unit * 2, a.c, a.s)
    turn_c, turn_s = _along_axes(b.c, b.s, a.c, a.s)
    c, s = abs(turn_c), abs(turn_s)
    skew, held = _skew_area(aw, ah, bw, bh, x, where(turn_c * turn_s < 0, -y, y), c, s)

    parallel, crossed = minimum(c, s) < sys.float_info.epsilon**2, c < s
    upright = _span(aw, where(crossed, bh, bw), x) * _span(ah, where(crossed, bw, bh), y)
    area_a, area_b = aw * ah, bw * bh
    shared = where(parallel, upright, skew).clamp(0, minimum(area_a, area_b))
    ratio = shared / maximum((area_a + area_b) - shared if over_union else area_a, sys.float_info.min)
    return ratio if over_union else where(held, 1, ratio)


def overlap_of_pairs(boxes: Boxes, first: Value, second: Value, mode: str) -> Value:
    """The float64 overlap of each pair of indices of solid boxes."""
    if mode == "ios":
        size = boxes.w.sqrt() * boxes.h.sqrt()
        swap = size[second] < size[first]
        first, second = where(swap, second, first), where(swap, first, second)

    def chunk(pairs: Value) -> Value:
        return overlap(boxes.pick(first[pairs]), boxes.pick(second[pairs]), mode == "iou")

    return map_chunks(chunk, first.size(), _PAIRS_A_CHUNK)


def box_iou(a: Value, b: Value, mode: str, aligned: bool) -> Value:
    dtype = geometry_dtype(a, b)
    a, b = (boxes.to(dtype).unsqueeze(-2) if aligned else boxes.to(dtype) for boxes in (a, b))
    a, b = a.expand(b.shape(end=-2), 1, 1), b.expand(a.shape(end=-2), 1, 1)
    batch, n, m = a.shape(end=-2), a.size(-2), b.size(-2)
    images = batch.reduce("Prod")
    # One list, a's boxes and then b's, so that the graph prepares boxes once.
    split = images * n
    rows = concat([a.reshape(split, 5), b.reshape(images * m, 5)])
    boxes = Boxes.read(rows)

    def of_a(values: Value) -> Value:
        return values[:split].reshape(images, n, 1)

    def of_b(values: Value) -> Value:
        return values[split:].reshape(images, 1, m)

    bounds, blank = boxes.bounds(dtype), where(finite_rows(rows), 0, math.nan).to(dtype)
    near = bounds.map(of_a).meet(bounds.map(of_b)).nonzero()
    first, column = near.divmod(m)
    ratios = overlap_of_pairs(boxes, first, split + first / maximum(n, 1) * m + column, mode)
    matrix = (of_a(blank) + of_b(blank)).flatten().put(near, ratios.to(dtype))
    return matrix.reshape(batch) if aligned else matrix.reshape(batch, n, m)
