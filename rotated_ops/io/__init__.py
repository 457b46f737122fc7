"""Label and result files, and the images that they belong to."""

from .files import MAX_ZIP_BYTES, atomic_write
from .formats import FORMATS
from .images import find_images, read_image
from .labels import Labels
from .reading import read_labels
from .writing import write_labels

__all__ = [
    "FORMATS",
    "MAX_ZIP_BYTES",
    "Labels",
    "atomic_write",
    "find_images",
    "read_image",
    "read_labels",
    "write_labels",
]
