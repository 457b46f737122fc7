"""The torch operators over the compiled kernels. Nothing else imports the extension modules."""

from . import backends
from .align import rroi_align
from .box_losses import box_loss
from .containment import points_in_boxes, points_in_quads
from .corners import to_corners
from .cropping import crop
from .enclosing import min_area_box
from .linking import link_in_order, link_lines
from .matching import match_anchors
from .max_pooling import METHODS, rroi_pool
from .overlap import MODES, box_iou, quad_iou
from .soft_suppression import DECAYS, soft_nms
from .suppression import ANY_ANGLE, nms, nms_groups, nms_padded, quad_nms

__all__ = [
    "ANY_ANGLE",
    "DECAYS",
    "METHODS",
    "MODES",
    "backends",
    "box_iou",
    "box_loss",
    "crop",
    "link_in_order",
    "link_lines",
    "match_anchors",
    "min_area_box",
    "nms",
    "nms_groups",
    "nms_padded",
    "points_in_boxes",
    "points_in_quads",
    "quad_iou",
    "quad_nms",
    "rroi_align",
    "rroi_pool",
    "soft_nms",
    "to_corners",
]
