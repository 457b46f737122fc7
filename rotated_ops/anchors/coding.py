"""Boxes as offsets from anchors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.angles import cos_sin, nearest_spelling
from .._core.arrays import Array, ArrayLike, like_inputs, to_box_pairs
from .._core.checks import positive_number, real_number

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
        if len([positive_number("weights", weight) for weight in self.weights]) != 5:
            raise ValueError(f"weights: expected five numbers, got {self.weights}")

    def encode(self, boxes: ArrayLike[Array], anchors: ArrayLike[Array]) -> Array:
        """The deltas to the spelling of each box whose angle is nearest its anchor's, so dangle is within ±π/4."""
        (x, y, w, h, angle), (ax, ay, aw, ah, anchor_angle), any_tensor = _fields("boxes", boxes, anchors)
        dx, dy = x - ax, y - ay
        if self.along_anchor:
            cos, sin = cos_sin(anchor_angle)
            dx, dy = dx * cos + dy * sin, dy * cos - dx * sin
        w, h, turn = nearest_spelling(w, h, angle, anchor_angle)
        # Empty boxes and anchors, such as padding, get finite deltas.
        w, h, aw, ah = (torch.where(side < _SLIVER, _SLIVER, side) for side in (w, h, aw, ah))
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


_SLIVER = 1e-30


def _fields(
    name: str, values: ArrayLike[Array], anchors: ArrayLike[Array]
) -> tuple[Sequence[Tensor], Sequence[Tensor], bool]:
    first, second, any_tensor = to_box_pairs(**{name: values, "anchors": anchors})
    return first.unbind(-1), second.unbind(-1), any_tensor
