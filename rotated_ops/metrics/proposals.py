"""How many labels a proposal network finds, as the AS-RPN slides report it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.checks import whole_number
from ..io.files import PathLike
from .evaluation import read_both
from .objects import Images
from .pairs import find_pairs

_THRESHOLDS = np.arange(10, 20) / 20


def proposal_recall(
    labels: PathLike | Images,
    proposals: PathLike | Images,
    counts: Sequence[int] = (50, 100, 300),
    *,
    format: str | None = None,
    **reading: Any,
) -> dict[int, dict[str, float]]:
    """The share of the labels that are overlapped well enough by one of the best proposals of their image.

    Classes play no part, and ignored labels do not count.

    Args:
        labels: The ground truth, in any form that :func:`evaluate` takes.
        proposals: The proposals, in any of those forms. They rank by score or, if they have none, by their order.
        counts: How many proposals of each image to use. The result has an entry for each of these numbers.
        format: The format of the files, if paths are given.
        reading: ``results_format``, ``images``, ``class_names`` and ``progress`` mean what they do in :func:`evaluate`.

    Returns:
        For each count, a dict of the recall at an IoU of at least ``"0.5"``, the recall at ``"0.75"``, and the
        ``"average"`` recall over the thresholds 0.5, 0.55, ..., 0.95.

    >>> proposal_recall([[[5, 5, 8, 2, 0]]], [[[0, 0, 1, 1, 0], [7, 5, 8, 2, 0]]], counts=[1, 2])
    {1: {'0.5': 0.0, '0.75': 0.0, 'average': 0.0}, 2: {'0.5': 1.0, '0.75': 0.0, 'average': 0.3}}
    """
    counts = [whole_number("counts", count, 1) for count in counts]
    _, truth, found = read_both(labels, proposals, format, **reading)
    pairs = find_pairs(truth.quads, found.quads, (truth.image, found.image), np.nextafter(_THRESHOLDS[0], 0))
    place = found.rank_within(found.image)
    table = {}
    for count in counts:
        best, used = np.zeros(len(truth)), pairs.select(place[pairs.detection] < count)
        np.maximum.at(best, used.label, used.value)
        reached = best[~truth.ignore, None] >= _THRESHOLDS
        recall = (reached.sum(axis=0) / max(len(reached), 1)).tolist()
        table[count] = {"0.5": recall[0], "0.75": recall[5], "average": sum(recall) / len(recall)}
    return table
