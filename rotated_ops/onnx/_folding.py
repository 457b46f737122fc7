"""Visits the candidate cells or samples of every bin, in pieces of bounded size.

Bins differ in their numbers of candidates. Sorted by that number, neighbours need little padding, and the bins that
still have candidates left are always the first ones of their chunk.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ._bins import Rois, Span
from ._control import map_chunks, repeat_while
from ._graph import DOUBLE, Value, arange, as_value, concat, maximum, minimum, where

# The features gathered at a time, which should fit the cache, and the most bins that share them.
_FEATURES_A_PIECE = 2**19
_BINS_A_CHUNK = 256


class Piece(NamedTuple):
    """Some candidates of some bins. Everything broadcasts to (bins, candidates)."""

    fields: list[Value]
    row: Value
    column: Value
    real: Value
    """False for padding."""


def fold_bins(
    rois: Rois,
    rows: Span,
    columns: Span,
    fields: Sequence[Value],
    start: Sequence[Value],
    add: Callable[[Sequence[Value], Piece], Sequence[Value]],
    finish: Callable[[Sequence[Value], Sequence[Value]], Value] = lambda totals, _: totals[0],
) -> Value:
    """``totals = add(totals, piece)`` from the vectors ``start``, and then ``finish(totals, fields)``, for each bin.

    ``fields`` describe the bins, and come back as columns. The result is (K, height, width, len(start[0])).
    """
    counts = where(rois.reads_cells, rows.length * columns.length, 0)
    shape, channels = (rois.bins.left + rois.bins.top).shape(), start[0].size()
    counts, *fields = (field.expand(shape).flatten() for field in (counts, rows.first, *columns, *fields))
    order = counts.order()
    budget = _FEATURES_A_PIECE / maximum(channels, 16)

    def fold_chunk(positions: Value) -> Value:
        chunk = order[positions]
        own_counts, *own_fields = (field.pick(chunk).unsqueeze(1) for field in (counts, *fields))
        most = counts[chunk[0]]

        def add_piece(done: Value, *totals: Value) -> list[Value]:
            active = (own_counts > done).flatten().count()
            length = minimum(maximum(budget / active, 1).to(DOUBLE), most - done)
            count, first_row, first_column, width, *rest = (field[:active] for field in (own_counts, *own_fields))
            index = done + arange(length)
            row = (index / width).floor()
            piece = Piece(rest, first_row + row, first_column + (index - row * width), index < count)
            added = add([total[:active] for total in totals], piece)
            return [done + length, *(concat([new, old[active:]]) for new, old in zip(added, totals, strict=True))]

        state = as_value(0, DOUBLE), *(vector.expand(chunk.size(), 1) for vector in start)
        _, *totals = repeat_while(lambda done, *_: done < most, add_piece, *state)
        return finish(totals, own_fields[3:])

    totals = map_chunks(fold_chunk, order.size(), _BINS_A_CHUNK, channels)
    return totals[order.put(order, arange(order.size()))].reshape(shape, channels)


def as_output(totals: Value, rois: Rois, like: Value) -> Value:
    """(K, C, height, width), with NaN for the RoIs that are not valid."""
    poison = where(rois.valid, 0, math.nan).to(totals.dtype).unsqueeze(-1)
    return (totals + poison).permute(0, 3, 1, 2).to(like.dtype)
