"""Joins short detections of text into lines."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from . import _native
from ._angles import QUARTER_TURN, cos_sin
from ._arrays import Array, ArrayLike, like_inputs, to_tensors
from ._checks import check_option, check_shape, geometry_dtype, real_number, same_sizes
from .conventions import convert


class TextLines(NamedTuple):
    boxes: Array
    """``(L, 5)``, in the order of each line's first input."""
    scores: Array
    """``(L,)``: the mean of each line's scores, or None if none were given."""
    groups: Array
    """``(N,)``: each input's line."""
    order: Array
    """``(N,)``: each input's place along the w side of its line, from 0."""


def link_text(
    boxes: ArrayLike,
    scores: ArrayLike | None = None,
    *,
    method: str = "line",
    along: str = "long",
    max_angle: float = math.radians(10),
    max_height_ratio: float = 1.5,
    max_offset: float = 0.5,
    max_gap: float = 0.5,
) -> TextLines:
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
    check_option("method", method, ("line", "paper"))
    check_option("along", along, ("long", "w"))
    (segments, ratings), any_tensor = to_tensors(boxes=boxes, scores=scores, optional=("scores",))
    check_shape("boxes", segments, segments.ndim == 2 and segments.shape[1] == 5, "(N, 5)")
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
        roots, merged = _native.link_in_order(convert(segments, "xywha", "rrpn"), rule[0])
        lines = convert(merged, "rrpn", "xywha")
    else:
        segments = _long_side_as_w(segments) if along == "long" else segments
        roots = _native.link_lines(segments, *rule)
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
