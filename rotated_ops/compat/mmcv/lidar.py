"""mmcv's ops on upright 3D boxes ``(x, y, z, dx, dy, dz, yaw)``. None has a gradient, and all run on any device."""

import torch
from torch import Tensor

from ... import box3d_iou, box_iou, nms, points_in_boxes3d
from ..._core.items import BOX3D
from ...boxes.box3d_corners import footprints


def _seen_from_above(name: str, boxes: Tensor) -> Tensor:
    BOX3D.leading(name, boxes, "N")
    return footprints(boxes.detach())


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """The ``(M, N)`` areas that the footprints of ``(M, 7)`` and ``(N, 7)`` boxes share."""
    first, second = _seen_from_above("boxes_a", boxes_a), _seen_from_above("boxes_b", boxes_b)
    shares: Tensor = box_iou(first, second, mode="iof")
    return shares.mul_(first[:, 2:4].to(shares.dtype).clamp(min=0).prod(1, keepdim=True))


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """:func:`rotated_ops.box3d_iou` of ``(M, 7)`` and ``(N, 7)`` boxes, whose z is the centre."""
    ratios: Tensor = box3d_iou(boxes_a.detach(), boxes_b.detach())
    return ratios


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The indices that :func:`rotated_ops.nms` keeps of ``(N, 7)`` boxes. As in mmcv, only the footprints count."""
    keep: Tensor = nms(_seen_from_above("boxes", boxes), scores, iou_threshold)
    return keep


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """:func:`nms3d` with every yaw taken as 0."""
    flat = _seen_from_above("boxes", boxes)
    flat[:, 4] = 0
    keep: Tensor = nms(flat, scores, iou_threshold)
    return keep


def _as_centred(boxes: Tensor) -> Tensor:
    """For points, mmcv's z is the bottom, and its boxes hold their top and bottom faces but not their sides."""
    BOX3D.leading("boxes", boxes, "B, T")
    centred = boxes.detach().to(torch.promote_types(boxes.dtype, torch.float32), copy=True)
    centred[..., 2] += centred[..., 5] / 2
    centred[..., 3:5] = centred[..., 3:5].nextafter(centred.new_zeros(()))
    return centred


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """For ``(B, M, 3)`` points, the int32 index of the first of ``(B, T, 7)`` boxes that holds each, or -1.

    Here a box's z is its bottom.
    """
    indices: Tensor = points_in_boxes3d(points, _as_centred(boxes), first=True)
    return indices.int()


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """Whether each of ``(B, M, 3)`` points lies in each of ``(B, T, 7)`` boxes, as int32 of shape ``(B, M, T)``.

    Here a box's z is its bottom.
    """
    mask: Tensor = points_in_boxes3d(points, _as_centred(boxes))
    return mask.int()


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """The same as :func:`points_in_boxes_all`."""
    return points_in_boxes_all(points, boxes)
