"""The ways of writing one box as five numbers."""

import math
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from .._core.angles import QUARTER_TURN, cos_sin, turn_into
from .._core.arrays import Array, ArrayLike, like_inputs, own_copy, to_boxes
from .._core.checks import (
    check_option,
    check_shape,
    geometry_dtype,
)

Convention = Literal["xywha", "rrpn", "detectron2", "torchvision", "opencv", "mmrotate", "ultralytics"]
Form = Literal["le90", "le135", "oc"]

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


def _unwrap_bounding_boxes(boxes: Any, src: Convention) -> Tensor:
    """torchvision's ``BoundingBoxes``, in any of their rotated formats, as plain boxes of ours."""
    if src != "torchvision":
        raise ValueError(f"src: expected 'torchvision' for BoundingBoxes, got {src!r}")
    layout, plain = boxes.format.name, boxes.as_subclass(Tensor)
    check_option("boxes.format", layout, ("CXCYWHR", "XYWHR", "XYXYXYXY"))
    if layout == "XYXYXYXY":
        check_shape("boxes", plain, plain.shape[-1:] == (8,), "(..., 8)")
        x1, y1, x2, y2, x3, y3, _, _ = plain.to(geometry_dtype(boxes=plain)).unbind(-1)
        sides = torch.hypot(x2 - x1, y2 - y1), torch.hypot(x3 - x2, y3 - y2)
        return torch.stack([(x1 + x3) / 2, (y1 + y3) / 2, *sides, torch.atan2(y2 - y1, x2 - x1)], dim=-1)
    x, y, w, h, angle = convert(plain, src, "xywha").unbind(-1)
    if layout == "XYWHR":  # (x, y) is the box's own top left
        cos, sin = cos_sin(angle)
        x, y = x + (w * cos - h * sin) / 2, y + (w * sin + h * cos) / 2
    return torch.stack([x, y, w, h, angle], dim=-1)


def convert(boxes: ArrayLike[Array], src: Convention, dst: Convention) -> Array:
    """Rewrites boxes of shape ``(..., 5)`` from one library's convention in another's.

    Only ``"rrpn"`` has a range of angles as part of its definition, so only it is normalised.

    Args:
        boxes: In the convention ``src``. With ``"torchvision"``, also ``tv_tensors.BoundingBoxes`` in any rotated
            format. The result is then a plain tensor. As a plain tensor, ``"torchvision"`` is ``CXCYWHR``.
        src: ``"xywha"`` (ours), ``"mmrotate"`` and ``"ultralytics"`` are clockwise radians. ``"opencv"`` is
            clockwise degrees. ``"detectron2"`` and ``"torchvision"`` are counter-clockwise degrees. ``"rrpn"`` is
            ``(x, y, h, w, θ)`` with h the short side, and θ counter-clockwise radians in [-π/4, 3π/4).
        dst: One of the same names.

    >>> convert([[10, 20, 8, 2, 90.0]], "detectron2", "opencv")
    array([[ 10.,  20.,   8.,   2., -90.]])
    """
    check_option("src", src, _ANGLE_UNITS)
    check_option("dst", dst, _ANGLE_UNITS)
    if hasattr(boxes, "canvas_size"):
        boxes, src = _unwrap_bounding_boxes(boxes, src), "xywha"
    tensor, any_tensor = to_boxes(boxes)
    tensor = own_copy(tensor)
    angle = tensor.select(-1, 4)
    if dst == "rrpn" and abs(_ANGLE_UNITS[src]) == _DEGREE:
        angle.fmod_(360)  # exact, unlike taking whole turns off in radians
    angle.mul_(_ANGLE_UNITS[src] / _ANGLE_UNITS[dst])
    if "rrpn" in (src, dst):
        x, y, w, h, angle = tensor.unbind(-1)
        if src == "rrpn":
            w, h = h, w
        if dst == "rrpn":
            h, w, angle = _long_side_first(w, h, angle, -math.pi / 4)
        tensor = torch.stack([x, y, w, h, angle], dim=-1)
    return like_inputs(tensor, any_tensor)


def canonicalize(boxes: ArrayLike[Array], form: Form) -> Array:
    """Rewrites boxes of shape ``(..., 5)`` in one of mmrotate's forms. The rectangles stay the same.

    Args:
        boxes: A box that has the form already is returned unchanged.
        form: ``"le90"`` is w ≥ h with the angle in [-π/2, π/2). ``"le135"`` is w ≥ h in [-π/4, 3π/4).
            ``"oc"`` has the angle in (0, π/2], with either side as w.

    >>> canonicalize([0, 0, 2, 8, 2.0], "le90").round(3)
    array([0.   , 0.   , 8.   , 2.   , 0.429])
    """
    check_option("form", form, get_args(Form))
    tensor, any_tensor = to_boxes(boxes)
    x, y, w, h, angle = tensor.unbind(-1)
    if form == "oc":
        mirrored, quarters = turn_into(-angle, -QUARTER_TURN, 1)
        swap = quarters % 2 == 1
        w, h, angle = torch.where(swap, h, w), torch.where(swap, w, h), -mirrored
    else:
        w, h, angle = _long_side_first(w, h, angle, -QUARTER_TURN if form == "le90" else -math.pi / 4)
    return like_inputs(torch.stack([x, y, w, h, angle], dim=-1), any_tensor)
