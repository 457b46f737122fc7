"""Joins short detections of text into lines."""

import math
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from .._core.angles import QUARTER_TURN, cos_sin
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    check_count,
    check_option,
    check_shape,
    geometry_dtype,
    real_number,
    same_sizes,
)
from .._core.items import BOX, NUMBER, optional
from .._core.registration import Operator, dense
from ..boxes.conventions import convert
from ..linking import TextLines

Method = Literal["line", "paper"]
Side = Literal["long", "w"]


def link_text(
    boxes: ArrayLike[Array],
    scores: ArrayLike[Array] | None = None,
    *,
    method: Method = "line",
    along: Side = "long",
    max_angle: float = math.radians(10),
    max_height_ratio: float = 1.5,
    max_offset: float = 0.5,
    max_gap: float = 0.5,
) -> TextLines[Array]:
    """Links segments of text into lines. A box that is empty or not finite stays alone. There is no gradient.

    Args:
        boxes: Shape ``(N, 5)``.
        scores: Shape ``(N,)``.
        method: ``"line"`` joins connected groups of collinear neighbours, and encloses each in a box along its
            direction. Neither the order nor a rotation of the input matters. ``"paper"`` is the RRPN paper's
            Algorithm 3 as printed, and reads only ``max_angle``.
        along: The side that the text runs along: ``"long"``, or ``"w"`` for segments that are narrower than high.
        max_angle: Between two segments' directions, in radians.
        max_height_ratio: Of the higher segment to the lower.
        max_offset: Of their centres across the line, in heights of the lower.
        max_gap: Between their ends, in heights of the lower.

    >>> lines = link_text([[60, 10, 40, 10, 0.0], [20, 40, 40, 10, 0.0], [25, 10, 40, 10, 0.0]])
    >>> lines.boxes.tolist(), lines.groups.tolist(), lines.order.tolist()
    ([[42.5, 10.0, 75.0, 10.0, 0.0], [20.0, 40.0, 40.0, 10.0, 0.0]], [0, 1, 0], [1, 0, 0])
    """
    check_option("method", method, get_args(Method))
    check_option("along", along, get_args(Side))
    (segments, ratings), any_tensor = to_tensors(boxes=(boxes, BOX), scores=(scores, optional(NUMBER)))
    BOX.leading("boxes", segments, "N")
    segments = segments.detach().to(geometry_dtype(boxes=segments))
    limits = {
        "max_angle": max_angle,
        "max_height_ratio": max_height_ratio,
        "max_offset": max_offset,
        "max_gap": max_gap,
    }
    rule = [real_number(name, value) for name, value in limits.items()]

    # Until the end, a line's values stand in the row of its root.
    if method == "paper":
        roots, merged = link_text_paper_op(convert(segments, "xywha", "rrpn"), rule[0])
        lines = convert(merged, "rrpn", "xywha")
    else:
        segments = _long_side_as_w(segments) if along == "long" else segments
        roots = link_text_op(segments, *rule)
        lines = _enclose(segments, roots)
    sizes = _total(torch.ones_like(roots), roots)
    if method == "line":
        lines = torch.where(sizes[:, None] == 1, segments, lines)
    if ratings is not None:
        check_shape("scores", ratings, same_sizes(ratings.shape, roots.shape), "(N,), as the boxes")
        ratings = _total(ratings.detach().to(geometry_dtype(scores=ratings)), roots) / sizes

    is_root = sizes > 0
    rows = is_root.nonzero()[:, 0]
    parts = (
        lines[rows],
        None if ratings is None else ratings[rows],
        is_root.cumsum(0)[roots] - 1,
        _places(segments, lines, roots, sizes),
    )
    return TextLines(*(part if part is None else like_inputs(part, any_tensor) for part in parts))


def _total(values: Tensor, roots: Tensor) -> Tensor:
    return torch.zeros_like(values).index_add_(0, roots, values)


def _long_side_as_w(boxes: Tensor) -> Tensor:
    """Unlike canonicalize, it keeps the way that a long w points."""
    x, y, w, h, angle = boxes.unbind(1)
    # An upright segment then reads downwards, and one that is written a quarter turn on reads to the right.
    turned = torch.where(angle.sin() > 0.5, angle - QUARTER_TURN, angle + QUARTER_TURN)
    return torch.where((w < h)[:, None], torch.stack([x, y, h, w, turned], dim=1), boxes)


def _enclose(segments: Tensor, roots: Tensor) -> Tensor:
    x, y, w, h, angle = segments.unbind(1)
    cos, sin = cos_sin(angle)
    # Offsets from the root in units of its length keep the squares below in range at any scale.
    unit = w[roots]
    dx, dy, length = (x - x[roots]) / unit, (y - y[roots]) / unit, w / unit

    # The line runs along the principal axis of its segments' midlines. Centres fix it far better than angles do.
    mass = _total(length, roots)
    ux, uy = (offset - (_total(offset * length, roots) / mass)[roots] for offset in (dx, dy))
    spread = length**2 / 12
    moments = (2 * (ux * uy + spread * cos * sin), ux**2 - uy**2 + spread * (cos**2 - sin**2))
    line_angle = torch.atan2(*(_total(length * moment, roots) for moment in moments)) / 2
    backwards = _total(length * cos, roots) * line_angle.cos() + _total(length * sin, roots) * line_angle.sin() < 0
    line_angle = torch.where(
        backwards, torch.where(line_angle > 0, line_angle - math.pi, line_angle + math.pi), line_angle
    )

    line_cos, line_sin = cos_sin(line_angle)
    c, s, dx, dy = line_cos[roots], line_sin[roots], x - x[roots], y - y[roots]
    parallel, skew = (cos * c + sin * s).abs(), (sin * c - cos * s).abs()

    def extent(centre: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        low = centre.scatter_reduce(0, roots, centre - size / 2, "amin")
        high = centre.scatter_reduce(0, roots, centre + size / 2, "amax")
        return (low + high) / 2, high - low

    u, line_w = extent(dx * c + dy * s, w * parallel + h * skew)
    v, line_h = extent(dy * c - dx * s, w * skew + h * parallel)
    return torch.stack(
        [x + u * line_cos - v * line_sin, y + u * line_sin + v * line_cos, line_w, line_h, line_angle], dim=1
    )


def _places(segments: Tensor, lines: Tensor, roots: Tensor, sizes: Tensor) -> Tensor:
    own = lines[roots]
    along = (segments[:, 0] - own[:, 0]) * own[:, 4].cos() + (segments[:, 1] - own[:, 1]) * own[:, 4].sin()
    # One sort by line and then by the float32 position, as an integer that rises with it.
    bits = along.float().view(torch.int32).long()
    ranking = torch.argsort(roots * 2**32 + torch.where(bits < 0, -(2**31) - bits, bits), stable=True)
    position = torch.empty_like(roots).scatter_(0, ranking, torch.arange(roots.shape[0], device=roots.device))
    return position - (sizes.cumsum(0) - sizes)[roots]


def _allocate(boxes: Tensor, *_: float) -> Tensor:
    BOX.leading("boxes", boxes, "N")
    check_count("boxes", boxes.shape[0], "boxes")
    return boxes.new_empty(boxes.shape[0], dtype=torch.int64)


def _check_limit(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name}: expected a number from {low:g} to {high:g}, got {value}")


def _run(kernels: ModuleType, queue: Queue, segments: Tensor, *limits: float) -> Tensor:
    max_angle, max_height_ratio, max_offset, max_gap = limits
    _check_limit("max_angle", max_angle, 0, math.pi / 2)
    _check_limit("max_height_ratio", max_height_ratio, 1, math.inf)
    _check_limit("max_offset", max_offset, 0, 1000)
    _check_limit("max_gap", max_gap, 0, 1000)
    roots, dtype = _allocate(segments), geometry_dtype(boxes=segments)
    if len(roots):
        rule = {
            "max_angle": max_angle,
            "max_height_ratio": max_height_ratio,
            "max_offset": max_offset,
            "max_gap": max_gap,
        }
        kernels.link_text(queue, dense(segments, dtype), rule, roots)
    return roots


def _copy(proposals: Tensor) -> Tensor:
    return proposals.to(geometry_dtype(boxes=proposals), memory_format=torch.contiguous_format, copy=True)


def _run_paper(kernels: ModuleType, queue: Queue, proposals: Tensor, max_angle: float) -> tuple[Tensor, Tensor]:
    roots = _allocate(proposals)
    _check_limit("max_angle", max_angle, 0, math.pi / 2)
    merged = _copy(proposals)
    x, y, h, w, _ = merged.unbind(1)
    side = torch.where((h > 0) & merged.isfinite().all(1), w, 0)
    squares = torch.stack([x, y, side, side, torch.zeros_like(side)], dim=1)
    if len(roots):
        kernels.link_text_paper(queue, squares, merged, max_angle, roots)
    return roots, merged


link_text_op = Operator(
    "link_text(Tensor segments, float max_angle, float max_height_ratio, float max_offset, float max_gap) -> Tensor",
    _run,
    _allocate,
)
link_text_paper_op = Operator(
    "link_text_paper(Tensor proposals, float max_angle) -> (Tensor, Tensor)",
    _run_paper,
    lambda proposals, _: (_allocate(proposals), _copy(proposals)),
)
