"""How much boxes and quadrilaterals overlap."""

from functools import partial
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    broadcast_batch,
    check_option,
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX, QUAD, Item
from .._core.registration import Operator, dense

Mode = Literal["iou", "iof", "ios"]
MODES = get_args(Mode)


def box_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """The exact overlap of rotated boxes, also known as skew IoU. Differentiable in both arguments.

    Args:
        a: Boxes of shape ``(..., N, 5)``.
        b: Boxes of shape ``(..., M, 5)``. Leading dimensions broadcast with those of ``a``.
        mode: What the intersection is divided by: the union (``"iou"``), the area of the box from ``a``
            (``"iof"``), or the smaller area (``"ios"``).
        aligned: Compare each box with its counterpart only. Both inputs are then ``(..., 5)`` and broadcast.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned. Equal boxes give exactly 1. A box with
        a side ≤ 0 gives 0, and one that is not finite gives NaN.

    >>> box_iou([[0, 0, 4, 2, 0.0]], [[0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0], [9, 9, 4, 2, 0.7]])
    array([[1. , 0.6, 0. ]])
    """
    check_option("mode", mode, MODES)
    (first, second), any_tensor = to_tensors(a=(a, BOX), b=(b, BOX))
    return like_inputs(box_iou_op(first, second, mode, bool(aligned)), any_tensor)


def quad_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """:func:`box_iou` for quadrilaterals of shape ``(..., N, 4, 2)`` and ``(..., M, 4, 2)``. It has no gradient.

    They may wind either way, and be convex or concave. One whose sides cross counts as its convex hull, since its
    corners are in the wrong order. One without area gives 0. The work is done in float64 whatever the dtype.

    >>> square, dart = [[0, 0], [4, 0], [4, 4], [0, 4]], [[0, 0], [4, 0], [1, 1], [0, 4]]
    >>> quad_iou([square], [square[::-1], dart])
    array([[1.  , 0.25]])
    """
    check_option("mode", mode, MODES)
    (first, second), any_tensor = to_tensors(a=(a, QUAD), b=(b, QUAD))
    return like_inputs(quad_iou_op(first, second, mode, bool(aligned)), any_tensor)


def _sizes(item: Item, a: Tensor, b: Tensor, mode: str, aligned: bool) -> tuple[torch.Size, tuple[int, ...]]:
    """The batch's shape, and that of each of its matrices, which is () if aligned."""
    check_option("mode", mode, MODES)
    if aligned:
        return broadcast_batch("a", item.leading("a", a), "b", item.leading("b", b)), ()
    rows, columns = item.leading("a", a, "..., N"), item.leading("b", b, "..., N")
    return broadcast_batch("a", rows[:-1], "b", columns[:-1]), (rows[-1], columns[-1])


def _batched(item: Item, tensor: Tensor, batch: torch.Size, aligned: bool, dtype: torch.dtype) -> Tensor:
    return dense(tensor, dtype, batch + tensor.shape[aligned - 1 - len(item.fields) :] if batch else None)


def _fake(item: Item, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    batch, matrix = _sizes(item, a, b, mode, aligned)
    return a.new_empty((*batch, *matrix), dtype=geometry_dtype(a=a, b=b))


def _run(item: Item, kernels: ModuleType, queue: Queue, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    (batch, matrix), dtype = _sizes(item, a, b, mode, aligned), geometry_dtype(a=a, b=b)
    out = a.new_empty((*batch, *matrix), dtype=dtype)
    if out.numel():
        dtype = dtype if item is BOX else torch.float64
        a, b = _batched(item, a, batch, aligned, dtype), _batched(item, b, batch, aligned, dtype)
        kernels.box_iou(queue, a, b, out, mode, aligned)
    return out


def _allocate_gradient(grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool) -> Tensor:
    """The gradient of one argument, not yet summed over the dimensions in which it was broadcast."""
    batch, matrix = _sizes(BOX, a, b, mode, aligned)
    check_shape("grad", grad, grad.shape == (*batch, *matrix), "of the overlaps")
    return a.new_empty((*batch, *(matrix[:1] if of_a else matrix[1:]), *BOX.fields), dtype=geometry_dtype(a=a, b=b))


def _run_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool
) -> Tensor:
    out = _allocate_gradient(grad, a, b, mode, aligned, of_a)
    if not grad.numel():
        return out.zero_()
    dtype, batch = out.dtype, grad.shape if aligned else grad.shape[:-2]
    grad = grad.to(dtype).reshape(-1, *((1, 1) if aligned else grad.shape[-2:]))
    own, other = _batched(BOX, a, batch, aligned, dtype), _batched(BOX, b, batch, aligned, dtype)
    if not of_a:
        own, other, grad = other, own, grad.mT
    kernels.box_iou_backward(queue, own, other, grad, out, mode, of_a)
    return out


_SIGNATURE = "(Tensor a, Tensor b, str mode, bool aligned) -> Tensor"
box_iou_op = Operator(f"box_iou{_SIGNATURE}", partial(_run, BOX), partial(_fake, BOX))
quad_iou_op = Operator(f"quad_iou{_SIGNATURE}", partial(_run, QUAD), partial(_fake, QUAD))
box_iou_backward_op = Operator(
    "box_iou_backward(Tensor grad, Tensor a, Tensor b, str mode, bool aligned, bool of_a) -> Tensor",
    _run_backward,
    _allocate_gradient,
)
box_iou_op.set_pair_gradient(box_iou_backward_op)
box_iou_backward_op.refuse_gradient("box_iou has no second derivative")
quad_iou_op.refuse_gradient("quad_iou has no gradient: detach the quadrilaterals")
