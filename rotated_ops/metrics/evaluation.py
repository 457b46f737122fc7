"""Runs a protocol on files, or on objects in memory."""

import os
from typing import Any

from ..io import LabelSet, read_labels
from ..io.files import PathLike
from .classes import name_classes
from .objects import Images, Objects, pair_images
from .protocols import ProtocolName, Rules
from .results import Result


def read_both(
    labels: PathLike | Images,
    detections: PathLike | Images,
    format: str | None,
    results_format: str | None = None,
    usual_format: str | None = None,
    **reading: Any,
) -> tuple[list[Any], Objects, Objects]:
    def read(source: Any, option: str, given: str | None, default: str | None, **options: Any) -> Any:
        if not isinstance(source, (str, os.PathLike)):
            return source
        if (chosen := given or default) is None:
            raise ValueError("format: expected the format of the files, as this protocol has no usual one")
        try:
            return read_labels(source, chosen, **options, **reading)
        except ValueError as error:
            if given:
                raise
            raise ValueError(f"{error}; if the format is not {chosen}, give `{option}=`") from None

    truth = read(labels, "format", format, usual_format, results=False)
    like = truth if isinstance(truth, LabelSet) else None
    found = read(detections, "results_format", results_format, format or usual_format, results=True, like=like)
    names, truth, found = pair_images(truth, found)
    if class_names := reading.get("class_names"):
        name_classes(truth, class_names)
        name_classes(found, class_names)
    return names, truth, found


def evaluate(
    labels: PathLike | Images,
    detections: PathLike | Images,
    protocol: ProtocolName,
    *,
    iou_threshold: float | None = None,
    max_detections: int | None = None,
    count_difficult: bool = False,
    format: str | None = None,
    results_format: str | None = None,
    **reading: Any,
) -> Result:
    """Scores a detector's results against the labels of a data set.

    Detections pair with labels by image name. An image without results has no detections, and results for an image that
    the labels do not know are an error.

    Args:
        labels: The ground truth. It is the path of a file, folder or zip, a mapping from image names to objects, or a
            list with each image's objects. One image's objects are :class:`~rotated_ops.io.Labels`, boxes of shape
            ``(N, 5)``, quadrilaterals of shape ``(N, 4, 2)``, or a dict. The dict has ``"boxes"`` or ``"quads"``, and
            may have ``"scores"``, ``"labels"`` (each object's class) and ``"ignore"``. :doc:`/evaluation` lists the
            other keys. An unknown key is an error.
        detections: The detector's results, in any of the same forms. Give two lists, or else two paths or mappings.
        protocol: The rules of matching and scoring. :doc:`/evaluation` describes each of :data:`PROTOCOLS`.
        iou_threshold: A match needs an IoU above this, which is 0.5 by default. ``"icdar2013"``, ``"deteval"`` and
            ``"coco"`` have fixed thresholds, and refuse it.
        max_detections: For ``"coco"``, how many of the best detections count in each image and class. The default is
            COCO's 100. Aerial images often need more, and the result says how many objects were past the limit.
        count_difficult: Whether labels that are marked as difficult, ignored or crowds count like all others.
        format: The format of the files, one of :data:`~rotated_ops.io.FORMATS`. By default it is that of the protocol's
            benchmark. ``"iou"`` has no default.
        results_format: The format of the result files, if it differs from that of the labels.
        reading: ``images``, ``class_names``, ``convention`` and ``progress`` are passed on to
            :func:`~rotated_ops.io.read_labels`. ``class_names`` also names any other classes that are numbers.

    >>> import torch
    >>> labels = {"a": torch.tensor([[5, 5, 8, 2, 0.0], [5, 9, 8, 2, 0.0]])}
    >>> evaluate(labels, {"a": torch.tensor([[6, 5, 8, 2, 0.0]])}, "icdar2015")
    <icdar2015: precision 1.0000, recall 0.5000, F 0.6667>
    """
    rules = Rules(protocol, iou_threshold, max_detections, count_difficult)
    return rules.score(*read_both(labels, detections, format, results_format, rules.protocol.format, **reading))
