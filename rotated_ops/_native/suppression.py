"""The operators behind nms, skew_nms and nms_padded."""

import math
from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_count, check_option, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .overlap import MODES
from .registration import define, dense

# Any bound above a quarter turn lets every pair through.
ANY_ANGLE = math.pi


def _check(boxes: Tensor, scores: Tensor, labels: Tensor | None, batched: bool) -> None:
    check_shape(
        "boxes", boxes, boxes.ndim == 2 + batched and boxes.shape[-1] == 5, "(B, N, 5)" if batched else "(N, 5)"
    )
    each_box = boxes.shape[:-1]
    check_count("boxes", each_box[-1], "boxes")
    for name, values in (("scores", scores), ("labels", labels)):
        if values is not None and values.shape != each_box:
            check_shape(name, values, False, str(tuple(each_box)))
    if labels is not None and labels.is_complex():
        raise TypeError(f"labels: expected a real dtype, got {labels.dtype}")


def _label_codes(labels: Tensor) -> Tensor:
    """Integers that are equal where the labels are. Detectors often hand over classes as floats."""
    if labels.is_floating_point():
        return (labels.to(torch.float64) + 0.0).contiguous().view(torch.int64)  # the sum turns -0 into 0
    return dense(labels, torch.int64)


def _suppress(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    rule: tuple[int, float, float],
    keep: Tensor,
    counts: Tensor,
) -> None:
    """Fills the start of each image's row of `keep`, and its count. Nothing synchronises."""
    if not 0 <= rule[1] <= 1:
        raise ValueError(f"iou_threshold: expected a number in [0, 1], got {rule[1]}")
    dtype, score_dtype = geometry_dtype(boxes=boxes), geometry_dtype(scores=scores)
    count, limit = boxes.shape[-2], keep.shape[-1]
    if count == 0 or limit == 0:
        counts.zero_()
        return
    boxes, scores = dense(boxes, dtype), dense(scores, score_dtype if scores.is_floating_point() else torch.float64)
    labels = None if labels is None else _label_codes(labels)
    workspace = boxes.new_empty(kernels.tree_workspace_bytes(queue, DTYPE_CODES[dtype], count), dtype=torch.uint8)
    for image in range(counts.numel()):
        first = image * count
        kernels.nms(
            queue,
            DTYPE_CODES[dtype],
            boxes.data_ptr() + first * 5 * dtype.itemsize,
            DTYPE_CODES[scores.dtype],
            scores.data_ptr() + first * scores.itemsize,
            0 if labels is None else labels.data_ptr() + first * 8,
            count,
            rule,
            limit,
            workspace.data_ptr(),
            keep.data_ptr() + image * limit * 8,
            counts.data_ptr() + image * 8,
        )


def _nms(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    mode: str,
    max_output: int | None,
    max_angle: float,
    inclusive: bool,
) -> Tensor:
    _check(boxes, scores, labels, batched=False)
    check_option("mode", mode, MODES)
    if not max_angle >= 0:
        raise ValueError(f"max_angle: expected at least 0, got {max_angle}")
    if inclusive:
        if not 0 < threshold <= 1:
            raise ValueError(f"low_iou: expected a number in (0, 1], got {threshold}")
        threshold = torch.nextafter(
            *torch.tensor([threshold, 0], dtype=geometry_dtype(boxes=boxes), device="cpu")
        ).item()
    keep = boxes.new_empty(len(boxes) if max_output is None else min(len(boxes), max_output), dtype=torch.int64)
    count = keep.new_empty(())
    _suppress(kernels, queue, boxes, scores, labels, (MODES.index(mode), threshold, max_angle), keep, count)
    return keep.resize_(int(count))


def _fake_nms(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object) -> Tensor:
    _check(boxes, scores, labels, batched=False)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _allocate_padded(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float, max_output: int
) -> tuple[Tensor, Tensor]:
    _check(boxes, scores, labels, batched=True)
    keep = boxes.new_full((boxes.shape[0], max_output), -1, dtype=torch.int64)
    return keep, keep.new_empty(boxes.shape[0])


def _nms_padded(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    limit: int,
) -> tuple[Tensor, Tensor]:
    keep, counts = _allocate_padded(boxes, scores, labels, threshold, limit)
    _suppress(kernels, queue, boxes, scores, labels, (MODES.index("iou"), threshold, ANY_ANGLE), keep, counts)
    return keep, counts


nms = define(
    "nms(Tensor boxes, Tensor scores, Tensor? labels, float threshold, str mode, SymInt? max_output,"
    " float max_angle, bool inclusive) -> Tensor",
    _nms,
    _fake_nms,
)
nms_padded = define(
    "nms_padded(Tensor boxes, Tensor scores, Tensor? labels, float threshold, SymInt max_output) -> (Tensor, Tensor)",
    _nms_padded,
    _allocate_padded,
)
