"""The smallest box around a set of points."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX, POINT, Item
from .._core.registration import Operator, dense

# Padding up to this many points in all costs less than another call of the kernel.
_FREE_POINTS = 2048


def min_area_box(points: ArrayLike[Array]) -> Array:
    """The smallest box around each set of points. It has no gradient.

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``, in any order, or a list of sets that may differ in size. OpenCV's
            contours work too, alone or as ``cv2.findContours`` returns them: an array of shape ``(P, 1, 2)`` is one
            set of P points.

    Returns:
        Boxes of shape ``(..., 5)`` in ``"le90"`` form, so a text's reading direction is lost. Collinear points give
        h = 0, up to rounding. A set with a point that is not finite gives NaN.

    >>> min_area_box(torch.tensor([[3.0, 4], [7, 6], [7, 4], [3, 6]]))
    tensor([5., 5., 4., 2., 0.])
    >>> min_area_box([torch.tensor([[0.0, 0], [4, 0]]), torch.tensor([[0.0, 0], [6, 0], [3, 1]])])[:, 2]
    tensor([4., 6.])
    """
    if isinstance(points, (list, tuple)) and points and _is_point_set(points[0]):
        return like_inputs(*_fit_each(points))
    (tensor,), any_tensor = to_tensors(points=(points, Item((1, *POINT.fields))))
    if tensor.ndim >= 3 and tensor.shape[-2] == 1 and tensor.shape[-3] > 0:
        tensor = tensor.squeeze(-2)
    return like_inputs(min_area_box_op(tensor), any_tensor)


def _is_point_set(value: Any) -> bool:
    shape = value.shape if isinstance(value, (Tensor, np.ndarray)) else np.asarray(value, dtype=object).shape
    return len(shape) == 2 or (len(shape) == 3 and shape[1] == 1)


def _fit_each(sets: Sequence[Any]) -> tuple[Tensor, bool]:
    any_tensor = any(isinstance(points, Tensor) for points in sets)
    if any_tensor:
        arrays = to_tensors(**{f"points[{index}]": (points, POINT) for index, points in enumerate(sets)})[0]
    else:  # joining them first is much quicker than making a tensor of each
        arrays = [np.asarray(points) for points in sets]
    for index, array in enumerate(arrays):
        valid = array.shape[1:] in (POINT.fields, (1, *POINT.fields)) and array.shape[0] > 0
        check_shape(f"points[{index}]", array, valid, "(P, 2) or (P, 1, 2) with P >= 1")
    flat = [array.reshape(-1, *POINT.fields) for array in arrays]
    (every_point,), _ = to_tensors(points=(torch.cat(flat) if any_tensor else np.concatenate(flat), POINT))
    every_point = every_point.to(geometry_dtype(points=every_point))

    # Sets of like size go to the kernel together, padded with their last point to at most twice their size.
    sizes = np.array([len(array) for array in arrays])
    starts, groups = sizes.cumsum() - sizes, np.ceil(np.log2(np.maximum(sizes, _FREE_POINTS // len(sets))))
    boxes = every_point.new_empty((len(sets), *BOX.fields))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        rows = starts[members, None] + np.minimum(np.arange(sizes[members].max()), sizes[members, None] - 1)
        boxes[torch.from_numpy(members)] = min_area_box_op(every_point[torch.from_numpy(rows)])
    return boxes, any_tensor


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
