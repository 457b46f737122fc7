"""Lays the objects of all images end to end, so that a protocol needs no loop over images."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import to_corners
from .inputs import NO_OBJECTS, ImageObjects, Vector, image_name, image_objects
from .ordering import inverse, order_by

Images = Mapping[Any, Any] | Sequence[Any]


class Objects:
    """The labels of a data set, or its detections. Each field has an entry for each object."""

    def __init__(self, images: Sequence[ImageObjects]) -> None:
        self.image = np.repeat(np.arange(len(images)), [len(own.shapes) for own in images])
        filled = [own for own in images if len(own.shapes)]
        if len(unscored := {own.scores is None for own in filled}) > 1:
            raise ValueError("some images' objects have scores and some have none")

        def joined(field: str, default: Any, dtype: type) -> Vector:
            columns = [getattr(own, field) for own in filled]
            if all(column is None for column in columns):
                return np.full(len(self), default, dtype)
            return np.concatenate(
                [
                    np.full(len(own.shapes), default, dtype) if column is None else column
                    for own, column in zip(filled, columns, strict=True)
                ],
                dtype=dtype,
            )

        self.quads = _joined_quads([own.shapes for own in filled])
        self.scores = None if True in unscored else joined("scores", 0, float)
        self.ignore = joined("ignore", False, bool)
        numbered = all(own.classes is not None and own.classes.dtype.kind == "i" for own in filled)
        self.classes = joined("classes", 0, np.int64) if numbered else joined("classes", "", object)
        self._given_area = joined("area", np.nan, float)

    def __len__(self) -> int:
        return len(self.image)

    @cached_property
    def has_classes(self) -> bool:
        return any(kind != "" for kind in self.classes)

    @cached_property
    def area(self) -> Vector:
        return np.where(np.isnan(self._given_area), _quad_area(self.quads), self._given_area)

    @cached_property
    def order(self) -> Vector:
        """By falling score, with NaN last. Ties, and objects without scores, keep their order."""
        return np.arange(len(self)) if self.scores is None else order_by(-self.scores)

    @cached_property
    def rank(self) -> Vector:
        return inverse(self.order)

    def order_in_groups(self, group: Vector) -> Vector:
        """By group, and within each as in `order`."""
        # NumPy sorts integers of up to 16 bits in linear time.
        narrow = group.astype(np.min_scalar_type(group.max(initial=0)))
        return self.order[np.argsort(narrow[self.order], kind="stable")]

    def rank_within(self, group: Vector) -> Vector:
        """How many objects of its group come before each one in `order`."""
        order = self.order_in_groups(group)
        starts = np.flatnonzero(np.diff(group[order], prepend=-1))
        ranks = np.arange(len(self)) - np.repeat(starts, np.diff(starts, append=len(self)))
        return ranks[inverse(order)]


def _joined_quads(shapes: list[Vector]) -> Vector:
    if len({own.ndim for own in shapes}) > 1:
        return np.concatenate([_joined_quads([own]) for own in shapes])
    joined = np.concatenate(shapes or [NO_OBJECTS.shapes], dtype=float)
    if joined.ndim == 3:
        return joined
    joined[:, 2:4] = joined[:, 2:4].clip(min=0)  # a negative side makes a box empty, and must not mirror it
    return to_corners(joined)


def _quad_area(quads: Vector) -> Vector:
    with np.errstate(invalid="ignore", over="ignore"):
        (bx, by), (cx, cy), (dx, dy) = ((quads[:, corner] - quads[:, 0]).T for corner in (1, 2, 3))
        # Each diagonal cuts a quadrilateral into two triangles. These are twice their signed areas.
        abc, acd, abd = bx * cy - by * cx, cx * dy - cy * dx, bx * dy - by * dx
        bcd = abc + acd - abd
        crossed = (abc * acd < 0) & (abd * bcd < 0)  # counts as its hull, as in `quad_iou`
        area: Vector = np.where(crossed, (abs(abc) + abs(acd) + abs(abd) + abs(bcd)) / 4, abs(abc + acd) / 2)
        return area.round(6)  # a turned box of 32 × 32 stays on the border between two sizes


def common_name(labels: ImageObjects, detections: ImageObjects) -> Hashable:
    """The "image_id" of either, or None."""
    if None not in (labels.name, detections.name) and labels.name != detections.name:
        raise ValueError(f"the labels of image_id {labels.name!r} came with the detections of {detections.name!r}")
    return detections.name if labels.name is None else labels.name


def _by_name(side: str, images: Images) -> dict[Hashable, ImageObjects]:
    items = images.items() if isinstance(images, Mapping) else enumerate(images)
    named = {image_name(name): image_objects(side, objects) for name, objects in items}
    if len(named) < len(images):
        raise ValueError(f"{side}: two images have the same name")
    return named


def pair_images(labels: Images, detections: Images) -> tuple[list[Any], Objects, Objects]:
    """The images' names, their labels and their detections."""
    for side, value in (("labels", labels), ("detections", detections)):
        if not isinstance(value, (Mapping, list, tuple)) or isinstance(value, Mapping) != isinstance(labels, Mapping):
            raise TypeError(f"{side}: expected two mappings by image name or two lists, got {type(value).__name__}")
    if not isinstance(labels, Mapping) and len(labels) != len(detections):
        raise ValueError(f"detections: expected one entry for each of {len(labels)} images, got {len(detections)}")
    if not labels:
        raise ValueError("labels: expected at least one image")
    truth, found = _by_name("labels", labels), _by_name("detections", detections)
    if strays := [name for name in found if name not in truth]:
        more = f" and {len(strays) - 1:,} more" * (len(strays) > 1)
        raise ValueError(f"there are results but no labels for the image {strays[0]!r}{more}")
    for name, own in found.items():
        common_name(truth[name], own)
    return list(truth), Objects(list(truth.values())), Objects([found.get(name, NO_OBJECTS) for name in truth])
