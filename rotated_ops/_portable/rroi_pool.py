"""rroi_pool, with the cells that src/ops/rroi_pool/op.h lists."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..functional.rroi_pool import rroi_pool_op
from ._bins import LOWEST_ROW, ZERO_ROW, Rois, as_output, bin_indices, feature_table, fold_samples, read_rois
from ._geometry import along_axes


def rroi_pool(
    input: Tensor,
    rois: Tensor,
    output_size: Sequence[int],
    spatial_scale: float,
    method: str,
    channels_last: bool,
    with_argmax: bool,
) -> tuple[Tensor, Tensor]:
    """Autograd needs no argmax here, so the second result is empty."""
    like, argmax = rroi_pool_op.fake(input, rois, output_size, spatial_scale, method, channels_last, False)
    table, roi = feature_table([input]), read_rois(rois, [input], [spatial_scale], [])
    (column, row), bin_w, bin_h = bin_indices(output_size, roi.x), roi.w / output_size[1], roi.h / output_size[0]
    left, right, top, bottom = (
        (index + end) * side - whole / 2
        for index, side, whole in ((column, bin_w, roi.w), (row, bin_h, roi.h))
        for end in (0, 1)
    )
    one = torch.ones_like(bin_w)
    if method == "paper":
        grid = *roi.on_map(left, top), roi.c, roi.s, one, one, bin_w.floor(), bin_h.floor()
        pooled = fold_samples(_take_sample, table, ZERO_ROW, roi, grid)
    else:
        x, y = roi.on_map((left + right) / 2, (top + bottom) / 2)
        c, s = roi.c.abs() / 2, roi.s.abs() / 2
        dx, dy = bin_w * c + bin_h * s + 0.01, bin_w * s + bin_h * c + 0.01
        first_x, first_y = (x - dx - 0.5).ceil() + 0.5, (y - dy - 0.5).ceil() + 0.5
        grid = first_x, first_y, one, one - 1, one, one, (x + dx - first_x).floor() + 1, (y + dy - first_y).floor() + 1
        # One more channel, which is 1 for every cell of the map, shows which bins found a cell.
        marked = torch.cat(
            [table, (torch.arange(table.shape[0], device=x.device) > LOWEST_ROW)[:, None].to(table.dtype)], 1
        )
        pooled = fold_samples(_take_cell, marked, LOWEST_ROW, roi, grid, left, right, top, bottom)
        fallback = roi.cell_under(x, y, roi.height > 0, ZERO_ROW).where(pooled[..., -1] == 0, LOWEST_ROW)
        pooled = _larger(torch.embedding(table, fallback), pooled[..., :-1])
    return as_output(pooled + roi.blank[..., None], like, channels_last), argmax


def _larger(old: Tensor, new: Tensor) -> Tensor:
    """maximum() would share the gradient between equal values."""
    return old.where((new <= old) | old.isnan(), new) if new.requires_grad else old.maximum(new)


def _take_sample(best: Tensor, table: Tensor, roi: Rois, x: Tensor, y: Tensor, real: Tensor) -> Tensor:
    return _larger(best, torch.embedding(table, roi.cell_under(x + 0.5, y + 0.5, real, ZERO_ROW)))


def _take_cell(best: Tensor, table: Tensor, roi: Rois, x: Tensor, y: Tensor, real: Tensor, *sides: Tensor) -> Tensor:
    u, v = along_axes(x - roi.x, y - roi.y, roi.c, roi.s)
    inside = real & (u >= sides[0]) & (u < sides[1]) & (v >= sides[2]) & (v < sides[3])
    return _larger(best, torch.embedding(table, roi.cell_under(x, y, inside, LOWEST_ROW)))
