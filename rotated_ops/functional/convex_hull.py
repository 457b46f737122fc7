"""The convex hull of a set of points."""

from types import ModuleType

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import geometry_dtype
from .._core.registration import Operator, dense
from .polygon_iou import POINT_SET, leading_sizes


def convex_hull(points: ArrayLike[Array]) -> Array:
    """The smallest convex polygon around each set of points. Gradients reach the points that are its vertices.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``, in any order. Pad a smaller set by repeating one of its points.

    Returns:
        Polygons of the same shape, as :func:`polygon_iou` takes them. The vertices run clockwise on screen from the
        leftmost, or the upper one of two such, and the last is repeated to fill the P places. A point within a side
        is no vertex. A set with a point that is not finite comes back as it is.

    >>> convex_hull(torch.tensor([[4.0, 0], [1, 1], [0, 4], [0, 0]]))
    tensor([[0., 0.],
            [4., 0.],
            [0., 4.],
            [0., 4.]])
    """
    (tensor,), any_tensor = to_tensors(points=(points, POINT_SET))
    tensor = tensor.to(geometry_dtype(points=tensor))
    indices = convex_hull_op(tensor.detach())
    return like_inputs(tensor.gather(-2, indices.unsqueeze(-1).expand_as(tensor)), any_tensor)


def _allocate(points: Tensor) -> Tensor:
    return points.new_empty((*leading_sizes("points", points), points.shape[-2]), dtype=torch.int64)


def _run(kernels: ModuleType, queue: Queue, points: Tensor) -> Tensor:
    out = _allocate(points)
    if out.numel():
        kernels.convex_hull_indices(queue, dense(points, geometry_dtype(points=points)), out)
    return out


convex_hull_op = Operator("convex_hull_indices(Tensor points) -> Tensor", _run, _allocate)
