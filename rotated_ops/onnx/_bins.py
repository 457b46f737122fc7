"""The bins of RoIs on their feature maps, in float64 with the roundings of src/geometry/roi.h and candidates.h."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from ..functional.rroi_align import rroi_align_op
from ._errors import check_options
from ._graph import (
    DOUBLE,
    INT64,
    Operand,
    Value,
    arange,
    as_count,
    as_value,
    concat,
    full,
    geometry_dtype,
    maximum,
    stack,
    where,
)
from ._numerics import cos_sin, finite_rows

# Longer sides, in cells, pool to NaN.
_MAX_SIDE = 2**20
# Candidates are taken generously, and then tested exactly.
_SLACK = 0.01

# The table of features starts with two rows for the candidates that name no cell.
ZERO_ROW, LOWEST_ROW = 0, 1


def feature_table(maps: Sequence[Value]) -> Value:
    """The two blank rows, and then a row of channels for each cell of each image of each map."""
    dtype, channels = geometry_dtype(*maps), maps[0].size(1)
    cells = [m.to(dtype).permute(0, 2, 3, 1).reshape(m.size(0) * m.size(2) * m.size(3), channels) for m in maps]
    return concat([full(0, dtype, 1, channels), full(-math.inf, dtype, 1, channels), *cells])


class Bins(NamedTuple):
    """Fields that broadcast with each other: a RoI's frame, its map, and a bin's sides in that frame."""

    x: Value
    y: Value
    c: Value
    s: Value
    height: Value
    width: Value
    first_row: Value
    """Of the RoI's image in the table of features."""
    left: Value
    right: Value
    top: Value
    bottom: Value

    def on_map(self, u: Value, v: Value) -> tuple[Value, Value]:
        return (u * self.c - v * self.s) + self.x, (v * self.c + u * self.s) + self.y

    def table_row(self, x: Value, y: Value, counts: Value, blank: int) -> Value:
        return where(counts, self.first_row + y * self.width + x, blank).to(INT64)

    def on_cell(self, x: Value, y: Value) -> Value:
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)


class Rois(NamedTuple):
    bins: Bins
    """Of shape (K, rows of bins, columns of bins) once broadcast, like every field here."""
    bin_w: Value
    bin_h: Value
    cells_w: Value
    """A bin's side rounded up, in the RoIs' own precision."""
    cells_h: Value
    valid: Value
    reads_cells: Value


def read_rois(
    rois: Value,
    maps: Sequence[Value],
    output_size: Sequence[Operand],
    scales: Sequence[float],
    area_limits: Sequence[float],
) -> Rois:
    no_maps = [torch.empty(0, 1, 1, 1)] * len(maps)
    check_options(rroi_align_op, no_maps, torch.empty(0, 6), [1, 1], scales, area_limits, 0, False)
    rois = rois.to(geometry_dtype(rois)).unsqueeze(1).unsqueeze(1)
    image, x, y, w, h = rois.to(DOUBLE).columns(5)
    level = sum(((w * h >= limit).to(INT64) for limit in area_limits), full(0, INT64, w.shape()))
    scale, images = as_value(scales, DOUBLE)[level], maps[0].size().to(DOUBLE)

    heights, widths = (stack([m.size(axis) for m in maps]).to(DOUBLE) for axis in (2, 3))
    starts = [as_value(LOWEST_ROW + 1, DOUBLE)]
    for index in range(len(maps) - 1):
        starts.append(starts[-1] + images * heights[index] * widths[index])
    height, width = heights[level], widths[level]
    first_row = stack(starts)[level] + image * height * width

    def axis(side: Value, count: Operand) -> tuple[Value, Value, Value, Value]:
        """The bins' starts, ends and length along one side, and that length's cells."""
        bins = as_count(count).to(DOUBLE)
        rough = side.to(rois.dtype) * scale.to(rois.dtype) / bins.to(rois.dtype)
        side, index = side * scale, arange(bins)
        length = side / bins
        return index * length - side / 2, (index + 1) * length - side / 2, length, maximum(rough.to(DOUBLE), 1).ceil()

    left, right, bin_w, cells_w = axis(w, output_size[1])
    top, bottom, bin_h, cells_h = axis(h, output_size[0])
    x, y, w, h = (field * scale for field in (x, y, w, h))
    valid = finite_rows(stack([x, y, w, h, rois.take(5, axis=-1).to(DOUBLE)], axis=-1))
    valid = valid & (w <= _MAX_SIDE) & (h <= _MAX_SIDE) & (image >= 0) & (image < images) & image.equals(image.floor())
    sides = left, right, top.permute(0, 2, 1), bottom.permute(0, 2, 1)
    bins = Bins(x, y, *cos_sin(rois.take(5, axis=-1)), height, width, first_row, *sides)
    return Rois(bins, bin_w, bin_h, cells_w, cells_h, valid, valid & (w > 0) & (h > 0) & (height * width > 0))


class Span(NamedTuple):
    """A run of whole numbers."""

    first: Value
    length: Value

    @classmethod
    def within(cls, low: Value, high: Value, size: Value) -> "Span":
        """Those below ``size`` that lie in [low, high]."""
        first = (low - _SLACK).clamp(0, size).ceil()
        count = (high + _SLACK).clamp(-1, size - 1).floor() + 1 - first
        return cls(first, where(count > 0, count, 0))


class Lattice(NamedTuple):
    """Evenly spaced points along a RoI's axes."""

    x: Value
    y: Value
    step_w: Value
    step_h: Value

    def at(self, bins: Bins, row: Value, column: Value) -> tuple[Value, Value]:
        u, v = column * self.step_w, row * self.step_h
        return self.x + u * bins.c - v * bins.s, self.y + u * bins.s + v * bins.c

    def near_map(self, bins: Bins, rows: Value, columns: Value) -> tuple[Span, Span]:
        """The rows and columns that come within a cell of the map, so that a huge RoI costs no more than the map."""
        half_x, half_y = (bins.width + 1) / 2, (bins.height + 1) / 2
        dx, dy, c, s = half_x - 1 - self.x, half_y - 1 - self.y, abs(bins.c), abs(bins.s)
        u, v = dx * bins.c + dy * bins.s, dy * bins.c - dx * bins.s
        # The extra cell covers rounding, however short the steps are.
        du, dv = half_x * c + half_y * s + 1, half_x * s + half_y * c + 1
        return (
            Span.within((v - dv) / self.step_h, (v + dv) / self.step_h, rows),
            Span.within((u - du) / self.step_w, (u + du) / self.step_w, columns),
        )
