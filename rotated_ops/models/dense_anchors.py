"""RRPN's proposal stage: the same R-anchors on every cell."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..nn import AnchorGenerator
from .backbone import Backbone
from .config import Config
from .proposals import OUTPUTS, ScoredAnchors
from .targets import Truth


class DenseAnchors(nn.Module):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__()
        self.generator = AnchorGenerator(backbone.strides, scales=config.scales, ratios=config.ratios)
        self.window = nn.Sequential(nn.Conv2d(backbone.channels, config.channels, 3, padding=1), nn.ReLU(inplace=True))
        self.predict = nn.Conv2d(config.channels, self.generator.anchors_per_cell * OUTPUTS, 1)
        nn.init.normal_(self.predict.weight, std=0.01)

    def forward(
        self, features: list[Tensor], truths: Sequence[Truth] | None
    ) -> tuple[list[ScoredAnchors], dict[str, Tensor]]:
        """Each image's anchors. Fixed anchors have no losses of their own."""
        anchors = torch.cat(self.generator(features))
        levels = [self.predict(self.window(level)).permute(0, 2, 3, 1).flatten(1) for level in features]
        return [ScoredAnchors(anchors, outputs.view(-1, OUTPUTS)) for outputs in torch.cat(levels, dim=1)], {}
