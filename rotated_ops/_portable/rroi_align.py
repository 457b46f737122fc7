"""rroi_align. A bin gathers the four cells around each sample, and weights them in one product.

grid_sample would be shorter, but onnxruntime's takes many times as long, and it cannot pick an image for each RoI.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from ..functional.rroi_align import rroi_align_op
from ._bins import ZERO_ROW, Rois, as_output, bin_indices, feature_table, fold_samples, read_rois
from ._loops import is_fixed

# Up to this ratio, a bin's samples are taken at once, with no loop.
_FEW_SAMPLES = 4
# RoIs go in pieces whose gathered cells stay in the cache. Each piece adds a few nodes to a graph.
_VALUES_A_PIECE, _MOST_PIECES = 2**19, 128


def rroi_align(
    inputs: Sequence[Tensor],
    rois: Tensor,
    output_size: Sequence[int],
    scales: Sequence[float],
    area_limits: Sequence[float],
    sampling_ratio: int,
    channels_last: bool,
) -> Tensor:
    like = rroi_align_op.fake(inputs, rois, output_size, scales, area_limits, sampling_ratio, channels_last)
    table, roi = feature_table(inputs), read_rois(rois, inputs, scales, area_limits)
    (column, row), (high, wide) = bin_indices(output_size, roi.x), output_size
    if 0 < sampling_ratio <= _FEW_SAMPLES and is_fixed(*like.shape):
        across, down = bin_indices([sampling_ratio] * 2, roi.x)
        u = ((column[:, None] + (across + 0.5) / sampling_ratio) / wide - 0.5).flatten()
        v = ((row[:, None] + (down + 0.5) / sampling_ratio) / high - 0.5).flatten()
        taps = _taps(roi, *roi.on_map(u * roi.w, v * roi.h), roi.blank + 1 / sampling_ratio**2, roi.height > 0)
        cells, weights = (
            torch.cat([tap.unflatten(1, (high * wide, sampling_ratio**2)) for tap in four], 2) for four in taps
        )
        size = max(_VALUES_A_PIECE // max(cells.shape[1:].numel() * table.shape[1], 1), len(cells) // _MOST_PIECES + 1)
        pieces = zip(cells.split(size), weights.split(size), strict=True)
        return torch.cat([as_output(_mix(table, *piece), like, channels_last) for piece in pieces])

    bin_w, bin_h = roi.w / wide, roi.h / high
    columns, rows = (
        torch.full_like(side, sampling_ratio) if sampling_ratio else side.ceil().clamp(min=1) for side in (bin_w, bin_h)
    )
    x, y = roi.on_map((column + 0.5 / columns) * bin_w - roi.w / 2, (row + 0.5 / rows) * bin_h - roi.h / 2)
    grid = x, y, roi.c, roi.s, bin_w / columns, bin_h / rows, columns, rows
    totals = fold_samples(_add_sample, table, ZERO_ROW, roi, grid, 1 / (columns * rows))
    return as_output(totals + roi.blank[..., None], like, channels_last)


def _add_sample(total: Tensor, table: Tensor, roi: Rois, x: Tensor, y: Tensor, real: Tensor, share: Tensor) -> Tensor:
    cells, weights = _taps(roi, x, y, share, real)
    return total + _mix(table, torch.stack(cells, -1), torch.stack(weights, -1))


def _taps(roi: Rois, x: Tensor, y: Tensor, share: Tensor, real: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """The table's four rows around each sample, and their weights."""
    x, y = x - 0.5, y - 0.5
    counts = (real & (x.minimum(y) >= -1) & (x <= roi.width) & (y <= roi.height)).long()
    x, y = x.minimum(roi.width - 1).relu(), y.minimum(roi.height - 1).relu()
    left, top = x.floor(), y.floor()
    first, across = roi.table_row(left, top) * counts, (left < roi.width - 1).long() * counts
    below = first + (top < roi.height - 1).long() * counts * roi.width.long()
    right, lower = x - left, (y - top) * share
    upper = share - lower
    weights = [upper - upper * right, upper * right, lower - lower * right, lower * right]
    return [first, first + across, below, below + across], weights


def _mix(table: Tensor, cells: Tensor, weights: Tensor) -> Tensor:
    with (
        torch.autocast(table.device.type, enabled=False)
        if torch.is_autocast_enabled(table.device.type)
        else nullcontext()
    ):
        return (weights.to(table.dtype)[:, :, None] @ torch.embedding(table, cells)).squeeze(2)
