"""The pairs of a label and a detection that overlap, and the greedy choice among them."""

from typing import Literal, NamedTuple

import numpy as np

from .. import overlapping_pairs
from .inputs import Vector


class Pairs(NamedTuple):
    label: Vector
    detection: Vector
    value: Vector

    def select(self, which: Vector) -> "Pairs":
        return Pairs(*(column[which] for column in self))

    def sorted_by(self, *keys: Vector) -> "Pairs":
        return self.select(np.lexsort(keys[::-1]))


def find_pairs(
    labels: Vector, detections: Vector, groups: tuple[Vector, Vector], above: float, mode: Literal["iou", "iof"] = "iou"
) -> Pairs:
    """The shapes of one group that overlap by more than `above`. "iof" is the share of the detection."""
    detection, label, value = overlapping_pairs(detections, labels, above, mode=mode, labels=groups[::-1])
    return Pairs(label, detection, value)


def is_first(values: Vector) -> Vector:
    """Whether each of these indices occurs for the first time."""
    places = np.arange(len(values))
    first = np.full(values.max(initial=-1) + 1, len(values))
    np.minimum.at(first, values, places)
    return first[values] == places  # type: ignore[no-any-return]


def take_in_turn(label: Vector, detection: Vector) -> Vector:
    """Goes through pairs in order, and takes each whose label and detection are both free. Returns their indices."""
    # Nothing can come before a pair that is the first of both its label and its detection. That settles most pairs.
    taken = is_first(label) & is_first(detection)
    used_labels, used_detections = (np.zeros(side.max(initial=-1) + 1, dtype=bool) for side in (label, detection))
    used_labels[label[taken]] = used_detections[detection[taken]] = True
    rest = np.flatnonzero(~used_labels[label] & ~used_detections[detection])
    labels, detections = set(), set()
    for index, one, other in zip(rest.tolist(), label[rest].tolist(), detection[rest].tolist(), strict=True):
        if one not in labels and other not in detections:
            labels.add(one)
            detections.add(other)
            taken[index] = True
    return np.flatnonzero(taken)
