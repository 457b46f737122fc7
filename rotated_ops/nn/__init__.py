"""Modules that hold the arguments of a function and call it."""

from .RRoIPool import RRoIPool

__all__ = ["RRoIPool"]
