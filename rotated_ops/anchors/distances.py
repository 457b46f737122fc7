"""Boxes as distances from points."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.checks import positive_number
from .._core.items import BOX, POINT
from .coding import split_fields


@dataclass(frozen=True)
class DistanceCoder:
    """A box as ``(left, top, right, bottom, angle)`` from a point, as FCOS, RTMDet and YOLO predict it.

    The four are the distances from the point to the box's sides, along the box's own axes. One is negative where the
    point lies beyond that side. Both methods are differentiable. They take rows of shape ``(..., 5)`` and ``(x, y)``
    points of shape ``(..., 2)``, whose leading dimensions broadcast, and they leave the angle as it is.

    Args:
        max_distance: ``encode`` clamps each distance to [0, this], for a head that predicts them as bins.

    >>> DistanceCoder().encode(torch.tensor([10.0, 10, 8, 4, 0]), torch.tensor([11.0, 9]))
    tensor([5., 1., 3., 3., 0.])
    """

    max_distance: float | None = None

    def __post_init__(self) -> None:
        if self.max_distance is not None:
            positive_number("max_distance", self.max_distance)

    def encode(self, boxes: ArrayLike[Array], points: ArrayLike[Array]) -> Array:
        """The distances from each point to its box's sides, and the box's angle."""
        (x, y, w, h, angle), (point_x, point_y), any_tensor = _fields("boxes", boxes, points)
        cos, sin, dx, dy = angle.cos(), angle.sin(), point_x - x, point_y - y
        along, across, half_w, half_h = dx * cos + dy * sin, dy * cos - dx * sin, w / 2, h / 2
        sides = [half_w + along, half_h + across, half_w - along, half_h - across]
        if self.max_distance is not None:
            sides = [side.clamp(0, self.max_distance) for side in sides]
        return like_inputs(torch.stack(torch.broadcast_tensors(*sides, angle), dim=-1), any_tensor)

    def decode(self, distances: ArrayLike[Array], points: ArrayLike[Array]) -> Array:
        """The boxes that the distances and angles stand for."""
        (left, top, right, bottom, angle), (x, y), any_tensor = _fields("distances", distances, points)
        cos, sin, along, across = angle.cos(), angle.sin(), (right - left) / 2, (bottom - top) / 2
        centre = x + (along * cos - across * sin), y + (along * sin + across * cos)
        box = torch.broadcast_tensors(*centre, left + right, top + bottom, angle)
        return like_inputs(torch.stack(box, dim=-1), any_tensor)


def _fields(name: str, rows: Any, points: Any) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...], bool]:
    return split_fields(**{name: (rows, BOX), "points": (points, POINT)})
