"""The protocols in which a label matches at most one detection."""

import math

import numpy as np
import torch

from .. import box_iou
from .._core.angles import nearest_spelling
from .objects import Classes, Objects, Vector, number_classes
from .pairs import Pairs, find_pairs, overlap_of
from .results import Credit


def _take_in_turn(pairs: Pairs) -> Pairs:
    """Goes through the pairs in order, and takes each whose label and detection are both free."""
    labels, detections, taken = set(), set(), []
    for index, (label, detection) in enumerate(zip(pairs.label.tolist(), pairs.detection.tolist(), strict=True)):
        if label not in labels and detection not in detections:
            labels.add(label)
            detections.add(detection)
            taken.append(index)
    return pairs.select(np.array(taken, dtype=int))


def _credit(found: Objects, right: Vector, dropped: Vector, classes: Classes | None = None) -> Credit:
    share, counted = np.zeros(len(found)), np.ones(len(found), dtype=bool)
    share[right], counted[dropped] = 1, False
    return Credit(share, share, counted, classes)


def _by_class(truth: Objects, found: Objects, classes: Classes) -> tuple[Vector, Vector]:
    count = len(classes.names)
    return truth.image * count + classes.of_labels, found.image * count + classes.of_detections


def icdar2015(truth: Objects, found: Objects, threshold: float) -> Credit:
    inside = find_pairs(truth, found, 0.5, overlap_of(truth.quads, found.quads, "iof"))
    dropped = inside.detection[truth.ignore[inside.label]]
    pairs = find_pairs(truth, found, threshold)
    pairs = pairs.select(~truth.ignore[pairs.label] & ~np.isin(pairs.detection, dropped))
    return _credit(found, _take_in_turn(pairs.sorted_by(pairs.label, found.rank[pairs.detection])).detection, dropped)


def _best_first(truth: Objects, found: Objects, pairs: Pairs) -> Credit:
    ranking = found.rank[pairs.detection], truth.ignore[pairs.label], -pairs.value, pairs.label
    matches = _take_in_turn(pairs.sorted_by(*ranking))
    difficult = truth.ignore[matches.label]
    return _credit(found, matches.detection[~difficult], matches.detection[difficult])


def plain_iou(truth: Objects, found: Objects, threshold: float) -> Credit:
    classed = any(kind != "" for kind in truth.classes) and any(kind != "" for kind in found.classes)
    groups = _by_class(truth, found, number_classes(truth, found)) if classed else None
    return _best_first(truth, found, find_pairs(truth, found, threshold, groups=groups))


def msra_td500(truth: Objects, found: Objects, threshold: float) -> Credit:
    def upright(boxes: Vector, reference: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, y, w, h, angle = torch.from_numpy(boxes).unbind(1)
        w, h, turn = nearest_spelling(w, h, angle, reference)
        return torch.stack([x, y, w, h, torch.zeros_like(x)], dim=1), turn

    # The files give each label an angle within ±π/4. A detection is written with the angle nearest to that.
    labels, angles = upright(truth.boxes, torch.zeros((), dtype=torch.float64))

    def measure(label: Vector, detection: Vector) -> Vector:
        detections, turn = upright(found.boxes[detection], angles[label])
        return box_iou(labels[label], detections, aligned=True).where(turn.abs() < math.pi / 8, 0).numpy()  # type: ignore[no-any-return]

    return _best_first(truth, found, find_pairs(truth, found, threshold, measure))


def dota(truth: Objects, found: Objects, threshold: float) -> Credit:
    if found.scores is None:
        raise ValueError('the protocol "dota" needs scores')
    classes = number_classes(truth, found)
    pairs = find_pairs(truth, found, threshold, groups=_by_class(truth, found, classes))
    # As in PASCAL VOC, a detection tries only the label that it overlaps most, even if that is taken.
    pairs = pairs.sorted_by(found.rank[pairs.detection], -pairs.value, pairs.label)
    best = pairs.select(np.diff(pairs.detection, prepend=-1) != 0)
    difficult = truth.ignore[best.label]
    first = np.unique(best.label, return_index=True)[1]
    return _credit(found, best.detection[first[~difficult[first]]], best.detection[difficult], classes)
