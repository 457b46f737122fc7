"""Losses between a predicted box and its target."""

from types import ModuleType

from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_box_pairs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    broadcast_batch,
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX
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


def kld_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is KL(pred ‖ target) for standard deviations w/2 and h/2.

    >>> kld_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.105])
    """
    return _loss("kld", pred, target, reduction)


def gwd_loss(pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is the squared Wasserstein distance for standard deviations w/2 and h/2.

    D is in the boxes' squared units, so this loss alone depends on the scale.

    >>> gwd_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.409])
    """
    return _loss("gwd", pred, target, reduction)


def _loss(kind: str, pred: ArrayLike[Array], target: ArrayLike[Array], reduction: Reduction) -> Array:
    tensors, any_tensor = to_tensors(pred=(pred, BOX), target=(target, BOX))
    return like_inputs(reduce(box_loss_op(*tensors, kind), reduction), any_tensor)


def _allocate(pred: Tensor, target: Tensor, kind: str, fields: tuple[int, ...] = ()) -> Tensor:
    batch = broadcast_batch("pred", BOX.leading("pred", pred), "target", BOX.leading("target", target))
    return pred.new_empty((*batch, *fields), dtype=geometry_dtype(pred=pred, target=target))


def _allocate_gradient(grad: Tensor, pred: Tensor, target: Tensor, kind: str, of_pred: bool) -> Tensor:
    out = _allocate(pred, target, kind, BOX.fields)
    check_shape("grad", grad, grad.shape == out.shape[:-1], "of the losses")
    return out


def _run(kernels: ModuleType, queue: Queue, pred: Tensor, target: Tensor, kind: str) -> Tensor:
    out = _allocate(pred, target, kind)
    pairs = (dense(boxes, out.dtype, out.shape + BOX.fields) for boxes in (pred, target))
    kernels.box_loss(queue, *pairs, None, out, kind, True)
    return out


def _run_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, pred: Tensor, target: Tensor, kind: str, of_pred: bool
) -> Tensor:
    out = _allocate_gradient(grad, pred, target, kind, of_pred)
    pairs = (dense(boxes, out.dtype, out.shape) for boxes in (pred, target))
    kernels.box_loss(queue, *pairs, dense(grad, out.dtype), out, kind, of_pred)
    return out


box_loss_op = Operator("box_loss(Tensor pred, Tensor target, str kind) -> Tensor", _run, _allocate)
box_loss_backward_op = Operator(
    "box_loss_backward(Tensor grad, Tensor pred, Tensor target, str kind, bool of_pred) -> Tensor",
    _run_backward,
    _allocate_gradient,
)
box_loss_op.set_pair_gradient(box_loss_backward_op)
box_loss_backward_op.refuse_gradient("the box losses have no second derivative")
