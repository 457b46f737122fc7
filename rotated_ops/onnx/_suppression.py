"""Exact greedy NMS, a block of the best undecided boxes at a time.

Each turn settles the block within itself. Its survivors then strike their victims off the list of the undecided.
"""

import math

import torch

from .. import _native
from .._angles import QUARTER_TURN
from ._boxes import Boxes
from ._control import repeat_while, stack_each
from ._errors import check_options
from ._graph import BOOL, DOUBLE, INT64, Operand, Value, arange, as_value, concat, full, geometry_dtype, where
from ._overlap import overlap_of_pairs

# Small blocks waste turns. Large ones compare boxes that a better one would have removed.
_BLOCK_SIZES = 16, 128
# A long list gets smaller blocks, which bounds the memory.
_PAIRS_A_TURN = 2**22


class _Rule:
    """When one box suppresses another."""

    def __init__(
        self, rows: Value, labels: Value | None, threshold: float, mode: str, max_angle: float, inclusive: bool
    ) -> None:
        self.dtype = geometry_dtype(rows)
        self.boxes = Boxes.read(rows.to(self.dtype))
        self.labels = labels and labels.to(DOUBLE if labels.dtype.is_floating_point() else INT64)
        self.threshold, self.mode, self.max_angle, self.inclusive = threshold, mode, max_angle, inclusive
        # Above an IoU of t, each centre lies in the other box scaled by 1/t - 1. From 1/3 up that is the tighter test.
        scales = (1 / (threshold - 1e-3) - 1, 0) if mode == "iou" and threshold > 1 / 3 else (1, 1)
        self.reach, self.target = (self.boxes.bounds(self.dtype, scale) for scale in scales)

    def near(self, better: Value, worse: Value) -> Value:
        """A matrix that is true at least where a box of ``better`` suppresses one of ``worse``."""
        near = self.reach.map(lambda side: side[better].unsqueeze(1)).meet(self.target.map(lambda side: side[worse]))
        if self.labels is None:
            return near
        own, other = self.labels[better].unsqueeze(1), self.labels[worse]
        same = own.equals(other)
        return near & (same | (own.is_nan() & other.is_nan()) if self.labels.dtype == DOUBLE else same)

    def suppressing(self, better: Value, worse: Value, near: Value) -> tuple[Value, Value]:
        """The rows and columns of ``near`` at which the rule holds."""
        rows, columns = near.nonzero().divmod(worse.size())
        better, worse = better[rows], worse[columns]
        ratios = overlap_of_pairs(self.boxes, worse, better, self.mode).to(self.dtype)
        holds = ratios >= self.threshold if self.inclusive else ratios > self.threshold
        if self.max_angle <= QUARTER_TURN:
            holds = holds & _long_sides_within(self.boxes.pick(better), self.boxes.pick(worse), self.max_angle)
        pairs = holds.nonzero()
        return rows[pairs], columns[pairs]


def _long_sides_within(a: Boxes, b: Boxes, limit: float) -> Value:
    c, s = abs(a.c * b.c + a.s * b.s), abs(a.c * b.s - a.s * b.c)
    square = a.w.equals(a.h) | b.w.equals(b.h)
    crossed = ((a.w < a.h) & (b.w > b.h)) | ((a.w > a.h) & (b.w < b.h)) | (square & (c < s))
    return where(crossed, c, s) * math.cos(limit) < where(crossed, s, c) * math.sin(limit)


def _spared(count: Value, victims: Value) -> Value:
    return full(True, BOOL, count).put(victims, full(False, BOOL, victims.size()))


def _settle(rule: _Rule, block: Value) -> Value:
    """The survivors of greedy NMS within a block."""
    count = block.size()
    ranks = arange(count)
    better, worse = rule.suppressing(block, block, rule.near(block, block) & (ranks.unsqueeze(1) < ranks))

    # Each pass is right for at least one more of the best boxes, so the only fixed point is the greedy answer.
    def refine(alive: Value, _changed: Value) -> tuple[Value, Value]:
        spared = _spared(count, worse[alive[better].nonzero()])
        return spared, spared.equals(alive).count() < count

    alive, _ = repeat_while(lambda _, changed: changed, refine, full(True, BOOL, count), better.size() > 0)
    return block[alive.nonzero()]


def _by_score(scores: Value) -> Value:
    scores = scores.to(DOUBLE)
    unranked = scores.is_nan()
    ranked = (~unranked).nonzero()
    return concat([ranked[scores[ranked].falling_order()], unranked.nonzero()])


def nms(
    boxes: Value,
    scores: Value,
    labels: Value | None,
    threshold: float,
    mode: str,
    max_output: Operand | None,
    max_angle: float,
    inclusive: bool,
) -> Value:
    check_options(_native.nms, torch.empty(0, 5), torch.empty(0), None, threshold, mode, None, max_angle, inclusive)
    rule = _Rule(boxes, labels, threshold, mode, max_angle, inclusive)
    limit = scores.size() if max_output is None else as_value(max_output, INT64).reshape()

    def settle_block(kept: Value, undecided: Value) -> tuple[Value, Value]:
        size = (_PAIRS_A_TURN / undecided.size()).clamp(*_BLOCK_SIZES)
        survivors = _settle(rule, undecided[:size])
        kept = concat([kept, survivors])
        rest = undecided[size : where(kept.size() < limit, undecided.size(), 0)]
        _, victims = rule.suppressing(survivors, rest, rule.near(survivors, rest))
        return kept, rest[_spared(rest.size(), victims).nonzero()]

    kept, _ = repeat_while(lambda _, rest: rest.size() > 0, settle_block, as_value([], INT64), _by_score(scores))
    return kept[:limit]


def nms_padded(
    boxes: Value, scores: Value, labels: Value | None, threshold: float, max_output: Operand
) -> tuple[Value, Value]:
    def of_image(image: Value) -> Value:
        kept = nms(boxes[image], scores[image], labels and labels[image], threshold, "iou", max_output, math.pi, False)
        return concat([kept, full(-1, INT64, max_output - kept.size())])

    keep = stack_each(of_image, boxes.size(), [max_output])
    return keep, (keep >= 0).count(axis=1)
