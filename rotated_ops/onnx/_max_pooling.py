"""rroi_pool, with the cells of src/geometry/bin_cells.h."""

import math
from collections.abc import Sequence

from ._bins import LOWEST_ROW, ZERO_ROW, Bins, Lattice, Rois, Span, feature_table, read_rois
from ._control import branch
from ._folding import Piece, as_output, fold_bins
from ._graph import INT32, INT64, Operand, Value, as_value, concat, maximum, where


def _cover(table: Value, rois: Rois) -> Value:
    bins = rois.bins
    x, y = bins.on_map((bins.left + bins.right) / 2, (bins.top + bins.bottom) / 2)
    c, s = abs(bins.c) / 2, abs(bins.s) / 2
    dx, dy = rois.bin_w * c + rois.bin_h * s, rois.bin_w * s + rois.bin_h * c
    rows = Span.within(y - dy - 0.5, y + dy - 0.5, bins.height)
    columns = Span.within(x - dx - 0.5, x + dx - 0.5, bins.width)
    fallback = bins.table_row(x.floor(), y.floor(), rois.reads_cells & bins.on_cell(x, y), ZERO_ROW)

    def add_cells(totals: Sequence[Value], piece: Piece) -> list[Value]:
        own, (best, found) = Bins(*piece.fields[1:]), totals
        dx, dy = (piece.column + 0.5) - own.x, (piece.row + 0.5) - own.y
        u, v = dy * own.s + dx * own.c, dy * own.c - dx * own.s
        inside = piece.real & (u >= own.left) & (u < own.right) & (v >= own.top) & (v < own.bottom)
        features = table[own.table_row(piece.column, piece.row, inside, LOWEST_ROW)]
        return [maximum(best, features.reduce("Max", axis=1)), found + inside.count(axis=1).unsqueeze(1)]

    def finish(totals: Sequence[Value], fields: Sequence[Value]) -> Value:
        best, found = totals
        return maximum(best, table[where(found > 0, LOWEST_ROW, fields[0]).flatten()])

    start = table[LOWEST_ROW], as_value([0], INT64)
    return fold_bins(rois, rows, columns, (fallback, *bins), start, add_cells, finish)


def _paper(table: Value, rois: Rois) -> Value:
    bins, one = rois.bins, as_value(1, rois.bin_w.dtype)
    lattice = Lattice(*bins.on_map(bins.left, bins.top), one, one)
    spans = lattice.near_map(bins, (rois.bin_h - 1).floor() + 1, (rois.bin_w - 1).floor() + 1)

    def add_samples(totals: Sequence[Value], piece: Piece) -> list[Value]:
        own_lattice, own = Lattice(*piece.fields[:4]), Bins(*piece.fields[4:])
        x, y = (position + 0.5 for position in own_lattice.at(own, piece.row, piece.column))
        features = table[own.table_row(x.floor(), y.floor(), piece.real & own.on_cell(x, y), ZERO_ROW)]
        return [maximum(totals[0], features.reduce("Max", axis=1))]

    return fold_bins(rois, *spans, (*lattice, *bins), [table[ZERO_ROW]], add_samples)


def rroi_pool(
    input: Value,
    rois: Value,
    output_size: Sequence[Operand],
    spatial_scale: float,
    method: str,
    channels_last: bool,
    with_argmax: bool,
) -> tuple[Value, Value]:
    table, regions = feature_table([input]), read_rois(rois, [input], output_size, [spatial_scale], [])
    channels = table.size(1)
    # ONNX leaves the maximum of NaN open. So if there may be one, further channels mark where they are.
    has_nan = table[LOWEST_ROW + 1 :].flatten().reduce("Sum").is_nan()
    marked = branch(has_nan, lambda: _with_nan_marks(table), lambda: table)
    pooled = (_cover if method == "cover" else _paper)(marked, regions)

    def restore_nan() -> Value:
        by_channel = pooled.permute(3, 0, 1, 2)
        return where(by_channel[channels:] > 0, math.nan, by_channel[:channels]).permute(1, 2, 3, 0)

    # Only the backward pass reads the second result.
    return as_output(branch(has_nan, restore_nan, lambda: pooled), regions, input), as_value([], INT32)


def _with_nan_marks(table: Value) -> Value:
    return concat([table, table.is_nan().to(table.dtype)], axis=1)
