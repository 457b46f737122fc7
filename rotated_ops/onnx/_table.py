"""Which function translates which torch operator."""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript.function_libs.torch_lib.ops import core

from . import _align, _enclosing, _max_pooling, _numerics, _overlap, _suppression
from ._errors import untranslated
from ._graph import DOUBLE, as_value, translation

_OURS: dict[str, Callable[..., Any]] = {
    "box_iou": _overlap.box_iou,
    "min_area_box": _enclosing.min_area_box,
    "nms": _suppression.nms,
    "nms_padded": _suppression.nms_padded,
    "rroi_align": _align.rroi_align,
    "rroi_pool": _max_pooling.rroi_pool,
}
# The box functions use these, and torch translates them roughly or not at all.
_ATEN: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.atan2.default: _numerics.atan2,
    torch.ops.aten.hypot.default: _numerics.hypot,
    torch.ops.aten.nextafter.default: _numerics.nextafter,
}
# torch rounds the numbers that these are given to float32, even beside float64 boxes.
_WITH_NUMBERS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.clamp.default: core.aten_clamp,
    torch.ops.aten.full.default: core.aten_full,
    torch.ops.aten.new_full.default: core.aten_new_full,
    torch.ops.aten.scalar_tensor.default: core.aten_scalar_tensor,
}


def _keeping_digits(function: Callable[..., Any]) -> Callable[..., Any]:
    in_float64 = translation(lambda number: as_value(number, DOUBLE))

    def translate(*arguments: Any, **options: Any) -> Any:
        if DOUBLE in (options.get("dtype"), getattr(arguments[0], "dtype", None)):
            arguments = tuple(in_float64(item) if isinstance(item, float) else item for item in arguments)
        return function(*arguments, **options)

    return translate


def build() -> dict[Any, Callable[..., Any]]:
    ours = torch.ops.rotated_ops
    table = {getattr(ours, name).default: _OURS.get(name) or untranslated(name) for name in list(ours)}
    table = {operator: translation(function) for operator, function in (table | _ATEN).items()}
    return table | {operator: _keeping_digits(function) for operator, function in _WITH_NUMBERS.items()}
