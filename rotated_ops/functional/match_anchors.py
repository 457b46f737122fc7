"""Labels anchors by the ground truth that they overlap."""

import math
from types import ModuleType

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.backends import Queue
from .._core.checks import (
    check_count,
    geometry_dtype,
    real_number,
)
from .._core.items import BOX
from .._core.registration import Operator, dense


def match_anchors(
    anchors: ArrayLike[Array],
    gt: ArrayLike[Array],
    *,
    high: float = 0.7,
    low: float = 0.3,
    max_angle: float = math.pi / 12,
) -> tuple[Array, Array]:
    """Labels anchors as in section IV-C of the RRPN paper, without building the anchors × gt matrix.

    An anchor is *aligned* with a gt if their long sides differ by at most ``max_angle``. It is positive if it overlaps
    an aligned gt by more than ``high``, or is the first of a gt's best-overlapping aligned anchors. Otherwise it is
    negative if its best IoU is under ``low``, or over ``high``. The rest, and anchors that are not finite, are ignored.

    Args:
        anchors: Shape ``(N, 5)``.
        gt: Shape ``(..., G, 5)``. Pad a batch with zeros: empty boxes match nothing. With no gt, all are negative.

    Returns:
        int64 labels (1 positive, 0 negative, -1 ignored) and gt indices, both of shape ``(..., N)``. The index is that
        of the best-overlapping gt, among the aligned ones for a positive anchor, or -1 if none overlaps.

    >>> match_anchors([[0, 0, 8, 2, 0.0], [3, 0, 8, 2, 0.0], [50, 0, 8, 2, 0.0]], [[0, 0, 8, 2, 0.05]])
    (array([ 1, -1,  0]), array([ 0,  0, -1]))
    """
    rule = real_number("high", high), real_number("low", low), real_number("max_angle", max_angle)
    tensors, any_tensor = to_tensors(anchors=(anchors, BOX), gt=(gt, BOX))
    labels, indices = match_anchors_op(*(tensor.detach() for tensor in tensors), *rule)
    return like_inputs(labels, any_tensor), like_inputs(indices, any_tensor)


def _allocate(anchors: Tensor, gt: Tensor, *_: float) -> tuple[Tensor, Tensor]:
    check_count("anchors", BOX.leading("anchors", anchors, "N")[0], "boxes")
    check_count("gt", BOX.leading("gt", gt, "..., G")[-1], "boxes")
    labels = anchors.new_empty((*gt.shape[:-2], anchors.shape[0]), dtype=torch.int64)
    return labels, torch.empty_like(labels)


def _run(kernels: ModuleType, queue: Queue, anchors: Tensor, gt: Tensor, *rule: float) -> tuple[Tensor, Tensor]:
    labels, indices = _allocate(anchors, gt)
    high, low, max_angle = rule
    if not 0 <= low <= high <= 1:
        raise ValueError(f"low, high: expected 0 <= low <= high <= 1, got {low} and {high}")
    if not max_angle >= 0:
        raise ValueError(f"max_angle: expected at least 0, got {max_angle}")
    dtype, limits = geometry_dtype(anchors=anchors, gt=gt), {"high": high, "low": low, "max_angle": max_angle}
    kernels.match_anchors(queue, dense(anchors, dtype), dense(gt, dtype), limits, labels, indices)
    return labels, indices


match_anchors_op = Operator(
    "match_anchors(Tensor anchors, Tensor gt, float high, float low, float max_angle) -> (Tensor, Tensor)",
    _run,
    _allocate,
)
