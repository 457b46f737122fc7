"""The smallest box around a set of points."""

from types import ModuleType

from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX, POINT, Item
from .._core.registration import Operator, dense


def min_area_box(points: ArrayLike[Array]) -> Array:
    """The smallest box around each set of points. It has no gradient.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``, in any order. Pad a smaller set by repeating one of its points.

    Returns:
        Boxes of shape ``(..., 5)`` in ``"le90"`` form, so a text's reading direction is lost. Collinear points give
        h = 0, up to rounding. A set with a point that is not finite gives NaN.

    >>> min_area_box([[3, 4], [7, 6], [7, 4], [3, 6]])
    array([5., 5., 4., 2., 0.])
    """
    (tensor,), any_tensor = to_tensors(points=(points, Item((1, *POINT.fields))))
    return like_inputs(min_area_box_op(tensor), any_tensor)


def _allocate(points: Tensor) -> Tensor:
    valid = points.ndim >= 2 and points.shape[-1] == 2 and points.shape[-2] > 0
    check_shape("points", points, valid, "(..., P, 2) with P >= 1")
    return points.new_empty((*points.shape[:-2], *BOX.fields), dtype=geometry_dtype(points=points))


def _run(kernels: ModuleType, queue: Queue, points: Tensor) -> Tensor:
    out = _allocate(points)
    if out.numel():
        kernels.min_area_box(queue, dense(points, out.dtype), out)
    return out


min_area_box_op = Operator("min_area_box(Tensor points) -> Tensor", _run, _allocate)
min_area_box_op.refuse_gradient("min_area_box has no gradient: detach the points")
