"""Greedy non-maximum suppression of boxes and quadrilaterals, alone or in a batch."""

import math
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.backends import Queue
from .._core.checks import (
    check_option,
    geometry_dtype,
    real_number,
    whole_number,
)
from .._core.items import QUAD
from .._core.registration import Operator, dense
from ._detections import allocate_kept, check_detections, check_threshold, fake_kept, label_codes, to_detections
from .box_iou import MODES, Mode

# Any bound above a quarter turn lets every pair through.
ANY_ANGLE = math.pi


def nms(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array],
    iou_threshold: float,
    *,
    labels: ArrayLike[Array] | None = None,
    mode: Mode = "iou",
    max_output: int | None = None,
) -> Array:
    """Greedy non-maximum suppression of rotated boxes, in memory that grows linearly with their number.

    From the best score down, a box is kept unless a kept box overlaps it by more than the threshold. A box that is
    empty or not finite neither suppresses nor is suppressed.

    Args:
        boxes: Shape ``(N, 5)``.
        scores: Shape ``(N,)``. Ties go to the lower index, and NaN ranks last.
        iou_threshold: In [0, 1]. An overlap equal to it does not suppress.
        labels: Shape ``(N,)``, any values. Only boxes with equal labels suppress each other.
        mode: As in :func:`box_iou`. ``"iof"`` divides by the area of the box with the worse score.
        max_output: Keep at most this many, counted over all labels.

    Returns:
        The int64 indices of the kept boxes, best first.

    >>> boxes = [[0, 0, 10, 4, 0.3], [1, 0, 10, 4, 0.3], [0, 0, 10, 4, 1.8]]
    >>> nms(boxes, [0.8, 0.9, 0.7], 0.5)
    array([1, 2])
    >>> nms(boxes, [0.8, 0.9, 0.7], 0.5, labels=[0, 1, 1])
    array([1, 0, 2])
    """
    check_option("mode", mode, MODES)
    threshold = real_number("iou_threshold", iou_threshold)
    limit = None if max_output is None else whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_detections(boxes, scores, labels)
    return like_inputs(nms_op(*tensors, threshold, mode, limit, ANY_ANGLE, False), any_tensor)


def quad_nms(
    quads: ArrayLike[Array], scores: ArrayLike[Array], iou_threshold: float, *, labels: ArrayLike[Array] | None = None
) -> Array:
    """:func:`nms` of quadrilaterals of shape ``(N, 4, 2)``, by their :func:`quad_iou`.

    >>> square, dart = [[0, 0], [4, 0], [4, 4], [0, 4]], [[0, 0], [4, 0], [1, 1], [0, 4]]
    >>> quad_nms([square, square, dart], [0.8, 0.9, 0.7], 0.25)
    array([1, 2])
    """
    threshold = real_number("iou_threshold", iou_threshold)
    tensors, any_tensor = to_detections(quads, scores, labels, QUAD)
    return like_inputs(quad_nms_op(*tensors, threshold), any_tensor)


def nms_padded(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array],
    iou_threshold: float,
    max_output: int,
    *,
    labels: ArrayLike[Array] | None = None,
) -> tuple[Array, Array]:
    """:func:`nms` of each image of a batch, with results of a fixed size. It never synchronises, so a CUDA graph can
    capture it.

    Args:
        boxes: Shape ``(B, N, 5)``. Every row is a candidate, so padding should score lowest.
        scores: Shape ``(B, N)``.
        iou_threshold: As in :func:`nms`.
        max_output: The most boxes to keep for an image.
        labels: Shape ``(B, N)``.

    Returns:
        Indices of shape ``(B, max_output)``, best first and padded with -1, and the ``(B,)`` counts of kept boxes.

    >>> nms_padded([[[0, 0, 10, 4, 0.3], [1, 0, 10, 4, 0.3]]], [[0.8, 0.9]], 0.5, max_output=3)
    (array([[ 1, -1, -1]]), array([1]))
    """
    threshold, limit = real_number("iou_threshold", iou_threshold), whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_detections(boxes, scores, labels)
    keep, counts = nms_padded_op(*tensors, threshold, limit)
    return like_inputs(keep, any_tensor), like_inputs(counts, any_tensor)


def _rule(threshold: float, mode: str = "iou", max_angle: float = ANY_ANGLE) -> dict[str, Any]:
    check_threshold(threshold)
    return {"mode": mode, "threshold": threshold, "max_angle": max_angle}


def _suppress(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    rule: dict[str, Any],
    keep: Tensor,
    counts: Tensor,
    leaders: Tensor | None = None,
) -> None:
    """Fills the start of each image's row of `keep`, and its count. Nothing synchronises."""
    dtype, score_dtype = geometry_dtype(boxes=boxes), geometry_dtype(scores=scores)
    if not scores.numel() or not keep.numel():
        counts.zero_()
        return
    scores = dense(scores, torch.int64 if scores.dtype == torch.int64 else score_dtype)
    kernels.nms(queue, dense(boxes, dtype), scores, label_codes(labels), rule, keep, counts, leaders)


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
        real = np.float64 if geometry_dtype(boxes=boxes) == torch.float64 else np.float32
        threshold = float(np.nextafter(real(threshold), real(0)))
    keep, count = allocate_kept(boxes, max_output)
    _suppress(kernels, queue, boxes, scores, labels, _rule(threshold, mode, max_angle), keep, count)
    return keep.resize_(int(count))


def _quad_nms(
    kernels: ModuleType, queue: Queue, quads: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> Tensor:
    check_detections(quads, scores, labels, QUAD)
    check_threshold(threshold)
    if geometry_dtype(quads=quads) == torch.float32:
        # The kernel compares in float64. Halfway to the next float32, it decides as quad_iou's rounded result would.
        rounded = np.float32(threshold)
        threshold = (float(rounded) + float(np.nextafter(rounded, np.float32(1)))) / 2
    keep, count = allocate_kept(quads, None)
    _suppress(kernels, queue, quads.double(), scores, labels, _rule(threshold), keep, count)
    return keep.resize_(int(count))


def _nms_groups(
    kernels: ModuleType, queue: Queue, boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> tuple[Tensor, Tensor]:
    """The kept indices, and for each box the index of the best kept one that suppresses it, or its own."""
    check_detections(boxes, scores, labels)
    keep, count = allocate_kept(boxes, None)
    leaders = torch.empty_like(keep)
    _suppress(kernels, queue, boxes, scores, labels, _rule(threshold), keep, count, leaders=leaders)
    return keep.resize_(int(count)), leaders


def _fake_groups(boxes: Tensor, scores: Tensor, labels: Tensor | None, _: float) -> tuple[Tensor, Tensor]:
    return fake_kept(boxes, scores, labels), boxes.new_empty(boxes.shape[0], dtype=torch.int64)


def _allocate_padded(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float, max_output: int
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels, sizes="B, N")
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
    _suppress(kernels, queue, boxes, scores, labels, _rule(threshold), keep, counts)
    return keep, counts


_DETECTIONS = "Tensor boxes, Tensor scores, Tensor? labels, float threshold"
nms_op = Operator(
    f"nms({_DETECTIONS}, str mode, SymInt? max_output, float max_angle, bool inclusive) -> Tensor", _nms, fake_kept
)
quad_nms_op = Operator(f"quad_nms({_DETECTIONS}) -> Tensor", _quad_nms, partial(fake_kept, item=QUAD))
nms_groups_op = Operator(f"nms_groups({_DETECTIONS}) -> (Tensor, Tensor)", _nms_groups, _fake_groups)
nms_padded_op = Operator(
    f"nms_padded({_DETECTIONS}, SymInt max_output) -> (Tensor, Tensor)", _nms_padded, _allocate_padded
)
