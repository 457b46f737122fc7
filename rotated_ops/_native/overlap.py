"""The operators behind box_iou and quad_iou."""

from functools import partial
from types import ModuleType

import torch
from torch import Tensor

from .._checks import broadcast_batch, check_boxes, check_option, check_quads, check_shape, geometry_dtype
from .backends import BOX, DTYPE_CODES, QUAD, Queue
from .registration import define, dense, refuse_gradient, set_pair_gradient

MODES = ("iou", "iof", "ios")


def _sizes(a: Tensor, b: Tensor, mode: str, aligned: bool, shape: int = BOX) -> tuple[torch.Size, tuple[int, ...]]:
    """The batch's shape, and that of each of its matrices, which is () if aligned."""
    check_option("mode", mode, MODES)
    fields, check = ((5,), check_boxes) if shape == BOX else ((4, 2), check_quads)
    own, first, second = len(fields) + (not aligned), a.shape, b.shape
    for name, tensor, size in (("a", a, first), ("b", b, second)):
        if aligned:
            check(name, tensor)
        elif len(size) < own or size[1 - own :] != fields:
            check_shape(name, tensor, False, f"(..., N, {', '.join(map(str, fields))})")
    return broadcast_batch("a", first[:-own], "b", second[:-own]), () if aligned else (first[-own], second[-own])


def _batched(tensor: Tensor, batch: torch.Size, aligned: bool, dtype: torch.dtype, shape: int = BOX) -> Tensor:
    size = batch + tensor.shape[aligned - (2 if shape == BOX else 3) :]
    return dense(tensor, dtype if shape == BOX else torch.float64, size)


def _fake(shape: int, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    batch, matrix = _sizes(a, b, mode, aligned, shape)
    return a.new_empty((*batch, *matrix), dtype=geometry_dtype(a=a, b=b))


def _overlaps(shape: int, kernels: ModuleType, queue: Queue, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    (batch, matrix), dtype = _sizes(a, b, mode, aligned, shape), geometry_dtype(a=a, b=b)
    out = a.new_empty((*batch, *matrix), dtype=dtype)
    if out.numel():
        a, b = _batched(a, batch, aligned, dtype, shape), _batched(b, batch, aligned, dtype, shape)
        arrays = DTYPE_CODES[dtype], a.data_ptr(), b.data_ptr(), out.data_ptr()
        kernels.overlaps(queue, shape, *arrays, batch.numel(), *(matrix or (1, 1)), MODES.index(mode))
    return out


def _allocate_gradient(grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool) -> Tensor:
    """The gradient of one argument, not yet summed over the dimensions in which it was broadcast."""
    batch, matrix = _sizes(a, b, mode, aligned)
    check_shape("grad", grad, grad.shape == (*batch, *matrix), "of the overlaps")
    return a.new_empty((*batch, *(matrix[:1] if of_a else matrix[1:]), 5), dtype=geometry_dtype(a=a, b=b))


def _box_iou_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool
) -> Tensor:
    out = _allocate_gradient(grad, a, b, mode, aligned, of_a)
    if not grad.numel():
        return out.zero_()
    dtype, batch = out.dtype, grad.shape if aligned else grad.shape[:-2]
    grad = grad.to(dtype).reshape(-1, *((1, 1) if aligned else grad.shape[-2:]))
    own, other = _batched(a, batch, aligned, dtype), _batched(b, batch, aligned, dtype)
    if not of_a:
        own, other, grad = other, own, grad.mT
    pointers = own.data_ptr(), other.data_ptr(), grad.data_ptr(), grad.stride(), out.data_ptr()
    kernels.box_iou_backward(queue, DTYPE_CODES[dtype], *pointers, *grad.shape, MODES.index(mode), of_a)
    return out


box_iou, quad_iou = (
    define(
        f"{name}(Tensor a, Tensor b, str mode, bool aligned) -> Tensor",
        partial(_overlaps, shape),
        partial(_fake, shape),
    )
    for name, shape in (("box_iou", BOX), ("quad_iou", QUAD))
)
box_iou_backward = define(
    "box_iou_backward(Tensor grad, Tensor a, Tensor b, str mode, bool aligned, bool of_a) -> Tensor",
    _box_iou_backward,
    _allocate_gradient,
)
set_pair_gradient(box_iou, box_iou_backward)
refuse_gradient(box_iou_backward, "box_iou has no second derivative")
refuse_gradient(quad_iou, "quad_iou has no gradient: detach the quadrilaterals")
