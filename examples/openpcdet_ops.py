"""OpenPCDet's box ops, and the overlap in its KITTI evaluation, under their own names. docs/lidar.md says where to put
them. Boxes are (x, y, z, dx, dy, dz, heading), with (x, y, z) at the centre.
"""

from typing import Any

import numpy as np
from torch import Tensor

import rotated_ops as ops

FOOTPRINT = [0, 1, 3, 4, 6]


# For pcdet/ops/iou3d_nms/iou3d_nms_utils.py


def boxes_iou_bev(boxes_a: Any, boxes_b: Any) -> Any:
    return ops.box_iou(_detached(boxes_a)[:, FOOTPRINT], _detached(boxes_b)[:, FOOTPRINT])


boxes_bev_iou_cpu = boxes_iou_bev


def boxes_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    return ops.box3d_iou(boxes_a.detach(), boxes_b.detach())


def boxes_aligned_iou3d_gpu(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    return ops.box3d_iou(boxes_a.detach(), boxes_b.detach(), aligned=True)[:, None]


def nms_gpu(boxes: Tensor, scores: Tensor, thresh: float, pre_maxsize: int | None = None, **_: Any) -> Any:
    best = scores.argsort(descending=True, stable=True)[:pre_maxsize]
    return best[ops.nms(boxes[best][:, FOOTPRINT], scores[best], thresh)], None


def nms_normal_gpu(boxes: Tensor, scores: Tensor, thresh: float, **_: Any) -> Any:
    return nms_gpu(boxes * boxes.new_tensor([1, 1, 1, 1, 1, 1, 0]), scores, thresh)


def _detached(boxes: Any) -> Any:
    """OpenPCDet uses overlaps as targets, which must have no gradient."""
    return boxes.detach() if isinstance(boxes, Tensor) else boxes


# For pcdet/ops/roiaware_pool3d/roiaware_pool3d_utils.py


def points_in_boxes_gpu(points: Tensor, boxes: Tensor) -> Tensor:
    return ops.points_in_boxes3d(points, boxes, first=True).int()


def points_in_boxes_cpu(points: Any, boxes: Any) -> Any:
    mask = ops.points_in_boxes3d(points, boxes).T
    return mask.int() if isinstance(mask, Tensor) else mask.astype(np.int32)


# For pcdet/datasets/kitti/kitti_object_eval_python/rotate_iou.py


def rotate_iou_gpu_eval(boxes: Any, query_boxes: Any, criterion: int = -1, device_id: int = 0) -> Any:
    """Of (x, z, length, width, rotation_y) in the camera's frame, where a positive angle turns from z towards x."""
    boxes, query_boxes = (np.asarray(own, np.float64) * [1, 1, 1, 1, -1] for own in (boxes, query_boxes))
    if criterion == -1:
        return ops.box_iou(boxes, query_boxes)
    if criterion == 0:
        return ops.box_iou(query_boxes, boxes, mode="iof").T
    shares = ops.box_iou(boxes, query_boxes, mode="iof")
    return shares if criterion == 1 else shares * ops.area(boxes)[:, None]  # the 3D metric needs the raw intersection
