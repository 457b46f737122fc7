"""Makes the oriented detectors of ultralytics faster and leaner. The package is imported only by :func:`patch`."""

from ._patching import patch

__all__ = ["patch"]
