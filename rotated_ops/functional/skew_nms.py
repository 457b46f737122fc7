"""The RRPN paper's Skew-NMS."""

import math

import torch
from torch import Tensor

from .._core.angles import long_side_gap
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import (
    geometry_dtype,
    real_number,
)
from .._core.items import BOX, LABEL, NUMBER, optional
from .nms import nms, nms_op
from .overlapping_pairs import overlapping_pairs


def skew_nms(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array],
    iou_threshold: float = 0.7,
    *,
    low_iou: float = 0.3,
    max_angle: float = math.pi / 12,
    labels: ArrayLike[Array] | None = None,
    gt: ArrayLike[Array] | None = None,
) -> Array:
    """The RRPN paper's Skew-NMS: :func:`nms`, then a second greedy pass that merges boxes of like direction.

    Args:
        boxes: The boxes, of shape ``(N, 5)``.
        scores: Their scores, of shape ``(N,)``.
        iou_threshold: The threshold of the first pass, which is :func:`nms`.
        low_iou: The second pass suppresses a box of like direction at this IoU or more. It must be above 0.
        max_angle: Two boxes are of like direction if their long sides differ by less than this, in radians.
        labels: A number for each box, such as its class. Only boxes with equal labels suppress each other.
        gt: Ground truth of shape ``(G, 5)``. The second pass then prefers the box with the smallest angle to the
            ground truth that it overlaps most. Boxes that overlap none come last, and ties go by score.

    Returns:
        The int64 indices of the kept boxes, by falling score.

    >>> boxes = torch.tensor([[0, 0, 80, 10, 0.0], [0, 0, 80, 10, 0.2], [0, 0, 80, 10, 1.5]])
    >>> scores = torch.tensor([0.9, 0.8, 0.7])
    >>> skew_nms(boxes, scores)
    tensor([0, 2])
    >>> skew_nms(boxes, scores, gt=torch.tensor([[0, 0, 80, 10, 0.19]]))
    tensor([1, 2])
    """
    low_iou, max_angle = real_number("low_iou", low_iou), real_number("max_angle", max_angle)
    (all_boxes, all_scores, all_labels, truth), any_tensor = to_tensors(
        boxes=(boxes, BOX), scores=(scores, NUMBER), labels=(labels, LABEL), gt=(gt, optional(BOX))
    )
    first = nms(all_boxes, all_scores, iou_threshold, labels=all_labels)
    survivors = all_boxes.detach()[first]
    # The survivors stand in the order of their scores, so equal priorities go by score.
    priority = torch.zeros_like(first) if truth is None else -_angle_to_truth(survivors, truth.detach())
    own_labels = None if all_labels is None else all_labels[first]
    second = nms_op(survivors, priority, own_labels, low_iou, "iou", None, max_angle, True)
    return like_inputs(first[second if truth is None else second.sort().values], any_tensor)


def _angle_to_truth(boxes: Tensor, gt: Tensor) -> Tensor:
    """Each box's angle to the ground truth that it overlaps most, or infinity."""
    BOX.leading("gt", gt, "G")
    dtype = geometry_dtype(boxes=boxes, gt=gt)
    boxes, gt = boxes.to(dtype), gt.to(dtype)
    rows, columns, overlaps = overlapping_pairs(boxes, gt)
    most = overlaps.new_zeros(boxes.shape[0]).scatter_reduce(0, rows, overlaps, "amax")
    # Ties go to the first. An empty box after the last stands for none.
    none = gt.shape[0]
    best = rows.new_full(most.shape, none).scatter_reduce(0, rows, columns.where(overlaps == most[rows], none), "amin")
    return torch.where(most > 0, long_side_gap(boxes, torch.cat([gt, gt.new_zeros(1, 5)])[best]), math.inf)
