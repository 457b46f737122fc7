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
    """Labels anchors as positive, negative or ignored, as in section IV-C of the RRPN paper.

    An anchor is *aligned* with an object if their long sides differ in direction by at most ``max_angle``. It is
    positive if its IoU with an aligned object exceeds ``high``. Each object also makes its best aligned anchor
    positive, or the first of several that tie. Any other anchor is negative if its best IoU is under ``low``, or is
    over ``high`` with an object that is not aligned. The rest are ignored, and so is an anchor that is not finite.
    The anchors × objects matrix is never built.

    Args:
        anchors: Boxes of shape ``(N, 5)``, which all images share.
        gt: The objects, of shape ``(..., G, 5)``. Pad a batch with zeros, as an empty box matches nothing.
        high: The IoU above which an aligned anchor is positive.
        low: The IoU below which an anchor is negative.
        max_angle: The largest difference in direction of aligned boxes, in radians. From π/2 on, all are aligned.

    Returns:
        Two int64 arrays of shape ``(..., N)``. The first holds 1 for positive, 0 for negative and -1 for ignored. The
        second holds the index of the object that each anchor overlaps most, or -1 if it overlaps none. For a positive
        anchor, only aligned objects count.

    >>> anchors = torch.tensor([[0, 0, 8, 2, 0.0], [3, 0, 8, 2, 0.0], [50, 0, 8, 2, 0.0]])
    >>> match_anchors(anchors, torch.tensor([[0, 0, 8, 2, 0.05]]))
    (tensor([ 1, -1,  0]), tensor([ 0,  0, -1]))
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
