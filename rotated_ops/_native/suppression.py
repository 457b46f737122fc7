"""The operators behind every kind of greedy NMS."""

import math
from functools import partial
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from .._checks import check_count, check_option, check_shape, geometry_dtype, same_sizes
from .backends import BOX, DTYPE_CODES, QUAD, Queue
from .overlap import MODES
from .registration import define, dense

# Any bound above a quarter turn lets every pair through.
ANY_ANGLE = math.pi
_IOU = MODES.index("iou")


def check_detections(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, batched: bool = False, shape: int = BOX
) -> None:
    name, fields = ("boxes", (5,)) if shape == BOX else ("quads", (4, 2))
    size = boxes.shape
    if size[1 + batched :] != fields:
        check_shape(name, boxes, False, f"({'B, ' * batched}N, {', '.join(map(str, fields))})")
    each_box = size[: 1 + batched]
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


def _suppress(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    rule: tuple[int, float, float],
    keep: Tensor,
    counts: Tensor,
    shape: int = BOX,
    leaders: Tensor | None = None,
) -> None:
    """Fills the start of each image's row of `keep`, and its count. Nothing synchronises."""
    check_threshold(rule[1])
    dtype, score_dtype = geometry_dtype(boxes=boxes), geometry_dtype(scores=scores)
    count, limit = scores.shape[-1], keep.shape[-1]
    if count == 0 or limit == 0:
        counts.zero_()
        return
    boxes, scores = dense(boxes, dtype), dense(scores, score_dtype if scores.is_floating_point() else torch.float64)
    labels, code = label_codes(labels), DTYPE_CODES[dtype]
    workspace = boxes.new_empty(kernels.tree_workspace_bytes(queue, shape, code, count), dtype=torch.uint8)
    for image in range(counts.numel()):
        first = image * count
        kernels.nms(
            queue,
            shape,
            code,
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
            0 if leaders is None else leaders.data_ptr(),
        )


def allocate_kept(boxes: Tensor, max_output: int | None) -> tuple[Tensor, Tensor]:
    """Room for the kept indices, and for their number."""
    count = boxes.shape[0]
    keep = boxes.new_empty(count if max_output is None else min(count, max_output), dtype=torch.int64)
    return keep, keep.new_empty(())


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
    check_detections(boxes, scores, labels)
    check_option("mode", mode, MODES)
    if not max_angle >= 0:
        raise ValueError(f"max_angle: expected at least 0, got {max_angle}")
    if inclusive:
        if not 0 < threshold <= 1:
            raise ValueError(f"low_iou: expected a number in (0, 1], got {threshold}")
        real = np.float64 if boxes.dtype == torch.float64 else np.float32
        threshold = float(np.nextafter(real(threshold), real(0)))
    keep, count = allocate_kept(boxes, max_output)
    _suppress(kernels, queue, boxes, scores, labels, (MODES.index(mode), threshold, max_angle), keep, count)
    return keep.resize_(int(count))


def fake_kept(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object, shape: int = BOX) -> Tensor:
    check_detections(boxes, scores, labels, shape=shape)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _quad_nms(
    kernels: ModuleType, queue: Queue, quads: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> Tensor:
    check_detections(quads, scores, labels, shape=QUAD)
    check_threshold(threshold)
    if geometry_dtype(quads=quads) == torch.float32:
        # The kernel compares in float64. Halfway to the next float32, it decides as quad_iou's rounded result would.
        rounded = np.float32(threshold)
        threshold = (float(rounded) + float(np.nextafter(rounded, np.float32(1)))) / 2
    keep, count = allocate_kept(quads, None)
    _suppress(kernels, queue, quads.double(), scores, labels, (_IOU, threshold, ANY_ANGLE), keep, count, QUAD)
    return keep.resize_(int(count))


def _nms_groups(
    kernels: ModuleType, queue: Queue, boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> tuple[Tensor, Tensor]:
    """The kept indices, and for each box the index of the best kept one that suppresses it, or its own."""
    check_detections(boxes, scores, labels)
    keep, count = allocate_kept(boxes, None)
    leaders = torch.empty_like(keep)
    _suppress(kernels, queue, boxes, scores, labels, (_IOU, threshold, ANY_ANGLE), keep, count, leaders=leaders)
    return keep.resize_(int(count)), leaders


def _fake_groups(boxes: Tensor, scores: Tensor, labels: Tensor | None, _: float) -> tuple[Tensor, Tensor]:
    return fake_kept(boxes, scores, labels), boxes.new_empty(boxes.shape[0], dtype=torch.int64)


def _allocate_padded(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float, max_output: int
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels, batched=True)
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
    _suppress(kernels, queue, boxes, scores, labels, (_IOU, threshold, ANY_ANGLE), keep, counts)
    return keep, counts


_DETECTIONS = "Tensor boxes, Tensor scores, Tensor? labels, float threshold"
nms = define(
    f"nms({_DETECTIONS}, str mode, SymInt? max_output, float max_angle, bool inclusive) -> Tensor", _nms, fake_kept
)
quad_nms = define(f"quad_nms({_DETECTIONS}) -> Tensor", _quad_nms, partial(fake_kept, shape=QUAD))
nms_groups = define(f"nms_groups({_DETECTIONS}) -> (Tensor, Tensor)", _nms_groups, _fake_groups)
nms_padded = define(f"nms_padded({_DETECTIONS}, SymInt max_output) -> (Tensor, Tensor)", _nms_padded, _allocate_padded)
