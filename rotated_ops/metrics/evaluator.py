"""Collects the labels and detections of a training loop, in one process or several."""

import copy
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch.distributed as dist

from .._core.checks import whole_number
from .inputs import ImageObjects, image_name, image_objects
from .objects import common_name, pair_images
from .protocols import ProtocolName, Rules
from .results import Result


class _Image(NamedTuple):
    labels: ImageObjects
    detections: ImageObjects
    name: Hashable  # None if the caller gave none


def _image(labels: Any, detections: Any, name: Any) -> _Image:
    truth, found = image_objects("labels", labels).copy(), image_objects("detections", detections).copy()
    image_id = common_name(truth, found)
    return _Image(truth, found, image_id if name is None else image_name(name))


class Evaluator:
    """:func:`evaluate` for a training loop. It keeps a copy of each image's objects on the CPU until :meth:`reset`.

    Args:
        protocol: The rules of matching and scoring, one of :data:`PROTOCOLS`.
        iou_threshold: A match needs an IoU above this, as in :func:`evaluate`.
        max_detections: For ``"coco"``, how many of the best detections count in each image and class.
        count_difficult: Whether labels that are marked as difficult, ignored or crowds count like all others.

    >>> import torch
    >>> evaluator = Evaluator("iou")
    >>> found = {"boxes": torch.tensor([[6, 5, 8, 2, 0.0], [0, 0, 1, 1, 0.0]]), "scores": torch.tensor([0.9, 0.1])}
    >>> evaluator.add(torch.tensor([[5, 5, 8, 2, 0.0]]), found)
    >>> evaluator.result().curve.precision
    array([1. , 0.5])
    """

    def __init__(
        self,
        protocol: ProtocolName,
        *,
        iou_threshold: float | None = None,
        max_detections: int | None = None,
        count_difficult: bool = False,
    ) -> None:
        self._rules = Rules(protocol, iou_threshold, max_detections, count_difficult)
        self.reset()

    def reset(self) -> None:
        """Forgets all images, for the next epoch."""
        self._images: dict[Hashable, _Image] = {}

    def add(self, labels: Any, detections: Any, name: Any = None) -> None:
        """Takes one image.

        Args:
            labels: The image's ground truth, in any form that :func:`evaluate` takes for one image.
            detections: The detector's results for that image, in any of those forms.
            name: A string, a number or a tensor that identifies the image. The same name twice is an error. By default
                it is the ``"image_id"`` of either dict or, failing that, the number of images added before.
        """
        self._keep([_image(labels, detections, name)])

    def add_batch(self, labels: Sequence[Any], detections: Sequence[Any], names: Any = None) -> None:
        """Takes several images, as :meth:`add` takes one. If one of them is refused, none is kept.

        Args:
            labels: A list with each image's ground truth.
            detections: A list with each image's detections, as torchvision's detectors return it.
            names: A list or a tensor with each image's name.
        """
        for side, value in (("labels", labels), ("detections", detections)):
            if not isinstance(value, (list, tuple)):
                raise TypeError(f"{side}: expected a list with an entry for each image, got {type(value).__name__}")
        names = [None] * len(labels) if names is None else names
        for side, value in (("detections", detections), ("names", names)):
            if isinstance(value, str) or len(value) != len(labels):
                raise ValueError(f"{side}: expected one entry for each of {len(labels)} images")
        self._keep(list(map(_image, labels, detections, names)))

    def _keep(self, images: list[_Image]) -> None:
        fresh: dict[Hashable, _Image] = {}
        for number, image in enumerate(images, len(self._images)):
            name = number if image.name is None else image.name
            if name in self._images or name in fresh:
                raise ValueError(f"name: the image {name!r} has been added already; call reset() between epochs")
            fresh[name] = image
        self._images |= fresh

    def gather(self, dataset_size: int | None = None, group: "dist.ProcessGroup | None" = None) -> "Evaluator":
        """Returns a new evaluator with the images of all processes of ``torch.distributed``, each image once.

        Every process must call it, and all get the same images. In a program with one process it returns a copy.

        ``DistributedSampler`` repeats some images so that all processes get equally many. These repeats are recognised
        by their names or, where images have none, by ``dataset_size``.

        Args:
            dataset_size: ``len(dataset)``. It is needed if the images have no names, and is checked if they have.
            group: The process group to gather over. The default is all processes.
        """
        shards = [list(self._images.values())]
        if dist.is_available() and dist.is_initialized():
            own, shards = shards[0], [[] for _ in range(dist.get_world_size(group))]
            dist.all_gather_object(shards, own, group)
        # The sampler deals the images out like cards, so this is its order, with its repeats at the end.
        images = [image for turn in zip_longest(*shards) for image in turn if image is not None]
        if len(shards) > 1 and all(image.name is not None for image in images):
            images = _without_repeats(images)
        elif len(shards) > 1:
            if dataset_size is None:
                raise ValueError("to leave out the sampler's repeats, give every image a name, or give `dataset_size=`")
            if len(images) - whole_number("dataset_size", dataset_size, 1) < len(shards):
                images = images[:dataset_size]
        if dataset_size is not None and len(images) != dataset_size:
            raise ValueError(f"dataset_size: expected {len(images):,}, the number of images added, got {dataset_size}")
        gathered = copy.copy(self)
        gathered.reset()
        gathered._keep(images)
        return gathered

    def result(self) -> Result:
        """Scores the images that this evaluator holds. With several processes, use ``gather().result()``."""
        labels = {name: image.labels for name, image in self._images.items()}
        return self._rules.score(*pair_images(labels, {name: image.detections for name, image in self._images.items()}))


def _without_repeats(images: list[_Image]) -> list[_Image]:
    firsts: dict[Hashable, _Image] = {}
    for image in images:
        first = firsts.setdefault(image.name, image)
        # Names that each process counts up by itself would otherwise lose all images but those of the first.
        if first is not image and not np.array_equal(first.labels.shapes, image.labels.shapes, equal_nan=True):
            raise ValueError(f"name: two processes added different labels as the image {image.name!r}")
    return list(firsts.values())
