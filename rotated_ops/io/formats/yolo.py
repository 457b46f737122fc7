"""YOLO-OBB, as ultralytics reads and writes it. Coordinates are divided by the image's size."""

import numpy as np

from ..files import File
from .base import Columns, Entry, Format, Page, Reading, Writing
from .lines import check_fields, load_table, number, numbers, parse_lines, spell, spell_score, whole, write_each_image

_NO_IDS = "a tracker's ids were left out"


def _at_once(lines: list[str], names: list[str] | None) -> Columns | None:
    scored = len(lines[0].split()) == 10
    rows = load_table(lines, [("index", "u4"), ("shape", "f8", 8), *[("score", "f8")] * scored])
    if rows is None or rows["shape"].max() > 2 or (names is not None and rows["index"].max() >= len(names)):
        return None
    kinds = rows["index"].tolist() if names is None else np.array(names, object)[rows["index"]]
    return Columns(rows["shape"], kinds, None, rows["score"].tolist() if scored else [None] * len(rows), None)


def _read(file: File, reading: Reading) -> list[Page]:
    names, lines = reading.source.class_names, file.lines()
    if columns := _at_once(lines, names):
        return [Page(file.stem, [], columns=columns)]

    def parse(line: str) -> Entry:
        fields = line.split()
        check_fields(fields, 9, len(fields), "class x1 y1 x2 y2 x3 y3 x4 y4")
        # Two more numbers are a score and a tracker's id, or a fifth point, which in labels may have y = 1.
        whole_last = len(fields) == 11 and fields[10].isdecimal() and int(fields[10]) > (reading.results is False)
        if whole_last and fields[9:] != fields[1:3]:
            reading.notes.add(_NO_IDS)
            fields.pop()
        score = None if len(fields) % 2 else number(fields.pop(), "a score")
        shape = numbers(fields[1:])
        if shape[0] > 2 and min(map(max, shape[::2], shape[1::2])) > 2:
            raise ValueError("expected coordinates divided by the image's size, got pixels")
        index = whole(fields[0], "a class index")
        if names is not None and index >= len(names):
            raise ValueError(f"expected a class index below {len(names)}, the number of names, got {index}")
        return Entry(shape, index if names is None else names[index], "", score)

    return [Page(file.stem, parse_lines(file, lines, parse))]


def _drops_scores(scores: set[float | None], results: bool | None) -> str | None:
    """One number after the corners is a score, unless all such numbers are whole: then they are a tracker's ids."""
    last = [score for score in scores if score is not None]
    return _NO_IDS if all(map(float.is_integer, last)) and (results is False or max(last) > 1) else None


def _spell(_: int, entry: Entry, writing: Writing) -> str:
    line = f"{writing.indices[str(entry.kind)]} {spell(entry.shape)}"
    return line if entry.score is None else f"{line} {spell_score(entry.score)}"


FORMAT = Format(
    (".txt",),
    _read,
    write_each_image(_spell, ("", ".txt"), ("", ".txt")),
    ("classes",),
    ("classes", "scores"),
    _drops_scores,
    usual_place="labels",
    numbers_classes=True,
    normalised=True,
)
