"""From each detection's credit to precision, recall, curves and average precision."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import real_number
from .classes import Classes
from .confusion import Confusion, confusion_matrix
from .inputs import Vector
from .objects import Objects
from .scores import CocoScore, Curve, Score, coco_score, score_of


class CocoTables(NamedTuple):
    # By size, each of shape (classes, thresholds).
    ap: dict[str, Vector]
    recall: dict[str, Vector]
    labels_past_limit: int
    detections_past_limit: int


class Credit(NamedTuple):
    """What a protocol gives each detection."""

    recall: Vector
    precision: Vector
    counted: Vector
    classes: Classes | None = None  # if the protocol compares them
    # Both credits for the curve, where leaving out worse detections would change those of better ones.
    steps: Vector | None = None
    coco: CocoTables | None = None


class Result:
    """What :func:`evaluate` returns. Every figure is a share in [0, 1], not a percentage.

    Attributes:
        protocol: The protocol's name.
        precision: The share of the detections that are right, over all images and whatever their scores.
        recall: The share of the labels that were found.
        f_measure: The harmonic mean of the two. For ``"coco"``, all three are taken at an IoU of 0.5.
        labels: How many labels count. Ignored ones do not.
        detections: How many detections count. Those that lie on ignored labels do not.
    """

    def __init__(
        self, protocol: str, names: list[Any], truth: Objects, found: Objects, credit: Credit, iou_threshold: float
    ) -> None:
        self._names, self._truth, self._found, self._credit = names, truth, found, credit
        self._iou_threshold = iou_threshold
        self.protocol, self.labels, self.detections = protocol, int((~truth.ignore).sum()), int(credit.counted.sum())
        self.precision, self.recall, self.f_measure = score_of(
            credit.precision.sum() / max(self.detections, 1), credit.recall.sum() / max(self.labels, 1)
        )

    @cached_property
    def images(self) -> dict[Any, Score]:
        """Each image's own scores, by its name. An image without labels has a recall of 1, and a precision of 1 if it
        has no detections either."""
        credit, count = self._credit, len(self._names)
        labels = np.bincount(self._truth.image, ~self._truth.ignore, count)
        columns = credit.recall, credit.precision, credit.counted
        recall, precision, detections = (np.bincount(self._found.image, column, count) for column in columns)
        recall = np.where(labels > 0, recall / labels.clip(min=1), 1)
        precision = np.where(labels > 0, precision / detections.clip(min=1), detections == 0)
        return dict(zip(self._names, map(score_of, precision, recall), strict=True))

    def _curve(self, order: Vector, labels: int) -> Curve:
        credit = self._credit
        recall, precision = (credit.recall, credit.precision) if credit.steps is None else credit.steps
        shown = credit.counted[order]
        sums = precision[order].cumsum()[shown], recall[order].cumsum()[shown]
        scores = self._found.scores[order][shown]  # type: ignore[index]
        return Curve(scores, sums[0] / np.arange(1, len(scores) + 1), sums[1] / max(labels, 1))

    @cached_property
    def curve(self) -> Curve | None:
        """The precision-recall curve of all classes together, or ``None`` if the detections have no scores."""
        return None if self._found.scores is None else self._curve(self._found.order, self.labels)

    @property
    def class_names(self) -> list[str]:
        """Every class of a label or a detection, in order. It is empty if classes played no part."""
        classes = self._credit.classes
        return [] if classes is None or classes.names == [""] else classes.names

    def _class_counts(self, classes: Classes) -> tuple[list[int], list[int]]:
        """How many labels that count, and how many detections, each class has."""
        labels = np.bincount(classes.of_labels[~self._truth.ignore], minlength=len(classes.names))
        return labels.tolist(), np.bincount(classes.of_detections, minlength=len(classes.names)).tolist()

    @cached_property
    def classes(self) -> dict[str, Curve]:
        """For ``"dota"`` and ``"coco"``, the curve of each class that has a label that counts, by the class's name."""
        if (classes := self._credit.classes) is None or self.protocol == "iou":
            return {}
        labels, detections = self._class_counts(classes)
        runs = np.split(self._found.order_in_groups(classes.of_detections), np.cumsum(detections, dtype=int))
        rows = zip(classes.names, runs, labels, strict=False)
        return {name: self._curve(run, count) for name, run, count in rows if count}

    @cached_property
    def unlabelled_classes(self) -> dict[str, int]:
        """How many detections there are of each class that has no label that counts.

        They lower ``precision``. Such a class has no average precision, so they do not lower a mean over classes.
        """
        if (classes := self._credit.classes) is None:
            return {}
        rows = zip(classes.names, *self._class_counts(classes), strict=True)
        return {name: detections for name, labels, detections in rows if name and detections and not labels}

    def _mean(self, name: str) -> float | None:
        if self._found.scores is None:
            return None
        return float(np.mean([getattr(curve, name) for curve in self.classes.values() or [self.curve]]))

    @property
    def ap_11_point(self) -> float | None:
        """The mean of :attr:`Curve.ap_11_point` over :attr:`classes`, which for ``"dota"`` is the official mAP. For
        the protocols that have no such curves, it is that of :attr:`curve`. It is ``None`` without scores."""
        return self._mean("ap_11_point")

    @property
    def ap_all_point(self) -> float | None:
        """As :attr:`ap_11_point`, with :attr:`Curve.ap_all_point`."""
        return self._mean("ap_all_point")

    @property
    def _coco(self) -> CocoTables:
        if self._credit.coco is None:
            raise AttributeError(f'only the protocol "coco" has this figure; "{self.protocol}" has ap_11_point')
        return self._credit.coco

    @property
    def _overall(self) -> CocoScore:
        return coco_score(self._coco.ap["all"], self._coco.recall["all"]) or CocoScore(0.0, 0.0, 0.0, 0.0)

    @property
    def ap(self) -> float:
        """For ``"coco"``, mAP50-95: the mean over classes and over the IoU thresholds 0.5, 0.55, ..., 0.95."""
        return self._overall.ap

    @property
    def ap50(self) -> float:
        """For ``"coco"``, the mean over classes at an IoU of 0.5."""
        return self._overall.ap50

    @property
    def ap75(self) -> float:
        """For ``"coco"``, the mean over classes at an IoU of 0.75."""
        return self._overall.ap75

    @property
    def ar(self) -> float:
        """For ``"coco"``, the recall as a mean over classes and over the ten thresholds."""
        return self._overall.ar

    @property
    def by_size(self) -> dict[str, CocoScore]:
        """For ``"coco"``, the figures of ``"small"``, ``"medium"`` and ``"large"`` objects, whose areas part at 32² and
        96² pixels. A size that no label has is left out."""
        ap, recall, *_ = self._coco
        return {size: score for size in ap if size != "all" and (score := coco_score(ap[size], recall[size]))}

    @property
    def by_class(self) -> dict[str, CocoScore]:
        """For ``"coco"``, the figures of each class that has a label that counts, by the class's name."""
        ap, recall = self._coco.ap["all"], self._coco.recall["all"]
        rows = enumerate(self._credit.classes.names)  # type: ignore[union-attr]
        return {name: score for row, name in rows if (score := coco_score(ap[[row]], recall[[row]]))}

    @property
    def detections_past_limit(self) -> int:
        """For ``"coco"``, how many detections ``max_detections`` left out."""
        return self._coco.detections_past_limit

    @property
    def labels_past_limit(self) -> int:
        """For ``"coco"``, how many labels even a perfect detector would miss because of ``max_detections``."""
        return self._coco.labels_past_limit

    def confusion(self, min_score: float | None = None) -> Confusion:
        """Counts which classes were taken for which. Whatever the protocol, a label and a detection match one to one
        if their IoU is above the threshold. Ignored labels and their matches are left out.

        Args:
            min_score: Detections with a lower score are left out. By default it is the score at which :attr:`curve`
                reaches its best F-measure.
        """
        if min_score is None:
            min_score = -math.inf
            if (curve := self.curve) is not None and curve.recall.any():
                f_measure = curve.precision * curve.recall / (curve.precision + curve.recall).clip(min=1e-300)
                min_score = float(np.fmax(curve.scores[f_measure.argmax()], min_score))
        return confusion_matrix(self._truth, self._found, self._iou_threshold, real_number("min_score", min_score))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves and the confusion matrix, ready for ``json.dumps``."""
        areas = "ap_11_point", "ap_all_point"
        totals = "protocol", "labels", "detections", *Score._fields, *areas, "unlabelled_classes"
        report = {name: getattr(self, name) for name in totals}
        if self._credit.coco:
            report |= self._overall._asdict()
            report |= {name: getattr(self, name) for name in ("labels_past_limit", "detections_past_limit")}
            for name, scores in (("by_size", self.by_size), ("by_class", self.by_class)):
                report[name] = {key: score._asdict() for key, score in scores.items()}
        return report | {
            "classes": {kind: {name: getattr(curve, name) for name in areas} for kind, curve in self.classes.items()},
            "images": {str(name): score._asdict() for name, score in self.images.items()},
        }

    def __repr__(self) -> str:
        figures = f"precision {self.precision:.4f}, recall {self.recall:.4f}, F {self.f_measure:.4f}"
        if self._credit.coco:
            figures = f"AP {self.ap:.4f}, AP50 {self.ap50:.4f}, AP75 {self.ap75:.4f}"
            if self.labels_past_limit or self.detections_past_limit:
                figures += (
                    f"; {self.labels_past_limit} labels and {self.detections_past_limit} detections past the limit"
                )
        if self.unlabelled_classes:
            figures += f"; detected but not labelled: {', '.join(self.unlabelled_classes)}"
        return f"<{self.protocol}: {figures}>"
