"""Rotated boxes as offsets from upright anchors."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .._core.angles import QUARTER_TURN, cos_sin, turn_into
from .._core.arrays import Array, ArrayLike, like_inputs
from .._core.checks import positive_number
from .._core.items import BOX, Item
from .coding import MAX_LOG_SCALE, at_least_a_sliver, check_weights, split_fields

_DELTAS = Item((6,))


@dataclass(frozen=True)
class MidpointCoder:
    """Oriented R-CNN's six deltas ``(dx, dy, dw, dh, da, db)``, which need no angle. Differentiable.

    The first four lead from the anchor to the box's upright bounds. ``da`` is how far the box's top corner lies to the
    right of the middle, as a share of the bounds' width, and ``db`` is how far its right corner lies below the middle,
    as a share of their height. An upright box has 0.5 for both.

    Anchors are boxes of shape ``(..., 5)``, of which a turned one counts as its upright bounds. :func:`from_xyxy`
    converts mmdet's. The leading dimensions of each method's arguments broadcast.

    Args:
        weights: Multiply the six deltas. They are the reciprocals of mmrotate's ``target_stds``.
        max_log_scale: ``decode`` clamps dw and dh to within this of 0.

    >>> diamond, anchor = torch.tensor([10, 10, 8**0.5, 8**0.5, torch.pi / 4]), torch.tensor([9.0, 10, 4, 2, 0])
    >>> MidpointCoder().encode(diamond, anchor).round(decimals=2).abs()
    tensor([0.2500, 0.0000, 0.0000, 0.6900, 0.0000, 0.0000])
    """

    weights: Sequence[float] = (1.0, 1.0, 1.0, 1.0, 1.0, 1.0)
    max_log_scale: float = MAX_LOG_SCALE

    def __post_init__(self) -> None:
        positive_number("max_log_scale", self.max_log_scale)
        check_weights(self.weights, *_DELTAS.fields)

    def encode(self, boxes: ArrayLike[Array], anchors: ArrayLike[Array]) -> Array:
        """The deltas, of shape ``(..., 6)``, from the anchors to boxes of shape ``(..., 5)``."""
        (x, y, w, h, angle), anchor, any_tensor = split_fields(boxes=(boxes, BOX), anchors=(anchors, BOX))
        anchor_x, anchor_y, anchor_w, anchor_h = _upright(*anchor)
        (cos, sin), w, h = cos_sin(angle), at_least_a_sliver(w), at_least_a_sliver(h)
        mirror, cos, sin = torch.where(cos * sin < 0, -1, 1), cos.abs(), sin.abs()
        width, height = w * cos + h * sin, w * sin + h * cos
        top, right = mirror * (h * sin - w * cos) / (2 * width), mirror * (w * sin - h * cos) / (2 * height)
        # A hair's turn takes an upright box from (0.5, 0.5) to (-0.5, -0.5). So, as in mmrotate, one within 0.1 of
        # upright counts as upright, but here only if that is small for the box.
        tilt = w.maximum(h) * cos.minimum(sin)
        upright = (tilt <= (w.minimum(h) / 100).clamp(max=0.1)) & (top + right < 0)
        deltas = (
            (x - anchor_x) / anchor_w,
            (y - anchor_y) / anchor_h,
            (width / anchor_w).log(),
            (height / anchor_h).log(),
            torch.where(upright, 0.5, top),
            torch.where(upright, 0.5, right),
        )
        weighted = (delta * weight for delta, weight in zip(deltas, self.weights, strict=True))
        return like_inputs(torch.stack(torch.broadcast_tensors(*weighted), dim=-1), any_tensor)

    def decode(self, deltas: ArrayLike[Array], anchors: ArrayLike[Array]) -> Array:
        """The boxes, in ``"le90"`` form, that deltas of shape ``(..., 6)`` stand for.

        Predicted deltas give a parallelogram, whose shorter diagonal is stretched to make it a rectangle.
        """
        fields, anchor, any_tensor = split_fields(deltas=(deltas, _DELTAS), anchors=(anchors, BOX))
        anchor_x, anchor_y, anchor_w, anchor_h = _upright(*anchor)
        dx, dy, dw, dh, da, db = (field / weight for field, weight in zip(fields, self.weights, strict=True))
        limits = -self.max_log_scale, self.max_log_scale
        width, height = anchor_w * dw.clamp(*limits).exp(), anchor_h * dh.clamp(*limits).exp()
        top, right = (da.clamp(-0.5, 0.5) * width, -height / 2), (width / 2, db.clamp(-0.5, 0.5) * height)
        # Both corners go on the circle through the farther one. The sides are then chords of it.
        radius = _length(*top).maximum(_length(*right))
        top_angle, right_angle = torch.atan2(top[1], top[0]), torch.atan2(right[1], right[0])
        half_arc, middle = (right_angle - top_angle) / 2, (right_angle + top_angle) / 2
        along, across = 2 * radius * half_arc.cos(), 2 * radius * half_arc.sin()
        angle, _ = turn_into(torch.where(along < across, middle + QUARTER_TURN, middle), -QUARTER_TURN, 2)
        box = anchor_x + dx * anchor_w, anchor_y + dy * anchor_h, along.maximum(across), along.minimum(across), angle
        return like_inputs(torch.stack(box, dim=-1), any_tensor)


def _upright(x: Tensor, y: Tensor, w: Tensor, h: Tensor, angle: Tensor) -> tuple[Tensor, ...]:
    cos, sin = (value.abs() for value in cos_sin(angle))
    return x, y, at_least_a_sliver(w * cos + h * sin), at_least_a_sliver(w * sin + h * cos)


def _length(x: Tensor, y: Tensor) -> Tensor:
    return (x * x + y * y).sqrt()  # ONNX has no hypot
