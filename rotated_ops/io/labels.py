"""The record that every format is read into."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .._arrays import ArrayLike
from ..corners import min_area_box, to_corners

Floats = NDArray[np.float64]


def _array(name: str, values: Any, dtype: Any) -> NDArray[Any]:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    try:
        return np.array(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error


def _shapes(name: str, values: Any, *shape: int) -> Floats:
    array = _array(name, values, float)
    if array.shape != (0,) and array.shape[1:] != shape:
        raise ValueError(f"{name}: expected shape (N, {', '.join(map(str, shape))}), got {array.shape}")
    return array.reshape(-1, *shape)


def _column(name: str, values: Any, count: int, dtype: Any, default: Any = None) -> NDArray[Any]:
    array = np.full(count, default, dtype) if values is None else _array(name, values, dtype)
    if array.shape != (count,):
        raise ValueError(f"{name}: expected one for each of {count} objects, got shape {array.shape}")
    return array


class Labels:
    """The objects of one image, labelled or detected. Every field is an array with one entry for each object, copied
    from a tensor, an array or a list. Index it with a mask or with indices to select objects.

    Attributes:
        quads: Corners in pixels, float64 of shape ``(N, 4, 2)``.
        classes: Names or whole numbers; ``""`` where there are none.
        texts: Transcriptions; ``""`` where there are none.
        scores: A detector's confidences, or ``None``.
        ignore: True for regions that are marked as difficult or as "don't care".

    >>> found = Labels.from_boxes([[5, 5, 4, 2, 0], [9, 9, 2, 2, 0]], classes=["ship", "car"], scores=[0.9, 0.2])
    >>> found[found.scores > 0.5].quads.tolist()
    [[[3.0, 4.0], [7.0, 4.0], [7.0, 6.0], [3.0, 6.0]]]
    """

    def __init__(
        self,
        quads: ArrayLike = (),
        *,
        classes: ArrayLike | None = None,
        texts: Sequence[str] | None = None,
        scores: ArrayLike | None = None,
        ignore: ArrayLike | None = None,
    ) -> None:
        self.quads = _shapes("quads", quads, 4, 2)
        count = len(self.quads)
        self.classes = _column("classes", classes, count, object, "")
        self.texts = _column("texts", texts, count, object, "")
        self.scores = None if scores is None else _column("scores", scores, count, float)
        self.ignore = _column("ignore", ignore, count, bool, False)
        self._boxes: Floats | None = None
        # Detectors often hand over classes as floats.
        if count and isinstance(self.classes[0], (float, np.floating)):
            if not all(float(value).is_integer() for value in self.classes):
                raise ValueError("classes: expected names or whole numbers, got fractions")
            self.classes = self.classes.astype(int).astype(object)

    @classmethod
    def from_boxes(cls, boxes: ArrayLike, **fields: Any) -> "Labels":
        """From boxes of shape ``(N, 5)``, and any of the other fields. A side below 0 counts as 0."""
        array = _shapes("boxes", boxes, 5)
        array[:, 2:4] = array[:, 2:4].clip(min=0)
        labels = cls(to_corners(array), **fields)
        labels._boxes = array
        return labels

    @property
    def boxes(self) -> Floats:
        """Shape ``(N, 5)``: the boxes that were given or, failing that, the smallest around each quadrilateral."""
        return min_area_box(self.quads) if self._boxes is None else self._boxes

    def __len__(self) -> int:
        return len(self.quads)

    def __getitem__(self, which: Any) -> "Labels":
        rows = np.atleast_1d(np.arange(len(self))[which.cpu().numpy() if isinstance(which, Tensor) else which])
        chosen = copy.copy(self)
        vars(chosen).update({name: field[rows] for name, field in vars(self).items() if field is not None})
        return chosen

    def __repr__(self) -> str:
        return f"<Labels: {len(self)} objects, {self.ignore.sum()} ignored{', scored' * (self.scores is not None)}>"
