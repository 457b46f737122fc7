"""The operator behind to_corners."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._angles import cos_sin
from .._checks import check_boxes, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, set_gradient


def _allocate(boxes: Tensor) -> Tensor:
    check_boxes("boxes", boxes)
    return boxes.new_empty((*boxes.shape[:-1], 4, 2), dtype=geometry_dtype(boxes=boxes))


def _to_corners(kernels: ModuleType, queue: Queue, boxes: Tensor) -> Tensor:
    out = _allocate(boxes)
    boxes = dense(boxes, out.dtype)
    kernels.to_corners(queue, DTYPE_CODES[out.dtype], boxes.data_ptr(), out.data_ptr(), out.numel() // 8)
    return out


def _backward(ctx: Any, grad: Tensor) -> Tensor:
    _, _, w, h, angle = ctx.saved_tensors[0].to(grad.dtype).unbind(-1)
    cos, sin = cos_sin(angle)
    a, b, c, d = grad.unbind(-2)
    (wx, wy), (hx, hy) = (((b + c) - (a + d)) / 2).unbind(-1), (((c + d) - (a + b)) / 2).unbind(-1)
    by_angle = w * (wy * cos - wx * sin) - h * (hx * cos + hy * sin)
    return torch.stack([*((a + b) + (c + d)).unbind(-1), wx * cos + wy * sin, hy * cos - hx * sin, by_angle], dim=-1)


to_corners = define("to_corners(Tensor boxes) -> Tensor", _to_corners, _allocate)
set_gradient(to_corners, _backward, lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
