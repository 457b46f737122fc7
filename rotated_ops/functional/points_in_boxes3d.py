"""Which points of a cloud lie in which upright 3D boxes."""

from types import ModuleType

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import broadcast_batch, geometry_dtype
from .._core.items import BOX3D, Item
from .._core.registration import Operator, dense

POINT3D = Item((3,))


def points_in_boxes3d(points: ArrayLike[Array], boxes: ArrayLike[Array], *, first: bool = False) -> Array:
    """Finds the upright 3D boxes that hold each point.

    A box holds its own border. One that is empty or not finite holds nothing, so pad a batch with zeros.

    Args:
        points: ``(x, y, z)`` of shape ``(..., P, 3)``.
        boxes: ``(x, y, z, dx, dy, dz, yaw)`` of shape ``(..., N, 7)``, as in :func:`box3d_iou`. Its leading dimensions
            broadcast with those of ``points``.
        first: If true, only each point's first box is reported, and no points × boxes array is made.

    Returns:
        A boolean mask of shape ``(..., P, N)``. With ``first``, int64 indices of shape ``(..., P)``, where -1 marks a
        point that no box holds.

    >>> points = torch.tensor([[1.0, 0, 0], [1, 0, 1.5], [1, 0, 9]])
    >>> boxes = torch.tensor([[0, 0, 0, 4, 2, 2, 0.3], [0, 0, 1, 4, 2, 4, 0.3]])
    >>> points_in_boxes3d(points, boxes).tolist()
    [[True, True], [False, True], [False, False]]
    >>> points_in_boxes3d(points, boxes, first=True)
    tensor([ 0,  1, -1])
    """
    (cloud, regions), any_tensor = to_tensors(points=(points, POINT3D), boxes=(boxes, BOX3D))
    return like_inputs(points_in_boxes3d_op(cloud.detach(), regions.detach(), bool(first)), any_tensor)


def _allocate(points: Tensor, boxes: Tensor, first: bool) -> Tensor:
    rows, columns = POINT3D.leading("points", points, "..., P"), BOX3D.leading("boxes", boxes, "..., N")
    geometry_dtype(points=points, boxes=boxes)
    shape = (*broadcast_batch("points", rows[:-1], "boxes", columns[:-1]), rows[-1])
    if first:
        return points.new_empty(shape, dtype=torch.int64)
    return points.new_empty((*shape, columns[-1]), dtype=torch.bool)


def _run(kernels: ModuleType, queue: Queue, points: Tensor, boxes: Tensor, first: bool) -> Tensor:
    out = _allocate(points, boxes, first)
    if out.numel():
        batch, dtype = out.shape[: -1 if first else -2], geometry_dtype(points=points, boxes=boxes)
        points, boxes = (dense(own, dtype, batch + own.shape[-2:]) for own in (points, boxes))
        kernels.points_in_boxes3d(queue, points, boxes, None if first else out, out if first else None)
    return out


points_in_boxes3d_op = Operator("points_in_boxes3d(Tensor points, Tensor boxes, bool first) -> Tensor", _run, _allocate)
