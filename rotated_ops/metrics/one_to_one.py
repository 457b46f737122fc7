"""The protocols in which a label matches at most one detection, at one threshold."""

import math

import numpy as np
import torch

from .. import box_iou, min_area_box
from .._core.angles import nearest_spelling
from .classes import Classes, number_classes
from .inputs import Vector
from .objects import Objects
from .pairs import Pairs, find_pairs, is_first, take_in_turn
from .results import Credit


def _credit(found: Objects, right: Vector, dropped: Vector, classes: Classes | None = None) -> Credit:
    share, counted = np.zeros(len(found)), np.ones(len(found), dtype=bool)
    share[right], counted[dropped] = 1, False
    return Credit(share, share, counted, classes)


def _best_first(truth: Objects, found: Objects, pairs: Pairs, classes: Classes | None = None) -> Credit:
    pairs = pairs.sorted_by(found.rank[pairs.detection], truth.ignore[pairs.label], -pairs.value, pairs.label)
    matches = pairs.select(take_in_turn(pairs.label, pairs.detection))
    difficult = truth.ignore[matches.label]
    return _credit(found, matches.detection[~difficult], matches.detection[difficult], classes)


def icdar2015(truth: Objects, found: Objects, threshold: float) -> Credit:
    ignored = truth.ignore
    dropped = find_pairs(truth.quads[ignored], found.quads, (truth.image[ignored], found.image), 0.5, "iof").detection
    pairs = find_pairs(truth.quads, found.quads, (truth.image, found.image), threshold)
    pairs = pairs.select(~ignored[pairs.label] & ~np.isin(pairs.detection, dropped))
    pairs = pairs.sorted_by(pairs.label, found.rank[pairs.detection])
    return _credit(found, pairs.detection[take_in_turn(pairs.label, pairs.detection)], dropped)


def plain_iou(truth: Objects, found: Objects, threshold: float) -> Credit:
    classes = number_classes(truth, found) if truth.has_classes and found.has_classes else None
    groups = classes.groups(truth, found) if classes else (truth.image, found.image)
    return _best_first(truth, found, find_pairs(truth.quads, found.quads, groups, threshold), classes)


def msra_td500(truth: Objects, found: Objects, threshold: float) -> Credit:
    def upright(boxes: Vector, reference: Vector) -> tuple[Vector, Vector]:
        x, y, w, h, angle = torch.from_numpy(boxes).unbind(1)
        w, h, turn = nearest_spelling(w, h, angle, torch.from_numpy(reference))
        return torch.stack([x, y, w, h, torch.zeros_like(x)], dim=1).numpy(), turn.numpy()

    # The files give each label an angle within ±π/4. A detection is written with the angle nearest to that.
    labels, angles = upright(min_area_box(truth.quads), np.zeros(1))
    boxes = min_area_box(found.quads)
    # Whichever way a detection is turned upright, it lies in the square on its long side.
    squares = boxes[:, [0, 1, 2, 2, 4]]
    squares[:, 4] = 0
    label, detection, _ = find_pairs(labels, squares, (truth.image, found.image), 0)
    detections, turn = upright(boxes[detection], angles[label])
    pairs = Pairs(label, detection, box_iou(labels[label], detections, aligned=True))
    return _best_first(truth, found, pairs.select((pairs.value > threshold) & (abs(turn) < math.pi / 8)))


def dota(truth: Objects, found: Objects, threshold: float) -> Credit:
    classes = number_classes(truth, found)
    pairs = find_pairs(truth.quads, found.quads, classes.groups(truth, found), threshold)
    # As in PASCAL VOC, a detection tries only the label that it overlaps most, even if that is taken.
    pairs = pairs.sorted_by(found.rank[pairs.detection], -pairs.value, pairs.label)
    best = pairs.select(is_first(pairs.detection))
    difficult = truth.ignore[best.label]
    return _credit(found, best.detection[is_first(best.label) & ~difficult], best.detection[difficult], classes)
