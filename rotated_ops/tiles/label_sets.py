"""`split_tiles` and `merge_tiles` for the records of label files, with all their fields."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..io import Labels
from .merge_tiles import merge_objects
from .names import TileName
from .split_tiles import split_tiles


def _with_quads(labels: Labels, rows: NDArray[Any], quads: NDArray[Any]) -> Labels:
    chosen = labels[rows]
    return Labels(quads, classes=chosen.classes, texts=list(chosen.texts), scores=chosen.scores, ignore=chosen.ignore)


class SplitLabels(NamedTuple):
    tiles: list[Labels]
    unseen: int  # objects that no window shows
    dropped: int  # small pieces


def split_labels(
    labels: Labels, windows: list[list[int]], scale: float, min_visible: float, can_ignore: bool
) -> SplitLabels:
    """A piece is ignored, or else dropped, if it is less than `min_visible` of the most that any window shows of its
    object. So an object that is longer than a tile still counts somewhere."""
    tiles = split_tiles(labels.quads * scale, windows)
    best_view = np.zeros(len(labels))
    for _, rows, visible in tiles:
        best_view[rows] = np.maximum(best_view[rows], visible)
    parts = []
    for quads, rows, visible in tiles:
        part, small = _with_quads(labels, rows, quads), visible < min_visible * best_view[rows]
        part.ignore |= small
        parts.append(part if can_ignore else part[~small])
    dropped = sum(len(tile.indices) - len(part) for tile, part in zip(tiles, parts, strict=True))
    return SplitLabels(parts, int((best_view == 0).sum()), dropped)


def merge_labels(
    tiles: Mapping[TileName, Labels], sizes: Mapping[TileName, tuple[float, float]], iou_threshold: float
) -> Labels:
    """The objects of one image, from those of its tiles, whose sizes are (height, width)."""
    if not (filled := {tile: own for tile, own in tiles.items() if len(own)}):
        return Labels()

    def joined(field: str) -> Any:
        columns = [getattr(own, field) for own in filled.values()]
        return None if columns[0] is None else np.concatenate(columns)

    quads = np.concatenate([(own.quads + np.array([tile.left, tile.top])) / tile.scale for tile, own in filled.items()])
    everything = Labels(quads, **{field: joined(field) for field in ("classes", "texts", "scores", "ignore")})
    corners = np.array([[tile.left, tile.top] for tile in filled])
    windows = np.c_[corners, corners + [sizes[tile][::-1] for tile in filled]] / [[tile.scale] for tile in filled]
    numbers: dict[Any, int] = {}
    classes = np.array([numbers.setdefault(kind, len(numbers)) for kind in everything.classes])
    # Among labels, which have no scores, a view that counts speaks for its object.
    scores = 1.0 - everything.ignore if everything.scores is None else everything.scores
    tile_of = np.repeat(np.arange(len(filled)), [len(own) for own in filled.values()])
    inputs = map(torch.from_numpy, (quads, scores, classes, tile_of, windows))
    merged, best = merge_objects(*inputs, iou_threshold=iou_threshold)
    return _with_quads(everything, best.numpy(), merged.numpy())
