"""Counts which classes a detector takes for which."""

from typing import NamedTuple

import numpy as np

from .classes import number_classes
from .inputs import Vector
from .objects import Objects
from .pairs import find_pairs, take_in_turn


class Confusion(NamedTuple):
    """What :meth:`Result.confusion` returns.

    Attributes:
        names: The names of the K classes.
        counts: Integers of shape ``(K + 1, K + 1)``. Row i and column j count the labels of class i that were detected
            as class j. The last column counts missed labels, and the last row detections that match no label.
        min_score: The score from which detections were used.
    """

    names: list[str]
    counts: Vector
    min_score: float


def confusion_matrix(truth: Objects, found: Objects, iou_threshold: float, min_score: float) -> Confusion:
    names, of_labels, of_detections = number_classes(truth, found)
    used = np.ones(len(found), dtype=bool) if found.scores is None else found.scores >= min_score
    pairs = find_pairs(truth.quads, found.quads, (truth.image, found.image), iou_threshold)
    label, detection, iou = pairs = pairs.select(used[pairs.detection])
    # A label that is found under its own class is not confused, even if a wrong class scores higher.
    mistaken = of_labels[label] != of_detections[detection]
    label, detection, _ = pairs.sorted_by(mistaken, found.rank[detection], truth.ignore[label], -iou)
    taken = take_in_turn(label, detection)
    label, detection, background = label[taken], detection[taken], len(names)

    detected_as = np.full(len(truth), background)
    detected_as[label], used[detection] = of_detections[detection], False
    counts = np.zeros((background + 1, background + 1), dtype=np.int64)
    np.add.at(counts, (of_labels[~truth.ignore], detected_as[~truth.ignore]), 1)
    counts[background] = np.bincount(of_detections[used], minlength=background + 1)
    return Confusion(names, counts, min_score)
