"""MSRA-TD500, and HUST-TR400, whose lines also have a text."""

import math

from ..files import File
from .base import Entry, Format, Page, Reading, Writing, one_line
from .documents import box
from .lines import (
    check_fields,
    name_without,
    numbers,
    parse_entries,
    score_and_text,
    spell,
    spell_score,
    whole,
    write_each_image,
)


def _parse(line: str, results: bool) -> Entry:
    fields = line.split(None, 7)
    check_fields(fields, 7, 8, "index difficult x y w h theta")
    whole(fields[0], "an index")
    if (difficult := whole(fields[1], "0 or 1 for difficult")) > 1:
        raise ValueError(f"expected 0 or 1 for difficult, got {difficult}")
    x, y, w, h, angle = box(numbers(fields[2:7]))
    tail = "".join(fields[7:])
    score, text = score_and_text(tail, None) if results else (None, tail)
    return Entry([x + w / 2, y + h / 2, w, h, angle], "", text, score, difficult > 0)


def _read(file: File, reading: Reading) -> list[Page]:
    name = name_without(file, "res_" if reading.results else "")
    return [Page(name, parse_entries(file, file.lines(), _parse, bool(reading.results)))]


def _spell(index: int, entry: Entry, writing: Writing) -> str:
    x, y, w, h, angle = entry.shape
    # The files give six decimals, so their π/4 may lie a little outside.
    quarters = round(angle / (math.pi / 2)) if abs(angle) > math.pi / 4 + 1e-6 else 0
    w, h = (h, w) if quarters % 2 else (w, h)
    line = spell([index, int(entry.ignore), x - w / 2, y - h / 2, w, h, angle - quarters * math.pi / 2])
    if entry.score is not None:
        line += f" {spell_score(entry.score)}"
    return line if writing.results and entry.score is None else f"{line} {one_line(entry.text)}".rstrip()


FORMAT = Format(
    (".gt", ".txt"),
    _read,
    write_each_image(_spell, ("", ".gt"), ("res_", ".txt")),
    ("texts", "ignore"),
    ("texts", "ignore", "scores"),
    prefixes=("", "res_"),
    shape="box",
    fits_stored_pixels=True,
)
