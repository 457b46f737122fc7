"""Fast, exact operations on rotated boxes. A box is (cx, cy, w, h, angle), in radians, clockwise on screen."""

from . import losses, nn
from .conventions import canonicalize, convert
from .corners import min_area_box, to_corners
from .cropping import crop
from .drawing import draw_boxes
from .overlap import box_iou
from .pooling import multiscale_rroi_align, rroi_align, rroi_pool
from .suppression import nms, nms_padded, skew_nms

__version__ = "0.1.0"

__all__ = [
    "box_iou",
    "canonicalize",
    "convert",
    "crop",
    "draw_boxes",
    "losses",
    "min_area_box",
    "multiscale_rroi_align",
    "nms",
    "nms_padded",
    "nn",
    "rroi_align",
    "rroi_pool",
    "skew_nms",
    "to_corners",
]
