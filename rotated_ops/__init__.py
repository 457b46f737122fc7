"""Fast, exact operations on rotated boxes. A box is (cx, cy, w, h, angle), in radians, clockwise on screen."""

from . import nn
from .conventions import canonicalize, convert
from .corners import min_area_box, to_corners
from .drawing import draw_boxes
from .overlap import box_iou
from .pooling import rroi_pool
from .suppression import nms, skew_nms

__version__ = "0.1.0"

__all__ = [
    "box_iou",
    "canonicalize",
    "convert",
    "draw_boxes",
    "min_area_box",
    "nms",
    "nn",
    "rroi_pool",
    "skew_nms",
    "to_corners",
]
