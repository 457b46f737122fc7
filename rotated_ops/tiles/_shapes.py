"""Treats boxes (N, 5) and quadrilaterals (N, 4, 2) alike. Windows are (left, top, right, bottom)."""

import torch
from torch import Tensor

from .._core.angles import nearest_spelling
from .._core.items import BOUNDS, BOX, QUAD
from ..boxes.measures import to_xyxy
from ..boxes.transforms import clip
from ..functional.min_area_box import min_area_box
from ..functional.to_corners import to_corners


def check_shapes(name: str, shapes: Tensor) -> None:
    if shapes.shape[1:] not in (BOX.fields, QUAD.fields):
        raise ValueError(f"{name}: expected shape (N, 5) or (N, 4, 2), got {tuple(shapes.shape)}")


def check_windows(windows: Tensor) -> None:
    BOUNDS.leading("windows", windows, "T")
    if not (windows.isfinite().all() and (windows[:, 2:] > windows[:, :2]).all()):
        raise ValueError("windows: expected finite (left, top, right, bottom), with right > left and bottom > top")


def moved(shapes: Tensor, offsets: Tensor) -> Tensor:
    """A copy in which each shape has moved by its own (x, y)."""
    if shapes.ndim == 3:
        return shapes + offsets[:, None]
    shapes = shapes.clone()
    shapes[:, :2] += offsets
    return shapes


def bounds(shapes: Tensor) -> Tensor:
    return torch.cat(shapes.aminmax(dim=1), dim=1) if shapes.ndim == 3 else to_xyxy(shapes)


def turned_like(boxes: Tensor, angles: Tensor) -> Tensor:
    """The same rectangles, written with the angles nearest to these. That keeps a text's reading direction."""
    x, y, w, h, angle = boxes.unbind(1)
    w, h, turn = nearest_spelling(w, h, angle, angles)
    return torch.stack([x, y, w, h, angles + turn], dim=1)


def as_boxes(shapes: Tensor) -> Tensor:
    """A quadrilateral becomes its smallest box, with w along its first side."""
    if shapes.ndim == 2:
        return shapes
    dx, dy = (shapes[:, 1] - shapes[:, 0]).unbind(1)
    return turned_like(min_area_box(shapes), torch.atan2(dy, dx))


def shaped_like(shapes: Tensor, boxes: Tensor) -> Tensor:
    return to_corners(boxes) if shapes.ndim == 3 else boxes


def positions_by_value(values: Tensor) -> list[tuple[int, Tensor]]:
    """Each distinct integer, with the positions at which it stands."""
    ordered, order = values.sort(stable=True)
    distinct, counts = ordered.unique_consecutive(return_counts=True)
    return list(zip(distinct.tolist(), order.split(counts.tolist()), strict=False))


def clip_to_windows(boxes: Tensor, windows: Tensor, tile: Tensor) -> Tensor:
    """`clip` of each box to the window `windows[tile]`."""
    widths, width_of_tile = (windows[:, 2] - windows[:, 0]).unique(return_inverse=True)
    heights, height_of_tile = (windows[:, 3] - windows[:, 1]).unique(return_inverse=True)
    corners = windows[tile, :2]
    clipped = moved(boxes, -corners)
    for size, rows in positions_by_value((height_of_tile * len(widths) + width_of_tile)[tile]):
        clipped[rows] = clip(clipped[rows], (float(heights[size // len(widths)]), float(widths[size % len(widths)])))
    return moved(clipped, corners)
