"""Fast, exact operations on rotated boxes. A box is (cx, cy, w, h, angle), in radians, clockwise on screen."""

import importlib
from typing import TYPE_CHECKING, Any

from . import losses, nn
from .anchors import (
    AnchorMaps,
    BoxCoder,
    generate_anchors,
    match_anchors,
    sample_anchors,
    select_anchors,
    selection_targets,
)
from .boxes import area, from_xyxy, inside_image, to_xyxy
from .containment import points_in_boxes, points_in_quads
from .conventions import canonicalize, convert
from .corners import min_area_box, quad_to_box, to_corners
from .cropping import crop
from .drawing import draw_boxes
from .linking import link_text
from .merging import fuse_boxes, soft_nms
from .overlap import box3d_iou, box_iou, quad_iou
from .pooling import multiscale_rroi_align, rroi_align, rroi_pool
from .suppression import nms, nms_padded, quad_nms, skew_nms
from .transforms import clip, enlarge, flip, resize, rotate

if TYPE_CHECKING:
    from . import compat, io, metrics, models, onnx  # noqa: F401

__version__ = "0.1.0"

# These load on first use, so that `import rotated_ops` stays quick.
_LAZY_SUBPACKAGES = ("compat", "io", "metrics", "models", "onnx")


def __getattr__(name: str) -> Any:
    if name in _LAZY_SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_SUBPACKAGES})


__all__ = [
    "AnchorMaps",
    "BoxCoder",
    "area",
    "box3d_iou",
    "box_iou",
    "canonicalize",
    "clip",
    "convert",
    "crop",
    "draw_boxes",
    "enlarge",
    "flip",
    "from_xyxy",
    "fuse_boxes",
    "generate_anchors",
    "inside_image",
    "link_text",
    "losses",
    "match_anchors",
    "min_area_box",
    "multiscale_rroi_align",
    "nms",
    "nms_padded",
    "nn",
    "points_in_boxes",
    "points_in_quads",
    "quad_iou",
    "quad_nms",
    "quad_to_box",
    "resize",
    "rotate",
    "rroi_align",
    "rroi_pool",
    "sample_anchors",
    "select_anchors",
    "selection_targets",
    "skew_nms",
    "soft_nms",
    "to_corners",
    "to_xyxy",
]
