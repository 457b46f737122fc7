"""Finds the pairs of a label and a detection that overlap, without any image's full matrix."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import quad_iou
from .objects import Objects, Vector

# Candidates a step. Their arrays stay in the cache, however crowded an image is.
_STEP = 2**16

Measure = Callable[[Vector, Vector], Vector]


class Pairs(NamedTuple):
    label: Vector
    detection: Vector
    value: Vector

    def select(self, which: Vector) -> "Pairs":
        return Pairs(*(column[which] for column in self))

    def sorted_by(self, *keys: Vector) -> "Pairs":
        return self.select(np.lexsort(keys[::-1]))


def bounds(quads: Vector) -> tuple[Vector, Vector]:
    """The least and the greatest x and y, each of shape (2, N)."""
    a, b, c, d = np.ascontiguousarray(quads.transpose(1, 2, 0))
    return np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d))


def _keys(group: Vector, x: Vector) -> Vector:
    """NumPy orders complex numbers by their real part first, so these sort by group and then by x."""
    keys = group.astype(complex)
    keys.imag = x
    return keys


def overlap_of(labels: Vector, detections: Vector, mode: str = "iou") -> Measure:
    """With "iof", the share of the detection."""
    measure = partial(quad_iou, mode=mode, aligned=True)
    return lambda label, detection: measure(detections.take(detection, 0), labels.take(label, 0))


def find_pairs(
    truth: Objects,
    found: Objects,
    above: float,
    measure: Measure | None = None,
    groups: tuple[Vector, Vector] | None = None,
) -> Pairs:
    """The pairs of one group whose upright bounds meet, and whose measure is above a floor.

    By default the measure is the IoU, and a group is an image.
    """
    measure = measure or overlap_of(truth.quads, found.quads)
    label_group, detection_group = groups or (truth.image, found.image)
    (low, high), (own_low, own_high) = bounds(truth.quads), bounds(found.quads)

    # With labels in the order of their left ends, a detection's candidates are one run of them.
    usable = np.flatnonzero(np.isfinite(truth.quads).all(axis=(1, 2)))
    labels = usable[np.argsort(_keys(label_group, low[0])[usable])]
    lefts = _keys(label_group, low[0])[labels]
    furthest_rights = np.maximum.accumulate(_keys(label_group, high[0])[labels])
    first = np.searchsorted(furthest_rights, _keys(detection_group, own_low[0]))
    counts = (np.searchsorted(lefts, _keys(detection_group, own_high[0]), "right") - first).clip(min=0)
    tops, bottoms, ends = low[1, labels], high[1, labels], counts.cumsum()

    parts, start = [Pairs(labels[:0], labels[:0], tops[:0])], 0
    while start < len(found):
        before = ends[start] - counts[start]
        step = slice(start, max(start + 1, int(np.searchsorted(ends, before + _STEP))))
        start, sizes = step.stop, counts[step]
        places = np.arange(before, ends[start - 1]) + np.repeat(first[step] - (ends[step] - sizes), sizes)
        near = tops[places] <= np.repeat(own_high[1, step], sizes)
        near = np.flatnonzero(near & (bottoms[places] >= np.repeat(own_low[1, step], sizes)))
        label, detection = labels[places[near]], np.repeat(np.arange(step.start, step.stop), sizes)[near]
        part = Pairs(label, detection, measure(label, detection))
        parts.append(part.select(part.value > above))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))
