"""The second stage: pools each proposal, scores it and refines it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import BoxCoder, canonicalize, match_anchors
from ..losses import multitask_loss
from ..nn import MultiScaleRRoIAlign, RRoIPool
from .backbone import Backbone
from .config import Config
from .proposals import OUTPUTS
from .targets import Truth, draw_sample

CODER = BoxCoder(weights=(10, 10, 5, 5, 15), along_anchor=True)
REGRESSION_WEIGHT = 0.5
HIGH_IOU, LOW_IOU = 0.55, 0.5
SAMPLED_PROPOSALS = 64
# Shaken copies of the truth teach the head from the first step, when no proposal is any good yet.
SHAKEN_COPIES, SHAKE = 6, (1.2, 1.0, 1.2, 0.8, 0.7)


class Head(nn.Module):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__()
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
        boxes, samples = [], []
        for proposed, truth in zip(proposals, truths, strict=True):
            candidates = torch.cat([proposed, truth.boxes, _shaken(truth.boxes)])
            # Any angle will do: a squarish box fits just as well a quarter turn on.
            labelled = match_anchors(candidates, truth.boxes, high=HIGH_IOU, low=LOW_IOU, max_angle=math.pi / 2)
            drawn, *wanted = draw_sample(candidates, *labelled, truth, CODER, SAMPLED_PROPOSALS)
            boxes.append(candidates[drawn])
            samples.append(wanted)
        outputs, (labels, deltas) = self(features, boxes), map(torch.cat, zip(*samples, strict=True))
        return multitask_loss(outputs[:, :2], outputs[:, 2:], labels, deltas, balance=REGRESSION_WEIGHT)


def _shaken(boxes: Tensor) -> Tensor:
    copies = boxes.repeat(SHAKEN_COPIES, 1)
    return canonicalize(CODER.decode(torch.randn_like(copies) * copies.new_tensor(SHAKE), copies), "le90")
