"""The operators behind link_text. Both give each segment the lowest index in its line."""

import math
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._checks import check_count, check_shape, geometry_dtype
from .backends import BOX, DTYPE_CODES, Queue
from .registration import define, dense


def _allocate(boxes: Tensor, *_: float) -> Tensor:
    check_shape("boxes", boxes, boxes.ndim == 2 and boxes.shape[1] == 5, "(N, 5)")
    check_count("boxes", boxes.shape[0], "boxes")
    return boxes.new_empty(boxes.shape[0], dtype=torch.int64)


def _check_limit(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name}: expected a number from {low:g} to {high:g}, got {value}")


def _link(kernels: ModuleType, kernel: Any, queue: Queue, inputs: list[Tensor], rule: Any) -> Tensor:
    roots, code = _allocate(inputs[0]), DTYPE_CODES[inputs[0].dtype]
    if count := len(roots):
        workspace = roots.new_empty(kernels.tree_workspace_bytes(queue, BOX, code, count), dtype=torch.uint8)
        kernel(
            queue, code, *(tensor.data_ptr() for tensor in inputs), count, rule, workspace.data_ptr(), roots.data_ptr()
        )
    return roots


def _link_lines(kernels: ModuleType, queue: Queue, segments: Tensor, *rule: float) -> Tensor:
    max_angle, max_height_ratio, max_offset, max_gap = rule
    _check_limit("max_angle", max_angle, 0, math.pi / 2)
    _check_limit("max_height_ratio", max_height_ratio, 1, math.inf)
    _check_limit("max_offset", max_offset, 0, 1000)
    _check_limit("max_gap", max_gap, 0, 1000)
    return _link(kernels, kernels.link_lines, queue, [dense(segments, geometry_dtype(boxes=segments))], rule)


def _copy(proposals: Tensor) -> Tensor:
    return proposals.to(geometry_dtype(boxes=proposals), memory_format=torch.contiguous_format, copy=True)


def _link_in_order(kernels: ModuleType, queue: Queue, proposals: Tensor, max_angle: float) -> tuple[Tensor, Tensor]:
    _allocate(proposals)
    _check_limit("max_angle", max_angle, 0, math.pi / 2)
    merged = _copy(proposals)
    x, y, h, w, _ = merged.unbind(1)
    side = torch.where((h > 0) & merged.isfinite().all(1), w, 0)
    squares = torch.stack([x, y, side, side, torch.zeros_like(side)], dim=1)
    return _link(kernels, kernels.link_in_order, queue, [squares, merged], max_angle), merged


link_lines = define(
    "link_lines(Tensor segments, float max_angle, float max_height_ratio, float max_offset, float max_gap) -> Tensor",
    _link_lines,
    _allocate,
)
link_in_order = define(
    "link_in_order(Tensor proposals, float max_angle) -> (Tensor, Tensor)",
    _link_in_order,
    lambda proposals, _: (_allocate(proposals), _copy(proposals)),
)
