"""Runs a protocol on files, or on objects in memory."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.checks import check_option, real_number
from ..io import Labels, LabelSet, read_labels
from ..io.files import PathLike
from . import one_to_one, split_and_merge
from .objects import Images, Objects, as_labels, pair_images
from .results import Credit, Result

# Each protocol's matching, and the format that its files usually have.
_PROTOCOLS: dict[str, tuple[Callable[[Objects, Objects, float], Credit], str | None]] = {
    "icdar2015": (one_to_one.icdar2015, "icdar2015"),
    "icdar2013": (split_and_merge.icdar2013, "icdar2013"),
    "deteval": (partial(split_and_merge.icdar2013, deteval=True), "icdar2013"),
    "msra-td500": (one_to_one.msra_td500, "msra-td500"),
    "iou": (one_to_one.plain_iou, None),
    "dota": (one_to_one.dota, "dota"),
}

#: The names of the protocols.
PROTOCOLS = tuple(_PROTOCOLS)


def _threshold(protocol: str, value: float | None) -> float:
    check_option("protocol", protocol, _PROTOCOLS)
    if value is None:
        return 0.5
    if protocol in ("icdar2013", "deteval"):
        raise ValueError(f"iou_threshold: the protocol {protocol!r} has none")
    if not 0 <= (threshold := real_number("iou_threshold", value)) < 1:
        raise ValueError(f"iou_threshold: expected a number in [0, 1), got {value}")
    return threshold


def read_both(
    labels: PathLike | Images,
    detections: PathLike | Images,
    format: str | None,
    results_format: str | None = None,
    **reading: Any,
) -> tuple[list[Any], Objects, Objects]:
    def read(side: str, source: Any, own_format: str | None, **options: Any) -> Any:
        if not isinstance(source, (str, os.PathLike)):
            return source
        if own_format is None:
            raise ValueError(f"format: expected the format of the files in {side}")
        return read_labels(source, own_format, **options, **reading)

    truth = read("labels", labels, format, results=False)
    like = truth if isinstance(truth, LabelSet) else None
    return pair_images(truth, read("detections", detections, results_format or format, results=True, like=like))


def evaluate(
    labels: PathLike | Images,
    detections: PathLike | Images,
    protocol: str,
    *,
    iou_threshold: float | None = None,
    format: str | None = None,
    results_format: str | None = None,
    **reading: Any,
) -> Result:
    """Scores detections. They pair with labels by image name: an image without results has no detections, and results
    without labels are an error.

    Args:
        labels: A file, folder or zip; a mapping from image names to objects; or a list with each image's objects. The
            objects are :class:`~rotated_ops.io.Labels`, boxes ``(N, 5)``, quadrilaterals ``(N, 4, 2)``, or a dict
            with ``"boxes"`` or ``"quads"``, and any of ``"scores"``, ``"labels"`` and ``"ignore"``.
        detections: Likewise.
        protocol: One of :data:`PROTOCOLS`.
        iou_threshold: A match needs more than this. The default is 0.5. ``"icdar2013"`` and ``"deteval"`` have none.
        format: Of the files, if it is not the protocol's own. ``"iou"`` has none of its own.
        results_format: Of the result files, if it differs.
        reading: ``images``, ``class_names`` and ``progress`` for :func:`~rotated_ops.io.read_labels`.

    >>> evaluate({"a": [[5, 5, 8, 2, 0], [5, 9, 8, 2, 0]]}, {"a": [[6, 5, 8, 2, 0]]}, "icdar2015")
    <icdar2015: precision 1.0000, recall 0.5000, F 0.6667>
    """
    threshold = _threshold(protocol, iou_threshold)
    match, usual_format = _PROTOCOLS[protocol]
    names, truth, found = read_both(labels, detections, format or usual_format, results_format, **reading)
    return Result(protocol, names, truth, found, match(truth, found, threshold))


class Evaluator:
    """:func:`evaluate` for a training loop. It keeps a copy of each image's objects on the CPU.

    >>> evaluator = Evaluator("iou")
    >>> evaluator.add([[5, 5, 8, 2, 0]], {"boxes": [[6, 5, 8, 2, 0], [0, 0, 1, 1, 0]], "scores": [0.9, 0.1]})
    >>> evaluator.result().curve.precision
    array([1. , 0.5])
    """

    def __init__(self, protocol: str, *, iou_threshold: float | None = None) -> None:
        _threshold(protocol, iou_threshold)
        self._protocol, self._threshold = protocol, iou_threshold
        self._labels: dict[Any, Labels] = {}
        self._detections: dict[Any, Labels] = {}

    def add(self, labels: Any, detections: Any, name: Any = None) -> None:
        """Takes one image's objects. Its default name is its number, from 0."""
        name = len(self._labels) if name is None else name
        if name in self._labels:
            raise ValueError(f"name: the image {name!r} has been added already")
        self._labels[name], self._detections[name] = as_labels(labels)[:], as_labels(detections)[:]

    def result(self) -> Result:
        """The scores of all images so far."""
        return evaluate(self._labels, self._detections, self._protocol, iou_threshold=self._threshold)
