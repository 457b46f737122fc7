"""Gentler ways than NMS to deal with overlapping detections."""

from typing import NamedTuple

import torch

from . import _native
from ._angles import nearest_spelling
from ._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_tensors
from ._checks import check_option, geometry_dtype, real_number, whole_number


def soft_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float | None = None,
    *,
    method: str = "gaussian",
    sigma: float = 0.5,
    min_score: float = 1e-3,
    labels: ArrayLike | None = None,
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
    check_option("method", method, _native.DECAYS)
    default = 0.3 if method == "linear" else 0.0
    threshold = default if iou_threshold is None else real_number("iou_threshold", iou_threshold)
    rule = threshold, method, real_number("sigma", sigma), real_number("min_score", min_score)
    limit = None if max_output is None else whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_tensors(boxes=boxes, scores=scores, labels=labels)
    refuse_forward_mode(*tensors[:2])
    keep, lowered = _native.soft_nms(*tensors, *rule, limit)
    return like_inputs(keep, any_tensor), like_inputs(lowered, any_tensor)


class FusedBoxes(NamedTuple):
    boxes: Array
    """``(K, 5)``, by falling score."""
    scores: Array
    """``(K,)``: the best of each group."""
    indices: Array
    """``(K,)``: the input that leads each group. These are what :func:`nms` keeps."""
    groups: Array
    """``(N,)``: each input's group."""


def fuse_boxes(
    boxes: ArrayLike, scores: ArrayLike, iou_threshold: float, *, labels: ArrayLike | None = None
) -> FusedBoxes:
    """Replaces each box that :func:`nms` keeps by the score-weighted mean of it and those that it suppresses.

    A box joins the best kept box that suppresses it. It is first written with the angle nearest that box's, so neither
    the wrap of the angle nor swapped sides pull the mean astray. A score that is not positive gives a suppressed box
    no weight. The arguments are those of :func:`nms`.

    >>> fuse_boxes([[0, 0, 8, 2, 1.5], [0, 1, 2, 8, 0.0]], [0.6, 0.2], 0.5).boxes.round(3)
    array([[0.   , 0.25 , 8.   , 2.   , 1.518]])
    """
    threshold = real_number("iou_threshold", iou_threshold)
    (members, ratings, classes), any_tensor = to_tensors(boxes=boxes, scores=scores, labels=labels)
    keep, leaders = _native.nms_groups(members, ratings, classes, threshold)
    members, ratings = members.to(geometry_dtype(boxes=members)), ratings.to(geometry_dtype(scores=ratings))
    groups = torch.empty_like(leaders).scatter_(0, keep, torch.arange(keep.shape[0], device=keep.device))[leaders]

    # Offsets from the leader, and weights in units of its own, keep every sum small.
    leader, best = members.index_select(0, leaders), ratings[leaders]
    w, h, turn = nearest_spelling(members[:, 2], members[:, 3], members[:, 4], leader[:, 4])
    offsets = torch.stack(
        [*(members[:, :2] - leader[:, :2]).unbind(1), w - leader[:, 2], h - leader[:, 3], turn], dim=1
    )
    follows = (leaders != torch.arange(leaders.shape[0], device=leaders.device)) & (ratings > 0)
    weights = (
        torch.where(follows, torch.where(ratings == best, 1, ratings.double() / best), 0).to(members.dtype).detach()
    )
    total = weights.new_ones(keep.shape[0]).index_add_(0, groups, weights)
    pulls = torch.where(follows[:, None], offsets, 0) * (weights / total[groups])[:, None]
    fused = members[keep] + pulls.new_zeros(keep.shape[0], 5).index_add_(0, groups, pulls)
    return FusedBoxes(*(like_inputs(part, any_tensor) for part in (fused, ratings[keep], keep, groups)))
