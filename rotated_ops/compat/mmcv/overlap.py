"""mmcv's overlaps of boxes and of quadrilaterals."""

from torch import Tensor

from ... import box3d_iou, box_iou, quad_iou
from ...functional.box_iou import Mode
from ._arguments import as_boxes, as_points, without_scores


def box_iou_rotated(
    bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False, clockwise: bool = True
) -> Tensor:
    """:func:`rotated_ops.box_iou` with no gradient, as assigners use its results as targets.

    A sixth column, such as the score that :func:`nms_rotated` appends, is ignored.
    """
    first, second = (as_boxes(without_scores(rows, 5), clockwise) for rows in (bboxes1, bboxes2))
    return box_iou(first, second, mode=mode, aligned=aligned)


def box_iou_quadri(bboxes1: Tensor, bboxes2: Tensor, mode: Mode = "iou", aligned: bool = False) -> Tensor:
    """:func:`rotated_ops.quad_iou` of ``(N, 8)`` and ``(M, 8)``. A ninth column, such as a score, is ignored."""
    first, second = as_points("bboxes1", without_scores(bboxes1, 8)), as_points("bboxes2", without_scores(bboxes2, 8))
    return quad_iou(first, second, mode=mode, aligned=aligned)


def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    """The differentiable ``(B, N)`` IoUs of pairs of ``(B, N, 5)`` boxes."""
    return box_iou(box1, box2, aligned=True)


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """The differentiable ``(B, N)`` IoUs of pairs of ``(B, N, 7)`` boxes."""
    return box3d_iou(box3d1, box3d2, aligned=True)
