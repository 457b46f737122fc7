"""The ways of writing one box as five numbers."""

import math

import torch
from torch import Tensor

from ._angles import QUARTER_TURN, turn_into
from ._arrays import Array, ArrayLike, like_inputs, to_boxes
from ._checks import check_option

_DEGREE = math.pi / 180

# Each convention's unit of angle, in our clockwise radians.
_ANGLE_UNITS = {
    "xywha": 1.0,
    "rrpn": -1.0,
    "detectron2": -_DEGREE,
    "torchvision": -_DEGREE,
    "opencv": _DEGREE,
    "mmrotate": 1.0,
    "ultralytics": 1.0,
}


def _long_side_first(w: Tensor, h: Tensor, angle: Tensor, start: float) -> tuple[Tensor, Tensor, Tensor]:
    swap = w < h
    angle, _ = turn_into(angle, start, 2, swap.to(angle.dtype))
    return torch.where(swap, h, w), torch.where(swap, w, h), angle


def convert(boxes: ArrayLike, src: str, dst: str) -> Array:
    """Rewrites boxes of shape ``(..., 5)`` from one library's convention in another's.

    Only ``"rrpn"`` has a range of angles as part of its definition, so only it is normalised.

    Args:
        boxes: In the convention ``src``.
        src: ``"xywha"`` (ours), ``"mmrotate"`` and ``"ultralytics"`` are clockwise radians. ``"opencv"`` is
            clockwise degrees. ``"detectron2"`` and ``"torchvision"`` are counter-clockwise degrees. ``"rrpn"`` is
            ``(x, y, h, w, θ)`` with h the short side, and θ counter-clockwise radians in [-π/4, 3π/4).
        dst: One of the same names.

    >>> convert([[10, 20, 8, 2, 90.0]], "detectron2", "opencv")
    array([[ 10.,  20.,   8.,   2., -90.]])
    """
    check_option("src", src, _ANGLE_UNITS)
    check_option("dst", dst, _ANGLE_UNITS)
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    if src == "rrpn":
        w, h = h, w
    angle = angle * (_ANGLE_UNITS[src] / _ANGLE_UNITS[dst]) + 0.0  # the sum turns -0 into 0
    if dst == "rrpn":
        h, w, angle = _long_side_first(w, h, angle, -math.pi / 4)
    return like_inputs(torch.stack([x, y, w, h, angle], dim=-1), any_tensor)


def canonicalize(boxes: ArrayLike, form: str) -> Array:
    """Rewrites boxes of shape ``(..., 5)`` in one of mmrotate's forms. The rectangles stay the same.

    Args:
        boxes: A box that has the form already is returned unchanged.
        form: ``"le90"`` is w ≥ h with the angle in [-π/2, π/2). ``"le135"`` is w ≥ h in [-π/4, 3π/4).
            ``"oc"`` has the angle in (0, π/2], with either side as w.

    >>> canonicalize([0, 0, 2, 8, 2.0], "le90").round(3)
    array([0.   , 0.   , 8.   , 2.   , 0.429])
    """
    check_option("form", form, ("le90", "le135", "oc"))
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    if form == "oc":
        mirrored, quarters = turn_into(-angle, -QUARTER_TURN, 1)
        swap = quarters % 2 == 1
        w, h, angle = torch.where(swap, h, w), torch.where(swap, w, h), -mirrored
    else:
        w, h, angle = _long_side_first(w, h, angle, -QUARTER_TURN if form == "le90" else -math.pi / 4)
    return like_inputs(torch.stack([x, y, w, h, angle], dim=-1), any_tensor)
