"""The operators behind the box losses."""

from types import ModuleType
from typing import Any

from torch import Tensor

from .._checks import broadcast_batch, check_boxes, check_option, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient, set_pair_gradient

_LOSSES = ("giou", "diou", "probiou", "kld", "gwd")


def _allocate(pred: Tensor, target: Tensor, kind: str, fields: tuple[int, ...] = ()) -> Tensor:
    check_option("kind", kind, _LOSSES)
    check_boxes("pred", pred)
    check_boxes("target", target)
    batch = broadcast_batch("pred", pred.shape[:-1], "target", target.shape[:-1])
    return pred.new_empty((*batch, *fields), dtype=geometry_dtype(pred=pred, target=target))


def _allocate_gradient(grad: Tensor, pred: Tensor, target: Tensor, kind: str, of_pred: bool) -> Tensor:
    out = _allocate(pred, target, kind, (5,))
    check_shape("grad", grad, grad.shape == out.shape[:-1], "of the losses")
    return out


def _fill(
    kernels: ModuleType,
    queue: Queue,
    out: Tensor,
    grad: Tensor | None,
    pred: Tensor,
    target: Tensor,
    kind: str,
    of_pred: bool,
) -> Tensor:
    batch = out.shape if grad is None else grad.shape
    pred, target = dense(pred, out.dtype, (*batch, 5)), dense(target, out.dtype, (*batch, 5))
    inputs = pred.data_ptr(), target.data_ptr(), 0 if grad is None else grad.data_ptr()
    kernels.box_loss(
        queue, DTYPE_CODES[out.dtype], _LOSSES.index(kind), *inputs, of_pred, out.data_ptr(), batch.numel()
    )
    return out


def _box_loss(kernels: ModuleType, queue: Queue, pred: Tensor, target: Tensor, kind: str) -> Tensor:
    return _fill(kernels, queue, _allocate(pred, target, kind), None, pred, target, kind, True)


def _box_loss_backward(kernels: ModuleType, queue: Queue, grad: Tensor, *arguments: Any) -> Tensor:
    out = _allocate_gradient(grad, *arguments)
    return _fill(kernels, queue, out, dense(grad, out.dtype), *arguments)


box_loss = define("box_loss(Tensor pred, Tensor target, str kind) -> Tensor", _box_loss, _allocate)
box_loss_backward = define(
    "box_loss_backward(Tensor grad, Tensor pred, Tensor target, str kind, bool of_pred) -> Tensor",
    _box_loss_backward,
    _allocate_gradient,
)
set_pair_gradient(box_loss, box_loss_backward)
refuse_gradient(box_loss_backward, "the box losses have no second derivative")
