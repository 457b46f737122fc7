"""How much boxes and quadrilaterals overlap."""

from functools import partial
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor

from .._core import backends
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    broadcast_batch,
    check_option,
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX, QUAD, Item
from .._core.registration import Operator, dense, is_plain_call

Mode = Literal["iou", "iof", "ios"]
MODES = get_args(Mode)
(_BOX_FIELDS,) = BOX.fields


def box_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """The exact overlap of rotated boxes, also known as skew IoU. It is differentiable in both arguments.

    Args:
        a: Boxes of shape ``(..., N, 5)``.
        b: Boxes of shape ``(..., M, 5)``. Its leading dimensions broadcast with those of ``a``.
        mode: What the intersection is divided by: the union (``"iou"``), the area of the box from ``a``
            (``"iof"``), or the smaller of the two areas (``"ios"``).
        aligned: If true, each box is compared only with the one in the same place of the other argument. Both
            arguments then have shape ``(..., 5)``, and broadcast.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned. Equal boxes give exactly 1. A box with
        a side ≤ 0 gives 0, and one that is not finite gives NaN. Where the matrix would be huge and mostly zeros,
        use :func:`overlapping_pairs`.

    >>> a = torch.tensor([[0, 0, 4, 2, 0.0]])
    >>> box_iou(a, torch.tensor([[0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0], [9, 9, 4, 2, 0.7]]))
    tensor([[1.0000, 0.6000, 0.0000]])
    """
    check_option("mode", mode, MODES)
    is_plain = isinstance(a, Tensor) and isinstance(b, Tensor) and not aligned and is_plain_call(a, b)
    if is_plain and (out := _quick_matrix(a, b, mode)) is not None:  # type: ignore[arg-type]
        return out  # type: ignore[return-value]
    (first, second), any_tensor = to_tensors(a=(a, BOX), b=(b, BOX))
    return like_inputs(box_iou_op(first, second, mode, bool(aligned)), any_tensor)


def _quick_matrix(a: Tensor, b: Tensor, mode: str) -> Tensor | None:
    """The usual call needs no conversion or broadcasting, and looking for either takes longer than a small kernel."""
    own, other = a.shape, b.shape
    if len(own) != 2 or len(other) != 2 or not (own[0] and other[0] and own[1] == other[1] == _BOX_FIELDS):
        return None
    if not (a.dtype is b.dtype and a.dtype in (torch.float32, torch.float64)):
        return None
    out = a.new_empty(own[0], other[0])
    backends.cpu.box_iou(backends.cpu_queue(), a.contiguous(), b.contiguous(), out, mode, False)
    return out


def quad_iou(a: ArrayLike[Array], b: ArrayLike[Array], *, mode: Mode = "iou", aligned: bool = False) -> Array:
    """The exact overlap of quadrilaterals. It has no gradient.

    They may wind either way, and be convex or concave. One whose sides cross counts as its convex hull, since its
    corners are in the wrong order. One without area gives 0. The CPU computes in float64 whatever the dtype.

    Args:
        a: The corners of quadrilaterals, of shape ``(..., N, 4, 2)``.
        b: Quadrilaterals of shape ``(..., M, 4, 2)``. Its leading dimensions broadcast with those of ``a``.
        mode: What the intersection is divided by, as in :func:`box_iou`.
        aligned: If true, each is compared only with the one in the same place of the other argument.

    Returns:
        Ratios in [0, 1] of shape ``(..., N, M)``, or ``(...)`` if aligned.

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
        dtype = torch.float64 if item is QUAD else dtype
        a, b = _batched(item, a, batch, aligned, dtype), _batched(item, b, batch, aligned, dtype)
        kernels.box_iou(queue, a, b, out, mode, aligned)
    return out


def _allocate_gradient(item: Item, grad: Tensor, a: Tensor, b: Tensor, mode: str, aligned: bool, of_a: bool) -> Tensor:
    """The gradient of one argument, not yet summed over the dimensions in which it was broadcast."""
    batch, matrix = _sizes(item, a, b, mode, aligned)
    check_shape("grad", grad, grad.shape == (*batch, *matrix), "of the overlaps")
    return a.new_empty((*batch, *(matrix[:1] if of_a else matrix[1:]), *item.fields), dtype=geometry_dtype(a=a, b=b))


def _run_backward(
    item: Item,
    kernels: ModuleType,
    queue: Queue,
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    mode: str,
    aligned: bool,
    of_a: bool,
) -> Tensor:
    out = _allocate_gradient(item, grad, a, b, mode, aligned, of_a)
    if not grad.numel():
        return out.zero_()
    dtype, batch = out.dtype, grad.shape if aligned else grad.shape[:-2]
    grad = grad.to(dtype).reshape(-1, *((1, 1) if aligned else grad.shape[-2:]))
    own, other = _batched(item, a, batch, aligned, dtype), _batched(item, b, batch, aligned, dtype)
    if not of_a:
        own, other, grad = other, own, grad.mT
    kernels.box_iou_backward(queue, own, other, grad, out, mode, of_a)
    return out


def overlap_operator(name: str, item: Item) -> Operator:
    schema = f"{name}(Tensor a, Tensor b, str mode, bool aligned) -> Tensor"
    return Operator(schema, partial(_run, item), partial(_fake, item))


def add_gradient(op: Operator, item: Item) -> Operator:
    """Returns the operator that computes it."""
    schema = f"{op.name}_backward(Tensor grad, Tensor a, Tensor b, str mode, bool aligned, bool of_a) -> Tensor"
    backward_op = Operator(schema, partial(_run_backward, item), partial(_allocate_gradient, item))
    op.set_pair_gradient(backward_op)
    backward_op.refuse_gradient(f"{op.name} has no second derivative")
    return backward_op


box_iou_op, quad_iou_op = overlap_operator("box_iou", BOX), overlap_operator("quad_iou", QUAD)
box_iou_backward_op = add_gradient(box_iou_op, BOX)
quad_iou_op.refuse_gradient("quad_iou has no gradient: detach the quadrilaterals")
