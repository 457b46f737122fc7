"""Losses between a predicted box and its target."""

from .. import _native
from .._arrays import Array, ArrayLike, like_inputs, refuse_forward_mode, to_box_pairs, to_tensors
from ..overlap import box_iou
from ._reduction import reduce


def iou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``. It has no gradient where the boxes are apart.

    >>> iou_loss([0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0])
    array(0.4)
    """
    first, second, any_tensor = to_box_pairs(pred=pred, target=target)
    return like_inputs(reduce(1 - box_iou(first, second, aligned=True), reduction), any_tensor)


def giou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``, plus the share of the boxes' convex hull that neither covers. In [0, 2].

    >>> giou_loss([0, 0, 2, 2, 0.0], [6, 0, 2, 2, 0.0])
    array(1.5)
    """
    return _loss("giou", pred, target, reduction)


def diou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``, plus the squared distance of the centres over the squared diagonal of the box around both.

    That box lies along the target's axes. So turning the scene changes nothing, and upright boxes get the usual loss.

    >>> diou_loss([[0, 0, 2, 6, 0.0]], [[6, 0, 2, 6, 0.0]]).round(2)
    array([1.36])
    """
    return _loss("diou", pred, target, reduction)


def probiou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """The Hellinger distance, in [0, 1], between Gaussians with the boxes' own variances, w²/12 and h²/12.

    >>> probiou_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.299])
    """
    return _loss("probiou", pred, target, reduction)


def kld_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is KL(pred ‖ target) for standard deviations w/2 and h/2.

    >>> kld_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.105])
    """
    return _loss("kld", pred, target, reduction)


def gwd_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is the squared Wasserstein distance for standard deviations w/2 and h/2.

    D is in the boxes' squared units, so this loss alone depends on the scale.

    >>> gwd_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.409])
    """
    return _loss("gwd", pred, target, reduction)


def _loss(kind: str, pred: ArrayLike, target: ArrayLike, reduction: str) -> Array:
    tensors, any_tensor = to_tensors(pred=pred, target=target)
    refuse_forward_mode(*tensors)
    return like_inputs(reduce(_native.box_loss(*tensors, kind), reduction), any_tensor)
