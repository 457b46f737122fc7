"""Greedy non-maximum suppression of boxes and quadrilaterals, alone or in a batch."""

import math
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import backends
from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.backends import Queue
from .._core.checks import (
    check_count,
    check_option,
    geometry_dtype,
    real_number,
    whole_number,
)
from .._core.items import BOX, QUAD
from .._core.registration import Operator, is_plain_call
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
        boxes: The boxes, of shape ``(N, 5)``.
        scores: Their scores, of shape ``(N,)``. Ties go to the lower index, and NaN ranks last.
        iou_threshold: The most that a box may overlap a better, kept one, from 0 to 1.
        labels: A number for each box, such as its class or its image. Only boxes with equal labels suppress each other.
        mode: The measure of overlap, as in :func:`box_iou`. ``"iof"`` divides by the area of the worse box.
        max_output: The most boxes to keep, counted over all labels.

    Returns:
        The int64 indices of the kept boxes, best first.

    >>> boxes = torch.tensor([[0, 0, 10, 4, 0.3], [1, 0, 10, 4, 0.3], [0, 0, 10, 4, 1.8]])
    >>> scores = torch.tensor([0.8, 0.9, 0.7])
    >>> nms(boxes, scores, 0.5)
    tensor([1, 2])
    >>> nms(boxes, scores, 0.5, labels=torch.tensor([0, 1, 1]))
    tensor([1, 0, 2])
    """
    check_option("mode", mode, MODES)
    threshold = real_number("iou_threshold", iou_threshold)
    if labels is None and max_output is None and (count := _count_if_ready(boxes, scores)):
        # The general way takes several times as long as the kernel does for a few boxes.
        keep = torch.empty(count, dtype=torch.int64)
        kept = backends.cpu.nms(backends.cpu_queue(), boxes, scores, None, _rule(threshold, mode), keep, None)
        return like_inputs(keep.resize_(kept), True)
    limit = None if max_output is None else whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_detections(boxes, scores, labels)
    return like_inputs(nms_op(*tensors, threshold, mode, limit, ANY_ANGLE, False), any_tensor)


def quad_nms(
    quads: ArrayLike[Array], scores: ArrayLike[Array], iou_threshold: float, *, labels: ArrayLike[Array] | None = None
) -> Array:
    """:func:`nms` of quadrilaterals, by their :func:`quad_iou`.

    Args:
        quads: The corners, of shape ``(N, 4, 2)``.
        scores: A score for each quadrilateral. Ties go to the lower index, and NaN ranks last.
        iou_threshold: The most that a quadrilateral may overlap a better, kept one, from 0 to 1.
        labels: A number for each, such as its class or its image. Only those with equal labels suppress each other.

    Returns:
        The int64 indices of the kept quadrilaterals, best first.

    >>> square, dart = [[0, 0], [4, 0], [4, 4], [0, 4]], [[0, 0], [4, 0], [1, 1], [0, 4]]
    >>> quad_nms(torch.tensor([square, square, dart]), torch.tensor([0.8, 0.9, 0.7]), 0.25)
    tensor([1, 2])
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
    min_score: float | None = None,
    max_candidates: int | None = None,
) -> tuple[Array, Array]:
    """:func:`nms` of each image of a batch, with results of a fixed size.

    On a GPU, the whole batch takes one pass and nothing synchronises, so a CUDA graph can capture the call.

    Args:
        boxes: The boxes of B images, of shape ``(B, N, 5)``.
        scores: Their scores, of shape ``(B, N)``. A score of ``-inf`` marks padding, which takes no part.
        iou_threshold: A box is dropped if its IoU with a better, kept box of its image is above this.
        max_output: The most boxes to keep for an image.
        labels: The class of each box, of shape ``(B, N)``. Boxes of different classes never suppress each other.
        min_score: If given, a box that scores less than this, or NaN, takes no part.
        max_candidates: If given, only this many of each image's best boxes take part. It bounds the time and the
            memory for the raw output of a head, in which most of the boxes are background.

    Returns:
        The indices of the kept boxes, of shape ``(B, max_output)``, and how many each image has, of shape ``(B,)``.
        Each row starts with its best box, and is padded with -1. A box that takes no part is never kept.

    >>> boxes = torch.tensor([[[0, 0, 10, 4, 0.3], [1, 0, 10, 4, 0.3], [50, 0, 10, 4, 0.3]]])
    >>> nms_padded(boxes, torch.tensor([[0.8, 0.9, 0.1]]), 0.5, max_output=3)
    (tensor([[ 1,  2, -1]]), tensor([2]))
    >>> nms_padded(boxes, torch.tensor([[0.8, 0.9, 0.1]]), 0.5, max_output=3, min_score=0.25)
    (tensor([[ 1, -1, -1]]), tensor([1]))
    """
    threshold, limit = real_number("iou_threshold", iou_threshold), whole_number("max_output", max_output, 0)
    least = None if min_score is None else real_number("min_score", min_score)
    most = None if max_candidates is None else whole_number("max_candidates", max_candidates, 0)
    tensors, any_tensor = to_detections(boxes, scores, labels)
    keep, counts = nms_padded_op(*tensors, threshold, limit, least, most)
    return like_inputs(keep, any_tensor), like_inputs(counts, any_tensor)


def _count_if_ready(boxes: Any, scores: Any) -> int:
    """The number of boxes if they are few and the CPU kernel can take them as they are, and otherwise 0."""
    if type(boxes) is type(scores) is Tensor and is_plain_call(boxes, scores):
        count = scores.numel()
        fits = count < 1000 and boxes.shape == (count, 5) and scores.ndim == 1
        if fits and boxes.dtype is scores.dtype is torch.float32 and boxes.is_contiguous() and scores.is_contiguous():
            return count
    return 0


def _rule(threshold: float, mode: str = "iou", max_angle: float = ANY_ANGLE) -> dict[str, Any]:
    check_threshold(threshold)
    return {"mode": mode, "threshold": threshold, "max_angle": max_angle}


def _for_kernels(shapes: Tensor, scores: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    if shapes.dtype is not torch.float32:
        shapes = shapes.to(geometry_dtype(boxes=shapes))
    if scores.dtype is not torch.float32 and scores.dtype is not torch.int64:
        scores = scores.to(geometry_dtype(scores=scores))
    return shapes.contiguous(), scores.contiguous(), label_codes(labels)


def _suppress(
    kernels: ModuleType,
    queue: Queue,
    detections: tuple[Tensor, Tensor, Tensor | None],
    rule: dict[str, Any],
    max_output: int | None = None,
    leaders: Tensor | None = None,
) -> Tensor:
    keep, inputs = allocate_kept(detections[0], max_output), _for_kernels(*detections)
    return keep.resize_(kernels.nms(queue, *inputs, rule, keep, leaders)) if keep.numel() else keep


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
    return _suppress(kernels, queue, (boxes, scores, labels), _rule(threshold, mode, max_angle), max_output)


def _quad_nms(
    kernels: ModuleType, queue: Queue, quads: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> Tensor:
    check_detections(quads, scores, labels, QUAD)
    geometry_dtype(quads=quads)
    return _suppress(kernels, queue, (quads, scores, labels), _rule(threshold))


def _allocate_leaders(shapes: Tensor, scores: Tensor, labels: Tensor | None) -> Tensor:
    check_detections(shapes, scores, labels, QUAD if shapes.ndim == 3 else BOX)
    return shapes.new_empty(shapes.shape[0], dtype=torch.int64)


def _nms_groups(
    kernels: ModuleType, queue: Queue, shapes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> tuple[Tensor, Tensor]:
    """The kept boxes or quadrilaterals, and for each the best kept one that suppresses it, or its own index."""
    leaders = _allocate_leaders(shapes, scores, labels)
    return _suppress(kernels, queue, (shapes, scores, labels), _rule(threshold), leaders=leaders), leaders


def _fake_groups(shapes: Tensor, scores: Tensor, labels: Tensor | None, _: float) -> tuple[Tensor, Tensor]:
    leaders = _allocate_leaders(shapes, scores, labels)
    return leaders.new_empty(torch.library.get_ctx().new_dynamic_size()), leaders


def _allocate_padded(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float, max_output: int, *_: object
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels, sizes="B, N")
    keep = boxes.new_empty((boxes.shape[0], max_output), dtype=torch.int64)
    return keep, keep.new_empty(boxes.shape[0])


def _nms_padded(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    max_output: int,
    min_score: float | None,
    max_candidates: int | None,
) -> tuple[Tensor, Tensor]:
    keep, counts = _allocate_padded(boxes, scores, labels, threshold, max_output)
    check_count("boxes", scores.numel(), "boxes in a batch")
    inputs, rule = _for_kernels(boxes, scores, labels), _rule(threshold)
    most = scores.shape[1] if max_candidates is None else min(max_candidates, scores.shape[1])
    if most <= 0 or not keep.numel():
        return keep.fill_(-1), counts.zero_()
    screening = {"min_score": math.nan if min_score is None else min_score, "most": most}
    kernels.nms_padded(queue, *inputs, rule, screening, keep, counts)
    return keep, counts


_DETECTIONS = "Tensor boxes, Tensor scores, Tensor? labels, float threshold"
nms_op = Operator(
    f"nms({_DETECTIONS}, str mode, SymInt? max_output, float max_angle, bool inclusive) -> Tensor", _nms, fake_kept
)
quad_nms_op = Operator(f"quad_nms({_DETECTIONS}) -> Tensor", _quad_nms, partial(fake_kept, item=QUAD))
nms_groups_op = Operator(f"nms_groups({_DETECTIONS}) -> (Tensor, Tensor)", _nms_groups, _fake_groups)
nms_padded_op = Operator(
    f"nms_padded({_DETECTIONS}, SymInt max_output, float? min_score, SymInt? max_candidates) -> (Tensor, Tensor)",
    _nms_padded,
    _allocate_padded,
)
