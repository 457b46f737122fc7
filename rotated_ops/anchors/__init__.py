"""Anchors: laying them out, labelling them, regressing from them, and selecting them as AS-RPN does."""

from .coding import BoxCoder
from .grid import generate_anchors
from .matching import match_anchors, sample_anchors
from .selection import AnchorMaps, SelectedAnchors, select_anchors, selection_targets

__all__ = [
    "AnchorMaps",
    "BoxCoder",
    "SelectedAnchors",
    "generate_anchors",
    "match_anchors",
    "sample_anchors",
    "select_anchors",
    "selection_targets",
]
