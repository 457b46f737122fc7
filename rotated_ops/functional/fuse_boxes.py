"""Weighted means of the boxes that NMS groups."""

import torch

from .._core.angles import nearest_spelling
from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.checks import (
    geometry_dtype,
    real_number,
)
from ..merging import FusedBoxes
from ._detections import to_detections
from .nms import nms_groups_op


def fuse_boxes(
    boxes: ArrayLike[Array], scores: ArrayLike[Array], iou_threshold: float, *, labels: ArrayLike[Array] | None = None
) -> FusedBoxes[Array]:
    """Replaces each box that :func:`nms` keeps by the score-weighted mean of it and those that it suppresses.

    A box joins the best kept box that suppresses it. It is first written with the angle nearest that box's, so neither
    the wrap of the angle nor swapped sides pull the mean astray. A score that is not positive gives a suppressed box
    no weight. The arguments are those of :func:`nms`.

    >>> fuse_boxes([[0, 0, 8, 2, 1.5], [0, 1, 2, 8, 0.0]], [0.6, 0.2], 0.5).boxes.round(3)
    array([[0.   , 0.25 , 8.   , 2.   , 1.518]])
    """
    threshold = real_number("iou_threshold", iou_threshold)
    (members, ratings, classes), any_tensor = to_detections(boxes, scores, labels)
    keep, leaders = nms_groups_op(members, ratings, classes, threshold)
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
