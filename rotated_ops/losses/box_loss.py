"""Losses between a predicted box and its target."""

from types import ModuleType
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .._core.arrays import Array, ArrayLike, like_inputs, to_box_pairs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    broadcast_batch,
    check_option,
    check_shape,
    geometry_dtype,
    positive_number,
)
from .._core.items import BOX, POINT, optional
from .._core.registration import Operator, dense
from ..functional.box_iou import box_iou
from ._reduction import Reduction, reduce


def iou_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """``1 - IoU``. It has no gradient where the boxes are apart.

    >>> iou_loss([0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0])
    array(0.4)
    """
    first, second, any_tensor = to_box_pairs(pred=pred, target=target)
    return like_inputs(reduce(1 - box_iou(first, second, aligned=True), reduction), any_tensor)


def giou_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """``1 - IoU``, plus the share of the boxes' convex hull that neither covers. In [0, 2].

    >>> giou_loss([0, 0, 2, 2, 0.0], [6, 0, 2, 2, 0.0])
    array(1.5)
    """
    return _loss("giou", pred, target, reduction)


def diou_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """``1 - IoU``, plus the squared distance of the centres over the squared diagonal of the box around both.

    That box lies along the target's axes. So turning the scene changes nothing, and upright boxes get the usual loss.

    >>> diou_loss([[0, 0, 2, 6, 0.0]], [[6, 0, 2, 6, 0.0]]).round(2)
    array([1.36])
    """
    return _loss("diou", pred, target, reduction)


def probiou_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """The Hellinger distance, in [0, 1], between Gaussians with the boxes' own variances, w²/12 and h²/12.

    >>> probiou_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.299])
    """
    return _loss("probiou", pred, target, reduction)


def kld_loss(
    pred: ArrayLike[Array],
    target: ArrayLike[Array],
    reduction: Reduction = "none",
    *,
    reverse: bool = False,
    factor: float = 1.0,
    sqrt: bool = False,
    log: bool = True,
    tau: float | None = 1.0,
) -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is KL(pred ‖ target) for standard deviations w/2 and h/2.

    The options act on D in this order. :doc:`/mmrotate` has those of each of mmrotate's configs.

    Args:
        pred: Boxes of shape ``(..., 5)``.
        target: Boxes that broadcast with them.
        reduction: ``"none"``, ``"mean"`` or ``"sum"``.
        reverse: Let D be KL(target ‖ pred).
        factor: Multiply D by this.
        sqrt: Take its square root.
        log: Replace it by ``log(1 + D)``.
        tau: Return ``1 - 1 / (tau + D)``, for a tau of at least 1, or D itself for ``None``.

    >>> kld_loss(torch.tensor([0.0, 0, 4, 2, 0]), torch.tensor([1.0, 0, 4, 2, 0]))
    tensor(0.1054)
    """
    steps = _steps(positive_number("factor", factor), sqrt, log, tau)
    return _loss("kld", pred, target, reduction, steps, swap=reverse)


def gwd_loss(
    pred: ArrayLike[Array],
    target: ArrayLike[Array],
    reduction: Reduction = "none",
    *,
    normalize: bool = False,
    sqrt: bool = False,
    log: bool = True,
    tau: float | None = 1.0,
) -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is the squared Wasserstein distance for standard deviations w/2 and h/2.

    D is in the boxes' squared units, so this loss depends on the scale. ``normalize=True`` removes that, by dividing
    D by the geometric mean of the two areas. The other arguments are those of :func:`kld_loss`.

    >>> gwd_loss(torch.tensor([0.0, 0, 4, 2, 0]), torch.tensor([1.0, 0, 4, 2, 0]))
    tensor(0.4094)
    """
    return _loss("relative_gwd" if normalize else "gwd", pred, target, reduction, _steps(1.0, sqrt, log, tau))


def kfiou_loss(
    pred: ArrayLike[Array],
    target: ArrayLike[Array],
    reduction: Reduction = "none",
    *,
    form: Literal["linear", "log", "exp"] = "linear",
    offsets: ArrayLike[Array] | None = None,
    beta: float = 1 / 9,
) -> Array:
    """The KFIoU loss: smooth L1 on the centres, plus a term for the shapes.

    KFIoU is an IoU in which the product of the boxes' Gaussians stands for their intersection. It ignores the centres
    and is at most 1/3, so this loss is not 0 for equal boxes.

    Args:
        pred: Boxes of shape ``(..., 5)``.
        target: Boxes that broadcast with them.
        reduction: ``"none"``, ``"mean"`` or ``"sum"``.
        form: The shapes' term is ``1 - KFIoU`` (``"linear"``), ``-log(KFIoU)`` (``"log"``), or
            ``exp(1 - KFIoU) - 1`` (``"exp"``).
        offsets: The error of each centre, of shape ``(..., 2)``. By default it is in the boxes' units. mmrotate uses
            the difference of the first two encoded deltas.
        beta: The error below which smooth L1 is quadratic.

    >>> kfiou_loss(torch.tensor([0.0, 0, 4, 2, 0]), torch.tensor([0.0, 0, 4, 2, 0]))
    tensor(0.6667)
    """
    check_option("form", form, ("linear", "log", "exp"))
    inputs = {"pred": (pred, BOX), "target": (target, BOX), "offsets": (offsets, optional(POINT))}
    (first, second, errors), any_tensor = to_tensors(**inputs)
    shapes = box_loss_op(first, second, "kfiou", *_NO_STEPS)
    if form != "log":
        shapes = -torch.expm1(-shapes)
    if errors is None:
        errors = first[..., :2].to(shapes.dtype) - second[..., :2].to(shapes.dtype)
    broadcast_batch("pred", shapes.shape, "offsets", POINT.leading("offsets", errors))
    errors = errors.to(geometry_dtype(pred=shapes, offsets=errors))
    centres = functional.smooth_l1_loss(
        errors, torch.zeros_like(errors), reduction="none", beta=positive_number("beta", beta)
    )
    return like_inputs(reduce(centres.sum(-1) + (shapes.expm1() if form == "exp" else shapes), reduction), any_tensor)


class _Steps(NamedTuple):
    """From a distance to a loss. A tau of 0 stands for None."""

    factor: float
    sqrt: bool
    log: bool
    tau: float


_NO_STEPS = _Steps(1.0, False, False, 0.0)


def _steps(factor: float, sqrt: bool, log: bool, tau: float | None) -> _Steps:
    if tau is not None and (tau := positive_number("tau", tau)) < 1:
        raise ValueError(f"tau: expected at least 1, or None, got {tau}")
    return _Steps(factor, bool(sqrt), bool(log), 0.0 if tau is None else tau)


def _loss(
    kind: str,
    pred: ArrayLike[Array],
    target: ArrayLike[Array],
    reduction: Reduction,
    steps: _Steps = _NO_STEPS,
    swap: bool = False,
) -> Array:
    (first, second), any_tensor = to_tensors(pred=(pred, BOX), target=(target, BOX))
    if swap:
        _allocate(first, second)  # so that an error names the right argument
        first, second = second, first
    return like_inputs(reduce(box_loss_op(first, second, kind, *steps), reduction), any_tensor)


def _allocate(pred: Tensor, target: Tensor, *options: Any, fields: tuple[int, ...] = ()) -> Tensor:
    batch = broadcast_batch("pred", BOX.leading("pred", pred), "target", BOX.leading("target", target))
    return pred.new_empty((*batch, *fields), dtype=geometry_dtype(pred=pred, target=target))


def _allocate_gradient(grad: Tensor, pred: Tensor, target: Tensor, *options: Any) -> Tensor:
    out = _allocate(pred, target, fields=BOX.fields)
    check_shape("grad", grad, grad.shape == out.shape[:-1], "of the losses")
    return out


def _run(kernels: ModuleType, queue: Queue, pred: Tensor, target: Tensor, kind: str, *steps: Any) -> Tensor:
    out = _allocate(pred, target)
    pairs = (dense(boxes, out.dtype, out.shape + BOX.fields) for boxes in (pred, target))
    kernels.box_loss(queue, *pairs, None, out, kind, _Steps(*steps)._asdict(), True)
    return out


def _run_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, pred: Tensor, target: Tensor, kind: str, *options: Any
) -> Tensor:
    out, (*steps, of_pred) = _allocate_gradient(grad, pred, target), options
    pairs = (dense(boxes, out.dtype, out.shape) for boxes in (pred, target))
    kernels.box_loss(queue, *pairs, dense(grad, out.dtype), out, kind, _Steps(*steps)._asdict(), of_pred)
    return out


_ARGUMENTS = "Tensor pred, Tensor target, str kind, float factor, bool sqrt, bool log, float tau"
box_loss_op = Operator(f"box_loss({_ARGUMENTS}) -> Tensor", _run, _allocate)
box_loss_backward_op = Operator(
    f"box_loss_backward(Tensor grad, {_ARGUMENTS}, bool of_pred) -> Tensor", _run_backward, _allocate_gradient
)
box_loss_op.set_pair_gradient(box_loss_backward_op)
box_loss_backward_op.refuse_gradient("the box losses have no second derivative")
