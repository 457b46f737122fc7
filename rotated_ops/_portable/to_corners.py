"""to_corners."""

import torch
from torch import Tensor

from .._core.angles import cos_sin
from ..functional.to_corners import to_corners_op


def to_corners(boxes: Tensor) -> Tensor:
    x, y, w, h, angle = boxes.to(to_corners_op.fake(boxes).dtype).unbind(-1)
    c, s = (value * 0.5 for value in cos_sin(angle))
    wx, wy, hx, hy = w * c, w * s, -h * s, h * c
    xs = x - (wx + hx), x + (wx - hx), x + (wx + hx), x - (wx - hx)
    ys = y - (wy + hy), y + (wy - hy), y + (wy + hy), y - (wy - hy)
    return torch.stack([torch.stack(xs, -1), torch.stack(ys, -1)], -1)
