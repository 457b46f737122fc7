"""Which function translates which of our operators."""

from collections.abc import Callable
from typing import Any

import torch

from . import _align, _aten, _containment, _corners, _enclosing, _max_pooling, _overlap, _soft_suppression, _suppression
from ._errors import untranslated
from ._graph import translation

_BY_NAME: dict[str, Callable[..., Any]] = {
    "box_iou": _overlap.box_iou,
    "min_area_box": _enclosing.min_area_box,
    "nms": _suppression.nms,
    "nms_padded": _suppression.nms_padded,
    "points_in_boxes": _containment.points_in_boxes,
    "rroi_align": _align.rroi_align,
    "rroi_pool": _max_pooling.rroi_pool,
    "soft_nms": _soft_suppression.soft_nms,
    "to_corners": _corners.to_corners,
}


def build() -> dict[Any, Callable[..., Any]]:
    ours = torch.ops.rotated_ops
    table = {getattr(ours, name).default: translation(_BY_NAME.get(name, untranslated(name))) for name in list(ours)}
    return table | _aten.TRANSLATIONS
