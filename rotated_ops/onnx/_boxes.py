"""Boxes made ready for comparisons, and the cheap test that skips far pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

from onnxscript import ir

from ._graph import DOUBLE, Value, maximum, where
from ._numerics import cos_sin, finite_rows, power_of_two


class Bounds(NamedTuple):
    left: Value
    right: Value
    top: Value
    bottom: Value

    def map(self, function: Callable[[Value], Value]) -> "Bounds":
        return Bounds(*map(function, self))

    def meet(self, other: "Bounds") -> Value:
        across = (self.left <= other.right) & (self.right >= other.left)
        return across & (self.top <= other.bottom) & (self.bottom >= other.top)


class Boxes(NamedTuple):
    """One float64 vector a field. x is NaN for a box that is empty or not finite, so its bounds meet nothing."""

    x: Value
    y: Value
    w: Value
    h: Value
    c: Value
    s: Value
    unit: Value
    """A power of two near the long side. Dividing by it is exact, and keeps areas from overflowing."""

    @classmethod
    def read(cls, rows: Value) -> "Boxes":
        """From shape (N, 5), in float32 or float64."""
        x, y, w, h = rows.to(DOUBLE).columns(4)
        solid = finite_rows(rows) & (w > 0) & (h > 0)
        unit = power_of_two(maximum(w, h))
        return cls(where(solid, x, math.nan), y, w, h, *cos_sin(rows.take(4, axis=1)), unit)

    def pick(self, index: Value) -> "Boxes":
        return Boxes(*(field.pick(index) for field in self))

    def bounds(self, dtype: ir.DataType, scale: float = 1) -> Bounds:
        """Of the boxes scaled about their centres. Rounding to ``dtype`` keeps the order, so it parts no pair."""
        c, s, room = abs(self.c) * (scale / 2), abs(self.s) * (scale / 2), self.unit * 1e-12
        dx, dy = self.w * c + self.h * s + room, self.w * s + self.h * c + room
        return Bounds(self.x - dx, self.x + dx, self.y - dy, self.y + dy).map(lambda side: side.to(dtype))
