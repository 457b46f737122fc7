"""The record that every format is read into."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .. import min_area_box, to_corners
from .._core.arrays import Data, to_tensors
from .._core.items import NUMBER

if TYPE_CHECKING:
    from .source import Source

Floats = NDArray[np.float64]


def _array(name: str, values: Any, dtype: Any) -> NDArray[Any]:
    if isinstance(values, Tensor):
        (tensor,), _ = to_tensors(**{name: (values, NUMBER)})  # which refuses boxes of another convention
        tensor = tensor.detach().cpu()
        values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    try:
        return np.array(values, dtype=dtype, order="C")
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


def _corners(boxes: Floats) -> Floats:
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4], 0)
    return to_corners(boxes)


def _changed_rows(array: Floats, earlier: bytes) -> NDArray[np.bool_]:
    # As integers, so that NaN equals itself.
    differs = array.view(np.int64) != np.frombuffer(earlier, np.int64).reshape(array.shape)
    return differs.reshape(len(array), -1).any(axis=1)  # type: ignore[no-any-return]


def _spelt_like(boxes: Floats, earlier: Floats) -> Floats:
    """The same rectangles, with the angles nearest to the earlier ones, so that a text keeps its direction."""
    quarters = np.nan_to_num(np.round((earlier[:, 4] - boxes[:, 4]) / (math.pi / 2)), posinf=0, neginf=0)
    boxes[:, 4] += quarters * (math.pi / 2)
    boxes[:, 2:4] = np.where(quarters[:, None] % 2, boxes[:, [3, 2]], boxes[:, 2:4])
    return boxes


class Labels:
    """The objects of one image, whether labelled or detected.

    Every field is a NumPy array with one entry for each object, copied from a tensor, an array or a list. Index the
    record with a mask or with indices to select objects. ``quads`` and ``boxes`` describe the same shapes: change
    either, in place or by assignment, and the other follows.

    Args:
        quads: The four corners of each object in pixels, of shape ``(N, 4, 2)``.
        classes: Each object's class, as a name or a whole number. The default is ``""``.
        texts: What each object reads. The default is ``""``.
        scores: A detector's confidence in each object. Labels have ``None``.
        ignore: True for each object that a detector need not find: one that is marked as difficult, as "don't care",
            or as a crowd in COCO.

    >>> import torch
    >>> boxes = torch.tensor([[5.0, 5, 4, 2, 0], [9, 9, 2, 2, 0]])
    >>> found = Labels.from_boxes(boxes, classes=["ship", "car"], scores=torch.tensor([0.9, 0.2]))
    >>> found[found.scores > 0.5].quads.tolist()
    [[[3.0, 4.0], [7.0, 4.0], [7.0, 6.0], [3.0, 6.0]]]
    >>> found.quads += 10
    >>> found.boxes.tolist()
    [[15.0, 15.0, 4.0, 2.0, 0.0], [19.0, 19.0, 2.0, 2.0, 0.0]]
    """

    # Either is computed when it is first asked for. From then on, `_agreed` has their bytes when they last agreed.
    _quads: Floats | None = None
    _boxes: Floats | None = None
    _agreed: tuple[bytes, bytes] | None = None
    _boxes_given = False

    source: "Source | None" = None

    def __init__(
        self,
        quads: Data = (),
        *,
        classes: Data | None = None,
        texts: Sequence[str] | None = None,
        scores: Data | None = None,
        ignore: Data | None = None,
    ) -> None:
        self._quads = _shapes("quads", quads, 4, 2)
        self._set_fields(classes, texts, scores, ignore)

    def _set_fields(self, classes: Any = None, texts: Any = None, scores: Any = None, ignore: Any = None) -> None:
        count = len(self)
        self.classes = _column("classes", classes, count, object, "")
        self.texts = _column("texts", texts, count, object, "")
        self.scores = None if scores is None else _column("scores", scores, count, float)
        self.ignore = _column("ignore", ignore, count, bool, False)
        # Detectors often hand over classes as floats.
        if count and isinstance(self.classes[0], (float, np.floating)):
            if not all(float(value).is_integer() for value in self.classes):
                raise ValueError("classes: expected names or whole numbers, got fractions")
            self.classes = self.classes.astype(int).astype(object)

    @classmethod
    def from_boxes(cls, boxes: Data, **fields: Any) -> "Labels":
        """Makes a record from rotated boxes rather than from corners.

        Args:
            boxes: ``(cx, cy, w, h, angle)`` of shape ``(N, 5)``. A side below 0 counts as 0. torchvision's
                ``BoundingBoxes`` are refused, as their angles are in degrees: pass them through
                :func:`~rotated_ops.convert` first.
            fields: Any of ``classes``, ``texts``, ``scores`` and ``ignore``.
        """
        labels = cls.__new__(cls)
        labels.boxes = boxes
        labels._set_fields(**fields)
        return labels

    @property
    def quads(self) -> Floats:
        """The corners, as float64 of shape ``(N, 4, 2)``."""
        if self._quads is None:
            self._quads = _corners(self.boxes)
        self._reconcile()
        return self._quads

    @quads.setter
    def quads(self, values: Data) -> None:
        quads = _shapes("quads", values, 4, 2)
        if self._boxes_given and len(quads) == len(self.quads):
            self._quads = quads  # the boxes stay, to lend their spelling
        else:
            self._quads, self._boxes, self._agreed, self._boxes_given = quads, None, None, False

    @property
    def boxes(self) -> Floats:
        """Float64 of shape ``(N, 5)``: the boxes that were given, or else the smallest around each quadrilateral."""
        if self._boxes is None:
            self._boxes = min_area_box(self.quads)
        self._reconcile()
        return self._boxes

    @boxes.setter
    def boxes(self, values: Data) -> None:
        boxes = _shapes("boxes", values, 5)
        np.maximum(boxes[:, 2:4], 0, out=boxes[:, 2:4])
        self._quads, self._boxes, self._agreed, self._boxes_given = None, boxes, None, True

    def _reconcile(self) -> None:
        """NumPy does not tell of a change in place, so it is found by comparing."""
        quads, boxes = self._quads, self._boxes
        if quads is None or boxes is None:
            return
        now = quads.tobytes(), boxes.tobytes()
        if self._agreed is not None and now != self._agreed:
            moved = _changed_rows(quads, self._agreed[0])
            turned = _changed_rows(boxes, self._agreed[1]) & ~moved
            fitted = min_area_box(quads[moved])
            boxes[moved] = _spelt_like(fitted, boxes[moved]) if self._boxes_given else fitted
            quads[turned] = _corners(boxes[turned])
            now = quads.tobytes(), boxes.tobytes()
        self._agreed = now

    def __len__(self) -> int:
        return len(self.boxes if self._quads is None else self._quads)

    def __getitem__(self, which: Any) -> "Labels":
        self._reconcile()
        rows = np.atleast_1d(np.arange(len(self))[which.cpu().numpy() if isinstance(which, Tensor) else which])
        chosen = type(self).__new__(type(self))
        vars(chosen).update(vars(self))
        for name in ("_quads", "_boxes", "classes", "texts", "scores", "ignore"):
            if (field := getattr(self, name)) is not None:
                setattr(chosen, name, np.asarray(field)[rows])
        chosen._agreed = None
        chosen._reconcile()
        return chosen

    def __getstate__(self) -> dict[str, Any]:
        # A loader's worker sends one image's objects at a time, and must not send the whole data set's list with each.
        return vars(self) | {"source": self.source and self.source.without_images}

    def __repr__(self) -> str:
        return f"<Labels: {len(self)} objects, {self.ignore.sum()} ignored{', scored' * (self.scores is not None)}>"
