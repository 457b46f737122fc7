"""Soft-NMS. Each pick changes the next, so a turn of the loop keeps one box."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._core.checks import geometry_dtype, positive_number
from ..functional._detections import check_detections, check_threshold
from ._geometry import bounds, meet, overlap, prepare
from ._loops import repeat
from .nms import comparable


def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    method: str,
    sigma: float,
    min_score: float,
    max_output: int | None,
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels)
    check_threshold(threshold)
    positive_number("sigma", sigma)
    if not 0 <= min_score < math.inf:
        raise ValueError(f"min_score: expected a finite number of at least 0, got {min_score}")

    def turn(
        _: Tensor, count: Tensor, waiting: Tensor, kept: Tensor, final: Tensor, *given: Tensor
    ) -> tuple[Tensor, ...]:
        """`waiting` holds the current scores, and -1 for a box that is out."""
        limit, label, box, sides = given[0], given[1], given[2:9], given[9:]
        best = waiting.argmax(0, keepdim=True)
        near = meet([side.gather(0, best) for side in sides], sides)[0] & (label == label.gather(0, best))
        others = near.nonzero()[:, 0]
        iou = overlap([field.gather(0, others) for field in box], [field.gather(0, best) for field in box], "iou")
        decay = 1 - iou if method == "linear" else (iou * iou / -sigma).exp()
        lowered = waiting.gather(0, others)
        lowered = (lowered * decay).where((iou > threshold) & (lowered >= 0), lowered)
        kept, final = kept.scatter(0, count, best), final.scatter(0, count, waiting.gather(0, best))
        waiting = waiting.scatter(0, others, lowered.where(lowered >= min_score, -1)).scatter(0, best, -1)
        return (waiting.amax(0) >= 0) & (count.sum() + 1 < limit), count + 1, waiting, kept, final

    # One more box, which is out from the start, spares the runtimes empty inputs.
    dtype = geometry_dtype(boxes=boxes, scores=scores)
    box, waiting = prepare(pad(boxes.to(dtype), (0, 0, 0, 1))), pad(scores.to(dtype), (0, 1), value=-1)
    waiting = waiting.where((waiting >= min_score) & ~waiting.isnan(), -1)
    kept = torch.full_like(waiting, -1, dtype=torch.int64)
    limit = kept.new_full((), scores.shape[0] if max_output is None else max_output)
    label = kept if labels is None else pad(comparable(labels), (0, 1))
    state = (waiting.amax(0) >= 0) & (limit > 0), kept.new_zeros(1), waiting, kept, waiting
    *_, kept, final = repeat(turn, state, [limit, label, *box, *bounds(box)])
    used = (kept >= 0).nonzero()[:, 0]
    return kept.index_select(0, used), final.index_select(0, used)
