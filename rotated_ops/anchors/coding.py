"""Boxes as offsets from anchors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._core.angles import cos_sin, nearest_spelling
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import broadcast_batch, geometry_dtype, positive_number, real_number
from .._core.items import BOX, Item

# A side may grow 62-fold, from 16 to 1,000 pixels. An untrained head would otherwise overflow exp.
MAX_LOG_SCALE = math.log(1000 / 16)


@dataclass(frozen=True)
class BoxCoder:
    """The RRPN paper's equations 8 and 9, in the order ``(dx, dy, dw, dh, dangle)``. Differentiable.

    Both methods take arguments of shape ``(..., 5)``, which broadcast.

    Args:
        weights: Multiply the five deltas.
        along_anchor: Measure the centre's offset along the anchor's own axes, not the image's. The deltas then stay
            the same when the scene turns.
        max_log_scale: ``decode`` clamps dw and dh to at most this.

    >>> coder, anchor = BoxCoder(), [10, 10, 8, 2, 0.0]
    >>> coder.encode([12, 11, 2, 8, math.pi / 2 + 0.1], anchor).round(2)
    array([0.25, 0.5 , 0.  , 0.  , 0.1 ])
    """

    weights: Sequence[float] = (1.0, 1.0, 1.0, 1.0, 1.0)
    along_anchor: bool = False
    max_log_scale: float = MAX_LOG_SCALE

    def __post_init__(self) -> None:
        real_number("max_log_scale", self.max_log_scale)
        check_weights(self.weights, *BOX.fields)

    def encode(self, boxes: ArrayLike[Array], anchors: ArrayLike[Array]) -> Array:
        """The deltas to the spelling of each box whose angle is nearest its anchor's, so dangle is within ±π/4."""
        (x, y, w, h, angle), (ax, ay, aw, ah, anchor_angle), any_tensor = _fields("boxes", boxes, anchors)
        dx, dy = x - ax, y - ay
        if self.along_anchor:
            cos, sin = cos_sin(anchor_angle)
            dx, dy = dx * cos + dy * sin, dy * cos - dx * sin
        w, h, turn = nearest_spelling(w, h, angle, anchor_angle)
        w, h, aw, ah = map(at_least_a_sliver, (w, h, aw, ah))
        deltas = dx / aw, dy / ah, (w / aw).log(), (h / ah).log(), turn
        return like_inputs(torch.stack([d * k for d, k in zip(deltas, self.weights, strict=True)], dim=-1), any_tensor)

    def decode(self, deltas: ArrayLike[Array], anchors: ArrayLike[Array]) -> Array:
        """The boxes that the deltas stand for."""
        fields, (ax, ay, aw, ah, anchor_angle), any_tensor = _fields("deltas", deltas, anchors)
        dx, dy, dw, dh, turn = (field / weight for field, weight in zip(fields, self.weights, strict=True))
        dx, dy = dx * aw, dy * ah
        if self.along_anchor:
            cos, sin = cos_sin(anchor_angle)
            dx, dy = dx * cos - dy * sin, dx * sin + dy * cos
        w, h = aw * dw.clamp(max=self.max_log_scale).exp(), ah * dh.clamp(max=self.max_log_scale).exp()
        return like_inputs(torch.stack([ax + dx, ay + dy, w, h, anchor_angle + turn], dim=-1), any_tensor)


def at_least_a_sliver(side: Tensor) -> Tensor:
    """Empty boxes and anchors, such as padding, get finite deltas."""
    return torch.where(side < 1e-30, 1e-30, side)


def check_weights(weights: Sequence[float], count: int) -> None:
    if len([positive_number("weights", weight) for weight in weights]) != count:
        raise ValueError(f"weights: expected {count} numbers, got {weights}")


def split_fields(**two: tuple[Any, Item]) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...], bool]:
    """The columns of two arrays whose leading sizes broadcast, and whether either was a tensor."""
    (first, second), any_tensor = to_tensors(**two)
    (name, (_, item)), (other_name, (_, other_item)) = two.items()
    broadcast_batch(name, item.leading(name, first), other_name, other_item.leading(other_name, second))
    dtype = geometry_dtype(**{name: first, other_name: second})
    return first.to(dtype).unbind(-1), second.to(dtype).unbind(-1), any_tensor


def _fields(name: str, values: Any, anchors: Any) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...], bool]:
    return split_fields(**{name: (values, BOX), "anchors": (anchors, BOX)})
