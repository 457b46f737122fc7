"""The stream of randomly turned, scaled and recoloured crops that a detector trains on."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from .. import area, box_iou, clip, crop, flip, from_xyxy, resize, rotate
from .config import Recipe
from .data import Example

# The rest fall anywhere, and mostly teach background.
SHARE_NEAR_TEXT = 0.8
# A line that the crop cuts is a target while this share of its height shows.
VISIBLE_SHARE = 0.65
MIN_HEIGHT = 4

Crop = tuple[Tensor, dict[str, Tensor]]


class Crops(Dataset[Crop]):
    """Crop `index` depends on nothing but the seed, so a resumed run sees what an unbroken one would."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, image_size: int) -> None:
        self.examples, self.recipe, self.image_size = examples, recipe, image_size

    def __getitem__(self, index: int) -> Crop:
        epoch, place = divmod(index, len(self.examples))
        order = np.random.default_rng([self.recipe.seed, 0, epoch]).permutation(len(self.examples))
        example, random = self.examples[order[place]], np.random.default_rng([self.recipe.seed, 1, index])
        image, boxes = example.read(), torch.tensor(example.labels.boxes, dtype=torch.float32)
        unreadable = torch.tensor(example.labels.ignore)

        side, size = self.recipe.crop_size, (self.recipe.crop_size,) * 2
        x, y, span, angle = self._window(random, image.shape[1:], boxes[~unreadable])
        pixels = crop(image, torch.tensor([[x, y, span, span, angle]], dtype=torch.float32), side, side)[0]
        corner = torch.tensor([x - span / 2, y - span / 2, 0, 0, 0], dtype=torch.float32)
        boxes = resize(rotate(boxes, -angle, (x, y)) - corner, (span, span), size)
        if random.random() < 0.5:
            pixels, boxes = pixels.flip(2), flip(boxes, size, "horizontal")

        shown, height = clip(boxes, size), boxes[:, 2:4].amin(dim=1)
        wanted = ~unreadable | torch.from_numpy(random.random(len(boxes)) >= self.recipe.drop_unreadable)
        wanted &= box_iou(shown, from_xyxy(torch.tensor([0.0, 0, *size])), mode="iof", aligned=True) > VISIBLE_SHARE
        wanted &= (shown[:, 2:4].amin(dim=1) > VISIBLE_SHARE * height) & (height >= MIN_HEIGHT)
        return _recolour(pixels, random), {"boxes": shown[wanted], "ignore": shown[~wanted & (area(shown) > 0)]}

    def _window(
        self, random: np.random.Generator, size: Sequence[int], boxes: Tensor
    ) -> tuple[float, float, float, float]:
        """The centre, side and angle of a square on the image."""
        zoom = math.exp(random.uniform(*np.log(sorted(self.recipe.scale_jitter)))) * self.image_size / max(size)
        span, extent = self.recipe.crop_size / zoom, np.array(size[::-1])
        if len(boxes) and random.random() < SHARE_NEAR_TEXT:
            centre = boxes[random.integers(len(boxes)), :2].numpy() + random.uniform(-0.3, 0.3, 2) * span
        else:
            centre = random.random(2) * extent
        # Mostly on the image, since the black around it teaches nothing.
        margin = np.minimum(0.4 * span, extent / 2)
        x, y = centre.clip(margin, extent - margin).tolist()
        limit = math.pi if random.random() < self.recipe.any_angle else math.radians(self.recipe.tilt)
        return x, y, span, random.uniform(-limit, limit)


def _recolour(pixels: Tensor, random: np.random.Generator) -> Tensor:
    """Text comes in any colour, which a few hundred photos do not show."""
    channels = random.permutation(3) if random.random() < 0.3 else np.arange(3)
    saturation, contrast = random.uniform(0.4, 1.4), random.uniform(0.6, 1.3)
    mix = (saturation * np.eye(3)[channels] + (1 - saturation) / 3) * contrast * random.uniform(0.92, 1.08, (3, 1))
    offset = (1 - contrast) * 0.45 + random.uniform(-0.12, 0.12)
    mixed = torch.tensor(mix / 255, dtype=torch.float32) @ pixels.flatten(1).float()
    return mixed.add_(offset).clamp_(0, 1).view(pixels.shape)
