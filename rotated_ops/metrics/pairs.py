"""The pairs of a label and a detection that overlap, and the greedy choice among them."""

from typing import Literal, NamedTuple

import numpy as np

from .. import overlapping_pairs
from .inputs import Vector
from .ordering import order_by


class Pairs(NamedTuple):
    label: Vector
    detection: Vector
    value: Vector

    def select(self, which: Vector) -> "Pairs":
        return Pairs(*(column[which] for column in self))

    def sorted_by(self, *keys: Vector) -> "Pairs":
        return self.select(order_by(*keys))


def find_pairs(
    labels: Vector, detections: Vector, groups: tuple[Vector, Vector], above: float, mode: Literal["iou", "iof"] = "iou"
) -> Pairs:
    """The shapes of one group that overlap by more than `above`. "iof" is the share of the detection."""
    detection, label, value = overlapping_pairs(detections, labels, above, mode=mode, labels=groups[::-1])
    return Pairs(label, detection, value)


def first_places(indices: Vector) -> Vector:
    """Where each number up to the greatest first stands among these indices, or their length if it does not."""
    first = np.full(indices.max(initial=-1) + 1, len(indices))
    np.minimum.at(first, indices, np.arange(len(indices)))
    return first


def is_first(indices: Vector) -> Vector:
    return first_places(indices)[indices] == np.arange(len(indices))  # type: ignore[no-any-return]


def take_in_turn(label: Vector, detection: Vector) -> Vector:
    """Goes through pairs in order, and takes each whose label and detection are both free. Returns their indices."""
    # Nothing can come before a pair that is the first of both its label and its detection. That settles most pairs.
    of_label, of_detection = first_places(label), first_places(detection)
    sure = of_label[of_label < len(label)]
    sure = sure[of_detection[detection[sure]] == sure]
    free_labels, free_detections = np.ones(len(of_label), dtype=bool), np.ones(len(of_detection), dtype=bool)
    free_labels[label[sure]] = free_detections[detection[sure]] = False
    rest = np.flatnonzero(free_labels[label])
    rest = rest[free_detections[detection[rest]]]
    labels, detections, taken = set(), set(), []
    for index, one, other in zip(rest.tolist(), label[rest].tolist(), detection[rest].tolist(), strict=True):
        if one not in labels and other not in detections:
            labels.add(one)
            detections.add(other)
            taken.append(index)
    return np.sort(np.concatenate([sure, np.array(taken, dtype=int)]))
