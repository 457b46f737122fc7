"""The operator behind nms and skew_nms."""

from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_count, check_option, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .overlap import MODES
from .registration import define, dense


def _check(boxes: Tensor, scores: Tensor, labels: Tensor | None, mode: str) -> tuple[torch.dtype, torch.dtype]:
    """Returns the dtypes in which boxes and scores are compared."""
    check_option("mode", mode, MODES)
    check_shape("boxes", boxes, boxes.ndim == 2 and boxes.shape[1] == 5, "(N, 5)")
    count = boxes.shape[0]
    check_count("boxes", count, "boxes")
    for name, values in (("scores", scores), ("labels", labels)):
        if values is not None and not (values.ndim == 1 and values.shape[0] == count):
            check_shape(name, values, False, f"({count},)")
    if labels is not None and labels.is_complex():
        raise TypeError(f"labels: expected a real dtype, got {labels.dtype}")
    score_dtype = geometry_dtype(scores=scores)
    return geometry_dtype(boxes=boxes), score_dtype if scores.is_floating_point() else torch.float64


def _label_codes(labels: Tensor) -> Tensor:
    """Integers that are equal where the labels are. Detectors often hand over classes as floats."""
    if labels.is_floating_point():
        return (labels.to(torch.float64) + 0.0).contiguous().view(torch.int64)  # the sum turns -0 into 0
    return dense(labels, torch.int64)


def _nms(
    kernels: ModuleType,
    queue: Queue,
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    threshold: float,
    mode: str,
    max_output: int | None,
    max_angle: float,
    inclusive: bool,
) -> Tensor:
    dtype, score_dtype = _check(boxes, scores, labels, mode)
    if not (0 < threshold <= 1 if inclusive else 0 <= threshold <= 1):
        name, low = ("low_iou", "(0") if inclusive else ("iou_threshold", "[0")
        raise ValueError(f"{name}: expected a number in {low}, 1], got {threshold}")
    if not max_angle >= 0:
        raise ValueError(f"max_angle: expected at least 0, got {max_angle}")
    if inclusive:
        threshold = torch.nextafter(*torch.tensor([threshold, 0], dtype=dtype, device="cpu")).item()

    count = boxes.shape[0]
    limit = count if max_output is None else min(count, max_output)
    keep = boxes.new_empty(limit, dtype=torch.int64)
    if limit == 0:
        return keep
    boxes, scores = dense(boxes, dtype), dense(scores, score_dtype)
    labels = None if labels is None else _label_codes(labels)
    workspace = boxes.new_empty(kernels.nms_workspace_bytes(queue, DTYPE_CODES[dtype], count), dtype=torch.uint8)
    kept = kernels.nms(
        queue,
        DTYPE_CODES[dtype],
        boxes.data_ptr(),
        DTYPE_CODES[score_dtype],
        scores.data_ptr(),
        0 if labels is None else labels.data_ptr(),
        count,
        (MODES.index(mode), threshold, max_angle),
        limit,
        workspace.data_ptr(),
        keep.data_ptr(),
    )
    return keep.resize_(kept)


def _fake_nms(boxes: Tensor, scores: Tensor, labels: Tensor | None, threshold: float, mode: str, *_: object) -> Tensor:
    _check(boxes, scores, labels, mode)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


nms = define(
    "nms(Tensor boxes, Tensor scores, Tensor? labels, float threshold, str mode, SymInt? max_output,"
    " float max_angle, bool inclusive) -> Tensor",
    _nms,
    _fake_nms,
)
