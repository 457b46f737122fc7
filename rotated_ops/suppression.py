"""Non-maximum suppression."""

import math

import torch
from torch import Tensor

from . import _native
from ._angles import long_side_gap
from ._arrays import Array, ArrayLike, like_inputs, to_tensors
from ._checks import check_option, check_shape, geometry_dtype, real_number, whole_number


def nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float,
    *,
    labels: ArrayLike | None = None,
    mode: str = "iou",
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
    check_option("mode", mode, _native.MODES)
    threshold = real_number("iou_threshold", iou_threshold)
    limit = None if max_output is None else whole_number("max_output", max_output, 0)
    tensors, any_tensor = to_tensors(boxes=boxes, scores=scores, labels=labels)
    return like_inputs(_native.nms(*tensors, threshold, mode, limit, _native.ANY_ANGLE, False), any_tensor)


def quad_nms(quads: ArrayLike, scores: ArrayLike, iou_threshold: float, *, labels: ArrayLike | None = None) -> Array:
    """:func:`nms` of quadrilaterals of shape ``(N, 4, 2)``, by their :func:`quad_iou`.

    >>> square, dart = [[0, 0], [4, 0], [4, 4], [0, 4]], [[0, 0], [4, 0], [1, 1], [0, 4]]
    >>> quad_nms([square, square, dart], [0.8, 0.9, 0.7], 0.25)
    array([1, 2])
    """
    threshold = real_number("iou_threshold", iou_threshold)
    tensors, any_tensor = to_tensors(quads=quads, scores=scores, labels=labels)
    return like_inputs(_native.quad_nms(*tensors, threshold), any_tensor)


def nms_padded(
    boxes: ArrayLike, scores: ArrayLike, iou_threshold: float, max_output: int, *, labels: ArrayLike | None = None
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
    tensors, any_tensor = to_tensors(boxes=boxes, scores=scores, labels=labels)
    keep, counts = _native.nms_padded(*tensors, threshold, limit)
    return like_inputs(keep, any_tensor), like_inputs(counts, any_tensor)


def skew_nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    iou_threshold: float = 0.7,
    *,
    low_iou: float = 0.3,
    max_angle: float = math.pi / 12,
    labels: ArrayLike | None = None,
    gt: ArrayLike | None = None,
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
        boxes=boxes, scores=scores, labels=labels, gt=gt, optional=("labels", "gt")
    )
    first = nms(all_boxes, all_scores, iou_threshold, labels=all_labels)
    survivors = all_boxes.detach()[first]
    # The survivors stand in the order of their scores, so equal priorities go by score.
    priority = torch.zeros_like(first) if truth is None else -_angle_to_truth(survivors, truth.detach())
    own_labels = None if all_labels is None else all_labels[first]
    second = _native.nms(survivors, priority, own_labels, low_iou, "iou", None, max_angle, True)
    return like_inputs(first[second if truth is None else second.sort().values], any_tensor)


def _angle_to_truth(boxes: Tensor, gt: Tensor) -> Tensor:
    """Each box's angle to the ground truth that it overlaps most, or infinity."""
    check_shape("gt", gt, gt.ndim == 2 and gt.shape[1] == 5, "(G, 5)")
    dtype = geometry_dtype(boxes=boxes, gt=gt)
    # An empty box goes first, so that there is a maximum even with no ground truth.
    gt = torch.cat([gt.new_zeros(1, 5), gt]).to(dtype)
    best_iou, best = _native.box_iou(boxes, gt, "iou", False).nan_to_num_(0).max(dim=1)
    return torch.where(best_iou > 0, long_side_gap(boxes.to(dtype), gt[best]), math.inf)
