"""rroi_align: each bin gathers the four cells around each of its samples, and weights them in one product."""

from collections.abc import Sequence

from ._bins import ZERO_ROW, Bins, Lattice, feature_table, read_rois
from ._folding import Piece, as_output, fold_bins
from ._graph import DOUBLE, Operand, Value, as_value, concat, minimum


def rroi_align(
    inputs: Sequence[Value],
    rois: Value,
    output_size: Sequence[Operand],
    scales: Sequence[float],
    area_limits: Sequence[float],
    sampling_ratio: int,
    channels_last: bool,
) -> Value:
    table, regions = feature_table(inputs), read_rois(rois, inputs, output_size, scales, area_limits)
    bins = regions.bins
    rows, columns = (as_value(sampling_ratio or cells, DOUBLE) for cells in (regions.cells_h, regions.cells_w))
    step_w, step_h = regions.bin_w / columns, regions.bin_h / rows
    x, y = bins.on_map(bins.left + step_w / 2, bins.top + step_h / 2)
    lattice = Lattice(x - 0.5, y - 0.5, step_w, step_h)

    def add_samples(totals: Sequence[Value], piece: Piece) -> list[Value]:
        share, own_lattice, own = piece.fields[0], Lattice(*piece.fields[1:5]), Bins(*piece.fields[5:])
        x, y = own_lattice.at(own, piece.row, piece.column)
        counts = piece.real & (x >= -1) & (x <= own.width) & (y >= -1) & (y <= own.height)
        across, down = _neighbours(x, own.width), _neighbours(y, own.height)
        cells = [own.table_row(x, y, counts, ZERO_ROW) for y, _ in down for x, _ in across]
        weights = concat([a * b for _, b in down for _, a in across], axis=1) * share
        return [totals[0] + (weights.to(table.dtype).unsqueeze(1) @ table[concat(cells, axis=1)]).squeeze(1)]

    fields = 1 / (rows * columns), *lattice, *bins
    totals = fold_bins(regions, *lattice.near_map(bins, rows, columns), fields, [table[ZERO_ROW]], add_samples)
    return as_output(totals, regions, inputs[0])


def _neighbours(position: Value, size: Value) -> list[tuple[Value, Value]]:
    """The two cells around a position along one axis, each with its weight."""
    last = size - 1
    position = position.clamp(0, last)
    before = position.floor()
    beyond = position - before
    return [(before, 1 - beyond), (minimum(before + 1, last), beyond)]
