"""Reads DOTA results whose images are tiles, named image__scale__x___y."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rotated_ops import io


class Tiles(NamedTuple):
    quads: NDArray[Any]
    """In the coordinates of the whole images."""
    scores: NDArray[Any]
    images: NDArray[Any]
    """Each detection's index into `names`."""
    names: NDArray[Any]


def read_tiles(path: Path) -> Tiles:
    quads, scores, images = [], [], []
    for tile, found in io.read_labels(path, "dota", results=True).items():
        image, scale, x, y = tile.replace("___", "__").split("__")
        quads.append((found.quads + np.array([x, y], dtype=float)) / float(scale))
        scores.append(found.scores)
        images += [image] * len(found)
    names, numbers = np.unique(images, return_inverse=True)
    return Tiles(np.concatenate(quads), np.concatenate(scores), numbers, names)
