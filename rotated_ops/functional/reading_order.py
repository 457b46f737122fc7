"""The order in which the boxes of a page are read."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import geometry_dtype, real_number
from .._core.items import BOX
from .._core.registration import Operator
from .link_text import link_text

# Boxes don't show which end of a line is its start. Directions from here to half a turn on count as forwards, so that
# text runs to the right, and vertical text runs downwards whichever way it leans.
_FORWARDS = math.radians(-80)
# In median heights of the page's lines.
_TALLEST_ITEM = 1.5

Floats = NDArray[np.float64]


def reading_order(boxes: ArrayLike[Array], *, angle: float | None = None) -> Array:
    """Sorts the boxes of a page as they are read: rows from top to bottom, and each row from left to right.

    The boxes are linked into lines by :func:`link_text`, and the page's skew is the median direction of those. Lines
    that stand side by side make one row, as an item and its price do. So sort the columns of an article one by one.
    A page of vertical lines is read downwards, from right to left.

    Args:
        boxes: Characters, words or lines, of shape ``(N, 5)``, in any spelling.
        angle: The direction of the text, in radians, if you know it. Give it for a page that may be turned by more
            than 80°, such as ``math.pi`` for one that is upside down.

    Returns:
        The int64 indices of all N boxes. Those that are empty or not finite come last.

    >>> reading_order(torch.tensor([[30, 50, 60, 20, 0], [200, 18, 52, 20, 0], [30, 20, 60, 20, 0.0]]))
    tensor([2, 1, 0])
    """
    (tensor,), any_tensor = to_tensors(boxes=(boxes, BOX))
    angle = None if angle is None else real_number("angle", angle)
    order: Tensor = reading_order_op(tensor.detach(), angle)
    return like_inputs(order, any_tensor)


def _forwards(angle: Any) -> Any:
    return (angle - _FORWARDS) % math.pi + _FORWARDS


def _page_angle(lines: Floats) -> float:
    """The median direction of the lines, by length, so that neither a stamp nor a few short words tilt it."""
    _, _, lengths, _, angles = lines.T
    lengths = lengths / lengths.max()
    mean = math.atan2(lengths @ np.sin(2 * angles), lengths @ np.cos(2 * angles)) / 2
    turns = (angles - mean + math.pi / 2) % math.pi - math.pi / 2
    ranking = turns.argsort()
    reached = lengths[ranking].cumsum()
    return float(_forwards(mean + turns[ranking[reached.searchsorted(reached[-1] / 2)]]))


def _rows(middles: Floats, heights: Floats) -> NDArray[np.int64]:
    """A line joins the row whose first line it is level with. Comparing neighbours would let a row drift down."""
    ranking, rows = middles.argsort(kind="stable"), np.empty(len(middles), np.int64)
    starts, level, room = [], -math.inf, 0.0
    for middle, height in zip(middles[ranking].tolist(), heights[ranking].tolist(), strict=True):
        starts.append(middle - level > min(room, height) / 2)
        if starts[-1]:
            level, room = middle, height
    rows[ranking] = np.cumsum(starts)
    return rows


def _sort_solid(boxes: Floats, given: float | None) -> NDArray[np.intp]:
    lines, _, groups, _ = link_text(boxes)
    angle = _page_angle(lines) if given is None else given
    cos, sin = math.cos(angle), math.sin(angle)
    # Lines, then boxes, in the page's frame.
    x, y, w, h, turn = np.concatenate([lines, boxes]).T
    along, down, crosses = x * cos + y * sin, y * cos - x * sin, np.abs(np.sin(turn - angle)) > math.sqrt(0.5)
    heights, own = np.where(crosses, w, h), np.arange(len(lines), len(x))
    tallest = _TALLEST_ITEM * np.median(h[: len(lines)][~crosses[: len(lines)]].tolist() or h)

    # What links across the page is a column of a table, whose items belong to their rows, or a banner, which counts
    # where it begins.
    units, groups = np.unique(np.where(crosses[groups] & (heights[own] <= tallest), own, groups), return_inverse=True)
    is_banner = crosses[units] & (units < len(lines))
    shown = np.where(is_banner, np.minimum(heights[units], tallest), heights[units])
    rows = _rows(down[units] - (heights[units] - shown) / 2, shown)
    if given is None and angle > math.pi / 4:
        down = -down  # a level line on a vertical page still reads to the right
    return np.lexsort([np.where(is_banner[groups], down[own], along[own]), groups, along[units][groups], rows[groups]])


def _allocate(boxes: Tensor, *_: object) -> Tensor:
    return boxes.new_empty(BOX.leading("boxes", boxes, "N"), dtype=torch.int64)


def _run(_kernels: object, _queue: object, boxes: Tensor, angle: float | None) -> Tensor:
    BOX.leading("boxes", boxes, "N")
    if angle is not None and math.isinf(angle):
        raise ValueError(f"angle: expected a finite number, got {angle}")
    values = boxes.to(geometry_dtype(boxes=boxes)).numpy().astype(np.float64)
    solid = np.isfinite(values).all(1) & (values[:, 2] > 0) & (values[:, 3] > 0)
    order = np.argsort(~solid, kind="stable")
    if count := np.count_nonzero(solid):
        with np.errstate(all="ignore"):  # a line of huge boxes may be longer than any number
            order[:count] = order[_sort_solid(values[solid], angle)]
    return torch.from_numpy(order)


# Rows are found one after another. As an operator, that loop is hidden from torch.compile.
reading_order_op = Operator("reading_order(Tensor boxes, float? angle) -> Tensor", _run, _allocate, cpu_only=True)
