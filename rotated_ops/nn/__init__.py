"""Modules that hold the arguments of a function and call it."""

from .align import MultiScaleRRoIAlign, RRoIAlign
from .RRoIPool import RRoIPool

__all__ = ["MultiScaleRRoIAlign", "RRoIAlign", "RRoIPool"]
