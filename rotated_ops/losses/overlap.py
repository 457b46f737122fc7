"""Losses on the exact IoU."""

import torch
from torch import Tensor

from .._arrays import Array, ArrayLike
from ..overlap import box_iou
from ._pairs import Pair, apply, relate


def iou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``. It has no gradient where the boxes are apart.

    >>> iou_loss([0, 0, 4, 2, 0.0], [1, 0, 4, 2, 0.0])
    array(0.4)
    """
    return apply(lambda a, b: 1 - box_iou(a, b, aligned=True), pred, target, reduction)


def giou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``, plus the share of the boxes' convex hull that neither covers. In [0, 2].

    >>> giou_loss([0, 0, 2, 2, 0.0], [6, 0, 2, 2, 0.0])
    array(1.5)
    """
    return apply(_giou, pred, target, reduction)


def diou_loss(pred: ArrayLike, target: ArrayLike, reduction: str = "none") -> Array:
    """``1 - IoU``, plus the squared distance of the centres over the squared diagonal of the box around both.

    That box lies along the target's axes. So turning the scene changes nothing, and upright boxes get the usual loss.

    >>> diou_loss([[0, 0, 2, 6, 0.0]], [[6, 0, 2, 6, 0.0]]).round(2)
    array([1.36])
    """
    return apply(_diou, pred, target, reduction)


def _share(part: Tensor, whole: Tensor) -> Tensor:
    return part / torch.where(whole > 0, whole, 1)


def _giou(pred: Tensor, target: Tensor) -> Tensor:
    iou: Tensor = box_iou(pred, target, aligned=True)
    pair = relate(pred, target)
    hull, union = _hull_area(pair), (pair.w * pair.h + pair.target_w * pair.target_h) / (1 + iou)
    # Equal boxes sit on a kink of the hull, where its one-sided slope would push them apart.
    return 1 - iou + _share(hull - union, hull).clamp(min=0).masked_fill(iou == 1, 0)


def _diou(pred: Tensor, target: Tensor) -> Tensor:
    iou: Tensor = box_iou(pred, target, aligned=True)
    pair = relate(pred, target)
    cos, sin = pair.cos.abs(), pair.sin.abs()

    def span(offset: Tensor, own: Tensor, other: Tensor) -> Tensor:
        return (offset.abs() + (own + other) / 2).maximum(own.maximum(other))

    width = span(pair.x, pair.w * cos + pair.h * sin, pair.target_w)
    height = span(pair.y, pair.w * sin + pair.h * cos, pair.target_h)
    return 1 - iou + _share(pair.x**2 + pair.y**2, width**2 + height**2)


def _hull_area(pair: Pair) -> Tensor:
    """With the prediction turned into the first quadrant, the two boxes' eight outward normals alternate. In each of
    those directions the hull runs along that normal's edge or, if the other box reaches further, through its corner.
    """
    y = torch.where(pair.cos * pair.sin < 0, -pair.y, pair.y)  # a mirror image has the same hull
    x, cos = pair.x, torch.where(pair.cos < 0, -pair.cos, pair.cos)
    sin = torch.where((pair.cos * pair.sin < 0) != (pair.cos < 0), -pair.sin, pair.sin)

    def around(first: Tensor, second: Tensor) -> Tensor:
        return torch.stack([first, second, -first, -second])

    # Corner k ends the edge with normal k: right, bottom, left, top. All are doubled.
    wx, wy, hx, hy = pair.w * cos, pair.w * sin, -pair.h * sin, pair.h * cos
    px, py = 2 * x + around(wx + hx, hx - wx), 2 * y + around(wy + hy, hy - wy)
    tx, ty = around(pair.target_w, -pair.target_w), around(pair.target_h, pair.target_h)
    last_px, last_py, last_tx, last_ty = (corners.roll(1, 0) for corners in (px, py, tx, ty))

    with torch.no_grad():
        one, zero = torch.ones_like(cos), torch.zeros_like(cos)
        target_edge = (tx - last_px) * around(one, zero) + (ty - last_py) * around(zero, one) >= 0
        pred_edge = (px - tx) * around(cos, -sin) + (py - ty) * around(sin, cos) >= 0

    def outline(p: Tensor, last_p: Tensor, t: Tensor, last_t: Tensor) -> list[Tensor]:
        return [
            last_t.where(target_edge, last_p),
            t.where(target_edge, last_p),
            last_p.where(pred_edge, t),
            p.where(pred_edge, t),
        ]

    xs, ys = outline(px, last_px, tx, last_tx), outline(py, last_py, ty, last_ty)
    next_xs, next_ys = [*xs[1:], xs[0].roll(-1, 0)], [*ys[1:], ys[0].roll(-1, 0)]
    shoelace = [x0 * y1 - x1 * y0 for x0, y0, x1, y1 in zip(xs, ys, next_xs, next_ys, strict=True)]
    return sum(shoelace[1:], shoelace[0]).sum(0) / 8
