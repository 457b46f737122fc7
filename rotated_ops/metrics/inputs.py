"""Takes one image's objects in any form that `evaluate` accepts. Whatever could change a score is used or refused."""

from collections.abc import Hashable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core.arrays import to_tensors
from .._core.items import BOX
from ..io import Labels

Vector = NDArray[Any]

# The keys with a value for each object, and the dtypes that they are read as.
_COLUMNS: dict[str, type | None] = {
    "scores": float, "labels": None, "classes": None, "ignore": bool, "difficult": bool, "iscrowd": bool, "area": float,
}  # fmt: skip
_KEYS = ("boxes", "quads", *_COLUMNS, "image_id")
# What the data sets and detectors of torchvision and DETR carry besides, and no protocol reads.
_HARMLESS_KEYS = ("texts", "masks", "keypoints", "keypoints_scores", "size", "orig_size")
_KNOWN_KEYS = frozenset(_KEYS + _HARMLESS_KEYS)


class ImageObjects(NamedTuple):
    """A lighter `Labels`, as a data set has one for each image and side. It may share memory with the caller."""

    shapes: Vector  # (N, 5) or (N, 4, 2)
    classes: Vector | None = None
    scores: Vector | None = None
    ignore: Vector | None = None
    area: Vector | None = None
    name: Hashable = None

    def copy(self) -> "ImageObjects":
        return ImageObjects._make(field.copy() if isinstance(field, np.ndarray) else field for field in self)


NO_OBJECTS = ImageObjects(np.empty((0, 5)))


def image_name(name: Any) -> Hashable:
    """A tensor hashes by its identity, so two that hold the same number would be two names."""
    if name is None or isinstance(name, (int, str)):
        return name
    if isinstance(name, (Tensor, np.ndarray, np.generic)):
        values = name.reshape(-1).tolist()
        return values[0] if len(values) == 1 else tuple(values)
    return tuple(map(image_name, name)) if isinstance(name, (tuple, list)) else name


def image_objects(side: str, value: Any) -> ImageObjects:
    """`side` is the argument's name, for errors."""
    if isinstance(value, ImageObjects):
        return value
    if isinstance(value, Labels):
        return ImageObjects(value.quads, value.classes, value.scores, value.ignore)
    if not isinstance(value, Mapping):
        return ImageObjects(_shapes(side, value))
    if not _KNOWN_KEYS.issuperset(value):
        unknown = next(key for key in value if key not in _KNOWN_KEYS)
        raise ValueError(f"{side}: remove the key {unknown!r}, or rename it to one of {', '.join(map(repr, _KEYS))}")
    if ("boxes" in value) == ("quads" in value):
        raise ValueError(f'{side}: expected a dict with either "boxes" or "quads", got the keys {list(value)}')
    if "labels" in value and "classes" in value:
        raise ValueError(f'{side}: "labels" and "classes" mean the same, so give only one')
    key = "boxes" if "boxes" in value else "quads"
    shapes = _shapes(key, value[key])
    columns = {
        key: _column(key, values, len(shapes), _COLUMNS[key])
        for key, values in value.items()
        if key in _COLUMNS and values is not None
    }
    flags = [column for key, column in columns.items() if _COLUMNS[key] is bool]
    return ImageObjects(
        shapes,
        _classes(columns.get("labels", columns.get("classes"))),
        columns.get("scores"),
        reduce(np.logical_or, flags) if flags else None,
        columns.get("area"),
        image_name(value.get("image_id")),
    )


def _from_tensor(tensor: Tensor) -> Vector:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def _shapes(name: str, values: Any) -> Vector:
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], (Mapping, Labels)):
        raise TypeError(f"{name}: expected the objects of one image, got a list of images; see Evaluator.add_batch")
    (tensor,), _ = to_tensors(**{name: (values, BOX)})
    shapes = _from_tensor(tensor)
    if shapes.shape[:1] == (0,):
        return NO_OBJECTS.shapes
    if shapes.shape[1:] not in ((5,), (4, 2)):
        raise ValueError(f"{name}: expected shape (N, 5) or (N, 4, 2), got {shapes.shape}")
    return shapes


def _column(name: str, values: Any, count: int, dtype: type | None) -> Vector:
    try:
        array: Vector = np.asarray(_from_tensor(values) if isinstance(values, Tensor) else values, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error
    if array.shape != (count,):
        raise ValueError(f"{name}: expected one for each of {count} objects, got shape {array.shape}")
    return array


def _classes(classes: Vector | None) -> Vector | None:
    """Detectors often hand over classes as floats."""
    if (
        classes is None
        or classes.dtype.kind == "i"
        or not len(classes)
        or not isinstance(classes[0], (float, np.floating))
    ):
        return classes
    if not (np.isfinite(numbers := classes.astype(float)) & (numbers == numbers.round())).all():
        raise ValueError("labels: expected names or whole numbers, got fractions")
    return numbers.astype(int)
