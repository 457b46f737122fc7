"""Soft-NMS, which lowers the scores of overlapping boxes where NMS would drop them."""

import math
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.backends import Queue
from .._core.checks import (
    check_option,
    geometry_dtype,
    positive_number,
    real_number,
    whole_number,
)
from .._core.registration import Operator, dense
from ._detections import allocate_kept, check_detections, check_threshold, fake_kept, label_codes, to_detections

Decay = Literal["linear", "gaussian"]
DECAYS = get_args(Decay)


def soft_nms(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array],
    iou_threshold: float | None = None,
    *,
    method: Decay = "gaussian",
    sigma: float = 0.5,
    min_score: float = 1e-3,
    labels: ArrayLike[Array] | None = None,
    max_output: int | None = None,
) -> tuple[Array, Array]:
    """Soft-NMS (Bodla et al., 2017): keeps the best box, lowers the scores of those that overlap it, and repeats.

    Args:
        boxes: Shape ``(N, 5)``.
        scores: Shape ``(N,)``: probabilities, not logits. Ties go to the lower index.
        iou_threshold: Only an IoU above it lowers a score. By default 0 for ``"gaussian"`` and 0.3 for ``"linear"``.
        method: ``"gaussian"`` multiplies a score by exp(-IoU² / sigma), and ``"linear"`` by 1 - IoU.
        sigma: Of ``"gaussian"``.
        min_score: A box is dropped once its score is below this, or NaN.
        labels: As in :func:`nms`.
        max_output: As in :func:`nms`.

    Returns:
        The int64 indices of the kept boxes, and their lowered scores, which fall. They have no gradient.

    >>> soft_nms([[0, 0, 4, 2, 0], [1, 0, 4, 2, 0], [9, 9, 4, 2, 0]], [0.9, 0.8, 0.5], method="linear")
    (array([0, 2, 1]), array([0.9 , 0.5 , 0.32]))
    """
    check_option("method", method, DECAYS)
    default = 0.3 if method == "linear" else 0.0
    threshold = default if iou_threshold is None else real_number("iou_threshold", iou_threshold)
    rule = threshold, method, real_number("sigma", sigma), real_number("min_score", min_score)
    limit = None if max_output is None else whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_detections(boxes, scores, labels)
    keep, lowered = soft_nms_op(*tensors, *rule, limit)
    return like_inputs(keep, any_tensor), like_inputs(lowered, any_tensor)


def _run(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    method: str,
    sigma: float,
    min_score: float,
    max_output: int | None,
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels)
    check_threshold(threshold)
    check_option("method", method, DECAYS)
    if not 0 <= min_score < math.inf:
        raise ValueError(f"min_score: expected a finite number of at least 0, got {min_score}")
    sigma = positive_number("sigma", sigma)
    rule = {"gaussian": method == "gaussian", "threshold": threshold, "sigma": sigma, "min_score": min_score}
    dtype = geometry_dtype(boxes=boxes, scores=scores)
    keep, kept = allocate_kept(boxes, max_output)
    kept_scores = torch.empty_like(keep, dtype=dtype)
    if not len(keep):
        return keep, kept_scores
    kernels.soft_nms(
        queue, dense(boxes, dtype), dense(scores, dtype), label_codes(labels), rule, keep, kept_scores, kept
    )
    count = int(kept)
    return keep.resize_(count), kept_scores.resize_(count)


def _fake(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object) -> tuple[Tensor, Tensor]:
    keep = fake_kept(boxes, scores, labels)
    return keep, torch.empty_like(keep, dtype=geometry_dtype(boxes=boxes, scores=scores))


soft_nms_op = Operator(
    "soft_nms(Tensor boxes, Tensor scores, Tensor? labels, float threshold, str method, float sigma,"
    " float min_score, SymInt? max_output) -> (Tensor, Tensor)",
    _run,
    _fake,
)
soft_nms_op.refuse_gradient("soft_nms has no gradient: detach the boxes and scores")
