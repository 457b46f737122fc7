"""Gives the classes of labels and detections one numbering."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..io.formats.base import hyphenated
from .inputs import Vector
from .objects import Objects


class Classes(NamedTuple):
    names: list[str]
    # Indices into `names`.
    of_labels: Vector
    of_detections: Vector

    def groups(self, truth: Objects, found: Objects) -> tuple[Vector, Vector]:
        """A number for each pair of an image and a class."""
        count = len(self.names)
        return truth.image * count + self.of_labels, found.image * count + self.of_detections


def number_classes(truth: Objects, found: Objects) -> Classes:
    """The class 3 is the class "3", as files hold only text."""
    sides = (labelled, _), (detected, _) = _distinct(truth.classes), _distinct(found.classes)
    if labelled and detected and _kind_of(labelled) != _kind_of(detected):
        kinds = _kind_of(labelled), _kind_of(detected)
        hint = "; give `class_names=` to name the numbers" * ("missing" not in kinds)
        raise ValueError(f"the labels' classes are {kinds[0]} but the detections' are {kinds[1]}{hint}")
    name_of = {value: str(value) for value in chain(labelled, detected)}
    # DOTA's files cannot hold a space, so "fishing boat" comes back from them as "fishing-boat".
    known = {name_of[value] for value in labelled}
    spelling = {hyphenated(name): name for name in sorted(known)}
    for value in detected:
        if name_of[value] not in known:
            name_of[value] = spelling.get(hyphenated(name_of[value]), name_of[value])

    names = sorted(set(name_of.values()), key=lambda name: name.zfill(20) if name.isdecimal() else name)
    numbers = {name: number for number, name in enumerate(names)}
    columns = (np.array([numbers[name_of[value]] for value in values], np.int64)[index] for values, index in sides)
    return Classes(names, *columns)


def name_classes(objects: Objects, names: Sequence[str]) -> None:
    """Replaces classes that are all numbers by their names. DOTA's files and tensors can hold such classes."""
    values, index = _distinct(objects.classes)
    # Names that are numbers themselves may have been looked up already.
    if values and _kind_of(values) == "numbers" and _kind_of(list(names)) == "names":
        if strays := [value for value in values if not 0 <= int(value) < len(names)]:
            raise ValueError(f"class_names: expected a name for the class {strays[0]}, got {len(names)} names")
        objects.classes = np.array([names[int(value)] for value in values], dtype=object)[index]


def _distinct(classes: Vector) -> tuple[list[Any], Vector]:
    """The values that occur, and each object's index into them."""
    if classes.dtype != object and 0 <= classes.min(initial=0) <= classes.max(initial=0) < 2**16:
        occurs = np.bincount(classes) > 0
        return np.flatnonzero(occurs).tolist(), (occurs.cumsum() - 1)[classes]
    column = classes.tolist()
    index = {value: place for place, value in enumerate(set(column))}
    return list(index), np.fromiter(map(index.get, column), np.int64, len(column))


def _kind_of(classes: list[Any]) -> str:
    if classes == [""]:
        return "missing"
    return "numbers" if all(str(value).removeprefix("-").isdecimal() for value in classes) else "names"
