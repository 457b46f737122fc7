"""Detection on images of any size."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize as resize_image

from .. import io, metrics, resize
from ..metrics.protocols import ProtocolName
from .data import Example
from .detectors import Detector


def input_size(model: Detector, image: Tensor) -> list[int]:
    zoom = model.config.image_size / max(image.shape[-2:])
    return [max(1, round(side * zoom)) for side in image.shape[-2:]]


@torch.no_grad()
def detect(model: Detector, image: Tensor) -> io.Labels:
    """Finds the text in a ``(3, H, W)`` image, seen at the model's ``image_size``. Boxes are in the image's pixels."""
    size, was_training = input_size(model, image), model.training
    try:
        (found,) = model.eval()([resize_image(image, size)])
    finally:
        model.train(was_training)
    return io.Labels.from_boxes(resize(found["boxes"], size, image.shape[-2:]), scores=found["scores"])


def evaluate(model: Detector, examples: Sequence[Example], protocol: ProtocolName = "iou") -> metrics.Result:
    """Detects text in the examples, and scores it by a ``protocol`` of :func:`rotated_ops.metrics.evaluate`."""
    detections = {each.name: detect(model, each.read()) for each in examples}
    return metrics.evaluate({each.name: each.labels for each in examples}, detections, protocol)
