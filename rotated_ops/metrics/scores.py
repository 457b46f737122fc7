"""The small records in a `Result`."""

from typing import NamedTuple

import numpy as np

from .inputs import Vector


class Score(NamedTuple):
    """Three numbers in [0, 1].

    Attributes:
        precision: The share of the detections that are right.
        recall: The share of the labels that were found.
        f_measure: The harmonic mean of the two.
    """

    precision: float
    recall: float
    f_measure: float


def score_of(precision: float, recall: float) -> Score:
    f_measure = precision + recall and 2 * precision * recall / (precision + recall)
    return Score(float(precision), float(recall), float(f_measure))


class CocoScore(NamedTuple):
    """COCO's figures for one class or one size, each in [0, 1].

    Attributes:
        ap: The average precision, as a mean over the IoU thresholds 0.5, 0.55, ..., 0.95.
        ap50: The average precision at an IoU of 0.5.
        ap75: The average precision at an IoU of 0.75.
        ar: The recall of all detections within the limit, as a mean over the same thresholds.
    """

    ap: float
    ap50: float
    ap75: float
    ar: float


def coco_score(ap: Vector, recall: Vector) -> CocoScore | None:
    """The mean over the rows, which are classes. Those without labels hold NaN, and do not count."""
    if not (labelled := ~np.isnan(ap[:, 0])).any():
        return None
    by_threshold = ap[labelled].mean(axis=0)
    return CocoScore(*map(float, (by_threshold.mean(), by_threshold[0], by_threshold[5], recall[labelled].mean())))


class Curve(NamedTuple):
    """Precision and recall as the detections come in, from the best score down.

    Attributes:
        scores: The score of each detection that counts, as a NumPy array.
        precision: The precision of that detection and all better ones.
        recall: Their recall.
    """

    scores: Vector
    precision: Vector
    recall: Vector

    @property
    def ap_11_point(self) -> float:
        """The mean of the best precision at a recall of 0, 0.1, ..., 1 or more, as DOTA's script takes it."""
        # Three of these steps lie a last digit above their tenth. They do in the official script too.
        return float(np.mean([self.precision[self.recall >= step].max(initial=0) for step in np.arange(11) * 0.1]))

    @property
    def ap_all_point(self) -> float:
        """The area under the best precision at each recall or more."""
        reached = np.maximum.accumulate(self.recall)
        return float(np.diff(reached, prepend=0) @ np.maximum.accumulate(self.precision[::-1])[::-1])
