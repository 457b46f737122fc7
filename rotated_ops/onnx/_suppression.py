"""Exact greedy NMS, a block of the best undecided boxes at a time.

Each turn settles the block within itself. Its survivors then strike their victims off the list of the undecided.
"""

import math

import torch

from ..functional.nms import nms_op
from ._control import repeat_while, stack_each
from ._errors import check_options
from ._graph import BOOL, DOUBLE, INT64, Operand, Value, arange, as_count, as_value, concat, full, where
from ._rule import Rule

# Small blocks waste turns. Large ones compare boxes that a better one would have removed.
_BLOCK_SIZES = 16, 128
# A long list gets smaller blocks, which bounds the memory.
_PAIRS_A_TURN = 2**22


def _spared(count: Value, victims: Value) -> Value:
    return full(True, BOOL, count).put(victims, full(False, BOOL, victims.size()))


def _settle(rule: Rule, block: Value) -> Value:
    """The survivors of greedy NMS within a block."""
    count = block.size()
    ranks = arange(count)
    better, worse, _ = rule.suppressing(block, block, rule.near(block, block) & (ranks.unsqueeze(1) < ranks))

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
    return concat([ranked[scores[ranked].order()], unranked.nonzero()])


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
    check_options(nms_op, torch.empty(0, 5), torch.empty(0), None, threshold, mode, None, max_angle, inclusive)
    rule = Rule(boxes, labels, threshold, mode, max_angle, inclusive)
    limit = scores.size() if max_output is None else as_count(max_output)

    def settle_block(kept: Value, undecided: Value) -> tuple[Value, Value]:
        size = (_PAIRS_A_TURN / undecided.size()).clamp(*_BLOCK_SIZES)
        survivors = _settle(rule, undecided[:size])
        kept = concat([kept, survivors])
        rest = undecided[size : where(kept.size() < limit, undecided.size(), 0)]
        _, victims, _ = rule.suppressing(survivors, rest, rule.near(survivors, rest))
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
