"""Lays the objects of all images end to end, so that a protocol needs no loop over images."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..io import Labels

Vector = NDArray[Any]
Images = Mapping[Any, Any] | Sequence[Any]


def as_labels(value: Any) -> Labels:
    """Also takes bare boxes or quadrilaterals, and the dicts of torchvision's detectors."""
    if isinstance(value, Labels):
        return value
    if not isinstance(value, Mapping):
        if not len(value):
            return Labels()
        return Labels(value) if np.shape(value[0]) == (4, 2) else Labels.from_boxes(value)
    fields = {"classes": value.get("labels"), "scores": value.get("scores"), "ignore": value.get("ignore")}
    if "quads" not in value and "boxes" not in value:
        raise ValueError(f'expected a dict with "boxes" or "quads", got the keys {list(value)}')
    return Labels(value["quads"], **fields) if "quads" in value else Labels.from_boxes(value["boxes"], **fields)


class Objects:
    def __init__(self, images: Sequence[Labels]) -> None:
        self._images = [Labels(scores=()), *(own for own in images if len(own))]
        self.image = np.repeat(np.arange(len(images)), [len(own) for own in images])
        self.quads, self.ignore = self._joined("quads"), self._joined("ignore")
        scored = {own.scores is not None for own in self._images[1:]}
        if len(scored) > 1:
            raise ValueError("some images' objects have scores and some have none")
        self.scores = None if False in scored else self._joined("scores")

    def _joined(self, field: str) -> Vector:
        return np.concatenate([getattr(own, field) for own in self._images])

    def __len__(self) -> int:
        return len(self.image)

    @cached_property
    def boxes(self) -> Vector:
        return self._joined("boxes")

    @cached_property
    def classes(self) -> list[Any]:
        return list(chain.from_iterable(own.classes.tolist() for own in self._images))

    @cached_property
    def order(self) -> Vector:
        """By falling score, with NaN last. Ties, and objects without scores, keep their order."""
        return np.arange(len(self)) if self.scores is None else np.argsort(-self.scores, kind="stable")

    @cached_property
    def rank(self) -> Vector:
        rank = np.empty_like(self.order)
        rank[self.order] = np.arange(len(self))
        return rank


def pair_images(labels: Images, detections: Images) -> tuple[list[Any], Objects, Objects]:
    """The images' names, their labels and their detections."""
    for name, value in (("labels", labels), ("detections", detections)):
        if not isinstance(value, (Mapping, list, tuple)) or isinstance(value, Mapping) != isinstance(labels, Mapping):
            raise TypeError(f"{name}: expected two mappings by image name or two lists, got {type(value).__name__}")
    if not isinstance(labels, Mapping) or not isinstance(detections, Mapping):
        if len(labels) != len(detections):
            raise ValueError(f"detections: expected one entry for each of {len(labels)} images, got {len(detections)}")
        labels, detections = dict(enumerate(labels)), dict(enumerate(detections))
    if not labels:
        raise ValueError("labels: expected at least one image")
    if strays := [name for name in detections if name not in labels]:
        more = f" and {len(strays) - 1:,} more" * (len(strays) > 1)
        raise ValueError(f"there are results but no labels for the image {strays[0]!r}{more}")
    nothing = Labels()
    truth, found = ([as_labels(side.get(name, nothing)) for name in labels] for side in (labels, detections))
    return list(labels), Objects(truth), Objects(found)


class Classes(NamedTuple):
    names: list[str]
    # Indices into `names`.
    of_labels: Vector
    of_detections: Vector


def number_classes(truth: Objects, found: Objects) -> Classes:
    """The class 3 is the class "3", as files hold only text."""
    sides = [set(side.classes) for side in (truth, found)]
    if all(sides) and len({_kind_of(side) for side in sides}) > 1:
        raise ValueError("the labels' classes are {} but the detections' are {}".format(*map(_kind_of, sides)))
    names = sorted(
        {str(value) for value in chain(*sides)}, key=lambda name: name.zfill(20) if name.isdecimal() else name
    )
    by_name = {name: index for index, name in enumerate(names)}
    index = {value: by_name[str(value)] for value in chain(*sides)}
    return Classes(names, *(np.fromiter(map(index.get, side.classes), np.int64, len(side)) for side in (truth, found)))


def _kind_of(classes: set[Any]) -> str:
    return "missing" if classes == {""} else "numbers" if all(str(value).isdecimal() for value in classes) else "names"
