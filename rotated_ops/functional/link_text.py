"""Joins short detections of text into lines."""

import math
from functools import lru_cache
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import check_count, check_option, check_shape, geometry_dtype, real_number, same_sizes
from .._core.items import BOX, NUMBER, optional
from .._core.registration import Operator, dense
from ..boxes.conventions import convert
from ..linking import TextLines

Method = Literal["line", "paper"]
Side = Literal["auto", "long", "w"]
_METHODS, _SIDES = get_args(Method), get_args(Side)

_RANGES = {
    "max_angle": (0, math.pi / 2),
    "max_height_ratio": (1, math.inf),
    "max_offset": (0, 1000),
    "max_gap": (0, 1000),
}
# The defaults of max_height_ratio and max_gap among overlapping pieces, in usual lines, and among separate words.
_HEIGHT_RATIOS, _GAPS = (1.5, 1.5, 2.0), (0.2, 0.5, 1.0)


def link_text(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array] | None = None,
    *,
    method: Method = "line",
    along: Side = "auto",
    max_angle: float = math.radians(10),
    max_height_ratio: float | None = None,
    max_offset: float = 0.5,
    max_gap: float | None = None,
) -> TextLines[Array]:
    """Links characters, words or pieces of text into lines. There is no gradient.

    Two segments link if they are within all four limits, and a line is a connected group of such links. A box that is
    empty or not finite stays alone.

    Args:
        boxes: The segments, of shape ``(N, 5)``.
        scores: Their scores, of shape ``(N,)``.
        method: ``"line"`` encloses each group in a box along its direction. Neither the order of the input nor a
            rotation of it changes the groups. ``"paper"`` is the RRPN paper's Algorithm 3 as printed. It reads only
            ``max_angle``, and runs on the CPU.
        along: The side of a segment that its text runs along. ``"auto"`` takes whichever side makes the better line
            with its neighbours, so narrow words and single characters link too, however their boxes are spelt.
            ``"long"`` always takes the long side, and ``"w"`` always takes w.
        max_angle: The largest angle between two segments, in radians.
        max_height_ratio: How many times as high as the other a segment may be. The default is 1.5, or 2 among
            separate words, whose boxes may fit their ink tightly.
        max_offset: How far apart two centres may lie across the line, in heights of the lower segment.
        max_gap: How far apart two ends may lie, in heights of the lower segment. The default follows the line's
            own spacing: it is 1 among three or more separate words, 0.2 among deeply overlapping pieces, and otherwise
            0.5. Along ``"long"`` or ``"w"``, the two defaults are always 1.5 and 0.5.

    >>> lines = link_text(torch.tensor([[110, 20, 52, 20, 0], [30, 20, 60, 20, 0], [72, 20, 8, 20, 0.0]]))
    >>> lines.boxes.tolist(), lines.groups.tolist(), lines.order.tolist()
    ([[68.0, 20.0, 136.0, 20.0, 0.0]], [0, 0, 0], [2, 0, 1])
    """
    check_option("method", method, _METHODS)
    check_option("along", along, _SIDES)
    (segments, ratings), any_tensor = to_tensors(boxes=(boxes, BOX), scores=(scores, optional(NUMBER)))
    BOX.leading("boxes", segments, "N")
    segments, angle, offset = (
        segments.detach(),
        real_number("max_angle", max_angle),
        real_number("max_offset", max_offset),
    )
    ratios = _HEIGHT_RATIOS if max_height_ratio is None else [real_number("max_height_ratio", max_height_ratio)] * 3
    gaps = _GAPS if max_gap is None else [real_number("max_gap", max_gap)] * 3

    # Until the end, a line stands in the row of its root, which is its first input.
    if method == "paper":
        roots, order, merged = link_text_paper_op(convert(segments, "xywha", "rrpn"), angle)
        lines = convert(merged, "rrpn", "xywha")
    else:
        roots, order, lines = link_text_op(segments, along, angle, ratios, offset, gaps)
    is_root = roots == torch.arange(roots.shape[0], device=roots.device)
    groups, rows = is_root.cumsum(0).sub_(1).index_select(0, roots), is_root.nonzero().view(-1)

    if ratings is not None:
        check_shape("scores", ratings, same_sizes(ratings.shape, roots.shape), "(N,), as the boxes")
        ratings = dense(ratings.detach(), geometry_dtype(scores=ratings))
        ratings = ratings.scatter_reduce(0, roots, ratings, "mean", include_self=False).index_select(0, rows)
        ratings = like_inputs(ratings, any_tensor)
    lines = like_inputs(lines.index_select(0, rows), any_tensor)
    return TextLines(lines, ratings, like_inputs(groups, any_tensor), like_inputs(order, any_tensor))


def _check_limit(name: str, value: float) -> float:
    low, high = _RANGES[name]
    if not low <= value <= high:
        raise ValueError(f"{name}: expected a number from {low:g} to {high:g}, got {value}")
    return value


@lru_cache(8)
def _rules(angle: float, ratios: tuple[float, ...], offset: float, gaps: tuple[float, ...]) -> list[dict[str, float]]:
    return [
        {name: _check_limit(name, value) for name, value in zip(_RANGES, (angle, ratio, offset, gap), strict=True)}
        for ratio, gap in zip(ratios, gaps, strict=True)
    ]


def _allocate(boxes: Tensor, *_: object) -> tuple[Tensor, Tensor, Tensor]:
    """Each box's root and place, and room for the lines."""
    (count,) = BOX.leading("boxes", boxes, "N")
    check_count("boxes", 2 * count, "sides of boxes")
    roots = boxes.new_empty(count, dtype=torch.int64)
    return roots, torch.empty_like(roots), boxes.new_empty(boxes.shape, dtype=geometry_dtype(boxes=boxes))


def _run(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    along: str,
    angle: float,
    ratios: list[float],
    offset: float,
    gaps: list[float],
) -> tuple[Tensor, Tensor, Tensor]:
    rules = _rules(angle, tuple(ratios), offset, tuple(gaps))
    roots, order, lines = _allocate(boxes)
    if roots.shape[0]:
        kernels.link_text(queue, dense(boxes, lines.dtype), along, rules, roots, order, lines)
    return roots, order, lines


def _run_paper(kernels: ModuleType, queue: Queue, proposals: Tensor, max_angle: float) -> tuple[Tensor, Tensor, Tensor]:
    _check_limit("max_angle", max_angle)
    roots, order, merged = _allocate(proposals)
    x, y, h, w, _ = merged.copy_(proposals).unbind(1)
    side = torch.where((h > 0) & merged.isfinite().all(1), w, 0)
    squares = torch.stack([x, y, side, side, torch.zeros_like(side)], dim=1)
    if roots.shape[0]:
        kernels.link_text_paper(queue, squares, merged, max_angle, roots, order)
    return roots, order, merged


link_text_op = Operator(
    "link_text(Tensor boxes, str along, float max_angle, float[] max_height_ratios, float max_offset, float[] max_gaps)"
    " -> (Tensor, Tensor, Tensor)",
    _run,
    _allocate,
)
link_text_paper_op = Operator(
    "link_text_paper(Tensor proposals, float max_angle) -> (Tensor, Tensor, Tensor)",
    _run_paper,
    _allocate,
    cpu_only=True,
)
