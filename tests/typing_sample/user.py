"""A user's file, for type checkers. It is never run. A line that ends in `# wrong` must be reported, and no other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Parameter
from typing_extensions import assert_type

import rotated_ops as ops

Numpy = NDArray[Any]


def tensors_give_tensors(boxes: Tensor, scores: Tensor, weights: Parameter) -> None:
    assert_type(ops.box_iou(boxes, boxes), Tensor)
    assert_type(ops.box_iou(a=weights, b=boxes, mode="iof"), Tensor)
    assert_type(ops.nms(boxes, scores, 0.5, labels=None), Tensor)
    assert_type(ops.soft_nms(boxes, scores), tuple[Tensor, Tensor])
    assert_type(ops.fuse_boxes(boxes, scores, 0.5).boxes, Tensor)
    assert_type(ops.link_text(boxes).groups, Tensor)
    assert_type(ops.crop(boxes, boxes, 32, 100), Tensor)
    assert_type(ops.losses.giou_loss(boxes, boxes, "mean"), Tensor)
    assert_type(ops.BoxCoder().decode(boxes, boxes), Tensor)


def arrays_and_lists_give_arrays(boxes: NDArray[np.float32]) -> None:
    assert_type(ops.box_iou(boxes, boxes), Numpy)
    assert_type(ops.nms(boxes, [0.9, 0.8], 0.5), Numpy)
    assert_type(ops.area([[0, 0, 4, 2, 0.0]]), Numpy)
    assert_type(ops.link_text(boxes).boxes, Numpy)
    assert_type(ops.crop(boxes, boxes, 32), tuple[Numpy, Numpy])


def one_tensor_is_enough(tensor: Tensor, array: NDArray[np.float64]) -> None:
    assert_type(ops.box_iou(array, tensor), Tensor)
    assert_type(ops.box_iou(tensor, [[0, 0, 4, 2, 0.0]]), Tensor)
    assert_type(ops.rotate(tensor, 0.3, (5, 5)), Tensor)
    assert_type(ops.rroi_align(tensor, array, 7), Tensor)


def mistakes(boxes: Tensor) -> None:
    ops.box_iou(boxes, boxes).nonsense()  # wrong
    ops.box_iou(boxes, boxes, mode="giou")  # wrong
    ops.nmss(boxes, boxes, 0.5)  # wrong
    ops.canonicalize(boxes, "le45")  # wrong
    ops.convert(boxes, "xywha", "open-cv")  # wrong
    ops.losses.iou_loss(boxes, boxes, reduction="avg")  # wrong
    ops.nn.RRoIPool(7, method="max")  # wrong
    ops.metrics.evaluat({}, {})  # wrong
    ops.area(None)  # wrong
