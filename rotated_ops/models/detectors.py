"""The two detectors, which share everything but their proposal stage."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from .. import area, canonicalize, clip, enlarge, link_text, nms
from .backbone import Backbone
from .config import Config
from .dense_anchors import DenseAnchors
from .head import Head
from .proposals import proposal_loss, propose
from .selected_anchors import SelectedAnchors
from .targets import Truth

PYRAMID_SCALES = (4, 6)
TRAINING_PROPOSALS = 64
# Proposals that score less on the head's first look get no second.
SECOND_LOOK_SCORE = 0.05


class Detector(nn.Module):
    """Called as torchvision's detectors are, but it never resizes: :func:`detect` does.

    Images are ``(3, H, W)``, uint8 or floats in [0, 1], of any sizes. In training mode ``model(images, targets)`` gives
    a dict of losses. A target has ``"boxes"`` of shape ``(N, 5)``, and may have ``"ignore"``, boxes that are neither
    text nor background. In eval mode ``model(images)`` gives each image's ``"boxes"`` and ``"scores"``.
    """

    format: str | None = None
    """The format of the labels that it was trained on, if they came from files."""
    name: ClassVar[str]
    proposal_stage: ClassVar[type[DenseAnchors] | type[SelectedAnchors]]
    defaults: ClassVar[dict[str, Any]]

    def __init__(self, backbone: str | None = None, pretrained: bool = True, **options: Any) -> None:
        super().__init__()
        self.config = self.configure(**options, **({} if backbone is None else {"backbone": backbone}))
        self.backbone = Backbone(self.config, pretrained)
        self.anchors = self.proposal_stage(self.config, self.backbone)
        self.head = Head(self.config, self.backbone)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def configure(cls, **options: Any) -> Config:
        """The configuration that the constructor makes of these options."""
        options = cls.defaults | options
        return Config(**({"scales": PYRAMID_SCALES} | options if options.get("pyramid") else options))

    def forward(self, images: Sequence[Tensor], targets: Sequence[Mapping[str, Tensor]] | None = None) -> Any:
        sizes = _sizes(images)
        if self.training and (targets is None or len(targets) != len(images)):
            raise ValueError("targets: expected one for each image in training mode. To detect, call eval() first")
        features = self.backbone(images)
        truths = [self._truth(target) for target in targets] if self.training and targets is not None else None
        scored, losses = self.anchors(features, truths)
        count = TRAINING_PROPOSALS if self.training else self.config.proposals
        proposals = [propose(own, size, self.config, count)[0] for own, size in zip(scored, sizes, strict=True)]
        if truths is None:
            return self._detections(features, proposals, sizes)
        losses["proposals"] = proposal_loss(scored, truths, sizes, self.config)
        losses["head"] = self.head.loss(features, proposals, truths)
        return losses

    @torch.no_grad()
    def propose(self, images: Sequence[Tensor]) -> list[dict[str, Tensor]]:
        """The first stage alone: each image's ``"boxes"`` and ``"scores"``, and the ``"anchors"`` that it scored."""
        sizes, results = _sizes(images), []
        for scored, size in zip(self.anchors(self.backbone(images), None)[0], sizes, strict=True):
            boxes, scores = propose(scored, size, self.config, self.config.proposals)
            results.append({"boxes": self._without_context(boxes, size), "scores": scores, "anchors": scored.anchors})
        return results

    def _truth(self, target: Mapping[str, Tensor]) -> Truth:
        def with_context(boxes: Tensor) -> Tensor:
            larger: Tensor = canonicalize(enlarge(boxes.to(self.backbone.mean.device), self.config.context), "le90")
            return larger[area(larger) > 0].float()

        return Truth(with_context(target["boxes"]), with_context(target.get("ignore", torch.zeros(0, 5))))

    def _without_context(self, boxes: Tensor, size: Sequence[int]) -> Tensor:
        return clip(enlarge(boxes, 1 / self.config.context), size)

    def _detections(
        self, features: list[Tensor], proposals: list[Tensor], sizes: list[Sequence[int]]
    ) -> list[dict[str, Tensor]]:
        # The head looks twice, so that a score belongs to the refined box rather than to its proposal.
        boxes, scores = self.head.refine(features, proposals)
        floor = min(SECOND_LOOK_SCORE, self.config.score_threshold)
        boxes, scores = self.head.refine(features, [own[s > floor] for own, s in zip(boxes, scores, strict=True)])
        return [self._finish(*image) for image in zip(boxes, scores, sizes, strict=True)]

    def _finish(self, boxes: Tensor, scores: Tensor, size: Sequence[int]) -> dict[str, Tensor]:
        boxes = self._without_context(boxes, size)
        good = (scores > self.config.score_threshold) & (area(boxes) > 0)
        boxes, scores = boxes[good], scores[good]
        # Over the smaller box, because a word inside its line has a low IoU with it.
        kept = nms(boxes, scores, self.config.nms_threshold, mode="ios")
        boxes, scores = boxes[kept], scores[kept]
        if self.config.link:
            boxes, means, _, _ = link_text(boxes, scores)
            scores = cast(Tensor, means)
        return {"boxes": boxes, "scores": scores}


class RRPN(Detector):
    """Ma et al.'s rotation region proposal network.

    Args:
        backbone: A timm model's name, by default ``"vgg16"``.
        pretrained: Download its ImageNet weights.
        options: Fields of :class:`Config`.

    >>> model = RRPN("resnet18", pretrained=False, pyramid=True)
    >>> sorted(model([torch.rand(3, 64, 96)], [{"boxes": torch.tensor([[48, 32, 60, 12, 0.3]])}]))
    ['head', 'proposals']
    """

    name = "rrpn"
    proposal_stage = DenseAnchors
    defaults: ClassVar[dict[str, Any]] = {}


class ASRPN(Detector):
    """Zhu, Du and Xiong's detector with selected anchors. It takes the arguments of :class:`RRPN`.

    The defaults are the slides': ``"resnet50"``, a pyramid and RRoIAlign. The measured backbone is ``"resnet18"``.
    """

    name = "as-rpn"
    proposal_stage = SelectedAnchors
    defaults: ClassVar[dict[str, Any]] = {"backbone": "resnet50", "pyramid": True, "pooling": "align"}


DETECTORS: dict[str, type[Detector]] = {detector.name: detector for detector in (RRPN, ASRPN)}


def _sizes(images: Sequence[Tensor]) -> list[Sequence[int]]:
    shapes = [tuple(image.shape) for image in images]
    if not shapes or any(len(shape) != 3 or shape[0] != 3 or 0 in shape for shape in shapes):
        raise ValueError(f"images: expected one or more of shape (3, H, W), got {shapes}")
    return [shape[1:] for shape in shapes]
