"""Modules that hold the arguments of a function and call it."""

from .align import MultiScaleRRoIAlign, RRoIAlign
from .anchors import AnchorGenerator
from .RRoIPool import RRoIPool

__all__ = ["AnchorGenerator", "MultiScaleRRoIAlign", "RRoIAlign", "RRoIPool"]
