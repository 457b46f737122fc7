"""The names that DOTA's tools give to tiles: image__scale__left___top."""

import re
from typing import NamedTuple

_NAME = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
# mmrotate and ultralytics write the tile's size in the place of the scale. No one enlarges an image this much.
MAX_SCALE = 16


class TileName(NamedTuple):
    image: str
    scale: float  # by which the image was resized before it was cut
    left: int
    top: int
    size: int | None = None

    def __str__(self) -> str:
        return f"{self.image}__{self.scale:.10g}__{self.left}___{self.top}"


def parse_tile_name(name: str) -> TileName:
    match = _NAME.fullmatch(name)
    if not match or not (number := float(match[2])):
        raise ValueError(f"expected the name of a tile, such as P0706__1__824___0, got {name!r}")
    image, left, top = match[1], int(match[3]), int(match[4])
    return TileName(image, number, left, top) if number <= MAX_SCALE else TileName(image, 1, left, top, int(number))
