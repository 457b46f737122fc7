"""Exact greedy NMS. Each turn settles a block of the best undecided boxes, whose survivors strike out their victims."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn.functional import pad

from .._core.angles import QUARTER_TURN
from .._core.checks import MAX_COUNT, geometry_dtype
from .._core.exportable import stable_argsort
from ..functional._detections import check_detections, check_threshold
from ..functional.nms import nms_padded_op
from ._geometry import along_axes, bounds, meet, overlap, prepare
from ._loops import repeat

# Small blocks waste turns. Large ones compare boxes that a better one would have removed.
_BLOCK = 64

Rule = Callable[[Sequence[Tensor], Sequence[Tensor]], Tensor]


def nms(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    mode: str,
    max_output: int | None,
    max_angle: float,
    inclusive: bool,
) -> Tensor:
    check_detections(boxes, scores, labels)
    if isinstance(count := scores.shape[0], torch.SymInt) and free_unbacked_symbols(count):
        # After a filter, torch's own bound is 2**63. Multiples of that would not fit into the graph's checks.
        torch._check(count <= MAX_COUNT)
    if not max_angle >= 0 or (inclusive and not 0 < threshold <= 1):
        raise ValueError(f"expected low_iou in (0, 1] and max_angle of at least 0, got {threshold} and {max_angle}")

    def rule(better: Sequence[Tensor], worse: Sequence[Tensor]) -> Tensor:
        ratios = overlap(worse, better, mode)
        holds = ratios >= threshold if inclusive else ratios > threshold
        return holds if max_angle > QUARTER_TURN else holds & _long_sides_within(better, worse, max_angle)

    keys = scores[None].long()
    if scores.is_floating_point():  # NaN ranks below -inf
        keys = scores[None].to(geometry_dtype(scores=scores))
        keys = keys.maximum(_lowest(keys)).masked_fill(keys.isnan(), -math.inf)
    order = stable_argsort(keys, True)
    limit = scores.shape[0] if max_output is None else max_output
    labels = None if labels is None else labels[None]
    kept = _greedy(boxes[None], labels, order, torch.ones_like(order), limit, rule, _reach(threshold, mode), False)
    return order[0].index_select(0, _slots(kept, limit)[0].lt(limit).nonzero()[:, 0])


def nms_padded(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    max_output: int,
    min_score: float | None,
    max_candidates: int | None,
) -> tuple[Tensor, Tensor]:
    nms_padded_op.fake(boxes, scores, labels, threshold, max_output, min_score, max_candidates)
    keys = scores.to(geometry_dtype(scores=scores))
    keys = keys.where(~keys.isnan(), _lowest(keys) if min_score is None else -math.inf)
    order = stable_argsort(keys, True, max_candidates)
    keys = keys.gather(1, order)
    wanted = keys > -math.inf if min_score is None or min_score == -math.inf else keys >= min_score
    rule: Rule = lambda better, worse: overlap(worse, better, "iou") > threshold  # noqa: E731
    kept = _greedy(boxes, labels, order, wanted.long(), max_output, rule, _reach(threshold, "iou"), True)
    keep = order.new_full((order.shape[0], max_output + 1), -1).scatter(1, _slots(kept, max_output), order)[:, :-1]
    return keep.contiguous(), (keep >= 0).sum(1)


def _lowest(like: Tensor) -> Tensor:
    # Exporters round numbers to float32, so float64's own lowest would become -inf.
    lowest = like.new_full((), torch.finfo(torch.float32).min)
    return lowest * (-lowest) ** 7 if like.dtype == torch.float64 else lowest


def _slots(kept: Tensor, limit: int) -> Tensor:
    """Each box's place in the result, or `limit`."""
    places = kept.float().cumsum(1).long() - 1
    return places.where((kept > 0) & (places < limit), limit)


def _reach(threshold: float, mode: str) -> tuple[float, float]:
    """A pair can suppress only if the two boxes' bounds meet when they are scaled by these."""
    check_threshold(threshold)
    # Above an IoU of t, each centre lies in the other box scaled by 1/t - 1. From 1/3 up that is the tighter test.
    return (1 / (threshold - 1e-3) - 1, 0.0) if mode == "iou" and threshold > 1 / 3 else (1.0, 1.0)


def _long_sides_within(a: Sequence[Tensor], b: Sequence[Tensor], limit: float) -> Tensor:
    c, s = (value.abs() for value in along_axes(b[4], b[5], a[4], a[5]))
    shapes = (a[2] - a[3]).sign() * (b[2] - b[3]).sign()
    crossed = (shapes < 0) | ((shapes == 0) & (c < s))
    return c.where(crossed, s) * math.cos(limit) < s.where(crossed, c) * math.sin(limit)


def comparable(labels: Tensor) -> Tensor:
    """Labels among which NaN equals NaN."""
    if not labels.is_floating_point():
        return labels.long()
    labels = labels.to(geometry_dtype(labels=labels))
    return labels.where(~labels.isnan(), _lowest(labels))


def _greedy(
    boxes: Tensor,
    labels: Tensor | None,
    order: Tensor,
    wanted: Tensor,
    limit: int,
    rule: Rule,
    reach: tuple[float, float],
    fixed: bool,
) -> Tensor:
    """For a batch, 1 at each place of `order` that is kept, until there are `limit`. Only `wanted` places take part."""
    # Empty boxes in front fill up a short block, and take the writes that should go nowhere.
    boxes = boxes.to(geometry_dtype(boxes=boxes)).gather(1, order[..., None].expand(-1, -1, 5))
    box, wanted = prepare(pad(boxes, (0, 0, _BLOCK, 0))), pad(wanted, (_BLOCK, 0))
    constants = [order.new_full((), limit), *box, *bounds(box, reach[0]), *bounds(box, reach[1])]
    if labels is not None:
        constants.append(pad(comparable(labels).gather(1, order), (_BLOCK, 0)))
    undecided = wanted * torch.arange(wanted.shape[1], 0, -1, device=order.device)
    state = wanted.sum() > 0, undecided, torch.zeros_like(undecided)
    return repeat(partial(_turn, rule, fixed), state, constants)[1][:, _BLOCK:]


def _turn(
    rule: Rule, fixed: bool, _: Tensor, undecided: Tensor, kept: Tensor, limit: Tensor, *fields: Tensor
) -> tuple[Tensor, ...]:
    """`undecided` holds falling numbers, and 0 for a box that is decided."""
    box, reach, target, labels = fields[:7], fields[7:11], fields[11:15], fields[15:]
    ranks, block = undecided.topk(_BLOCK)
    reach = tuple(side.gather(1, block) for side in reach)
    near = meet(
        *(
            [left.where(is_open > 0, math.inf), *rest]
            for (left, *rest), is_open in ((reach, ranks), (target, undecided))
        )
    )
    for label in labels:
        near = near & (label.gather(1, block)[..., None] == label[:, None])

    rows, worse = _pairs(near, fixed)
    # The list may stop within a row. The block then ends before that row.
    end = rows[:, -1:]
    better = block.gather(1, rows.where(rows < end, 0))
    holds = rule(*([field.gather(1, places) for field in box] for places in (better, worse)))
    victims = worse * (holds & (rows < end) & (worse > better)).long()
    (struck,) = repeat(_strike, (victims.sum() > 0, torch.zeros_like(kept)), (better, victims))

    settled = torch.zeros_like(kept).scatter(1, block, (torch.arange(_BLOCK, device=end.device) < end).long() * ranks)
    kept, undecided = kept + (settled > 0).long() * (1 - struck), (undecided - settled) * (1 - struck)
    return (((undecided > 0).sum(1) > 0) & (kept.sum(1) < limit)).sum() > 0, undecided, kept


def _pairs(near: Tensor, fixed: bool) -> tuple[Tensor, Tensor]:
    """The rows and columns of the first near pairs, and then some in the row past the last, as far as there is room.

    There is room for more than a row. Without `fixed`, which costs time, the batch must be one image.
    """
    width = near.shape[2]
    if fixed:
        countdown = torch.arange(_BLOCK, 0, -1, device=near.device).float()
        marks, places = (near * countdown[:, None]).flatten(1).topk(width)
        rows = _BLOCK - marks.long()
        return rows, (places - rows * width).where(marks > 0, 0)
    places = pad(near.flatten(), (0, 1), value=True).nonzero()[: 16 * width].T
    rows = places.div(width, rounding_mode="trunc")
    # The exported division goes through float32, and can land one off.
    rows = rows + (places >= (rows + 1) * width).long() - (places < rows * width).long()
    return rows, places - rows * width


def _strike(_: Tensor, struck: Tensor, better: Tensor, victims: Tensor) -> tuple[Tensor, Tensor]:
    """Each pass is right for at least one more of the best boxes, so the only fixed point is the greedy answer."""
    again = torch.zeros_like(struck).scatter(1, victims * (1 - struck.gather(1, better)), torch.ones_like(victims))
    return (again - struck).abs().sum() > 0, again
