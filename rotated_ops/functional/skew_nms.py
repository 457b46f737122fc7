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
from .box_iou import box_iou_op
from .nms import nms, nms_op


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
        boxes: Shape ``(N, 5)``.
        scores: Shape ``(N,)``.
        iou_threshold: Of the first pass.
        low_iou: In (0, 1]. The second pass suppresses at this IoU or more...
        max_angle: ...where the long sides' directions differ by less than this, in radians.
        labels: As in :func:`nms`.
        gt: Ground truth of shape ``(G, 5)``. The second pass then prefers the box with the smallest angle to the
            ground truth that it overlaps most. Boxes that overlap none come last, and ties go by score.

    Returns:
        The int64 indices of the kept boxes, by falling score.

    >>> boxes = [[0, 0, 80, 10, 0.0], [0, 0, 80, 10, 0.2], [0, 0, 80, 10, 1.5]]
    >>> skew_nms(boxes, [0.9, 0.8, 0.7])
    array([0, 2])
    >>> skew_nms(boxes, [0.9, 0.8, 0.7], gt=[[0, 0, 80, 10, 0.19]])
    array([1, 2])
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
    # An empty box goes first, so that there is a maximum even with no ground truth.
    gt = torch.cat([gt.new_zeros(1, 5), gt]).to(dtype)
    best_iou, best = box_iou_op(boxes, gt, "iou", False).nan_to_num_(0).max(dim=1)
    return torch.where(best_iou > 0, long_side_gap(boxes.to(dtype), gt[best]), math.inf)
