"""Operators of torch that our functions use, and that torch translates roughly or not at all."""

import math
from collections.abc import Callable
from typing import Any

import torch
from onnxscript.function_libs.torch_lib.ops import core

from . import _numerics
from ._graph import BOOL, DOUBLE, INT32, INT64, Value, as_value, emit, for_any_arguments, translation, where

aten = torch.ops.aten


def _where(condition: Value, chosen: Value, otherwise: Value) -> Value:
    if chosen.dtype == BOOL:  # onnxruntime cannot choose between booleans
        return (condition & chosen) | (~condition & otherwise)
    return where(condition, chosen, otherwise)


def _stable_sort(values: Value, *, stable: bool, dim: int = -1, descending: bool = False) -> tuple[Value, Value]:
    if values.dtype.is_floating_point():
        # NaN ranks above infinity: a second sort parts the two.
        keys = values.to(DOUBLE)
        first = where(keys.is_nan(), math.inf, keys).order(dim, descending)
        is_nan = emit("GatherElements", keys.is_nan(), first, axis=dim)
        order = emit("GatherElements", first, is_nan.to(INT32).order(dim, descending), axis=dim)
    else:
        order = values.to(INT64).order(dim, descending)
    return emit("GatherElements", values, order, axis=dim), order


def _keeping_digits(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch rounds the numbers among the arguments to float32, even beside float64 boxes."""
    in_float64 = translation(lambda number: as_value(number, DOUBLE))

    def translate(*arguments: Any, **options: Any) -> Any:
        if DOUBLE in (options.get("dtype"), getattr(arguments[0], "dtype", None)):
            arguments = tuple(in_float64(item) if isinstance(item, float) else item for item in arguments)
        return function(*arguments, **options)

    return for_any_arguments(translate)


TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    aten.atan2.default: translation(_numerics.atan2),
    aten.hypot.default: translation(_numerics.hypot),
    aten.nextafter.default: translation(_numerics.nextafter),
    aten.sort.stable: translation(_stable_sort),
    aten.where.self: translation(_where),
    aten.clamp.default: _keeping_digits(core.aten_clamp),
    aten.full.default: _keeping_digits(core.aten_full),
    aten.new_full.default: _keeping_digits(core.aten_new_full),
    aten.scalar_tensor.default: _keeping_digits(core.aten_scalar_tensor),
}
