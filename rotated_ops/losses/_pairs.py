"""What the box losses share: their arguments, their reduction, and a frame to compare two boxes in."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .._arrays import Array, ArrayLike, like_inputs, to_box_pairs
from .._checks import check_option


def reduce(losses: Tensor, reduction: str) -> Tensor:
    check_option("reduction", reduction, ("none", "mean", "sum"))
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.numel() else losses.sum()


def apply(loss: Callable[[Tensor, Tensor], Tensor], pred: ArrayLike, target: ArrayLike, reduction: str) -> Array:
    first, second, any_tensor = to_box_pairs(pred=pred, target=target)
    return like_inputs(reduce(loss(first, second), reduction), any_tensor)


class Pair(NamedTuple):
    """Two boxes seen from the target's centre and axes, in units of their longest side. No side is below 0."""

    x: Tensor
    y: Tensor
    cos: Tensor
    sin: Tensor
    w: Tensor
    h: Tensor
    target_w: Tensor
    target_h: Tensor
    unit: Tensor
    empty: Tensor  # either box
    poison: Tensor  # NaN if either is not finite, otherwise 0


def relate(pred: Tensor, target: Tensor, thinnest: float = 0) -> Pair:
    x, y, w, h, angle = pred.unbind(-1)
    target_x, target_y, target_w, target_h, target_angle = target.unbind(-1)
    longest = w.maximum(h).maximum(target_w.maximum(target_h)).detach()
    unit = torch.where(longest > 0, longest, 1)
    dx, dy = (x - target_x) / unit, (y - target_y) / unit
    cos, sin, turn = target_angle.cos(), target_angle.sin(), angle - target_angle
    sides = ((side / unit).clamp(min=thinnest) for side in (w, h, target_w, target_h))
    empty = w.minimum(h).minimum(target_w.minimum(target_h)) <= 0
    poison = torch.where(pred.isfinite().all(-1) & target.isfinite().all(-1), 0, torch.nan)
    return Pair(dx * cos + dy * sin, dy * cos - dx * sin, turn.cos(), turn.sin(), *sides, unit, empty, poison)  # type: ignore[call-arg]
