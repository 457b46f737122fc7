"""What both stages are trained towards."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import BoxCoder, box_iou, sample_anchors
from ..losses import diou_loss

OVERLAP_WEIGHT = 2.0


class Truth(NamedTuple):
    """One image's boxes, enlarged by the context factor."""

    boxes: Tensor
    ignore: Tensor
    """Regions that are neither text nor background."""


class Sample(NamedTuple):
    """The candidates drawn from one image."""

    indices: Tensor
    labels: Tensor
    boxes: Tensor
    matched: Tensor
    """The true box that each overlaps most, or an empty one."""


def draw_sample(candidates: Tensor, labels: Tensor, matches: Tensor, truth: Truth, count: int) -> Sample:
    """Draws up to `count` of the candidates that `match_anchors` has labelled, at most half of them positive."""
    excused = (box_iou(candidates, truth.ignore, mode="iof") > 0.5).any(dim=1)
    labels = sample_anchors(labels.masked_fill(excused & (labels == 0), -1), count)
    indices = (labels >= 0).nonzero()[:, 0]
    # A match of -1 reads the empty box at the end, which an image with no text needs.
    matched = torch.nn.functional.pad(truth.boxes, (0, 0, 0, 1))[matches[indices]]
    return Sample(indices, labels[indices], candidates[indices], matched)


def join(samples: Sequence[Sample]) -> Sample:
    return Sample(*(torch.cat(column) for column in zip(*samples, strict=True)))


def overlap_loss(deltas: Tensor, sample: Sample, coder: BoxCoder) -> Tensor:
    """Smooth L1 charges the same for a turn of 2° whatever a line's length, though it ruins a long one. This knows."""
    positive = sample.labels > 0
    moved = coder.decode(deltas[positive].float(), sample.boxes[positive])
    return OVERLAP_WEIGHT * diou_loss(moved, sample.matched[positive], "mean")
