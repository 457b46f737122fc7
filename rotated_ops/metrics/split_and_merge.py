"""ICDAR2013's two protocols, in which a word may be found in pieces, or several words as one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .objects import Objects, Vector
from .pairs import bounds, find_pairs, overlap_of
from .results import Credit

MIN_RECALL, MIN_PRECISION, SPLIT_CREDIT = 0.8, 0.4, 0.8


class Overlap(NamedTuple):
    label: int
    detection: int
    recall: float  # the share of the label
    precision: float  # the share of the detection
    counts: bool  # neither is ignored
    close: bool  # their centres


def _upright(objects: Objects) -> tuple[Vector, Vector, Vector]:
    """The bounds as quadrilaterals, their centres and their diagonals."""
    low, high = bounds(np.where(np.isfinite(objects.quads), objects.quads, np.nan))
    quads = np.stack([low[0], low[1], high[0], low[1], high[0], high[1], low[0], high[1]], axis=1).reshape(-1, 4, 2)
    return quads, (low + high) / 2, np.hypot(*(high - low))


def icdar2013(truth: Objects, found: Objects, _: float, deteval: bool = False) -> Credit:
    (labels, centres, diagonals), (detections, own_centres, own_diagonals) = _upright(truth), _upright(found)
    pairs = find_pairs(truth, found, 0, overlap_of(labels, detections, "iof"))
    label, detection, precision = pairs.sorted_by(pairs.label, pairs.detection)
    recall = overlap_of(detections, labels, "iof")(detection, label)
    counted = np.ones(len(found), dtype=bool)
    counted[detection[truth.ignore[label] & (precision > MIN_PRECISION)]] = False
    distance = np.hypot(*(centres[:, label] - own_centres[:, detection]))
    close = 2 * distance < diagonals[label] + own_diagonals[detection]
    columns = label, detection, recall, precision, ~truth.ignore[label] & counted[detection], close
    overlaps = list(map(Overlap._make, zip(*(column.tolist() for column in columns), strict=True)))

    gains = np.zeros((2, len(found)))
    for index, *gain in _matches(overlaps, deteval):
        gains[:, index] = gain
    return Credit(gains[0], gains[1], counted, by_rank=partial(_gains_by_rank, overlaps, found, deteval))


def _matches(overlaps: list[Overlap], deteval: bool) -> Iterator[tuple[int, float, float]]:
    """For each match, one of its detections, and what it adds to the sums of recall and precision."""
    good = [pair for pair in overlaps if pair.recall >= MIN_RECALL and pair.precision >= MIN_PRECISION]
    good_of_label, good_of_detection = Counter(pair.label for pair in good), Counter(pair.detection for pair in good)
    of_label, of_detection = defaultdict(list), defaultdict(list)
    for pair in overlaps:
        if pair.counts:
            of_label[pair.label].append(pair)
            of_detection[pair.detection].append(pair)
    labels: set[int] = set()
    detections: set[int] = set()

    def take(pairs: list[Overlap]) -> None:
        labels.update(pair.label for pair in pairs)
        detections.update(pair.detection for pair in pairs)

    def free(pairs: list[Overlap]) -> list[Overlap]:
        # DetEval leaves these passes to objects that overlap several, and the first to those that overlap one.
        if deteval and len(pairs) < 2:
            return []
        return [pair for pair in pairs if pair.label not in labels and pair.detection not in detections]

    def total(shares: list[float]) -> float:
        return round(sum(shares), 4) if deteval else sum(shares)

    for pair in good:
        alone = not deteval or len(of_label[pair.label]) == len(of_detection[pair.detection]) == 1
        if pair.counts and pair.close and alone and good_of_label[pair.label] == good_of_detection[pair.detection] == 1:
            take([pair])
            yield pair.detection, 1, 1
    for label in sorted(of_label):
        pieces = [pair for pair in free(of_label[label]) if pair.precision >= MIN_PRECISION]
        if total([pair.recall for pair in pieces]) >= MIN_RECALL:
            take(pieces)
            credit = 1 if deteval and len(pieces) == 1 else SPLIT_CREDIT
            yield pieces[0].detection, credit, credit * len(pieces)
    for detection in sorted(of_detection):
        words = [pair for pair in free(of_detection[detection]) if pair.recall >= MIN_RECALL]
        if total([pair.precision for pair in words]) >= MIN_PRECISION:
            take(words)
            yield detection, len(words), 1


def _gains_by_rank(overlaps: list[Overlap], found: Objects, deteval: bool) -> Vector:
    """A worse detection can undo the match of better ones, so each image is scored anew as each one comes in."""
    gains, rank = np.zeros((2, len(found))), found.rank.tolist()
    for _, group in groupby(overlaps, lambda pair: found.image[pair.detection]):
        own, before = list(group), np.zeros(2)
        for detection in sorted({pair.detection for pair in own}, key=rank.__getitem__):
            so_far = [pair for pair in own if rank[pair.detection] <= rank[detection]]
            after = np.array([(0, 0, 0), *_matches(so_far, deteval)]).sum(axis=0)[1:]
            gains[:, detection], before = after - before, after
    return gains
