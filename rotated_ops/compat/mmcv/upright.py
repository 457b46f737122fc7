"""The upright ops of mmcv that rotated detectors also call, from torchvision, which loads on first use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._core.checks import check_option

Size = int | Sequence[int]


def nms(
    boxes: Any,
    scores: Any,
    iou_threshold: float,
    offset: int = 0,
    score_threshold: float = 0,
    max_num: int = -1,
    *,
    labels: Tensor | None = None,
) -> tuple[Any, Any]:
    from torchvision import ops

    is_array = isinstance(boxes, np.ndarray)
    boxes, scores = torch.as_tensor(boxes), torch.as_tensor(scores)
    passed = scores > score_threshold if score_threshold > 0 else torch.ones_like(scores, dtype=torch.bool)
    indices = passed.nonzero()[:, 0]
    dtype = torch.promote_types(boxes.dtype, torch.float32)
    inputs = boxes[indices].to(dtype) + boxes.new_tensor([0, 0, offset, offset]), scores[indices].to(dtype)
    order = (
        ops.nms(*inputs, iou_threshold) if labels is None else ops.batched_nms(*inputs, labels[indices], iou_threshold)
    )
    keep = indices[order[:max_num] if max_num > 0 else order]
    kept = torch.cat([boxes[keep], scores[keep, None]], dim=1)
    return (kept.numpy(), keep.numpy()) if is_array else (kept, keep)


def roi_align(
    input: Tensor,
    rois: Tensor,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = "avg",
    aligned: bool = True,
) -> Any:
    from torchvision import ops

    if pool_mode != "avg":
        raise NotImplementedError(f"roi_align with pool_mode={pool_mode!r} needs a compiled mmcv")
    return ops.roi_align(input, rois.to(input.dtype), output_size, spatial_scale, sampling_ratio, aligned)


def roi_pool(input: Tensor, rois: Tensor, output_size: Size, spatial_scale: float = 1.0) -> Any:
    from torchvision import ops

    # torchvision rounds a RoI before it cuts the bins, and mmcv does not. So each of mmcv's bins is pooled as a RoI.
    height, width = (output_size, output_size) if isinstance(output_size, int) else output_size
    images, x1, y1, x2, y2 = rois.detach().float()[:, None, None].unbind(-1)

    def cells(start: Tensor, last: Tensor, bins: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        start, size = start * spatial_scale, ((last + 1) * spatial_scale - start * spatial_scale) / count
        return (bins * size + start).floor(), ((bins + 1) * size + start).ceil() - 1, size > 0

    left, right, has_width = cells(x1, x2, torch.arange(width, device=rois.device), width)
    top, bottom, has_height = cells(y1, y2, torch.arange(height, device=rois.device)[:, None], height)
    bins = torch.stack(torch.broadcast_tensors(images, left, top, right, bottom), dim=-1)
    pooled = ops.roi_pool(input, bins.view(-1, 5).to(input.dtype), 1).view(len(rois), height, width, input.shape[1])
    return pooled.where((has_width & has_height)[..., None], 0).permute(0, 3, 1, 2).contiguous()


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Size = 1,
    padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    deform_groups: int = 1,
    bias: bool = False,
    im2col_step: int = 32,
) -> Any:
    return modulated_deform_conv2d(input, offset, None, weight, None, stride, padding, dilation)


def modulated_deform_conv2d(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    deform_groups: int = 1,
) -> Any:
    from torchvision import ops

    # torchvision reads the groups from the shapes. As in mmcv, the offsets decide the dtype.
    cast = [None if tensor is None else tensor.to(offset.dtype) for tensor in (input, weight, bias, mask)]
    return ops.deform_conv2d(cast[0], offset, cast[1], cast[2], stride, padding, dilation, cast[3])


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Any:
    """mmdet calls this only on CUDA. A ``target`` past the last class is background."""
    from torchvision import ops

    check_option("reduction", reduction, ("none", "mean", "sum"))
    is_class = target[:, None] == torch.arange(input.shape[1], device=input.device)
    losses = ops.sigmoid_focal_loss(input, is_class.to(input.dtype), alpha, gamma)
    if weight is not None:
        losses = losses * weight[target, None]
    if reduction == "none":
        return losses
    return losses.sum() / len(input) if reduction == "mean" else losses.sum()
