"""From each detection's credit to precision, recall, curves and average precision."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .objects import Classes, Objects, Vector


class Credit(NamedTuple):
    """What a protocol gives each detection."""

    recall: Vector
    precision: Vector
    counted: Vector
    classes: Classes | None = None  # if the protocol reports by class
    # Both credits for the curve, where leaving out worse detections would change those of better ones.
    by_rank: Callable[[], Vector] | None = None


class Score(NamedTuple):
    precision: float
    recall: float
    f_measure: float


def _score(precision: float, recall: float) -> Score:
    return Score(
        float(precision), float(recall), float(precision + recall and 2 * precision * recall / (precision + recall))
    )


class Curve(NamedTuple):
    """Precision and recall as the detections come in, from the best score down."""

    scores: Vector
    precision: Vector
    recall: Vector

    @property
    def ap_11_point(self) -> float:
        """The mean of the best precision at a recall of 0, 0.1, ..., 1 or more, as DOTA's script takes it."""
        # Three of these steps lie a last digit above their tenth. They do in the official script too.
        return float(np.mean([self.precision[self.recall >= step].max(initial=0) for step in np.arange(11) * 0.1]))

    @property
    def ap_all_point(self) -> float:
        """The area under the best precision at each recall or more."""
        reached = np.maximum.accumulate(self.recall)
        return float(np.diff(reached, prepend=0) @ np.maximum.accumulate(self.precision[::-1])[::-1])


class Result:
    """What :func:`evaluate` returns.

    Attributes:
        precision: Over all images, in [0, 1], as are ``recall`` and ``f_measure``.
        labels: How many count. Ignored ones do not.
        detections: How many count. Those on ignored labels do not.
    """

    def __init__(self, protocol: str, names: list[Any], truth: Objects, found: Objects, credit: Credit) -> None:
        self._names, self._truth, self._found, self._credit = names, truth, found, credit
        self.protocol, self.labels, self.detections = protocol, int((~truth.ignore).sum()), int(credit.counted.sum())
        self.precision, self.recall, self.f_measure = _score(
            credit.precision.sum() / max(self.detections, 1), credit.recall.sum() / max(self.labels, 1)
        )

    @cached_property
    def images(self) -> dict[Any, Score]:
        """Each image's own scores. One with no label has recall 1, and precision 1 if it has no detection either."""
        credit, count = self._credit, len(self._names)
        labels = np.bincount(self._truth.image, ~self._truth.ignore, count)
        columns = credit.recall, credit.precision, credit.counted
        recall, precision, detections = (np.bincount(self._found.image, column, count) for column in columns)
        recall = np.where(labels > 0, recall / labels.clip(min=1), 1)
        precision = np.where(labels > 0, precision / detections.clip(min=1), detections == 0)
        return dict(zip(self._names, map(_score, precision, recall), strict=True))

    def _curve(self, order: Vector, labels: int) -> Curve:
        credit = self._credit
        recall, precision = credit.by_rank() if credit.by_rank else (credit.recall, credit.precision)
        shown = credit.counted[order]
        sums = precision[order].cumsum()[shown], recall[order].cumsum()[shown]
        scores = self._found.scores[order][shown]  # type: ignore[index]
        return Curve(scores, sums[0] / np.arange(1, len(scores) + 1), sums[1] / max(labels, 1))

    @cached_property
    def curve(self) -> Curve | None:
        """Over all classes. ``None`` if the detections have no scores."""
        return None if self._found.scores is None else self._curve(self._found.order, self.labels)

    @cached_property
    def classes(self) -> dict[str, Curve]:
        """For ``"dota"``, the curve of each class that has a label that counts."""
        if (classes := self._credit.classes) is None:
            return {}
        labels = np.bincount(classes.of_labels[~self._truth.ignore], minlength=len(classes.names))
        order = self._found.order[np.argsort(classes.of_detections[self._found.order], kind="stable")]
        runs = np.split(order, np.bincount(classes.of_detections, minlength=len(classes.names)).cumsum())
        return {
            name: self._curve(run, count)
            for name, run, count in zip(classes.names, runs, labels, strict=False)
            if count
        }

    def _mean(self, name: str) -> float | None:
        if self._found.scores is None:
            return None
        return float(np.mean([getattr(curve, name) for curve in self.classes.values() or [self.curve]]))

    @property
    def ap_11_point(self) -> float | None:
        """Of ``curve`` or, for ``"dota"``, the mean over ``classes``. That is DOTA's official mAP."""
        return self._mean("ap_11_point")

    @property
    def ap_all_point(self) -> float | None:
        """Likewise."""
        return self._mean("ap_all_point")

    def to_dict(self) -> dict[str, Any]:
        """All but the curves, ready for ``json.dumps``."""
        areas = "ap_11_point", "ap_all_point"
        totals = "protocol", "labels", "detections", *Score._fields, *areas
        return {name: getattr(self, name) for name in totals} | {
            "classes": {kind: {name: getattr(curve, name) for name in areas} for kind, curve in self.classes.items()},
            "images": {str(name): score._asdict() for name, score in self.images.items()},
        }

    def __repr__(self) -> str:
        return f"<{self.protocol}: precision {self.precision:.4f}, recall {self.recall:.4f}, F {self.f_measure:.4f}>"
