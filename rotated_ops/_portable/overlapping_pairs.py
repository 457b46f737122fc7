"""overlapping_pairs of boxes, by way of the whole matrix."""

from torch import Tensor

from .box_iou import box_iou
from .nms import comparable


def overlapping_pairs(
    a: Tensor, b: Tensor, a_labels: Tensor | None, b_labels: Tensor | None, min_overlap: float, mode: str
) -> tuple[Tensor, Tensor, Tensor]:
    if a.ndim != 2 or b.ndim != 2:
        raise NotImplementedError("overlapping_pairs has a form in plain torch only for boxes of shape (N, 5).")
    matrix = box_iou(a, b, mode, False)
    listed = (matrix > min_overlap) & ~matrix.isnan()
    if a_labels is not None and b_labels is not None:
        listed = listed & (comparable(a_labels)[:, None] == comparable(b_labels))
    rows, columns = listed.nonzero().unbind(1)
    return rows, columns, matrix[rows, columns]
