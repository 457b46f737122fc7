"""The ways of writing one box as five numbers."""

import math
from numbers import Real
from typing import Any, Literal

import torch
from torch import Tensor

from .._core.angles import QUARTER_TURN, angle_of, cos_sin, length_of, turn_into
from .._core.arrays import Array, ArrayLike, Data, like_inputs, own_copy, to_boxes, write_back
from .._core.checks import (
    check_option,
    check_shape,
    geometry_dtype,
)
from .._core.items import BOX
from .._core.registration import is_plain_call
from ._kernels import by_kernel

Convention = Literal["xywha", "rrpn", "detectron2", "torchvision", "opencv", "mmrotate", "ultralytics"]
Form = Literal["le90", "le135", "oc", "oc_negative", "upright"]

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
        sides = length_of(x2 - x1, y2 - y1), length_of(x3 - x2, y3 - y2)
        return torch.stack([(x1 + x3) / 2, (y1 + y3) / 2, *sides, angle_of(x2 - x1, y2 - y1)], dim=-1)
    x, y, w, h, angle = convert(plain, src, "xywha").unbind(-1)
    if layout == "XYWHR":  # (x, y) is the box's own top left
        cos, sin = cos_sin(angle)
        x, y = x + (w * cos - h * sin) / 2, y + (w * sin + h * cos) / 2
    return torch.stack([x, y, w, h, angle], dim=-1)


def _flatten_rotated_rects(boxes: Any) -> Any:
    """OpenCV writes a box as ((cx, cy), (w, h), angle), or as an object with those three."""
    if hasattr(boxes, "center") and hasattr(boxes, "angle"):
        return [*boxes.center, *boxes.size, boxes.angle]
    if not isinstance(boxes, (tuple, list)) or not boxes or isinstance(boxes[0], Real):
        return boxes
    if len(boxes) == 3 and isinstance(boxes[2], Real) and not isinstance(boxes[1], Real):
        return [*boxes[0], *boxes[1], boxes[2]]
    return [_flatten_rotated_rects(box) for box in boxes]


def convert(boxes: ArrayLike[Array], src: Convention, dst: Convention) -> Array:
    """Rewrites boxes of shape ``(..., 5)`` from one library's convention in another's.

    Only ``"rrpn"`` has a range of angles as part of its definition, so only it is normalised.

    Args:
        boxes: The boxes, in the convention ``src``. ``"opencv"`` also takes what ``cv2.minAreaRect`` returns, or a
            list of those. ``"torchvision"`` also takes ``tv_tensors.BoundingBoxes`` in any rotated format, and gives a
            plain tensor. A plain tensor in that convention is read as ``CXCYWHR``.
        src: The convention that the boxes are in. ``"xywha"`` (ours), ``"mmrotate"`` and ``"ultralytics"`` use
            clockwise radians. ``"opencv"`` uses clockwise degrees. ``"detectron2"`` and ``"torchvision"`` use
            counter-clockwise degrees. ``"rrpn"`` is ``(x, y, h, w, θ)``, where h is the short side and θ is in
            counter-clockwise radians, in [-π/4, 3π/4).
        dst: The convention to write them in, which is one of the same names.

    >>> convert([[10, 20, 8, 2, 90.0]], "detectron2", "opencv")
    array([[ 10.,  20.,   8.,   2., -90.]])
    """
    check_option("src", src, _ANGLE_UNITS)
    check_option("dst", dst, _ANGLE_UNITS)
    given: Data = _flatten_rotated_rects(boxes) if src == "opencv" else boxes
    if hasattr(boxes, "canvas_size"):
        given, src = _unwrap_bounding_boxes(boxes, src), "xywha"
    tensor, any_tensor = to_boxes(given)
    tensor = own_copy(tensor)
    if dst == "rrpn" and abs(_ANGLE_UNITS[src]) == _DEGREE:
        tensor[..., 4] = tensor[..., 4].fmod(360)  # exact, unlike taking whole turns off in radians
    write_back(tensor, 4, tensor.select(-1, 4).mul_(_ANGLE_UNITS[src] / _ANGLE_UNITS[dst]))
    if "rrpn" in (src, dst):
        x, y, w, h, angle = tensor.unbind(-1)
        if src == "rrpn":
            w, h = h, w
        if dst == "rrpn":
            h, w, angle = _long_side_first(w, h, angle, -math.pi / 4)
        tensor = torch.stack([x, y, w, h, angle], dim=-1)
    return like_inputs(tensor, any_tensor)


# Where each form's range of angles starts, its length in quarter turns, and its sign. A range includes its start, so
# one that is to include its end is that of the negated angle. With a length of 2, w is the long side.
_FORMS = {
    "le90": (-QUARTER_TURN, 2, 1),
    "le135": (-math.pi / 4, 2, 1),
    "oc": (-QUARTER_TURN, 1, -1),
    "oc_negative": (-QUARTER_TURN, 1, 1),
    "upright": (-math.pi / 4, 1, 1),
}


def canonicalize(boxes: ArrayLike[Array], form: Form) -> Array:
    """Chooses one way to write each rectangle. Swapping w and h and adding a quarter turn gives the same rectangle.

    Args:
        boxes: Boxes of shape ``(..., 5)``. One that is in the form already comes back unchanged.
        form: ``"le90"`` makes w the long side, with the angle in [-π/2, π/2), and ``"le135"`` does so in
            [-π/4, 3π/4). The others take either side as w. ``"oc"`` has the angle in (0, π/2], as in mmrotate 0.x and
            OpenCV 4.5.1 to 4.12. ``"oc_negative"`` has it in [-π/2, 0), which mmrotate 1.x and OpenCV 5 use.
            ``"upright"`` has it in [-π/4, π/4), so that w is the side that is nearer to level, as text needs.

    >>> canonicalize(torch.tensor([0, 0, 2, 8, 2.0]), "le90")
    tensor([0.0000, 0.0000, 8.0000, 2.0000, 0.4292])
    """
    check_option("form", form, _FORMS)
    start, quarters, sign = _FORMS[form]
    tensor, any_tensor = to_boxes(boxes)
    if is_plain_call(tensor):
        rule = {"start": start, "quarters": quarters, "sign": sign}
        return like_inputs(by_kernel("canonicalize", tensor, BOX.fields, rule), any_tensor)
    x, y, w, h, angle = tensor.unbind(-1)
    if quarters == 2:
        w, h, angle = _long_side_first(w, h, angle, start)
    else:
        turned, added = turn_into(angle * sign, start, 1)
        swap = added % 2 == 1
        w, h, angle = torch.where(swap, h, w), torch.where(swap, w, h), turned * sign
    return like_inputs(torch.stack([x, y, w, h, angle], dim=-1), any_tensor)
