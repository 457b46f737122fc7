"""The settings of a detector, and of its training."""

from dataclasses import dataclass, fields
from typing import Any, get_args, get_origin

PRECISIONS = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class Config:
    """What a detector is. A checkpoint carries it."""

    backbone: str = "vgg16"
    """A timm model's name."""
    pyramid: bool = False
    """Use a feature pyramid of strides 8, 16 and 32, not one map of stride 16."""
    channels: int = 96
    """Of the pyramid and the proposal stage."""
    scales: tuple[float, ...] = (8, 16, 32)
    """Of the anchors, in strides. On a pyramid the default is (4, 6). AS-RPN assigns levels by their mean."""
    ratios: tuple[float, ...] = (2, 5, 8)
    """Of RRPN's anchors."""
    context: float = 1.4
    """The network finds boxes enlarged by this factor."""
    border_padding: float = 0.25
    """Anchors may cross the border by this share of the image's side."""
    proposals: int = 300
    """The most that an image passes to the head."""
    pooling: str = "pool"
    """``"pool"`` for RRoIPool on the finest map, or ``"align"`` for RRoIAlign."""
    pooled_size: tuple[int, ...] = (5, 12)
    """Bins across and along a line."""
    head_width: int = 512
    """Of the two fully connected layers."""
    image_size: int = 640
    """The long side that :func:`detect` resizes to, and that training jitters around."""
    score_threshold: float = 0.8
    """Detections score higher than this."""
    nms_threshold: float = 0.4
    """Of the final NMS, as a share of the smaller box."""
    link: bool = False
    """Join detections into lines."""

    def __post_init__(self) -> None:
        _check_numbers(self, may_be_zero=("border_padding", "score_threshold", "nms_threshold"))
        _expect(self, "pooling", self.pooling in ("pool", "align"), "'pool' or 'align'")
        _expect(self, "pooled_size", len(self.pooled_size) == 2, "two numbers")
        _check_shares(self, "score_threshold", "nms_threshold")


@dataclass(frozen=True)
class Recipe:
    """How a detector is trained. A run resumes only under the recipe that it began with."""

    steps: int = 5000
    batch_size: int = 4
    """Crops a step, over all processes."""
    learning_rate: float = 1e-3
    """AdamW's peak, between a linear warm-up and a cosine decay."""
    pretrained: bool = True
    """Start from ImageNet weights. The backbone then learns at a fifth of the rate, and its first layers not at all."""
    crop_size: int = 448
    """Lines that are longer than a crop are learnt only in pieces."""
    scale_jitter: tuple[float, ...] = (0.5, 1.4)
    """The range of an image's long side, as multiples of the detector's ``image_size``."""
    tilt: float = 15.0
    """Most crops turn by up to this many degrees either way..."""
    any_angle: float = 0.2
    """...and this share of them by any angle."""
    drop_unreadable: float = 0.8
    """The chance that a difficult or don't-care label is left out of a crop's targets."""
    seed: int = 0

    def __post_init__(self) -> None:
        _check_numbers(self, may_be_zero=("tilt", "any_angle", "drop_unreadable", "seed"))
        _expect(self, "scale_jitter", len(self.scale_jitter) == 2, "two numbers")
        _expect(self, "crop_size", self.crop_size >= 64, "at least 64")
        _check_shares(self, "any_angle", "drop_unreadable")


def _expect(settings: Any, name: str, holds: bool, expected: str) -> None:
    if not holds:
        raise ValueError(f"{name}: expected {expected}, got {getattr(settings, name)!r}")


def _check_shares(settings: Any, *names: str) -> None:
    for name in names:
        _expect(settings, name, getattr(settings, name) <= 1, "a number in [0, 1]")


def _check_numbers(settings: Any, may_be_zero: tuple[str, ...]) -> None:
    """Checks each field against its annotation, and turns lists, as JSON gives them, into tuples."""
    for field in fields(settings):
        name, kind, values = field.name, field.type, (getattr(settings, field.name),)
        if get_origin(kind) is tuple:
            _expect(settings, name, isinstance(values[0], (tuple, list)) and len(values[0]) > 0, "a list of numbers")
            kind, values = get_args(kind)[0], tuple(values[0])
            object.__setattr__(settings, name, values)
        assert isinstance(kind, type)
        for value in values:
            _expect(settings, name, isinstance(value, (int, float) if kind is float else kind), kind.__name__)
            if kind in (int, float):
                lowest = "0 or more" if name in may_be_zero else "more than 0"
                _expect(settings, name, value >= 0 if name in may_be_zero else value > 0, lowest)
