"""Labelled images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike

from torch import Tensor

from .. import io


@dataclass(frozen=True)
class Example:
    """An image with its labels. Its ``name`` must be unique among those that are scored together."""

    name: str
    read: Callable[[], Tensor]
    """Gives the uint8 image, of shape ``(3, H, W)``."""
    labels: io.Labels
    format: str | None = None
    """The format that the labels were read from."""

    @classmethod
    def in_memory(cls, name: str, image: Tensor, labels: io.Labels, format: str | None = None) -> "Example":
        # Unlike a lambda, a bound method can be sent to a loader's workers.
        return cls(name, image.detach, labels, format)


def read_examples(
    images: str | PathLike[str], format: str, labels: str | PathLike[str] | None = None, *, cache: bool = False
) -> list[Example]:
    """Pairs each label file with its image. An empty label file, or in YOLO none, is an image with no text.

    Args:
        images: A folder of images.
        format: The labels' format, one of ``io.FORMATS``.
        labels: A folder or zip, if the labels are not with the images.
        cache: Whether to decode every image now, and hold it in memory.
    """
    paths, labelled = io.find_images(images), io.read_labels(labels or images, format, results=False, images=images)
    if not labelled:
        raise ValueError(f"{labels or images}: holds no {format} labels")
    if missing := sorted(labelled.keys() - paths.keys()):
        raise ValueError(f"{images}: has no image for {len(missing)} of the label files, such as {missing[0]}")
    examples = [
        Example(str(paths[name]), partial(io.read_image, paths[name], format), labelled[name], format)
        for name in sorted(labelled)
    ]
    return [Example.in_memory(each.name, each.read(), each.labels, format) for each in examples] if cache else examples


def hold_out(examples: Sequence[Example], every: int) -> tuple[list[Example], list[Example]]:
    """Splits examples into those to train on and every ``every``-th one, to check on."""
    if every < 2:
        raise ValueError(f"every: expected at least 2, got {every}")
    return [each for place, each in enumerate(examples, 1) if place % every], list(examples[every - 1 :: every])
