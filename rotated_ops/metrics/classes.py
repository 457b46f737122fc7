"""Gives the classes of labels and detections one numbering."""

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
    columns = truth.classes.tolist(), found.classes.tolist()
    labelled, detected = map(set, columns)
    if labelled and detected and _kind_of(labelled) != _kind_of(detected):
        kinds = _kind_of(labelled), _kind_of(detected)
        hint = "; give `class_names=`" * ("missing" not in kinds)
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
    number_of = {value: numbers[name] for value, name in name_of.items()}
    return Classes(names, *(np.fromiter(map(number_of.get, column), np.int64, len(column)) for column in columns))


def _kind_of(classes: set[Any]) -> str:
    if classes == {""}:
        return "missing"
    return "numbers" if all(str(value).removeprefix("-").isdecimal() for value in classes) else "names"
