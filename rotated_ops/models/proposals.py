"""From scored anchors to proposals, and to their loss. The two detectors differ only in where anchors come from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import BoxCoder, canonicalize, inside_image, match_anchors, skew_nms
from ..losses import multitask_loss
from .config import Config
from .targets import Truth, draw_sample

# Weights put the errors that matter on the straight part of smooth L1, where they still have a gradient.
CODER = BoxCoder(weights=(5, 5, 3, 3, 6), along_anchor=True)
OUTPUTS = 2 + 5
# A 6:1 line that lies between two anchor angles overlaps neither by more than about 0.45.
HIGH_IOU, LOW_IOU = 0.42, 0.28
# Negatives come from this many best-scoring anchors. Drawn from all, nearly every one would be trivial.
HARD_ANCHORS = 1500
SAMPLED_ANCHORS = 256
CANDIDATES_PER_PROPOSAL = 6
# At the paper's 0.3, a confident piece of a line suppresses the whole line.
MERGE_IOU = 0.55


class ScoredAnchors(NamedTuple):
    """One image's."""

    anchors: Tensor
    outputs: Tensor
    """``(N, OUTPUTS)``: the logits of background and text, then the deltas."""

    def margins(self) -> Tensor:
        return self.outputs[:, 1].detach().float() - self.outputs[:, 0].detach().float()


def propose(scored: ScoredAnchors, image_size: Sequence[int], config: Config, count: int) -> tuple[Tensor, Tensor]:
    """The best `count` boxes, in order and with the long side as w, and their scores."""
    margins, best = scored.margins().topk(torch.sym_min(CANDIDATES_PER_PROPOSAL * count, scored.anchors.shape[0]))
    inside = inside_image(scored.anchors[best], image_size, config.border_padding)
    margins, best = margins[inside], best[inside]
    boxes = CODER.decode(scored.outputs.detach()[best, 2:], scored.anchors[best])
    kept = skew_nms(boxes, margins, low_iou=MERGE_IOU)[:count]
    return canonicalize(boxes[kept], "le90"), margins[kept].sigmoid()


def proposal_loss(
    scored: Sequence[ScoredAnchors], truths: Sequence[Truth], image_sizes: Sequence[Sequence[int]], config: Config
) -> Tensor:
    rows = []
    for image, truth, size in zip(scored, truths, image_sizes, strict=True):
        labels, matches = match_anchors(image.anchors, truth.boxes, high=HIGH_IOU, low=LOW_IOU)
        hard = image.margins().masked_fill(labels > 0, math.inf).topk(min(HARD_ANCHORS, len(labels))).indices
        hard = hard[inside_image(image.anchors[hard], size, config.border_padding)]
        drawn, *wanted = draw_sample(image.anchors[hard], labels[hard], matches[hard], truth, CODER, SAMPLED_ANCHORS)
        rows.append((image.outputs[hard[drawn]], *wanted))
    outputs, labels, deltas = (torch.cat(column) for column in zip(*rows, strict=True))
    return multitask_loss(outputs[:, :2], outputs[:, 2:], labels, deltas)
