"""The second stage: pools each proposal, scores it and refines it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from .. import BoxCoder, box_iou, canonicalize, enlarge, match_anchors
from ..nn import MultiScaleRRoIAlign, RRoIPool
from .backbone import Backbone
from .config import Config
from .proposals import OUTPUTS
from .targets import Truth, draw_sample, join, overlap_loss

CODER = BoxCoder(weights=(10, 10, 5, 5, 15), along_anchor=True)
# A box's score rises from 0 to 1 between these overlaps with its line, so that NMS keeps the box that fits best.
MIN_IOU, FULL_SCORE_IOU = 0.35, 0.75
SAMPLED_PROPOSALS, REFINED_PROPOSALS = 96, 24
# Shaken copies of the truth teach the head from the first step, when no proposal is any good yet.
SHAKEN_COPIES, SHAKE = 6, (1.2, 1.0, 1.2, 0.8, 0.7)


class Head(nn.Module):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__()
        self.context = config.context
        spatial_scales = [1 / stride for stride in backbone.strides]
        self.pool = (
            RRoIPool(config.pooled_size, spatial_scales[0])
            if config.pooling == "pool"
            else MultiScaleRRoIAlign(config.pooled_size, spatial_scales, 2, canonical_size=112)
        )
        self.layers = nn.Sequential(
            nn.Linear(backbone.channels * math.prod(config.pooled_size), config.head_width),
            nn.ReLU(inplace=True),
            nn.Linear(config.head_width, config.head_width),
            nn.ReLU(inplace=True),
            nn.Linear(config.head_width, OUTPUTS),
        )

    def forward(self, features: list[Tensor], boxes: list[Tensor]) -> Tensor:
        pooled = self.pool(features[0] if isinstance(self.pool, RRoIPool) else features, boxes)
        # Channels last, as they lie in memory.
        outputs: Tensor = self.layers(pooled.permute(0, 2, 3, 1).flatten(1))
        return outputs

    def refine(self, features: list[Tensor], boxes: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Each image's better boxes, and the scores of the given ones."""
        outputs, counts = self(features, boxes).float(), [own.shape[0] for own in boxes]
        refined = canonicalize(CODER.decode(outputs[:, 2:], torch.cat(boxes)), "le90")
        return list(refined.split(counts)), list(outputs[:, :2].softmax(dim=1)[:, 1].split(counts))

    def loss(self, features: list[Tensor], proposals: Sequence[Tensor], truths: Sequence[Truth]) -> Tensor:
        # The second look is at refined boxes, which hug whatever they found, text or not.
        with torch.no_grad():
            refined, _ = self.refine(features, [own[:REFINED_PROPOSALS] for own in proposals])
        samples = []
        for proposed, better, truth in zip(proposals, refined, truths, strict=True):
            candidates = torch.cat([proposed, better, _shaken(truth.boxes)])
            # Any angle will do: a squarish box fits just as well a quarter turn on.
            labelled = match_anchors(candidates, truth.boxes, high=MIN_IOU, low=MIN_IOU, max_angle=math.pi / 2)
            samples.append(draw_sample(candidates, *labelled, truth, SAMPLED_PROPOSALS))
        sample, (logits, deltas) = join(samples), self(features, [own.boxes for own in samples]).split([2, 5], dim=1)
        overlap = box_iou(*(enlarge(own, 1 / self.context) for own in (sample.boxes, sample.matched)), aligned=True)
        fit = ((overlap - MIN_IOU) / (FULL_SCORE_IOU - MIN_IOU)).clamp(0, 1)
        errors = cross_entropy(logits.float(), torch.stack([1 - fit, fit], dim=1), reduction="sum")
        return errors / max(1, len(fit)) + overlap_loss(deltas, sample, CODER)


def _shaken(boxes: Tensor) -> Tensor:
    copies = boxes.repeat(SHAKEN_COPIES, 1)
    shaken: Tensor = canonicalize(CODER.decode(torch.randn_like(copies) * copies.new_tensor(SHAKE), copies), "le90")
    return shaken
