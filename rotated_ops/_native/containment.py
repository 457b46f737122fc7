"""The operators behind points_in_boxes and points_in_quads."""

from functools import partial
from types import ModuleType

import torch
from torch import Tensor

from .._checks import broadcast_batch, check_shape, geometry_dtype
from .backends import BOX, DTYPE_CODES, QUAD, Queue
from .registration import define, dense

_LAYOUTS = {BOX: ("boxes", (5,), "(..., N, 5)"), QUAD: ("quads", (4, 2), "(..., N, 4, 2)")}


def _allocate(shape: int, points: Tensor, regions: Tensor) -> Tensor:
    name, fields, expected = _LAYOUTS[shape]
    axis = regions.ndim - 1 - len(fields)
    check_shape("points", points, points.ndim >= 2 and points.shape[-1] == 2, "(..., P, 2)")
    check_shape(name, regions, axis >= 0 and regions.shape[axis + 1 :] == fields, expected)
    geometry_dtype(points=points, **{name: regions})
    batch = broadcast_batch("points", points.shape[:-2], name, regions.shape[:axis])
    return points.new_empty((*batch, points.shape[-2], regions.shape[axis]), dtype=torch.bool)


def _points_in_shapes(shape: int, kernels: ModuleType, queue: Queue, points: Tensor, regions: Tensor) -> Tensor:
    out = _allocate(shape, points, regions)
    if out.numel():
        batch, (rows, columns) = out.shape[:-2], out.shape[-2:]
        dtype = geometry_dtype(points=points, boxes=regions) if shape == BOX else torch.float64
        points = dense(points, dtype, (*batch, rows, 2))
        regions = dense(regions, dtype, (*batch, columns, *_LAYOUTS[shape][1]))
        arrays = points.data_ptr(), regions.data_ptr(), out.data_ptr()
        kernels.points_in_shapes(queue, shape, DTYPE_CODES[dtype], *arrays, batch.numel(), rows, columns)
    return out


points_in_boxes, points_in_quads = (
    define(
        f"points_in_{name}(Tensor points, Tensor {name}) -> Tensor",
        partial(_points_in_shapes, shape),
        partial(_allocate, shape),
    )
    for shape, (name, _, _) in _LAYOUTS.items()
)
