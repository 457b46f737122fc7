"""COCO's protocol: ten IoU thresholds, three sizes, crowds, and a limit on detections."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from .classes import number_classes
from .inputs import Vector
from .objects import Objects
from .pairs import Pairs, find_pairs, take_in_turn
from .results import CocoTables, Credit

# As pycocotools makes them. Some lie a last digit off their decimal, which decides ties.
IOU_THRESHOLDS, RECALL_STEPS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
# The least and the greatest area, both included.
SIZES = {"all": (-np.inf, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}


def coco(truth: Objects, found: Objects, max_detections: int) -> Credit:
    classes = number_classes(truth, found)
    label_groups, groups = classes.groups(truth, found)
    order = found.order_in_groups(classes.of_detections)
    if np.bincount(found.image).max(initial=0) > max_detections:
        order = order[found.rank_within(groups)[order] < max_detections]
    # From here on, a detection is its place in `order`, so that each class is one run, best first.
    class_starts = np.searchsorted(classes.of_detections[order], np.arange(len(classes.names) + 1))
    matching = _Matching(truth, _candidates(truth, found, (label_groups, groups), order))

    ap, recall = {}, {}
    right, counted = np.zeros(len(found)), np.zeros(len(found), dtype=bool)
    for size, (least, greatest) in SIZES.items():
        wanted = ~truth.ignore & _within(truth.area, least, greatest)
        label_counts = np.bincount(classes.of_labels[wanted], minlength=len(classes.names))
        in_range = _within(found.area, least, greatest)[order]
        in_range_before = np.concatenate([[0], in_range.cumsum()])
        ap[size], recall[size] = np.full((2, len(classes.names), len(IOU_THRESHOLDS)), np.nan)
        for step, (matched, label) in enumerate(matching.at_each_threshold(wanted)):
            # A detection is false if it is of this size and matches nothing. Only the right ones shape the curve.
            hit = np.flatnonzero(wanted[label])
            hits, matched_before = matched[hit], np.concatenate([[0], in_range[matched].cumsum()])
            false_before_hit = in_range_before[hits] - matched_before[hit]
            false_before_class = in_range_before[class_starts] - matched_before[np.searchsorted(matched, class_starts)]
            runs = np.searchsorted(hits, class_starts)
            for kind in np.flatnonzero(label_counts):
                false = false_before_hit[runs[kind] : runs[kind + 1]] - false_before_class[kind]
                ap[size][kind, step] = _average_precision(false, label_counts[kind])
                recall[size][kind, step] = len(false) / label_counts[kind]
            if size == "all" and step == 0:
                counted[order], counted[order[matched]] = True, False
                right[order[hits]] = counted[order[hits]] = True

    group_sizes = np.unique(label_groups[~truth.ignore], return_counts=True)[1]
    past_limit = int((group_sizes - max_detections).clip(min=0).sum()), len(found) - len(order)
    return Credit(right, right, counted, classes, coco=CocoTables(ap, recall, *past_limit))


class _Matching:
    """From the best score down, each detection takes the free label that it prefers."""

    def __init__(self, truth: Objects, pairs: Pairs) -> None:
        # A crowd is never used up, so each of its pairs gets a label of its own.
        crowded = truth.ignore[pairs.label]
        self._label_of = np.concatenate([np.arange(len(truth)), pairs.label[crowded]])
        pairs = pairs._replace(label=np.where(crowded, len(truth) + crowded.cumsum() - 1, pairs.label))
        # Most labels have only detections without another choice. Their matches are the same for every size.
        contested = np.zeros(len(self._label_of), dtype=bool)
        contested[pairs.label[np.bincount(pairs.detection)[pairs.detection] > 1]] = True
        self._contested = pairs.select(contested[pairs.label])
        self._settled = list(self._take(pairs.select(~contested[pairs.label])))

    @staticmethod
    def _take(pairs: Pairs) -> Iterator[Pairs]:
        for threshold in IOU_THRESHOLDS:
            pairs = pairs.select(np.flatnonzero(pairs.value >= threshold))
            yield pairs.select(take_in_turn(pairs.label, pairs.detection))

    def at_each_threshold(self, wanted: Vector) -> Iterator[tuple[Vector, Vector]]:
        """The matched detections in order, and their labels. A detection prefers any wanted label to the others."""
        pairs = self._contested
        pairs = pairs.select(np.argsort(2 * pairs.detection + ~wanted[self._label_of[pairs.label]], kind="stable"))
        for parts in zip(self._settled, self._take(pairs), strict=True):
            label, detection, _ = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(detection, kind="stable")
            yield detection[order], self._label_of[label[order]]


def _within(area: Vector, least: float, greatest: float) -> Vector:
    """An area of NaN is of every size, so a detection that is not finite is always false."""
    return ~((area < least) | (area > greatest))


def _candidates(truth: Objects, found: Objects, groups: tuple[Vector, Vector], order: Vector) -> Pairs:
    """The pairs that can match, by detection and then as it prefers them: the highest overlap, the last label."""

    def pairs_with(labels: Vector, mode: Literal["iou", "iof"]) -> Pairs:
        floor = np.nextafter(IOU_THRESHOLDS[0], 0)
        pairs = find_pairs(truth.quads[labels], found.quads, (groups[0][labels], groups[1]), floor, mode)
        return pairs._replace(label=labels[pairs.label])

    parts = pairs_with(np.flatnonzero(~truth.ignore), "iou"), pairs_with(np.flatnonzero(truth.ignore), "iof")
    label, detection, value = map(np.concatenate, zip(*parts, strict=True))
    place = np.full(len(found), -1)
    place[order] = np.arange(len(order))
    pairs = Pairs(label, place[detection], value).select(place[detection] >= 0)
    return pairs.sorted_by(pairs.detection, -pairs.value, -pairs.label)


def _average_precision(false: Vector, labels: int) -> float:
    """`false` holds, for each right detection of a class, how many false ones came before it."""
    right = np.arange(1, len(false) + 1)
    best_from_here = np.maximum.accumulate((right / (right + false))[::-1])[::-1]
    reached = np.searchsorted(right / labels, RECALL_STEPS)
    return float(best_from_here[reached[reached < len(false)]].sum() / len(RECALL_STEPS))
