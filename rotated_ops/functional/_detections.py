"""What the operators that choose among scored boxes share."""

from typing import Any

import torch
from torch import Tensor

from .._core.arrays import to_tensors
from .._core.checks import (
    check_count,
    check_shape,
    same_sizes,
)
from .._core.items import BOX, LABEL, NUMBER, Item
from .._core.registration import dense


def to_detections(boxes: Any, scores: Any, labels: Any, item: Item = BOX) -> tuple[list[Any], bool]:
    return to_tensors(**{_name_of(item): (boxes, item)}, scores=(scores, NUMBER), labels=(labels, LABEL))


def _name_of(item: Item) -> str:
    return "boxes" if item is BOX else "quads"


def check_detections(boxes: Tensor, scores: Tensor, labels: Tensor | None, item: Item = BOX, sizes: str = "N") -> None:
    name = _name_of(item)
    each_box = item.leading(name, boxes, sizes)
    check_count(name, each_box[-1], name)
    for name, values in (("scores", scores), ("labels", labels)):
        if values is not None and not same_sizes(values.shape, each_box):
            check_shape(name, values, False, str(tuple(each_box)))
    if labels is not None and labels.is_complex():
        raise TypeError(f"labels: expected a real dtype, got {labels.dtype}")


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"iou_threshold: expected a number in [0, 1], got {threshold}")


def label_codes(labels: Tensor | None) -> Tensor | None:
    """Integers that are equal where the labels are. Detectors often hand over classes as floats."""
    if labels is not None and labels.is_floating_point():
        return (labels.to(torch.float64) + 0.0).contiguous().view(torch.int64)  # the sum turns -0 into 0
    return None if labels is None else dense(labels, torch.int64)


def allocate_kept(boxes: Tensor, max_output: int | None) -> Tensor:
    """Room for the kept indices."""
    count = boxes.shape[0]
    return boxes.new_empty(count if max_output is None else min(count, max_output), dtype=torch.int64)


def fake_kept(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object, item: Item = BOX) -> Tensor:
    check_detections(boxes, scores, labels, item)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)
