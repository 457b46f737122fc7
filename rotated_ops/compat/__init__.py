"""Our functions for code that is written for mmcv, detectron2 or ultralytics. Importing this needs none of them."""

from . import detectron2, mmcv, ultralytics

__all__ = ["detectron2", "mmcv", "ultralytics"]
