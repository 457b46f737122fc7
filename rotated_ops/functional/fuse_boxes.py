"""Weighted means of the boxes or quadrilaterals that NMS groups."""

import torch
from torch import Tensor

from .._core.angles import nearest_spelling
from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.checks import geometry_dtype, real_number
from ..merging import FusedBoxes
from ._detections import to_detections
from .nms import nms_groups_op

# The eight ways to list four corners: from each of them, in either winding.
_LISTINGS = [[(first + step * k) % 4 for k in range(4)] for step in (1, -1) for first in range(4)]


def fuse_boxes(
    boxes: ArrayLike[Array], scores: ArrayLike[Array], iou_threshold: float, *, labels: ArrayLike[Array] | None = None
) -> FusedBoxes[Array]:
    """Replaces each box that :func:`nms` keeps by the score-weighted mean of it and those that it suppresses.

    A box joins the best kept box that suppresses it. It is first written with the angle nearest that box's, so neither
    the wrap of the angle nor swapped sides pull the mean astray. Quadrilaterals are grouped as :func:`quad_nms` would,
    and each corner is averaged with the nearest ones, wherever each list of corners starts and whichever way it winds.

    Args:
        boxes: Boxes of shape ``(N, 5)``, or quadrilaterals of shape ``(N, 4, 2)``. The result has their gradient.
        scores: Shape ``(N,)``. A score that is not positive gives a suppressed box no weight.
        iou_threshold: A kept box takes in those whose IoU with it is above this.
        labels: Each box's class, of shape ``(N,)``. Boxes of different classes are never fused.

    >>> fuse_boxes(torch.tensor([[0, 0, 8, 2, 1.5], [0, 1, 2, 8, 0.0]]), torch.tensor([0.6, 0.2]), 0.5).boxes
    tensor([[0.0000, 0.2500, 8.0000, 2.0000, 1.5177]])
    """
    threshold = real_number("iou_threshold", iou_threshold)
    (members, ratings, classes), any_tensor = to_detections(boxes, scores, labels)
    keep, leaders = nms_groups_op(members, ratings, classes, threshold)
    members, ratings = members.to(geometry_dtype(boxes=members)), ratings.to(geometry_dtype(scores=ratings))
    groups = torch.empty_like(leaders).scatter_(0, keep, torch.arange(keep.shape[0], device=keep.device))[leaders]

    # Offsets from the leader, and weights in units of its own, keep every sum small.
    offsets = (_box_offsets if members.ndim == 2 else _corner_offsets)(members, members.index_select(0, leaders))
    best = ratings[leaders]
    follows = (leaders != torch.arange(leaders.shape[0], device=leaders.device)) & (ratings > 0)
    weights = (
        torch.where(follows, torch.where(ratings == best, 1, ratings.double() / best), 0).to(members.dtype).detach()
    )
    total = weights.new_ones(keep.shape[0]).index_add_(0, groups, weights)
    pulls = torch.where(follows[:, None], offsets, 0) * (weights / total[groups])[:, None]
    moves = pulls.new_zeros(keep.shape[0], pulls.shape[1]).index_add_(0, groups, pulls)
    fused = members[keep] + moves.unflatten(1, members.shape[1:])
    parts: list[Array] = [like_inputs(part, any_tensor) for part in (fused, ratings[keep], keep, groups)]
    return FusedBoxes(*parts)


def _box_offsets(boxes: Tensor, leaders: Tensor) -> Tensor:
    w, h, turn = nearest_spelling(boxes[:, 2], boxes[:, 3], boxes[:, 4], leaders[:, 4])
    return torch.stack([*(boxes[:, :2] - leaders[:, :2]).unbind(1), w - leaders[:, 2], h - leaders[:, 3], turn], dim=1)


def _corner_offsets(quads: Tensor, leaders: Tensor) -> Tensor:
    """Shape (N, 8), for the listing whose corners have the least sum of squared distances from the leader's."""
    listings = torch.tensor(_LISTINGS, device=quads.device)
    # That listing also has the greatest sum of dot products, from any origin.
    own, theirs = ((corners.detach() - corners.detach()[:, :1]).double() for corners in (quads, leaders))
    products = own[:, :, None, 0] * theirs[:, None, :, 0] + own[:, :, None, 1] * theirs[:, None, :, 1]
    chooser = torch.nn.functional.one_hot(listings, 4).permute(2, 1, 0).flatten(0, 1).double()
    nearest = listings[(products.flatten(1) @ chooser).argmax(1)]
    return (quads.gather(1, nearest[..., None].expand(-1, -1, 2)) - leaders).flatten(1)
