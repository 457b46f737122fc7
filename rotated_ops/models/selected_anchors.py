"""AS-RPN's proposal stage: location, angle and shape branches place at most one anchor on a cell."""

import math
import statistics
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from .. import AnchorMaps, select_anchors, selection_targets
from ..losses import selection_loss
from ..nn import MultiScaleRRoIAlign
from .backbone import Backbone
from .config import Config
from .proposals import OUTPUTS, ScoredAnchors
from .targets import Truth

# Of location, angle and shape. The slides' (1, 1, 0.1) leave an error of 5° almost free, and it ruins a long line.
LOSS_WEIGHTS = (1.0, 4.0, 1.0)
CENTRE, IGNORED_RING = 0.3, 0.6
LOCATION_PRIOR, LOCATION_THRESHOLD = 0.01, 0.05
TRAINING_ANCHORS_PER_LEVEL, ANCHORS_PER_LEVEL = 48, 300
ANCHOR_BINS = (3, 7)


class SelectedAnchors(nn.Module):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__()
        self.strides, self.scale = backbone.strides, statistics.mean(config.scales)
        self.window = nn.Sequential(nn.Conv2d(backbone.channels, config.channels, 3, padding=1), nn.ReLU(inplace=True))
        # The angle is the direction of a vector at twice that angle, which has no jump at upright text.
        self.branches = nn.Conv2d(config.channels, 1 + 2 + 2, 1)
        nn.init.normal_(self.branches.weight, std=0.01)
        self.branches.bias = nn.Parameter(torch.tensor([math.log(LOCATION_PRIOR), 1, 0, 0.7, -0.7]))
        # A cell's own features do not know the anchor that it chose, so the anchor's are pooled.
        spatial_scales = [1 / stride for stride in self.strides]
        self.pool = MultiScaleRRoIAlign(ANCHOR_BINS, spatial_scales, 1, canonical_size=16 * self.scale)
        self.predict = nn.Sequential(
            nn.Flatten(),
            nn.Linear(backbone.channels * math.prod(ANCHOR_BINS), 2 * config.channels),
            nn.ReLU(inplace=True),
            nn.Linear(2 * config.channels, OUTPUTS),
        )

    def forward(
        self, features: list[Tensor], truths: Sequence[Truth] | None
    ) -> tuple[list[ScoredAnchors], dict[str, Tensor]]:
        """Each image's anchors and, given the truth, the three branches' losses."""
        levels = [self._maps(level) for level in features]
        anchors = self._select(levels)
        outputs = self.predict(self.pool(features, anchors)).split([boxes.shape[0] for boxes in anchors])
        scored = [ScoredAnchors(*pair) for pair in zip(anchors, outputs, strict=True)]
        return scored, {} if truths is None else self._losses(levels, truths)

    def _maps(self, level: Tensor) -> AnchorMaps[Tensor]:
        outputs = self.branches(self.window(level)).float()
        angle = torch.atan2(outputs[:, 2], outputs[:, 1]) / (2 * math.pi) + 0.5
        return AnchorMaps(outputs[:, 0], angle, outputs[:, 3:])

    @torch.no_grad()
    def _select(self, levels: list[AnchorMaps[Tensor]]) -> list[Tensor]:
        # Early in training no cell passes the threshold, and the scorer would have nothing to learn from.
        threshold, most = (0, TRAINING_ANCHORS_PER_LEVEL) if self.training else (LOCATION_THRESHOLD, ANCHORS_PER_LEVEL)
        selected = [
            select_anchors(
                location.sigmoid(), angle, shape, stride, threshold=threshold, max_anchors=most, scale=self.scale
            )
            for (location, angle, shape), stride in zip(levels, self.strides, strict=True)
        ]
        boxes = torch.cat([level.boxes for level in selected])
        images = torch.cat([level.cells[:, 0] for level in selected])
        return [boxes[images == index] for index in range(len(levels[0].location))]

    def _losses(self, levels: list[AnchorMaps[Tensor]], truths: Sequence[Truth]) -> dict[str, Tensor]:
        def targets_of(boxes: list[Tensor]) -> list[AnchorMaps[Tensor]]:
            sizes = [level.location.shape[-2:] for level in levels]
            padded = pad_sequence(boxes, batch_first=True)
            return selection_targets(padded, sizes, self.strides, scale=self.scale, center=CENTRE, ignore=IGNORED_RING)

        targets = targets_of([truth.boxes for truth in truths])
        for target, ignored in zip(targets, targets_of([truth.ignore for truth in truths]), strict=True):
            target.location.masked_fill_((target.location == 0) & (ignored.location != 0), -1)
        _, *parts = selection_loss(levels, targets)
        return {name: weight * part for name, weight, part in zip(AnchorMaps._fields, LOSS_WEIGHTS, parts, strict=True)}
