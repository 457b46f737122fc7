"""The signatures of mmcv and detectron2 over our functions. Neither package is imported, or needed."""

from . import detectron2, mmcv

__all__ = ["detectron2", "mmcv"]
