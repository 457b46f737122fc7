"""Fast, exact operations on rotated boxes. A box is (cx, cy, w, h, angle), in radians, clockwise on screen."""

import importlib
from typing import TYPE_CHECKING, Any

from . import losses, nn
from ._core.modes import portable
from .anchors import (
    AnchorMaps,
    BoxCoder,
    generate_anchors,
    match_anchors,
    sample_anchors,
    select_anchors,
    selection_targets,
)
from .anchors.distances import DistanceCoder
from .anchors.midpoints import MidpointCoder
from .boxes.box3d_corners import box3d_corners
from .boxes.conventions import canonicalize, convert
from .boxes.measures import area, from_xyxy, inside_image, to_xyxy
from .boxes.quad_to_box import quad_to_box
from .boxes.transforms import clip, enlarge, flip, resize, rotate
from .functional.align_features import align_features
from .functional.box3d_iou import box3d_iou
from .functional.box_iou import box_iou, quad_iou
from .functional.convex_hull import convex_hull
from .functional.crop import crop
from .functional.draw_boxes import draw_boxes
from .functional.fuse_boxes import fuse_boxes
from .functional.link_text import link_text
from .functional.match_points import MatchedPoints, match_points
from .functional.min_area_box import min_area_box
from .functional.nms import nms, nms_padded, quad_nms
from .functional.overlapping_pairs import OverlappingPairs, overlapping_pairs
from .functional.points_in_boxes import points_in_boxes, points_in_quads
from .functional.points_in_boxes3d import points_in_boxes3d
from .functional.polygon_iou import polygon_iou
from .functional.reading_order import reading_order
from .functional.rroi_align import multiscale_rroi_align, rroi_align
from .functional.rroi_pool import rroi_pool
from .functional.skew_nms import skew_nms
from .functional.soft_nms import soft_nms
from .functional.to_corners import to_corners
from .tiles import MergedTiles, TileObjects, merge_tiles, split_tiles, tile_windows

__version__ = "0.2.0"

# These load on first use, so that `import rotated_ops` stays quick.
_LAZY_SUBPACKAGES = ("compat", "io", "metrics", "models", "onnx")

if TYPE_CHECKING:
    from . import compat as compat
    from . import io as io
    from . import metrics as metrics
    from . import models as models
    from . import onnx as onnx
else:  # a type checker that saw __getattr__ would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name in _LAZY_SUBPACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_SUBPACKAGES})


__all__ = [
    "AnchorMaps",
    "BoxCoder",
    "DistanceCoder",
    "MatchedPoints",
    "MergedTiles",
    "MidpointCoder",
    "OverlappingPairs",
    "TileObjects",
    "align_features",
    "area",
    "box3d_corners",
    "box3d_iou",
    "box_iou",
    "canonicalize",
    "clip",
    "convert",
    "convex_hull",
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
    "match_points",
    "merge_tiles",
    "min_area_box",
    "multiscale_rroi_align",
    "nms",
    "nms_padded",
    "nn",
    "overlapping_pairs",
    "points_in_boxes",
    "points_in_boxes3d",
    "points_in_quads",
    "polygon_iou",
    "portable",
    "quad_iou",
    "quad_nms",
    "quad_to_box",
    "reading_order",
    "resize",
    "rotate",
    "rroi_align",
    "rroi_pool",
    "sample_anchors",
    "select_anchors",
    "selection_targets",
    "skew_nms",
    "soft_nms",
    "split_tiles",
    "tile_windows",
    "to_corners",
    "to_xyxy",
]
