"""Losses that treat a box as a Gaussian. They pull boxes together from any distance, and cannot tell a square's angle.

Each distance is written as a sum of squares, so that nearly equal boxes lose no digits.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .._arrays import Array, ArrayLike
from ._pairs import Pair, apply, relate

# Of a side over the pair's longest. Below it, squares of ratios and their gradients overflow float32.
_THINNEST = 1e-7


def probiou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """The Hellinger distance, in [0, 1], between Gaussians with the boxes' own variances, w²/12 and h²/12.

    >>> probiou_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.299])
    """
    return _gaussian_loss(_hellinger, pred, target, reduction)


def kld_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is KL(pred ‖ target) for standard deviations w/2 and h/2.

    >>> kld_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.105])
    """
    return _gaussian_loss(lambda pair: _saturate(_kullback_leibler(pair)), pred, target, reduction)


def gwd_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - 1 / (1 + log(1 + D))``, where D is the squared Wasserstein distance for standard deviations w/2 and h/2.

    D is in the boxes' squared units, so this loss alone depends on the scale.

    >>> gwd_loss([[0, 0, 4, 2, 0.0]], [[1, 0, 4, 2, 0.0]]).round(3)
    array([0.409])
    """
    return _gaussian_loss(lambda pair: _saturate(_wasserstein(pair)), pred, target, reduction)


def _gaussian_loss(distance: Callable[[Pair], Tensor], pred: ArrayLike, target: ArrayLike, reduction: str) -> Array:
    def loss(first: Tensor, second: Tensor) -> Tensor:
        pair = relate(first, second, _THINNEST)
        return distance(pair).masked_fill(pair.empty, 1) + pair.poison

    return apply(loss, pred, target, reduction)


def _saturate(distance: Tensor) -> Tensor:
    return 1 - 1 / (1 + distance.log1p())


def _blend(pair: Pair, term: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Traces of the two covariances mix those of the prediction unturned and with its sides swapped."""
    return pair.cos**2 * term(pair.w, pair.h) + pair.sin**2 * term(pair.h, pair.w)


def _kullback_leibler(pair: Pair) -> Tensor:
    c, d = pair.target_w, pair.target_h
    area_ratio = (pair.w / c) * (pair.h / d)
    shape = _blend(pair, lambda a, b: (a / c - b / d) ** 2)
    return 2 * ((pair.x / c) ** 2 + (pair.y / d) ** 2) + shape / 2 + (area_ratio - 1 - area_ratio.log())


def _wasserstein(pair: Pair) -> Tensor:
    c, d = pair.target_w, pair.target_h
    traces = pair.w**2 + pair.h**2 + c**2 + d**2
    root = _blend(pair, lambda a, b: (a * c + b * d) ** 2).sqrt()
    # traces - 2 root, times (traces + 2 root)
    product = _blend(pair, lambda a, b: ((a - c) ** 2 + (b - d) ** 2) * ((a + c) ** 2 + (b + d) ** 2))
    return (pair.x**2 + pair.y**2 + product / (traces + 2 * root) / 4) * pair.unit**2


def _hellinger(pair: Pair) -> Tensor:
    c, d = pair.target_w, pair.target_h
    areas = 4 * (pair.w * pair.h) * (c * d)
    # The determinant of the summed covariances is `areas + excess`.
    excess = (pair.w * pair.h - c * d) ** 2 + _blend(pair, lambda a, b: (a * d - b * c) ** 2)
    u, v = pair.x * pair.cos + pair.y * pair.sin, pair.y * pair.cos - pair.x * pair.sin
    offset = (u * pair.h) ** 2 + (v * pair.w) ** 2 + (pair.x * d) ** 2 + (pair.y * c) ** 2
    # Further off, the loss is 1 to every digit, and the quotient's gradient could overflow.
    offset = offset.minimum(100 * (areas + excess))
    squared = -torch.expm1(-(3 * offset / (areas + excess) + (excess / areas).log1p() / 2))
    # The root has no slope to follow at 0.
    return torch.where(squared > 0, squared.clamp(min=torch.finfo(squared.dtype).tiny).sqrt(), 0)
