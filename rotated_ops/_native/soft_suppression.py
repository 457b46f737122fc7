"""The operator behind soft_nms."""

import math
from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_option, geometry_dtype, positive_number
from .backends import BOX, DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient
from .suppression import allocate_kept, check_detections, check_threshold, fake_kept, label_codes

DECAYS = ("linear", "gaussian")


def _soft_nms(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    method: str,
    sigma: float,
    min_score: float,
    max_output: int | None,
) -> tuple[Tensor, Tensor]:
    check_detections(boxes, scores, labels)
    check_threshold(threshold)
    check_option("method", method, DECAYS)
    if not 0 <= min_score < math.inf:
        raise ValueError(f"min_score: expected a finite number of at least 0, got {min_score}")
    rule = method == "gaussian", threshold, positive_number("sigma", sigma), min_score
    dtype = geometry_dtype(boxes=boxes, scores=scores)
    keep, kept = allocate_kept(boxes, max_output)
    kept_scores = torch.empty_like(keep, dtype=dtype)
    if not len(keep):
        return keep, kept_scores
    boxes, scores, labels, code = dense(boxes, dtype), dense(scores, dtype), label_codes(labels), DTYPE_CODES[dtype]
    workspace = boxes.new_empty(kernels.tree_workspace_bytes(queue, BOX, code, len(boxes)), dtype=torch.uint8)
    inputs = boxes.data_ptr(), scores.data_ptr(), 0 if labels is None else labels.data_ptr(), len(boxes)
    outputs = (tensor.data_ptr() for tensor in (workspace, keep, kept_scores, kept))
    kernels.soft_nms(queue, code, *inputs, rule, len(keep), *outputs)
    count = int(kept)
    return keep.resize_(count), kept_scores.resize_(count)


def _fake(boxes: Tensor, scores: Tensor, labels: Tensor | None, *_: object) -> tuple[Tensor, Tensor]:
    keep = fake_kept(boxes, scores, labels)
    return keep, torch.empty_like(keep, dtype=geometry_dtype(boxes=boxes, scores=scores))


soft_nms = define(
    "soft_nms(Tensor boxes, Tensor scores, Tensor? labels, float threshold, str method, float sigma,"
    " float min_score, SymInt? max_output) -> (Tensor, Tensor)",
    _soft_nms,
    _fake,
)
refuse_gradient(soft_nms, "soft_nms has no gradient: detach the boxes and scores")
