"""Rendered words at any angle, to train on with no download."""

import math
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from torchvision.transforms.v2.functional import pil_to_tensor

from .. import box_iou, enlarge, inside_image, io
from .config import Recipe
from .data import Example

_CHARACTERS = list(string.ascii_letters + string.digits)
_TRIES = 8
_CLUTTER = 5
_SIZE = 192

#: Options for a detector that learns these words on a CPU in a minute or two.
SMALL_DETECTOR = {
    "backbone": "test_resnet",
    "pyramid": True,
    "pooling": "align",
    "channels": 32,
    "scales": (4,),
    "ratios": (4,),
    "pooled_size": (4, 8),
    "head_width": 128,
    "proposals": 50,
    "score_threshold": 0.7,
    "image_size": _SIZE,
}


def small_recipe(steps: int) -> Recipe:
    return Recipe(steps, learning_rate=4e-3, pretrained=False, crop_size=128, scale_jitter=(0.85, 1.15))


def render_examples(count: int, size: int = _SIZE, seed: int = 0) -> list[Example]:
    """Square images, each of a few random words among lines and ellipses.

    >>> render_examples(1, size=128)[0].read().shape
    torch.Size([3, 128, 128])
    """
    return [_render(f"{seed}-{index}", size, np.random.default_rng([seed, index])) for index in range(count)]


def _render(name: str, size: int, random: np.random.Generator) -> Example:
    def shade(light: bool) -> tuple[int, ...]:
        return tuple(random.integers(0, 100, 3) + 155 * light)

    light = bool(random.random() < 0.5)
    image = Image.fromarray(np.array([[shade(light)] * 2, [shade(light)] * 2], np.uint8))
    image = image.resize((size, size), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(image)
    for _ in range(_CLUTTER):
        pen.line(random.uniform(0, size, 4).tolist(), shade(light), int(random.integers(1, 6)))
        pen.ellipse(np.sort(random.uniform(0, size, (2, 2)), axis=0).ravel().tolist(), outline=shade(light), width=2)

    boxes = np.zeros((0, 5))
    for _ in range(_TRIES):
        ink = _word(random)
        box = np.array([[*random.uniform(0.15, 0.85, 2) * size, *ink.size, random.uniform(-math.pi, math.pi)]])
        if inside_image(box, (size, size)).all() and not box_iou(enlarge(box, 1.3), boxes).any():
            turned = ink.rotate(-math.degrees(box[0, 4]), Image.Resampling.BILINEAR, expand=True)
            corner = (box[0, :2] - np.array(turned.size) / 2).round()
            box[0, :2] = corner + np.array(turned.size) / 2
            image.paste(shade(not light), (int(corner[0]), int(corner[1])), turned)
            boxes = np.concatenate([boxes, box])
    return Example.in_memory(name, pil_to_tensor(image), io.Labels.from_boxes(boxes))


def _word(random: np.random.Generator) -> Image.Image:
    """A mask that fits the letters, with a margin of two pixels."""
    text = "".join(random.choice(_CHARACTERS, random.integers(4, 9)))
    font = ImageFont.load_default(int(random.integers(14, 25)))
    left, top, right, bottom = font.getbbox(text)
    mask = Image.new("L", (int(right - left) + 4, int(bottom - top) + 4))
    ImageDraw.Draw(mask).text((2 - left, 2 - top), text, 255, font)
    return mask
