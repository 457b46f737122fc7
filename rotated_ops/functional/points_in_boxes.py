"""Which points lie in which boxes or quadrilaterals."""

from functools import partial
from types import ModuleType

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    broadcast_batch,
    geometry_dtype,
)
from .._core.items import BOX, POINT, QUAD, Item
from .._core.registration import Operator, dense


def points_in_boxes(points: ArrayLike[Array], boxes: ArrayLike[Array]) -> Array:
    """Whether each point lies in each box. A box holds its own border. One that is empty or not finite holds nothing.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``.
        boxes: Boxes of shape ``(..., N, 5)``. The leading dimensions broadcast with those of ``points``.

    Returns:
        Booleans of shape ``(..., P, N)``.

    >>> points_in_boxes(torch.tensor([[2.0, 1], [2, 2]]), torch.tensor([[0.0, 0, 4, 2, 0]])).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=(points, POINT), boxes=(boxes, BOX))
    return like_inputs(points_in_boxes_op(spots.detach(), regions.detach()), any_tensor)


def points_in_quads(points: ArrayLike[Array], quads: ArrayLike[Array]) -> Array:
    """Whether each point lies in each quadrilateral, as in :func:`points_in_boxes`.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``.
        quads: Corners of shape ``(..., N, 4, 2)``. They may run either way round, and be convex or concave.

    >>> points_in_quads([[1, 1], [2, 2]], [[[0, 0], [4, 0], [1, 1], [0, 4]]]).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=(points, POINT), quads=(quads, QUAD))
    return like_inputs(points_in_quads_op(spots.detach(), regions.detach()), any_tensor)


def _allocate(name: str, item: Item, points: Tensor, regions: Tensor) -> Tensor:
    rows, columns = POINT.leading("points", points, "..., P"), item.leading(name, regions, "..., N")
    geometry_dtype(points=points, **{name: regions})
    batch = broadcast_batch("points", rows[:-1], name, columns[:-1])
    return points.new_empty((*batch, rows[-1], columns[-1]), dtype=torch.bool)


def _run(name: str, item: Item, kernels: ModuleType, queue: Queue, points: Tensor, regions: Tensor) -> Tensor:
    out = _allocate(name, item, points, regions)
    if out.numel():
        *batch, rows, columns = out.shape
        dtype = geometry_dtype(points=points, boxes=regions) if item is BOX else torch.float64
        points = dense(points, dtype, (*batch, rows, *POINT.fields))
        kernels.points_in_boxes(queue, points, dense(regions, dtype, (*batch, columns, *item.fields)), out)
    return out


points_in_boxes_op, points_in_quads_op = (
    Operator(
        f"points_in_{name}(Tensor points, Tensor {name}) -> Tensor",
        partial(_run, name, item),
        partial(_allocate, name, item),
    )
    for name, item in (("boxes", BOX), ("quads", QUAD))
)
