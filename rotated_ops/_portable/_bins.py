"""What the poolers share: a table of features, the RoIs' bins, and a loop over each bin's samples."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._core.angles import cos_sin
from .._core.checks import geometry_dtype, positive_number
from ._geometry import TINY, along_axes, nan_unless_finite
from ._loops import count_up, repeat

# Longer sides, in cells, pool to NaN.
_MAX_SIDE = 2**20
# The loop takes RoIs of like size together, so that small ones do not wait for the largest.
_GROUPS = 4
# The table starts with two rows for samples that name no cell.
ZERO_ROW, LOWEST_ROW = 0, 1


def feature_table(maps: Sequence[Tensor]) -> Tensor:
    """The two blank rows, and then a row of channels for each cell of each image of each map."""
    cells = [level.to(geometry_dtype(input=level)).permute(0, 2, 3, 1).flatten(0, 2) for level in maps]
    zeros = cells[0].new_zeros(1, cells[0].shape[1])
    return torch.cat([zeros, zeros - math.inf, *cells])


class Rois(NamedTuple):
    """Columns of shape (K, 1), in cells. One that reads no cell has a map of height 0."""

    x: Tensor
    y: Tensor
    w: Tensor
    h: Tensor
    c: Tensor
    s: Tensor
    height: Tensor
    width: Tensor
    first_row: Tensor
    """Of the RoI's image in the table."""
    blank: Tensor
    """0, or NaN for a RoI that is not valid."""

    def on_map(self, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return (u * self.c - v * self.s) + self.x, (v * self.c + u * self.s) + self.y

    def table_row(self, x: Tensor, y: Tensor) -> Tensor:
        return self.first_row + y.long() * self.width.long() + x.long()

    def cell_under(self, x: Tensor, y: Tensor, counts: Tensor, otherwise: int) -> Tensor:
        on_map = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        return self.table_row(x, y).where(counts & on_map, otherwise)


def read_rois(rois: Tensor, maps: Sequence[Tensor], scales: Sequence[float], area_limits: Sequence[float]) -> Rois:
    rois = rois.to(geometry_dtype(rois=rois, input=maps[0]))
    finite = nan_unless_finite(rois)[:, None] == 0
    image, x, y, w, h, angle = rois.where(finite, 0).split(1, 1)
    level = sum(((w * h >= limit).long() for limit in area_limits), torch.zeros_like(w, dtype=torch.int64))

    def of_level(values: Sequence[float], like: Tensor) -> Tensor:
        return torch.cat([like.new_ones(1) * value for value in values])[level]

    images, starts = maps[0].shape[0], [LOWEST_ROW + 1]
    for finer in maps[:-1]:
        starts.append(starts[-1] + images * finer.shape[2] * finer.shape[3])
    height, width = (of_level([each.shape[axis] for each in maps], level) for axis in (2, 3))
    scale = of_level([positive_number("spatial_scale", scale) for scale in scales], rois)
    # A centre that far is off every map, and nothing overflows.
    (x, y), w, h = ((value * scale).clamp(-(2**30), 2**30) for value in (x, y)), w * scale, h * scale
    valid = finite & (w.maximum(h) <= _MAX_SIDE) & (image >= 0) & (image < images) & (image == image.floor())
    reads = valid & (w.minimum(h) > 0) & (width > 0)
    first_row = of_level(starts, level) + image.long() * height * width
    frame = x, y, w.where(reads, 1), h.where(reads, 1), *cos_sin(angle)
    return Rois(
        *frame, height.to(x.dtype) * reads, width.to(x.dtype), first_row, torch.zeros_like(x).where(valid, math.nan)
    )


def bin_indices(output_size: Sequence[int], like: Tensor) -> tuple[Tensor, Tensor]:
    """The column and the row of each bin."""
    rows, columns = (count_up(count, like) for count in output_size)
    return columns.repeat(output_size[0]), rows[:, None].expand(*output_size).flatten()


def near_map(offset: Tensor, reach: Tensor, step: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    step = step.clamp(min=TINY)
    first = ((offset - reach) / step).floor().relu().minimum(count)
    return first, (((offset + reach) / step).floor().add(1).minimum(count) - first).relu()


def fold_samples(
    visit: Callable[..., Tensor], table: Tensor, start: int, rois: Rois, grid: Sequence[Tensor], *extra: Tensor
) -> Tensor:
    """Shape (K, bins, C): from the table's row `start`, `total = visit(total, table, rois, x, y, real, *extra)`.

    `grid` is each bin's first sample, the cosine and sine of its rows, its two steps, and its columns and rows.
    """
    x, y, c, s, step_w, step_h, columns, rows = grid
    # Only the samples near the map are visited, so that the map's size bounds the work.
    half_x, half_y = rois.width / 2 + 2, rois.height / 2 + 2
    u, v = along_axes(rois.width / 2 - x, rois.height / 2 - y, c, s)
    left, columns = near_map(u, half_x * c.abs() + half_y * s.abs(), step_w, columns * (rois.height > 0))
    top, rows = near_map(v, half_x * s.abs() + half_y * c.abs(), step_h, rows)
    fields = torch.stack(torch.broadcast_tensors(x, y, c, s, step_w, step_h, left, top, columns, rows, *extra))

    # One more RoI, which has no sample, fills up the groups.
    count, fields = x.shape[0], pad(fields, (0, 0, 0, 1))
    order = (fields[8] * fields[9]).amax(1).topk(fields.shape[1]).indices
    size = count // _GROUPS + 1
    places = torch.arange(size, device=x.device) + size * torch.arange(_GROUPS, device=x.device)[:, None]
    groups = order[places.where(places < count, count)]
    totals = table[start].expand(*groups.shape, x.shape[1], -1).contiguous()
    state = order.sum() > 0, order.new_zeros(1), totals
    constants = groups, table, fields, *(pad(field, (0, 0, 0, 1)) for field in rois)
    _, totals = repeat(partial(_fold_group, visit), state, constants)
    ranks = order.scatter(0, order, count_up(order.shape[0], order))[:-1]
    return totals.flatten(0, 1).index_select(0, ranks)


def _fold_group(
    visit: Callable[..., Tensor], _: Tensor, group: Tensor, totals: Tensor, *given: Tensor
) -> tuple[Tensor, ...]:
    def turn(_: Tensor, row: Tensor, column: Tensor, total: Tensor, table: Tensor, *own: Tensor) -> tuple[Tensor, ...]:
        x, y, c, s, step_w, step_h, left, top, columns, rows, *extra = own[len(Rois._fields) :]
        dx, dy = along_axes((left + column) * step_w, (top + row) * step_h, c, -s)
        real = (column < columns) & (row < rows)
        total = visit(total, table, Rois(*own[: len(Rois._fields)]), x + dx, y + dy, real, *extra)
        stays = ((column + 1 < columns) & real).sum() > 0
        row, column = row.where(stays, row + 1), (column + 1) * stays
        return ((row < rows) & (columns > 0)).sum() > 0, row, column, total

    groups, table, fields, *rois = given
    members, zero = groups.index_select(0, group)[0], fields.new_zeros(())
    own = *(field.index_select(0, members) for field in rois), *fields.index_select(1, members).unbind()
    total = repeat(turn, (group.sum() >= 0, zero, zero, totals.index_select(0, group)[0]), (table, *own))[-1]
    return group.sum() + 1 < _GROUPS, group + 1, totals.index_put((group,), total[None])


def as_output(pooled: Tensor, like: Tensor, channels_last: bool) -> Tensor:
    """From shape (K, bins, C)."""
    layout = torch.channels_last if channels_last else torch.contiguous_format
    bins: Tensor = pooled.transpose(1, 2).unflatten(2, like.shape[2:])
    return bins.to(like.dtype).contiguous(memory_format=layout)
