"""The torch operators over the compiled kernels. Nothing else imports the extension modules."""

from . import backends
from .enclosing import min_area_box
from .overlap import MODES, box_iou
from .pooling import METHODS, rroi_pool
from .suppression import nms

__all__ = ["METHODS", "MODES", "backends", "box_iou", "min_area_box", "nms", "rroi_pool"]
