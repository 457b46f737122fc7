"""Images to feature maps."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork
from torchvision.transforms.v2.functional import to_dtype

from .config import Config


class Backbone(nn.Module):
    body: Any  # timm's feature extractors have no common type
    mean: Tensor
    std: Tensor

    def __init__(self, config: Config, pretrained: bool) -> None:
        super().__init__()
        if not timm.is_model(config.backbone):
            raise ValueError(f"backbone: expected a timm model, such as vgg16 or resnet18, got {config.backbone!r}")
        stages = (-3, -2, -1) if config.pyramid else (-2,)
        try:
            self.body = timm.create_model(config.backbone, pretrained, features_only=True, out_indices=stages)
        except RuntimeError as error:  # no such weights, or no feature maps
            raise ValueError(f"backbone: timm cannot make {config.backbone!r}: {error}") from error
        self.strides: list[int] = self.body.feature_info.reduction()
        if len({stage["reduction"] for stage in self.body.feature_info.info}) < 3:
            raise ValueError(f"backbone: expected one with maps of several strides, got {config.backbone!r}")
        widths = self.body.feature_info.channels()
        self.channels: int = config.channels if config.pyramid else widths[0]
        self.pyramid = (
            FeaturePyramidNetwork(widths, self.channels, norm_layer=nn.BatchNorm2d) if config.pyramid else None
        )
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.body.pretrained_cfg[name]).view(3, 1, 1))

    def freeze_first_layers(self) -> None:
        """Those up to stride 4 find edges, which ImageNet has taught them, and their gradients cost the most."""
        early = [stage["module"].replace(".", "_") for stage in self.body.feature_info.info if stage["reduction"] <= 4]
        layers = dict(self.body.named_children())
        count = max((list(layers).index(name) + 1 for name in early if name in layers), default=0)
        for layer in list(layers.values())[:count]:
            layer.requires_grad_(False)

    def forward(self, images: Sequence[Tensor]) -> list[Tensor]:
        maps: list[Tensor] = self.body(self._batch(images))
        return list(self.pyramid(dict(enumerate(maps))).values()) if self.pyramid else maps

    def _batch(self, images: Sequence[Tensor]) -> Tensor:
        """Normalised, and padded to whole cells so that the levels line up."""
        cell = self.strides[-1]
        # No negative is divided, because ONNX rounds such a quotient towards zero.
        height, width = ((max(image.shape[axis] for image in images) + cell - 1) // cell * cell for axis in (1, 2))
        batch = self.mean.new_zeros(len(images), height, width, 3).permute(0, 3, 1, 2)
        for slot, image in zip(batch, images, strict=True):
            pixels = to_dtype(image.to(batch.device), batch.dtype, scale=True)
            slot[:, : image.shape[1], : image.shape[2]] = (pixels - self.mean) / self.std
        return batch
