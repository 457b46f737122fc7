"""Task-aligned assignment for detectors that predict a box at each point of a grid."""

import math
from types import ModuleType
from typing import Generic

import torch
from torch import Tensor
from typing_extensions import NamedTuple

from .._core.arrays import Array, ArrayLike, Data, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import check_shape, geometry_dtype, real_number, same_sizes, whole_number
from .._core.items import BOX, NUMBER, POINT, Item
from .._core.registration import Operator
from .box_iou import box_iou_op
from .overlapping_pairs import overlapping_pairs_op
from .points_in_boxes import points_in_boxes_op


class MatchedPoints(NamedTuple, Generic[Array]):
    """The result of :func:`match_points`. Both fields have shape ``(..., P)``."""

    indices: Array
    """The int64 index of the object that each point learns, or -1 for a point of the background."""
    weights: Array
    """The target for the point's score in its object's class, and the weight of its box loss. Background gets 0."""


def match_points(
    points: ArrayLike[Array],
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array],
    gt: ArrayLike[Array],
    gt_labels: Data,
    *,
    top_k: int = 10,
    alpha: float = 0.5,
    beta: float = 6.0,
    min_side: float = 0.0,
) -> MatchedPoints[Array]:
    """Chooses the points that learn each object, by the task-aligned rule of TOOD and YOLO.

    An object's candidates are the points inside it. A candidate's *quality* is ``score ** alpha * IoU ** beta``, from
    its score for the object's class and the IoU of its predicted box with the object. Each object picks its ``top_k``
    candidates of highest quality above 0. A point that several objects pick goes to the object, among all that hold
    it, that its box overlaps most. Ties go to the lower index. The weights of an object's points are their qualities,
    scaled so that the highest equals the best IoU among those points.

    Time and memory follow the number of candidates, not points × objects. The results have no gradient.

    Args:
        points: The ``(x, y)`` at which the detector predicts, of shape ``(P, 2)``. All images share them.
        boxes: The box that each point predicts, of shape ``(..., P, 5)``.
        scores: Each point's probability for each class, of shape ``(..., P, C)``.
        gt: The objects, of shape ``(..., G, 5)``. Pad a batch with zeros, as an empty box matches nothing.
        gt_labels: The class of each object, from 0 to ``C - 1``, of shape ``(..., G)``. Those of padding are not read.
        top_k: The most points that an object picks.
        alpha: The power of the score in a candidate's quality.
        beta: The power of the IoU in a candidate's quality.
        min_side: While candidates are sought, a shorter side counts as this long. Set it to twice the finest stride,
            so that even a tiny object holds some points.

    >>> points = torch.tensor([[4.0, 4], [12, 4], [20, 4]])
    >>> boxes = torch.tensor([[8, 4, 16, 6, 0.0], [8, 4, 16, 8, 0.0], [20, 4, 8, 8, 0.0]])
    >>> match_points(points, boxes, torch.full((3, 1), 0.5), torch.tensor([[8, 4, 16, 8, 0.0]]), [0])
    MatchedPoints(indices=tensor([ 0,  0, -1]), weights=tensor([0.1780, 1.0000, 0.0000]))
    """
    limit = whole_number("top_k", top_k, 1)
    rule = real_number("alpha", alpha), real_number("beta", beta), real_number("min_side", min_side)
    tensors, any_tensor = to_tensors(
        points=(points, POINT),
        boxes=(boxes, BOX),
        scores=(scores, NUMBER),
        gt=(gt, BOX),
        gt_labels=(gt_labels, Item((), empty_dtype=torch.int64)),
    )
    indices, weights = match_points_op(*(tensor.detach() for tensor in tensors), limit, *rule)
    return MatchedPoints(like_inputs(indices, any_tensor), like_inputs(weights, any_tensor))


def points_near(points: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of (N, 5) regions and of the points in them, and of a few just outside, for the caller to test."""
    dots = torch.cat([points, points.new_tensor([1e-20, 1e-20, 0]).expand(len(points), 3)], dim=1)
    centres, sides, angles = regions.split([2, 2, 1], dim=1)
    # Far more than rounding can move a side, in any way of testing a point.
    room = 1e-5 * centres.abs().sum(1, keepdim=True) + 1e-4 * sides.sum(1, keepdim=True)
    widened = torch.cat([centres, torch.where(sides > 0, sides + room, 0), angles], dim=1)
    rows, columns, _ = overlapping_pairs_op(widened, dots, None, None, 0.0, "ios")
    return rows, columns


def _reduce(values: Tensor, groups: Tensor, count: int, how: str) -> Tensor:
    """For each value, the maximum or minimum of its group."""
    return values.new_zeros(count).scatter_reduce_(0, groups, values, how, include_self=False)[groups]


def _best_of_each(owners: Tensor, quality: Tensor, limit: int) -> Tensor:
    """Marks each owner's `limit` entries of highest quality above 0."""
    if limit >= len(owners):
        return quality > 0
    by_quality = quality.argsort(descending=True, stable=True)
    sorted_owners, by_owner = owners[by_quality].sort(stable=True)
    is_early = torch.ones_like(owners, dtype=torch.bool)
    is_early[by_quality[by_owner[limit:]]] = sorted_owners[limit:] != sorted_owners[:-limit]
    return is_early & (quality > 0)


def assign_candidates(
    objects: Tensor,
    points: Tensor,
    overlaps: Tensor,
    quality: Tensor,
    counts: tuple[int, int],
    top_k: int,
    *,
    final_k: int | None = None,
    softening: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """The rule of `match_points`, on a list of candidates in which objects and points are numbered through the batch.

    `counts` holds the numbers of objects and of points. Once conflicts are settled, an object keeps its `final_k` best
    points. `softening` is added to the quality that weights are divided by. Returns the matched candidates' places in
    the list, and their weights.
    """
    object_count, point_count = counts
    overlaps, quality = overlaps.nan_to_num(0), quality.nan_to_num(0)
    picked = _best_of_each(objects, quality, top_k)
    is_contested = (torch.bincount(points[picked], minlength=point_count) > 1)[points]
    closest = torch.where(overlaps == _reduce(overlaps, points, point_count, "amax"), objects, object_count)
    (matched,) = torch.where(
        torch.where(is_contested, objects == _reduce(closest, points, point_count, "amin"), picked)
    )
    if final_k is not None:
        matched = matched[_best_of_each(objects[matched], quality[matched], final_k)]
    owners, quality = objects[matched], quality[matched]
    best_overlap, best_quality = (_reduce(own, owners, object_count, "amax") for own in (overlaps[matched], quality))
    return matched, (quality * best_overlap / (best_quality + softening)).nan_to_num(0)


def _allocate(
    points: Tensor, boxes: Tensor, scores: Tensor, gt: Tensor, gt_labels: Tensor, *_: float
) -> tuple[Tensor, Tensor]:
    count, each_point = POINT.leading("points", points, "P"), BOX.leading("boxes", boxes, "..., P")
    each_object = BOX.leading("gt", gt, "..., G")
    check_shape("boxes", boxes, same_sizes(each_point[-1:], count), "(..., P, 5), with a box for each point")
    check_shape("scores", scores, same_sizes(scores.shape[:-1], each_point), "(..., P, C), with a row for each box")
    check_shape("gt", gt, same_sizes(each_object[:-1], each_point[:-1]), "(..., G, 5), with the batch of boxes")
    check_shape("gt_labels", gt_labels, same_sizes(gt_labels.shape, each_object), "(..., G), with a label for each gt")
    geometry_dtype(scores=scores, gt_labels=gt_labels)
    dtype = geometry_dtype(points=points, boxes=boxes, gt=gt)
    return boxes.new_full(each_point, -1, dtype=torch.int64), boxes.new_zeros(each_point, dtype=dtype)


def _run(
    _kernels: ModuleType,
    _queue: Queue,
    points: Tensor,
    boxes: Tensor,
    scores: Tensor,
    gt: Tensor,
    gt_labels: Tensor,
    top_k: int,
    alpha: float,
    beta: float,
    min_side: float,
) -> tuple[Tensor, Tensor]:
    indices, weights = _allocate(points, boxes, scores, gt, gt_labels)
    whole_number("top_k", top_k, 1)
    for name, value in (("alpha", alpha), ("beta", beta), ("min_side", min_side)):
        if not 0 <= value < math.inf:
            raise ValueError(f"{name}: expected a finite number of at least 0, got {value}")
    if not indices.numel() or not gt.numel():
        return indices, weights
    per_image, points, gt = gt.shape[-2], points.to(weights.dtype), gt.to(weights.dtype).reshape(-1, *BOX.fields)
    regions = gt.clone()
    regions[:, 2:4] = torch.where(gt[:, 2:4] > 0, gt[:, 2:4].clamp(min=min_side), 0)
    objects, places = points_near(points, regions)
    is_inside = points_in_boxes_op(points[places, None], regions[objects, None]).flatten()
    objects, places = objects[is_inside], places[is_inside]

    images, classes = objects // per_image, gt_labels.flatten()[objects].long()
    if ((classes < 0) | (classes >= scores.shape[-1])).any():
        raise ValueError(f"gt_labels: expected classes from 0 to {scores.shape[-1] - 1}, as scores has columns for")
    overlaps = box_iou_op(gt[objects], boxes.reshape(-1, *boxes.shape[-2:])[images, places], "iou", True)
    own_scores = scores.reshape(indices.numel() // len(points), *scores.shape[-2:])[images, places, classes]
    quality = own_scores.to(weights.dtype).pow(alpha) * overlaps.pow(beta)
    places = places + images * len(points)
    matched, found = assign_candidates(objects, places, overlaps, quality, (len(gt), indices.numel()), top_k)
    indices.view(-1)[places[matched]], weights.view(-1)[places[matched]] = objects[matched] % per_image, found
    return indices, weights


match_points_op = Operator(
    "match_points(Tensor points, Tensor boxes, Tensor scores, Tensor gt, Tensor gt_labels, int top_k, float alpha,"
    " float beta, float min_side) -> (Tensor, Tensor)",
    _run,
    _allocate,
)
