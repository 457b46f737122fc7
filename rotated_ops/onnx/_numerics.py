"""Elementary functions that ONNX lacks, or that its runtimes compute too roughly."""

import math
from itertools import accumulate
from operator import truediv

import numpy as np

from .._core.angles import QUARTER_TURN
from ._graph import DOUBLE, FLOAT, Operand, Value, emit, maximum, where

# A quarter turn in three parts, whose products with a count of turns are exact up to _REDUCIBLE radians.
_QUARTER_PARTS = [float.fromhex(part) for part in ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2e037073p-69")]
_REDUCIBLE = 1.5e6
_INVERSE_FACTORIALS = list(accumulate(range(1, 18), truediv, initial=1.0))


def _series(square: Value, terms: list[float]) -> Value:
    rest: Operand = terms[1] if len(terms) == 2 else _series(square, terms[1:])
    return terms[0] - square * rest


def _small_cos_sin(angle: Value) -> tuple[Value, Value]:
    """Within an eighth of a turn of 0."""
    square = angle * angle
    return _series(square, _INVERSE_FACTORIALS[::2]), angle * _series(square, _INVERSE_FACTORIALS[1::2])


def cos_sin(angle: Value) -> tuple[Value, Value]:
    """In float64, with the bits of src/geometry/direction.h, so that pooling picks the kernels' cells."""
    rest = wide = angle.to(DOUBLE)
    turns = (wide * (2 / math.pi)).round()
    for part in _QUARTER_PARTS:
        rest = rest - turns * part
    upright = angle.equals((turns * QUARTER_TURN).to(angle.dtype)) & (abs(angle) < 5)
    c, s = _small_cos_sin(where(upright, 0, rest))

    quadrant = turns - 4 * (turns / 4).round()
    quadrant_c, quadrant_s = 1 - abs(quadrant), quadrant * (2 - abs(quadrant))
    huge, half_sine = abs(wide) > _REDUCIBLE, (wide / 2).sin()
    return (
        where(huge, 1 - 2 * half_sine * half_sine, c * quadrant_c - s * quadrant_s),
        where(huge, wide.sin(), s * quadrant_c + c * quadrant_s),
    )


def atan2(y: Value, x: Value) -> Value:
    dtype, y, x = y.dtype, y.to(DOUBLE), x.to(DOUBLE)
    steep = abs(y) > abs(x)
    slope = where(abs(x).equals(abs(y)), (abs(x) > 0).to(DOUBLE), abs(where(steep, x / y, y / x)))
    # onnxruntime has only a float32 arctangent. One correction cubes its error.
    rough = emit("Atan", slope.to(FLOAT)).to(DOUBLE)
    c, s = _small_cos_sin(rough)
    angle = rough + (slope * c - s) / (c + slope * s)
    angle = where(steep, QUARTER_TURN - angle, angle)
    # The sum with the reciprocal shows the sign of a zero.
    angle = where(x + 1 / x < 0, math.pi - angle, angle)
    return (angle * where(y + 1 / y < 0, -1, 1)).to(dtype)


def power_of_two(size: Value) -> Value:
    """The largest one that does not exceed a float64 size. It is never 0 or infinite."""
    power = 2 ** (size.log() / math.log(2)).round().clamp(-1073, 1023)
    return where(power > size, power / 2, power)


def hypot(x: Value, y: Value) -> Value:
    dtype, x, y = x.dtype, abs(x.to(DOUBLE)), abs(y.to(DOUBLE))
    unit = power_of_two(maximum(x, y))
    x, y = x / unit, y / unit
    return ((x * x + y * y).sqrt() * unit).to(dtype)


def nextafter(start: Value, goal: Value) -> Value:
    limits, x, y = np.finfo(start.dtype.numpy()), start.to(DOUBLE), goal.to(DOUBLE)
    power, sign = power_of_two(abs(x)), emit("Sign", y - x)
    # Below a power of two, numbers lie twice as close.
    spacing = where(power.equals(-sign * x), power / 2, power) * float(limits.eps)
    moved = x + sign * maximum(spacing, float(limits.smallest_subnormal))
    moved = where(abs(x).equals(math.inf), -sign * float(limits.max), moved)
    return where(x.equals(y), y, moved).to(start.dtype)


def finite_rows(rows: Value) -> Value:
    return (~(abs(rows) < math.inf)).count(axis=-1).equals(0)
