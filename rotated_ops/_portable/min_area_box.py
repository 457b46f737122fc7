"""min_area_box. One side of the box joins two of the points, so each turn tries the lines from one point."""

import torch
from torch import Tensor

from .._core.angles import QUARTER_TURN
from .._core.exportable import atan2
from ..functional.min_area_box import min_area_box_op
from ._geometry import along_axes, nan_unless_finite, unit_scale
from ._loops import repeat


def _extents(x: Tensor, y: Tensor, c: Tensor, s: Tensor) -> list[Tensor]:
    """Left, top, right and bottom of the points in the last axis, along and across a direction."""
    u, v = along_axes(x, y, c[..., None], s[..., None])
    return [u.amin(-1), v.amin(-1), u.amax(-1), v.amax(-1)]


def _turn(_: Tensor, first: Tensor, area: Tensor, c: Tensor, s: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    dx, dy = x - x.index_select(-1, first), y - y.index_select(-1, first)
    left, top, right, bottom = _extents(x[..., None, :], y[..., None, :], dx, dy)
    squared = dx * dx + dy * dy
    areas, second = ((right - left) * (bottom - top) / squared).where(squared > 1e-24, torch.inf).min(-1, keepdim=True)
    offered, better = (areas, dx.gather(-1, second), dy.gather(-1, second)), areas < area
    best = (new.where(better, old) for new, old in zip(offered, (area, c, s), strict=True))
    return first.sum() + 2 < x.shape[-1], first + 1, *best


def min_area_box(points: Tensor) -> Tensor:
    like = min_area_box_op.fake(points)
    points = points.to(like.dtype).reshape(-1, *points.shape[-2:])
    origin_x, origin_y = points[..., :1, :].unbind(-1)
    x, y = points[..., 0] - origin_x, points[..., 1] - origin_y
    scale = unit_scale(x.abs().maximum(y.abs()).amax(-1, keepdim=True))
    x, y, ones = x * scale, y * scale, torch.ones_like(scale)
    state = ones.sum() > 0, x.new_zeros(1, dtype=torch.int64), ones * torch.inf, ones, ones - 1
    *_, c, s = repeat(_turn, state, (x, y))
    length = (c * c + s * s).sqrt()
    c, s = c / length, s / length

    left, top, right, bottom = (side / scale for side in _extents(x[..., None, :], y[..., None, :], c, s))
    dx, dy = along_axes((left + right) / 2, (top + bottom) / 2, c, -s)
    along, across = right - left, bottom - top
    turn = (along < across) | ((along == across) & (c.abs() < s.abs()))
    c, s = s.where(turn, c), (-c).where(turn, s)
    angle = atan2(s.where(c > 0, -s), c.abs())
    angle = angle.where(angle < QUARTER_TURN, -angle)
    boxes = torch.cat([origin_x + dx, origin_y + dy, along.maximum(across), along.minimum(across), angle], -1)
    return (boxes + nan_unless_finite(points).sum(-1, keepdim=True)).reshape(like.shape)
