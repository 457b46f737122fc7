"""Angle arithmetic on float32 and float64 tensors."""

import math
from typing import Literal

import torch
from torch import Tensor

from .exportable import atan2, hypot

QUARTER_TURN = math.pi / 2


def cos_sin(angle: Tensor) -> tuple[Tensor, Tensor]:
    """As in the kernels, the number nearest to one, two or three quarter turns counts as exactly that."""
    plain = angle.detach()
    upright = (plain == torch.round(plain / QUARTER_TURN) * QUARTER_TURN) & (plain.abs() < 5)
    cos, sin = (value - (value - value.round()).detach().where(upright, 0) for value in (angle.cos(), angle.sin()))
    return cos, sin


def length_of(x: Tensor, y: Tensor) -> Tensor:
    """``hypot``, whose gradient at (0, 0) is 0 rather than NaN."""
    is_zero = (x == 0) & (y == 0)
    return hypot(x.masked_fill(is_zero, 1), y).masked_fill(is_zero, 0)


def angle_of(x: Tensor, y: Tensor) -> Tensor:
    """``atan2``, whose gradient at (0, 0) is 0 rather than NaN."""
    is_zero = (x == 0) & (y == 0)
    return atan2(y, x.masked_fill(is_zero, 1)).masked_fill(is_zero, 0)


def reduce_turns(angle: Tensor) -> Tensor:
    """The same direction within a turn or so of 0. Subtracting many rounded turns would add up their errors."""
    return torch.where(angle.abs() > 5, atan2(angle.sin(), angle.cos()), angle)


def turn_into(angle: Tensor, start: float, period: int, quarters: Tensor | Literal[0] = 0) -> tuple[Tensor, Tensor]:
    """Adds `quarters` quarter turns and then whole periods, to land in [start, start + period quarter turns).

    Returns the angle and the number of quarter turns added. An angle that needs none keeps its bits.
    """
    end = start + period * QUARTER_TURN
    angle = reduce_turns(angle)
    periods = torch.floor(((angle.detach() - start) / QUARTER_TURN + quarters) / period)
    in_place = (angle >= start) & (angle < end)
    if isinstance(quarters, Tensor):
        in_place = in_place & (quarters == 0)
    added = torch.where(in_place, 0, quarters - periods * period)
    # Taking the angle's own quarter turns out first keeps upright boxes exactly upright.
    own = torch.where(added == 0, 0, torch.round(angle.detach() / QUARTER_TURN))
    turned = (angle - own * QUARTER_TURN) + (own + added) * QUARTER_TURN
    # Rounding can leave the sum a last digit outside. Nudge its value, and leave its gradient alone.
    limits = torch.finfo(turned.dtype)
    last = turned.new_full((), end) - max(0.6 * limits.eps * abs(end), limits.tiny)  # ONNX has no nextafter
    bounds = turned.new_full((), start), last
    return turned.detach().clamp(*bounds) + (turned - turned.detach()), added


def nearest_spelling(w: Tensor, h: Tensor, angle: Tensor, reference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The sides of the same rectangle, written with the angle nearest to `reference`, and its turn from that."""
    turn = reduce_turns(angle) - reduce_turns(reference)
    quarters = torch.round(turn.detach() / QUARTER_TURN)
    swap = quarters % 2 == 1
    return torch.where(swap, h, w), torch.where(swap, w, h), turn - quarters * QUARTER_TURN


def long_side_gap(a: Tensor, b: Tensor) -> Tensor:
    """The angle between the long sides of two boxes, in [0, π/2]. Either side of a square is long."""
    turn = reduce_turns(a[..., 4]) - reduce_turns(b[..., 4])
    gap = (turn - torch.round(turn / math.pi) * math.pi).abs()
    shapes = torch.sign(a[..., 2] - a[..., 3]) * torch.sign(b[..., 2] - b[..., 3])
    crossed = (shapes < 0) | ((shapes == 0) & (gap > math.pi / 4))
    return torch.where(crossed, (QUARTER_TURN - gap).abs(), gap)
