"""Scores `link_text` and `reading_order` on pages with known lines, which are laid out with a real font."""

import argparse
import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFont

import rotated_ops as ops

SIZE = 40
_TEXT = """I a a an as at be by he if in is it me of on or so to up we 1 7 12 and are but for had her not the the was
you all ill went then with that from were some very jump page quay lines, often still little window. morning because
quickly; 1,024 (see) illicit question together, paragraph neighbour everything. understanding"""
WORDS = _TEXT.split()
KINDS = {
    "words": "Words, as high as their line",
    "ink": "Words, tight around their ink",
    "letters": "Single Latin letters",
    "squares": "Square characters in a grid, as in Chinese",
    "list": "One word a line, as in a table",
}

Floats = NDArray[np.float64]


class Page(NamedTuple):
    boxes: Floats
    """In the order of reading, column by column."""
    lines: NDArray[np.int64]
    """The line of each box."""


@cache
def _measure(text: str, font_file: str | None) -> tuple[float, float, float, float, float]:
    """The advance of a text, and the left, top, right and bottom of its ink."""
    font = ImageFont.truetype(font_file, SIZE) if font_file else ImageFont.load_default(SIZE)
    mask, (x, y) = font.getmask2(text)
    left, top, right, bottom = mask.getbbox() or (0, 0, 0, 0)
    return font.getlength(text), x + left, y + top, x + right, y + bottom


def _line(
    kind: str, width: float, spacing: float, font: str | None, random: np.random.Generator
) -> Iterator[tuple[float, ...]]:
    """The left, top, right and bottom of each box of one line."""
    x, height = 0.0, 1.1 * SIZE
    while x < width:
        if kind == "squares":
            yield x, 0, x + 0.95 * SIZE, SIZE
            x += spacing * SIZE
            continue
        word = random.choice(WORDS)
        for text in word if kind == "letters" else [word]:
            advance, left, top, right, bottom = _measure(text, font)
            yield (x + left, top, x + right, bottom) if kind == "ink" else (x, 0, x + advance, height)
            x += advance
        x += math.inf if kind == "list" else _measure(" ", font)[0] * spacing


def render_page(
    kind: str, seed: int, *, columns: int = 2, rows: int = 12, skew: float | None = None, font: str | None = None
) -> Page:
    """Each box is disturbed as a detector would, and spelt with any of its sides as w. The default skew is any."""
    random = np.random.default_rng(seed)
    width, pitch, spacing = random.uniform(8, 24) * SIZE, random.uniform(1.2, 1.8) * SIZE, random.uniform(1, 1.1)
    edges, lines = [], []
    for line in range(columns * rows):
        row = line % rows
        if row == 0:
            left = max((own[2] for own in edges), default=0) + random.uniform(1.5, 3) * SIZE
        ends_paragraph = random.random() < 0.2
        for own in _line(kind, width * (random.random() if ends_paragraph else 1), spacing, font, random):
            edges.append(np.add(own, [left, row * pitch] * 2))
            lines.append(line)
    boxes = ops.from_xyxy(np.array(edges))
    noise = random.normal(size=boxes.shape)
    boxes[:, :2] += 0.02 * SIZE * noise[:, :2]
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4] + 0.02 * SIZE * noise[:, 2:4], 1)
    boxes[:, 4] += math.radians(1) * noise[:, 4]
    turns = random.integers(4, size=len(boxes))
    boxes[:, 2:4] = np.where(turns[:, None] % 2, boxes[:, 3:1:-1], boxes[:, 2:4])
    boxes[:, 4] += turns * math.pi / 2
    return Page(ops.rotate(boxes, random.uniform(-math.pi, math.pi) if skew is None else skew, (0, 0)), np.array(lines))


def lines_right(page: Page, groups: NDArray[np.int64]) -> list[bool]:
    """For each line, whether one group holds all of its boxes and no other."""
    members = [page.lines == line for line in np.unique(page.lines)]
    return [np.array_equal(groups == groups[own][0], own) for own in members]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pages", description=__doc__)
    parser.add_argument("--font", help="a TrueType file (default: Pillow's own font)")
    font = parser.parse_args().font
    print('| Boxes | Lines right, `"auto"` | Lines right, `"long"` | Pages in order |\n|---|---|---|---|')
    for kind, title in KINDS.items():
        # The rule was chosen on seeds below 1,000.
        pages = [render_page(kind, seed, font=font) for seed in range(1000, 1100)]
        shares = [
            np.mean([lines_right(page, ops.link_text(page.boxes, along=along).groups) for page in pages])
            for along in ("auto", "long")
        ]
        columns = [render_page(kind, seed, columns=1, skew=(seed - 1050) / 40, font=font) for seed in range(1000, 1100)]
        shares.append(np.mean([(np.diff(ops.reading_order(page.boxes[::-1])) < 0).all() for page in columns]))
        print(f"| {title} |", " | ".join(f"{share:.1%}" for share in shares), "|")


if __name__ == "__main__":
    main()
