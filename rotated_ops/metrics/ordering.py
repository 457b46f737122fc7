"""Sorting, which is most of the work of scoring a large data set."""

import numpy as np

from .inputs import Vector


def order_by(*keys: Vector) -> Vector:
    """The indices that sort by the first key, then the second, and so on. Full ties keep their order; NaN is last."""
    # NumPy's unstable sort is several times faster than its stable ones, so those are left only the ties.
    order = np.argsort(keys[0])
    ordered = keys[0][order]
    same = (ordered[1:] == ordered[:-1]) | (ordered[:-1] != ordered[:-1])
    tied = np.zeros(len(order), dtype=bool)
    tied[1:] = same
    tied[:-1] |= same
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort([key[rows] for key in reversed(keys)])]
    return order


def inverse(order: Vector) -> Vector:
    """Where each index stands in a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places
