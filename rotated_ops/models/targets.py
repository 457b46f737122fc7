"""What both stages are trained towards."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import BoxCoder, box_iou, sample_anchors


class Truth(NamedTuple):
    """One image's boxes, enlarged by the context factor."""

    boxes: Tensor
    ignore: Tensor
    """Regions that are neither text nor background."""


def draw_sample(
    candidates: Tensor, labels: Tensor, matches: Tensor, truth: Truth, coder: BoxCoder, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Draws up to `count` of the candidates that `match_anchors` has labelled, at most half of them positive.

    Returns their indices, and the labels and deltas that the multitask loss wants of them.
    """
    excused = (box_iou(candidates, truth.ignore, mode="iof") > 0.5).any(dim=1)
    labels = sample_anchors(labels.masked_fill(excused & (labels == 0), -1), count)
    indices = (labels >= 0).nonzero()[:, 0]
    # A match of -1 reads the empty box at the end, which an image with no text needs.
    matched = torch.nn.functional.pad(truth.boxes, (0, 0, 0, 1))[matches[indices]]
    return indices, labels[indices], coder.encode(matched, candidates[indices])
