"""ICDAR2013's two protocols, in which a word may be found in pieces, or several words as one.

A worse detection can undo the match of better ones, so a curve needs the matches at every score. Here the detections
come in one at a time, best first, and "time" is the rank of the latest. The three passes of the protocol run once, and
say of each match from when to when it holds.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from .. import quad_iou
from .inputs import Vector
from .objects import Objects
from .pairs import find_pairs
from .results import Credit

MIN_RECALL, MIN_PRECISION, SPLIT_CREDIT = 0.8, 0.4, 0.8

# From the first time up to, but not including, the second.
Span = tuple[int, int]


class Match(NamedTuple):
    start: int
    end: int
    # What it adds to the two sums.
    recall: float
    precision: float


def _upright(quads: Vector) -> tuple[Vector, Vector, Vector]:
    """The bounds as quadrilaterals, their centres and their diagonals."""
    corners = np.ascontiguousarray(np.where(np.isfinite(quads), quads, np.nan).transpose(1, 2, 0))
    low, high = corners.min(axis=0), corners.max(axis=0)
    bounds = np.stack([low[0], low[1], high[0], low[1], high[0], high[1], low[0], high[1]], axis=1).reshape(-1, 4, 2)
    return bounds, (low + high) / 2, np.hypot(*(high - low))


def _second_times(label: Vector, time: Vector, count: int, never: int) -> Vector:
    """When each label gets the second of these pairs."""
    first, second = np.full((2, count), never)
    np.minimum.at(first, label, time)
    later = time > first[label]
    np.minimum.at(second, label[later], time[later])
    return second  # type: ignore[no-any-return]


def _without(spans: list[Span], holes: list[Span]) -> list[Span]:
    """Both lists are in order."""
    for low, high in holes:
        spans = [(a, b) for start, end in spans for a, b in ((start, min(end, low)), (max(start, high), end)) if a < b]
    return spans


def _sweep(
    owner: list[Span], parts: list[list[Span]], shares: list[float], needed: float, digits: int | None
) -> Iterator[tuple[int, int, int]]:
    """The spans in which the owner is free and the shares of its free parts reach what is needed, with their number."""
    changes = sorted((time, index) for index, spans in enumerate([*parts, owner]) for span in spans for time in span)
    free, total, count = [False] * (len(parts) + 1), 0.0, 0
    for (time, index), (following, _) in pairwise(changes):
        free[index] = not free[index]
        if index < len(parts):
            sign = 1 if free[index] else -1
            total, count = total + sign * shares[index], count + sign
        if time < following and free[-1]:
            enough = total >= needed
            if abs(total - needed) < 1e-4:  # a close call is summed in order and rounded, as the scripts do
                exact = sum(share for share, is_free in zip(shares, free, strict=False) if is_free)
                enough = (exact if digits is None else round(exact, digits)) >= needed
            if enough:
                yield time, following, count


def _take_groups(
    owner: Vector,
    part: Vector,
    share: Vector,
    needed: float,
    digits: int | None,
    free_owners: list[list[Span]],
    free_parts: list[list[Span]],
    not_before: Vector,
) -> Iterator[tuple[int, int, int]]:
    """Lets each owner in turn take all its free parts, whenever they suffice, and marks both as used for that long."""
    order = np.lexsort([part, owner])
    rows = zip(owner[order].tolist(), part[order].tolist(), share[order].tolist(), strict=True)
    for index, group in groupby(rows, lambda row: row[0]):
        _, parts, shares = map(list, zip(*group, strict=True))
        spans = [free_parts[one] for one in parts]
        if not any(spans):
            continue
        taken: list[Span] = []
        for start, end, count in _sweep(
            _without(free_owners[index], [(0, not_before[index])]), spans, shares, needed, digits
        ):
            yield start, end, count
            taken.append((taken.pop()[0] if taken and taken[-1][1] == start else start, end))
        free_owners[index] = _without(free_owners[index], taken)
        for one in parts:
            free_parts[one] = _without(free_parts[one], taken)


def icdar2013(truth: Objects, found: Objects) -> Credit:
    return _match(truth, found, deteval=False)


def deteval(truth: Objects, found: Objects) -> Credit:
    return _match(truth, found, deteval=True)


def _match(truth: Objects, found: Objects, deteval: bool) -> Credit:
    (labels, centres, diagonals), (detections, own_centres, own_diagonals) = map(_upright, (truth.quads, found.quads))
    label, detection, precision = find_pairs(labels, detections, (truth.image, found.image), 0, "iof")
    recall = quad_iou(labels[label], detections[detection], mode="iof", aligned=True)
    counted = np.ones(len(found), dtype=bool)
    counted[detection[truth.ignore[label] & (precision > MIN_PRECISION)]] = False
    counts, time, never = ~truth.ignore[label] & counted[detection], found.rank[detection], len(found)
    # DetEval leaves the first pass to objects that overlap one other, and the later passes to those that overlap more.
    label_is_shared = _second_times(label[counts], time[counts], len(truth), never)
    detection_is_shared = np.bincount(detection[counts], minlength=len(found)) > 1

    # One to one: a good pair holds until its label gets a second one.
    good = (recall >= MIN_RECALL) & (precision >= MIN_PRECISION)
    close = 2 * np.hypot(*(centres[:, label] - own_centres[:, detection])) < diagonals[label] + own_diagonals[detection]
    single = good & counts & close & (np.bincount(detection[good], minlength=len(found))[detection] == 1)
    end = _second_times(label[good], time[good], len(truth), never)[label]
    if deteval:
        single, end = single & ~detection_is_shared[detection], np.minimum(end, label_is_shared[label])
    single &= time < end
    free_labels, free_detections = [[(0, never)]] * len(truth), [[(rank, never)] for rank in found.rank.tolist()]
    matches = []
    for one, other, start, stop in zip(
        *(column[single].tolist() for column in (label, detection, time, end)), strict=True
    ):
        matches.append(Match(start, stop, 1, 1))
        free_labels[one] = _without(free_labels[one], [(start, stop)])
        free_detections[other] = _without(free_detections[other], [(start, stop)])

    # One label, found in pieces.
    digits, usable = 4 if deteval else None, counts & (precision >= MIN_PRECISION)
    pairs = label[usable], detection[usable], recall[usable]
    for start, stop, pieces in _take_groups(
        *pairs, MIN_RECALL, digits, free_labels, free_detections, label_is_shared * deteval
    ):
        credit = 1 if deteval and pieces == 1 else SPLIT_CREDIT
        matches.append(Match(start, stop, credit, credit * pieces))

    # Several labels, found as one.
    usable = counts & (recall >= MIN_RECALL) & (detection_is_shared[detection] | (not deteval))
    pairs = detection[usable], label[usable], precision[usable]
    for start, stop, words in _take_groups(
        *pairs, MIN_PRECISION, digits, free_detections, free_labels, np.zeros(len(found), dtype=int)
    ):
        matches.append(Match(start, stop, words, 1))
    return _credit(matches, found, counted)


def _credit(matches: list[Match], found: Objects, counted: Vector) -> Credit:
    """A match goes to the detection with which it starts, and is taken from the one with which it ends."""
    table = np.array(matches, dtype=float).reshape(-1, len(Match._fields)).T
    (start, end), gains = table[:2].astype(int), table[2:]

    def by_detection(times: Vector, amounts: Vector) -> Vector:
        return np.stack([np.bincount(times, row, len(found) + 1)[found.rank] for row in amounts])

    recall, precision = by_detection(start, gains * (end == len(found)))
    return Credit(recall, precision, counted, steps=by_detection(start, gains) - by_detection(end, gains))
