"""Anchors: laying them out, labelling them, regressing from them, and selecting them as AS-RPN does."""

from ..functional.match_anchors import match_anchors
from .coding import BoxCoder
from .distances import DistanceCoder
from .grid import generate_anchors
from .midpoints import MidpointCoder
from .sampling import sample_anchors
from .selection import AnchorMaps, SelectedAnchors, select_anchors, selection_targets

__all__ = [
    "AnchorMaps",
    "BoxCoder",
    "DistanceCoder",
    "MidpointCoder",
    "SelectedAnchors",
    "generate_anchors",
    "match_anchors",
    "sample_anchors",
    "select_anchors",
    "selection_targets",
]
