"""Pairs of boxes that break polygon clipping, and their IoU in extended precision."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[Any]
KINDS = ("equal", "nearly equal", "rewritten", "edge", "nested", "corner", "crossing")


def hard_pairs(count: int, max_aspect: float, seed: Any, extreme: bool = False) -> tuple[Boxes, Boxes]:
    """In float64. `extreme` takes scales of 1e-30 to 1e30, and angles up to 1e6."""
    random = np.random.default_rng(seed)

    def pick(*options: Any) -> Any:
        return np.choose(random.integers(len(options), size=count), options)

    def between(low: float, high: float) -> Any:
        return random.uniform(low, high, count)

    def sides() -> tuple[Any, Any]:
        short, upright = 1 / pick(max_aspect, max_aspect ** between(0, 1)), pick(True, False)
        return np.where(upright, short, 1), np.where(upright, 1, short)

    def angle() -> Any:
        return pick(between(-4, 4), pick(*range(-4, 5)) * math.pi / 4, between(-1, 1) * (1e6 if extreme else 1))

    def nudge() -> Any:
        return pick(-1, 0, 1) * 10 ** between(-9, -2)

    (w, h), zero, share, quarters = sides(), np.zeros(count), between(0.01, 1), pick(*range(-4, 5))
    # The second box, in the frame of the first, for each of KINDS.
    seconds = [
        (zero, zero, w, h, zero),
        (nudge() * w, nudge() * h, w * (1 + nudge()), h * (1 + nudge()), nudge()),
        (zero, zero, np.where(quarters % 2, h, w), np.where(quarters % 2, w, h), quarters * math.pi / 2),
        (w * pick(0, 0.25, 0.5, -0.5, 1, -1), h * pick(0, 0.25, 0.5, -0.5, 1, -1), w, h, nudge()),
        (zero, zero, w * share, h * share, angle()),
        ((1 - share) / 2 * w, (1 - share) / 2 * h, w * share, h * share, zero),
        (between(-1, 1) * w, between(-1, 1) * h, *sides(), angle()),
    ]
    u, v, other_w, other_h, turn = np.array(seconds)[np.arange(count) % len(KINDS), :, np.arange(count)].T
    scale, own = 10.0 ** (pick(-30, -7, 7, 30) if extreme else pick(0, 1, 2, 3)), angle()
    x, y = (between(-1, 1) * pick(0, 10, 1e4 if extreme else 100) for _ in range(2))
    c, s = np.cos(own), np.sin(own)
    first, second = (x, y, w, h), (x + u * c - v * s, y + u * s + v * c, other_w, other_h)
    return np.column_stack([*(scale * first), own]), np.column_stack([*(scale * second), own + turn])


def precise_iou(a: Boxes, b: Boxes) -> NDArray[Any]:
    """Sutherland and Hodgman's clipping, in long double. A wrong in-or-out decision moves a vertex only by rounding."""
    (ax, ay, aw, ah, own), (bx, by, bw, bh, other) = a.astype(np.longdouble).T, b.astype(np.longdouble).T
    c, s, other_c, other_s = np.cos(own), np.sin(own), np.cos(other), np.sin(other)
    u, v = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])[..., None] * np.array([bw, bh])[:, None] / 2
    dx, dy = (bx - ax) + u * other_c - v * other_s, (by - ay) + u * other_s + v * other_c
    x, y = dx * c + dy * s, dy * c - dx * s
    for limit in (aw / 2, ah / 2) * 2:
        # Keep what has x <= limit, then turn the plane by a quarter.
        next_x, next_y = np.roll(x, -1, 0), np.roll(y, -1, 0)
        crosses = (x <= limit) != (next_x <= limit)
        crossing = y + (next_y - y) * (limit - x) / np.where(crosses, next_x - x, 1)
        kept = np.stack([x <= limit, crosses], 1).reshape(-1, len(a))
        totals = kept.sum(0)
        # A shorter outline repeats its last vertex.
        places = np.minimum(np.arange(max(totals.max(), 1))[:, None], totals - 1)
        order = np.take_along_axis(np.argsort(~kept, 0, kind="stable"), places, 0)
        x, y = (
            np.take_along_axis(np.stack(pair, 1).reshape(-1, len(a)), order, 0)
            for pair in ((x, limit + 0 * x), (y, crossing))
        )
        x, y = y, -x
    shared = np.abs((x * np.roll(y, -1, 0) - y * np.roll(x, -1, 0)).sum(0)) / 2
    return (shared / (aw * ah + bw * bh - shared)).astype(float)
