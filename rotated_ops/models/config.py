"""The settings of a detector, and of its training."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from operator import index
from typing import Any


@dataclass(frozen=True)
class Config:
    """What a detector is. A checkpoint carries it. The defaults here are RRPN's."""

    backbone: str = "vgg16"
    """The name of a timm model."""
    pyramid: bool = False
    """Whether to use a feature pyramid of strides 8, 16 and 32, instead of one map of stride 16."""
    channels: int = 96
    """The number of channels in the pyramid and the proposal stage."""
    scales: tuple[float, ...] = (8, 16, 32)
    """The anchors' sizes, in strides. A pyramid's default is (4, 6). AS-RPN assigns lines to levels by their mean."""
    ratios: tuple[float, ...] = (2, 5, 8)
    """The aspect ratios of RRPN's anchors."""
    context: float = 1.4
    """The network finds boxes that are enlarged by this factor, so that it sees their surroundings."""
    border_padding: float = 0.25
    """Anchors may cross the border by this share of the image's side."""
    proposals: int = 300
    """The most proposals that an image passes to the head."""
    pooling: str = "pool"
    """``"pool"`` for RRoIPool on the finest map, or ``"align"`` for RRoIAlign."""
    pooled_size: tuple[int, ...] = (5, 12)
    """The number of bins across and along a line."""
    head_width: int = 512
    """The width of the head's two fully connected layers."""
    image_size: int = 640
    """The long side that :func:`detect` resizes an image to, and that training jitters around."""
    score_threshold: float = 0.8
    """A detection must score higher than this."""
    nms_threshold: float = 0.4
    """The final NMS drops a box if it shares more than this part of the smaller one with a better box."""
    link: bool = False
    """Whether to join detections into lines with :func:`~rotated_ops.link_text`."""

    def __post_init__(self) -> None:
        _expect(self, "an integer above 0", lambda n: index(n) > 0, "channels", "proposals", "head_width", "image_size")
        _expect(self, "a number above 0", lambda x: 0 < x < inf, "context")
        _expect(self, "0 or more", lambda x: x >= 0, "border_padding")
        _expect(self, "a number from 0 to 1", lambda x: 0 <= x <= 1, "score_threshold", "nms_threshold")
        _expect(self, "a list of numbers above 0", lambda xs: min(xs) > 0, "scales", "ratios")
        _expect(self, "two integers above 0", lambda ns: len(ns) == 2 and min(map(index, ns)) > 0, "pooled_size")
        _expect(self, "'pool' or 'align'", lambda name: name in ("pool", "align"), "pooling")
        _expect(self, "true or false", lambda flag: isinstance(flag, bool), "pyramid", "link")


@dataclass(frozen=True)
class Recipe:
    """How a detector is trained. A run resumes only under the recipe that it began with, but for ``steps``."""

    steps: int = 5000
    """The step at which the run ends. Raise it to extend a finished run."""
    batch_size: int = 4
    """The number of crops in a step, over all processes."""
    learning_rate: float = 1e-3
    """AdamW's peak rate. It rises linearly over the first 3% of the run, and decays as a cosine."""
    pretrained: bool = True
    """Whether to start from ImageNet weights. They learn at a fifth of the rate, and up to stride 4 not at all."""
    crop_size: int = 448
    """The side of a crop, in pixels. Lines that are longer than a crop are learnt only in pieces."""
    scale_jitter: tuple[float, ...] = (0.5, 1.4)
    """The range of an image's long side, as multiples of the detector's ``image_size``."""
    tilt: float = 15.0
    """Most crops are turned by up to this many degrees either way."""
    any_angle: float = 0.2
    """This share of the crops is turned by any angle instead."""
    drop_unreadable: float = 0.8
    """The chance that a difficult or don't-care label is ignored in a crop, instead of being a target."""
    seed: int = 0
    """It decides the initial weights and every crop."""

    def __post_init__(self) -> None:
        _expect(self, "an integer above 0", lambda n: index(n) > 0, "steps", "batch_size")
        _expect(self, "an integer from 64", lambda n: index(n) >= 64, "crop_size")
        _expect(self, "an integer from 0", lambda n: index(n) >= 0, "seed")
        _expect(self, "0 or more", lambda x: 0 <= x < inf, "tilt")
        _expect(self, "a number above 0", lambda x: 0 < x < inf, "learning_rate")
        _expect(self, "a number from 0 to 1", lambda x: 0 <= x <= 1, "any_angle", "drop_unreadable")
        _expect(self, "two numbers above 0", lambda xs: len(xs) == 2 and min(xs) > 0, "scale_jitter")
        _expect(self, "true or false", lambda flag: isinstance(flag, bool), "pretrained")


def _expect(settings: Any, expected: str, holds: Callable[[Any], bool], *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        with suppress(TypeError, ValueError):  # such a value cannot even be tested
            if holds(value):
                # JSON gives lists, and settings must stay hashable.
                object.__setattr__(settings, name, tuple(value) if isinstance(value, list) else value)
                continue
        raise ValueError(f"{name}: expected {expected}, got {value!r}")
