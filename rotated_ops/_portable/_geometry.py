"""Boxes made ready for comparisons, and their overlap by the formulas that src/geometry/overlap.h explains."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core.angles import cos_sin
from ._loops import count_up

TINY = torch.finfo(torch.float32).tiny


def nan_unless_finite(rows: Tensor) -> Tensor:
    return (rows - rows).sum(-1)


def unit_scale(size: Tensor) -> Tensor:
    """The power of two that brings a size near 1. Multiplying by it is exact, and keeps areas from overflowing."""
    limit = 1020 if size.dtype == torch.float64 else 124
    return 0.5 ** (size.log() / math.log(2)).round().clamp(-limit, limit)


def prepare(boxes: Tensor) -> list[Tensor]:
    """x, y, w, h, cosine, sine and scale. A box that is empty or not finite gets sides of 0, and so overlaps none."""
    solid = (boxes[..., 2].minimum(boxes[..., 3]) > 0) & (nan_unless_finite(boxes) == 0)
    x, y, w, h, angle = boxes.where(solid[..., None], 0).unbind(-1)
    return [x, y, w, h, *cos_sin(angle), unit_scale(w.maximum(h))]


def bounds(box: Sequence[Tensor], factor: float = 1.0) -> list[Tensor]:
    """Left, top, right and bottom of the boxes scaled about their centres, with room for rounding."""
    x, y, w, h, c, s, _ = box
    c, s = (c.abs() + 1e-5) * (factor / 2), (s.abs() + 1e-5) * (factor / 2)
    dx, dy = w * c + h * s, w * s + h * c
    return [(x - dx).where(w > 0, math.inf), y - dy, x + dx, y + dy]


def meet(rows: Sequence[Tensor], columns: Sequence[Tensor]) -> Tensor:
    """Which of two lists of bounds meet, as a matrix."""
    a, b = [side[..., None] for side in rows], [side[..., None, :] for side in columns]
    return (a[0] <= b[2]) & (a[1] <= b[3]) & (a[2] >= b[0]) & (a[3] >= b[1])


def along_axes(x: Tensor, y: Tensor, c: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
    return x * c + y * s, y * c - x * s


def overlap(a: Sequence[Tensor], b: Sequence[Tensor], mode: str) -> Tensor:
    """Of prepared boxes that broadcast."""
    if mode == "ios":
        return overlap(a, b, "iof").maximum(overlap(b, a, "iof"))
    scale = a[6]
    aw, ah, bw, bh = a[2] * scale, a[3] * scale, b[2] * scale, b[3] * scale
    # Lengths count double from here on, so full sides serve as half sides.
    twice = scale + scale
    x, y = along_axes((b[0] - a[0]) * twice, (b[1] - a[1]) * twice, a[4], a[5])
    c, s = along_axes(b[4], b[5], a[4], a[5])
    y = y * ((c * s).sign() + 0.5).sign()
    # Parallel boxes turn by far less than rounding. Their cosine becomes exactly 1, so equal boxes give exactly 1.
    c, s, least = c.abs(), s.abs(), torch.finfo(x.dtype).eps ** 2
    c, s = c.maximum(1 - s / least).clamp(least, 1.0), s.maximum(1 - c / least).clamp(least, 1.0)

    u, v = along_axes(x, y, c, s)
    rise_w, rise_h = bw * s, bh * c
    rise, a_along_w, a_along_h = rise_w + rise_h, aw * c + ah * s, aw * s + ah * c
    touch = (aw > 0) & (x.abs() < bw * c + bh * s + aw) & (y.abs() < ah + rise)
    touch = touch & (u.abs() < bw + a_along_w) & (v.abs() < bh + a_along_h)
    held = (u.abs() + a_along_w <= bw) & (v.abs() + a_along_h <= bh)

    # b's other two edges are these two, mirrored in a's centre.
    mirror = (1 - 2 * count_up(2, x)).view(2, *[1] * x.ndim)
    y, u, v, tilt, left_side, top_side = y * mirror, u * mirror - bw, v * mirror - bh, rise_w - rise_h, -aw, -ah
    low, right, left = (corner.maximum(top_side).minimum(ah) for corner in (y - rise, y + tilt, y - tilt))

    def edge(end: Tensor, x_at_0: Tensor, dx_dy: Tensor, y_at_0: Tensor, dy_dx: Tensor) -> Tensor:
        x0, x1 = ((dx_dy * y + x_at_0).maximum(left_side).minimum(aw) for y in (low, end))
        step = ((x0 + x1) * (dy_dx * 0.5) + y_at_0).maximum(low).minimum(end)
        return x0 * (end - low) + (x1 - x0) * (end - step)

    tangent, cotangent = s / c, c / s
    halves = edge(right, v / -s, cotangent, v / c, tangent) - edge(left, u / c, -tangent, u / s, -cotangent)
    area_a, area_b = aw * ah, bw * bh
    shared = (halves.sum(0) * 0.25).relu().minimum(area_a).minimum(area_b)
    if mode == "iou":
        return (shared / ((area_a + area_b) - shared).clamp(min=TINY)).where(touch, 0)
    return (shared / area_a.clamp(min=TINY)).masked_fill(held, 1).where(touch, 0)
