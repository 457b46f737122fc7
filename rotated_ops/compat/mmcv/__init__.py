"""The rotated ops of ``mmcv.ops``. Angles are radians, and quadrilaterals are rows of eight numbers."""

from ._installation import install, patch
from .filters import active_rotated_filter
from .lidar import (
    boxes_iou3d,
    boxes_overlap_bev,
    nms3d,
    nms3d_normal,
    points_in_boxes_all,
    points_in_boxes_cpu,
    points_in_boxes_part,
)
from .overlap import box_iou_quadri, box_iou_rotated, diff_iou_rotated_2d, diff_iou_rotated_3d
from .point_sets import chamfer_distance, convex_giou, convex_iou, min_area_polygons, points_in_polygons
from .pooling import RiRoIAlignRotated, RoIAlignRotated, riroi_align_rotated, roi_align_rotated, rotated_feature_align
from .suppression import batched_nms, nms_quadri, nms_rotated

# patch() and install() swap in every other name of this list.
__all__ = [
    "RiRoIAlignRotated",
    "RoIAlignRotated",
    "active_rotated_filter",
    "batched_nms",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_overlap_bev",
    "chamfer_distance",
    "convex_giou",
    "convex_iou",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "install",
    "min_area_polygons",
    "nms3d",
    "nms3d_normal",
    "nms_quadri",
    "nms_rotated",
    "patch",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "points_in_polygons",
    "riroi_align_rotated",
    "roi_align_rotated",
    "rotated_feature_align",
]
