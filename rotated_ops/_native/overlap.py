"""The operator behind box_iou."""

from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_boxes, check_option, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient

MODES = ("iou", "iof", "ios")


def _allocate(a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    check_option("mode", mode, MODES)
    for name, boxes in (("a", a), ("b", b)):
        if aligned:
            check_boxes(name, boxes)
        else:
            check_shape(name, boxes, boxes.ndim >= 2 and boxes.shape[-1] == 5, "(..., N, 5)")
    own = -1 if aligned else -2
    batch, other = a.shape[:own], b.shape[:own]
    if batch or other:
        try:
            batch = torch.broadcast_tensors(a, b)[0].shape[:-1] if aligned else torch.broadcast_shapes(batch, other)
        except RuntimeError:
            raise ValueError(
                f"b: expected leading sizes that broadcast with {tuple(batch)} of a, got {tuple(other)}"
            ) from None
    shape = batch if aligned else (*batch, a.shape[-2], b.shape[-2])
    return a.new_empty(shape, dtype=geometry_dtype(a=a, b=b))


def _box_iou(kernels: ModuleType, queue: Queue, a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    out = _allocate(a, b, mode, aligned)
    if size := out.numel():
        dtype, shape = out.dtype, out.shape
        rows, columns = (1, 1) if aligned else shape[-2:]
        if size > rows * columns:
            batch = shape if aligned else shape[:-2]
            a, b = (boxes.expand(*batch, *boxes.shape[-1 if aligned else -2 :]) for boxes in (a, b))
        a, b = dense(a, dtype), dense(b, dtype)
        batches = size // (rows * columns)
        pointers = a.data_ptr(), b.data_ptr(), out.data_ptr()
        kernels.box_iou(queue, DTYPE_CODES[dtype], *pointers, batches, rows, columns, MODES.index(mode))
    return out


box_iou = define("box_iou(Tensor a, Tensor b, str mode, bool aligned) -> Tensor", _box_iou, _allocate)
refuse_gradient(box_iou, "box_iou has no gradient: detach its inputs")
