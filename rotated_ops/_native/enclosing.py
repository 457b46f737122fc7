"""The operator behind min_area_box."""

from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient


def _allocate(points: Tensor) -> Tensor:
    valid = points.ndim >= 2 and points.shape[-1] == 2 and points.shape[-2] > 0
    check_shape("points", points, valid, "(..., P, 2) with P >= 1")
    return points.new_empty((*points.shape[:-2], 5), dtype=geometry_dtype(points=points))


def _min_area_box(kernels: ModuleType, queue: Queue, points: Tensor) -> Tensor:
    out = _allocate(points)
    if sets := out.numel() // 5:
        points, size = dense(points, out.dtype), points.shape[-2]
        workspace = points.new_empty(kernels.min_area_box_workspace_bytes(queue, sets, size), dtype=torch.uint8)
        kernels.min_area_box(
            queue, DTYPE_CODES[out.dtype], points.data_ptr(), out.data_ptr(), sets, size, workspace.data_ptr()
        )
    return out


min_area_box = define("min_area_box(Tensor points) -> Tensor", _min_area_box, _allocate)
refuse_gradient(min_area_box, "min_area_box has no gradient: detach the points")
