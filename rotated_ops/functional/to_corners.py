"""From boxes to their corners."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._core.angles import cos_sin
from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    geometry_dtype,
)
from .._core.items import BOX, QUAD
from .._core.registration import Operator, dense


def to_corners(boxes: ArrayLike[Array]) -> Array:
    """The four corners of each box. Differentiable.

    Args:
        boxes: Boxes of shape ``(..., 5)``.

    Returns:
        ``(x, y)`` of shape ``(..., 4, 2)``. They run clockwise on screen, from the corner that is at the top left when
        the angle is 0.

    >>> to_corners(torch.tensor([5, 5, 4, 2, 0.0])).tolist()
    [[3.0, 4.0], [7.0, 4.0], [7.0, 6.0], [3.0, 6.0]]
    """
    (tensor,), any_tensor = to_tensors(boxes=(boxes, BOX))
    return like_inputs(to_corners_op(tensor), any_tensor)


def _allocate(boxes: Tensor) -> Tensor:
    return boxes.new_empty((*BOX.leading("boxes", boxes), *QUAD.fields), dtype=geometry_dtype(boxes=boxes))


def _run(kernels: ModuleType, queue: Queue, boxes: Tensor) -> Tensor:
    out = _allocate(boxes)
    kernels.to_corners(queue, dense(boxes, out.dtype), out)
    return out


def _backward(ctx: Any, grad: Tensor) -> Tensor:
    _, _, w, h, angle = ctx.saved_tensors[0].to(grad.dtype).unbind(-1)
    cos, sin = cos_sin(angle)
    a, b, c, d = grad.unbind(-2)
    (wx, wy), (hx, hy) = (((b + c) - (a + d)) / 2).unbind(-1), (((c + d) - (a + b)) / 2).unbind(-1)
    by_angle = w * (wy * cos - wx * sin) - h * (hx * cos + hy * sin)
    return torch.stack([*((a + b) + (c + d)).unbind(-1), wx * cos + wy * sin, hy * cos - hx * sin, by_angle], dim=-1)


to_corners_op = Operator("to_corners(Tensor boxes) -> Tensor", _run, _allocate)
to_corners_op.set_gradient(_backward, lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
