"""Label and result files, and the images that they belong to."""

from .files import MAX_ZIP_BYTES
from .folders import find_images, image_folder
from .formats import FORMATS, WRITABLE_FORMATS
from .images import MAX_IMAGE_PIXELS, image_size, open_image, read_image
from .labels import Labels
from .notes import LabelWarning
from .output import atomic_write, check_targets
from .reading import read_labels
from .source import LabelSet
from .writing import write_labels

__all__ = [
    "FORMATS",
    "MAX_IMAGE_PIXELS",
    "MAX_ZIP_BYTES",
    "WRITABLE_FORMATS",
    "LabelSet",
    "LabelWarning",
    "Labels",
    "atomic_write",
    "check_targets",
    "find_images",
    "image_folder",
    "image_size",
    "open_image",
    "read_image",
    "read_labels",
    "write_labels",
]
