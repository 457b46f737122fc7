"""When one box suppresses another."""

import math

from .._core.angles import QUARTER_TURN
from ._boxes import Boxes
from ._graph import DOUBLE, INT64, Value, geometry_dtype, where
from ._overlap import overlap_of_pairs


class Rule:
    def __init__(
        self,
        rows: Value,
        labels: Value | None,
        threshold: float,
        mode: str = "iou",
        max_angle: float = math.pi,
        inclusive: bool = False,
    ) -> None:
        self.dtype = geometry_dtype(rows)
        self.boxes = Boxes.read(rows.to(self.dtype))
        self.labels = labels and labels.to(DOUBLE if labels.dtype.is_floating_point() else INT64)
        self.threshold, self.mode, self.max_angle, self.inclusive = threshold, mode, max_angle, inclusive
        # Above an IoU of t, each centre lies in the other box scaled by 1/t - 1. From 1/3 up that is the tighter test.
        scales = (1 / (threshold - 1e-3) - 1, 0) if mode == "iou" and threshold > 1 / 3 else (1, 1)
        self.reach, self.target = (self.boxes.bounds(self.dtype, scale) for scale in scales)

    def near(self, better: Value, worse: Value) -> Value:
        """A matrix that is true at least where a box of ``better`` suppresses one of ``worse``."""
        near = self.reach.map(lambda side: side[better].unsqueeze(1)).meet(self.target.map(lambda side: side[worse]))
        if self.labels is None:
            return near
        own, other = self.labels[better].unsqueeze(1), self.labels[worse]
        same = own.equals(other)
        return near & (same | (own.is_nan() & other.is_nan()) if self.labels.dtype == DOUBLE else same)

    def suppressing(self, better: Value, worse: Value, near: Value) -> tuple[Value, Value, Value]:
        """The rows and columns of ``near`` at which the rule holds, and the overlaps there."""
        rows, columns = near.nonzero().divmod(worse.size())
        better, worse = better[rows], worse[columns]
        ratios = overlap_of_pairs(self.boxes, worse, better, self.mode).to(self.dtype)
        holds = ratios >= self.threshold if self.inclusive else ratios > self.threshold
        if self.max_angle <= QUARTER_TURN:
            holds = holds & _long_sides_within(self.boxes.pick(better), self.boxes.pick(worse), self.max_angle)
        pairs = holds.nonzero()
        return rows[pairs], columns[pairs], ratios[pairs]


def _long_sides_within(a: Boxes, b: Boxes, limit: float) -> Value:
    c, s = abs(a.c * b.c + a.s * b.s), abs(a.c * b.s - a.s * b.c)
    square = a.w.equals(a.h) | b.w.equals(b.h)
    crossed = ((a.w < a.h) & (b.w > b.h)) | ((a.w > a.h) & (b.w < b.h)) | (square & (c < s))
    return where(crossed, c, s) * math.cos(limit) < where(crossed, s, c) * math.sin(limit)
