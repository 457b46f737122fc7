"""The operator behind match_anchors."""

from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_count, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense


def _allocate(anchors: Tensor, gt: Tensor, *_: float) -> tuple[Tensor, Tensor]:
    check_shape("anchors", anchors, anchors.ndim == 2 and anchors.shape[1] == 5, "(N, 5)")
    check_shape("gt", gt, gt.ndim >= 2 and gt.shape[-1] == 5, "(..., G, 5)")
    check_count("anchors", anchors.shape[0], "boxes")
    check_count("gt", gt.shape[-2], "boxes")
    labels = anchors.new_empty((*gt.shape[:-2], anchors.shape[0]), dtype=torch.int64)
    return labels, torch.empty_like(labels)


def _match_anchors(
    kernels: ModuleType, queue: Queue, anchors: Tensor, gt: Tensor, *rule: float
) -> tuple[Tensor, Tensor]:
    labels, indices = _allocate(anchors, gt)
    high, low, max_angle = rule
    if not 0 <= low <= high <= 1:
        raise ValueError(f"low, high: expected 0 <= low <= high <= 1, got {low} and {high}")
    if not max_angle >= 0:
        raise ValueError(f"max_angle: expected at least 0, got {max_angle}")
    dtype, count, gt_count, images = (
        geometry_dtype(anchors=anchors, gt=gt),
        len(anchors),
        gt.shape[-2],
        gt.shape[:-2].numel(),
    )
    anchors, gt, code = dense(anchors, dtype), dense(gt, dtype), DTYPE_CODES[dtype]
    workspace = anchors.new_empty(kernels.match_workspace_bytes(code, count, gt_count), dtype=torch.uint8)
    for truth, *outputs in zip(
        gt.view(images, gt_count, 5), labels.view(images, count), indices.view(images, count), strict=True
    ):
        buffers = (tensor.data_ptr() for tensor in (workspace, *outputs))
        kernels.match_anchors(queue, code, anchors.data_ptr(), count, truth.data_ptr(), gt_count, rule, *buffers)
    return labels, indices


match_anchors = define(
    "match_anchors(Tensor anchors, Tensor gt, float high, float low, float max_angle) -> (Tensor, Tensor)",
    _match_anchors,
    _allocate,
)
