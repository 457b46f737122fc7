"""mmcv's arguments as ours."""

import torch
from torch import Tensor

from ..._core.checks import check_shape


def as_boxes(boxes: Tensor, clockwise: bool) -> Tensor:
    boxes = boxes.detach()
    return boxes if clockwise else torch.cat([boxes[..., :4], -boxes[..., 4:]], dim=-1)


def as_points(name: str, rows: Tensor, count: int = 4) -> Tensor:
    check_shape(name, rows, rows.ndim == 2 and rows.shape[1] == 2 * count, f"(N, {2 * count})")
    return rows.detach().reshape(rows.shape[0], count, 2)


def without_scores(rows: Tensor, fields: int) -> Tensor:
    """mmcv reads only a row's first fields, and mmrotate's evaluation leaves each detection's score after them."""
    return rows[:, :fields] if rows.ndim == 2 and rows.shape[1] == fields + 1 else rows
