"""Soft-NMS. Each pick changes the next, so a turn of the loop keeps one box."""

import torch

from ..functional.soft_nms import soft_nms_op
from ._control import repeat_while
from ._errors import check_options
from ._graph import INT64, Operand, Value, arange, as_count, as_value, concat, emit, geometry_dtype
from ._rule import Rule


def soft_nms(
    boxes: Value,
    scores: Value,
    labels: Value | None,
    threshold: float,
    method: str,
    sigma: float,
    min_score: float,
    max_output: Operand | None,
) -> tuple[Value, Value]:
    check_options(soft_nms_op, torch.empty(0, 5), torch.empty(0), None, threshold, method, sigma, min_score, None)
    dtype = geometry_dtype(boxes, scores)
    rule, scores = Rule(boxes.to(dtype), labels, threshold), scores.to(dtype)
    limit = scores.size() if max_output is None else as_count(max_output)

    def pick(kept: Value, kept_scores: Value, waiting: Value, current: Value) -> list[Value]:
        place = emit("ArgMax", current, dtype=INT64)
        best = waiting[place]
        _, victims, iou = rule.suppressing(best, waiting, rule.near(best, waiting))
        lowered = current.put(
            victims, current[victims] * (1 - iou if method == "linear" else (iou * iou / -sigma).exp())
        )
        staying = ((lowered >= min_score) & ~arange(waiting.size()).equals(place)).nonzero()
        return [
            concat([kept, best]),
            concat([kept_scores, current[place]]),
            waiting.pick(staying),
            lowered.pick(staying),
        ]

    def goes_on(kept: Value, _kept_scores: Value, waiting: Value, _current: Value) -> Value:
        return (waiting.size() > 0) & (kept.size() < limit)

    waiting = (scores >= min_score).nonzero()
    kept, kept_scores, *_ = repeat_while(
        goes_on, pick, as_value([], INT64), as_value([], dtype), waiting, scores[waiting]
    )
    return kept, kept_scores
