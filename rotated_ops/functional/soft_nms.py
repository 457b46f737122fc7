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

    Each pick changes the next, which leaves a GPU nothing to do in parallel. So tensors on a GPU are copied to the CPU,
    and the results are copied back.

    Args:
        boxes: The boxes, of shape ``(N, 5)``.
        scores: Their scores, of shape ``(N,)``, as probabilities and not logits. Ties go to the lower index.
        iou_threshold: Only an IoU above this lowers a score. The default is 0 for ``"gaussian"`` and 0.3 for
            ``"linear"``.
        method: ``"gaussian"`` multiplies a score by exp(-IoU² / sigma), and ``"linear"`` by 1 - IoU.
        sigma: How slowly ``"gaussian"`` lowers a score.
        min_score: A box is dropped once its score is below this, or NaN.
        labels: A number for each box, such as its class. Only boxes with equal labels lower each other's scores.
        max_output: The most boxes to keep, counted over all labels.

    Returns:
        The int64 indices of the kept boxes, and their lowered scores from the best down. They have no gradient.

    >>> boxes = torch.tensor([[0.0, 0, 4, 2, 0], [1, 0, 4, 2, 0], [9, 9, 4, 2, 0]])
    >>> soft_nms(boxes, torch.tensor([0.9, 0.8, 0.5]), method="linear")
    (tensor([0, 2, 1]), tensor([0.9000, 0.5000, 0.3200]))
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
    keep = allocate_kept(boxes, max_output)
    kept_scores = torch.empty_like(keep, dtype=dtype)
    if not len(keep):
        return keep, kept_scores
    count = kernels.soft_nms(
        queue, dense(boxes, dtype), dense(scores, dtype), label_codes(labels), rule, keep, kept_scores
    )
    return keep.resize_(count), kept_scores.resize_(count)


def _fake(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object) -> tuple[Tensor, Tensor]:
    keep = fake_kept(boxes, scores, labels)
    return keep, torch.empty_like(keep, dtype=geometry_dtype(boxes=boxes, scores=scores))


soft_nms_op = Operator(
    "soft_nms(Tensor boxes, Tensor scores, Tensor? labels, float threshold, str method, float sigma,"
    " float min_score, SymInt? max_output) -> (Tensor, Tensor)",
    _run,
    _fake,
    cpu_only=True,
)
soft_nms_op.refuse_gradient("soft_nms has no gradient: detach the boxes and scores")
