"""DOTA: a label file for each image, and a result file for each class."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

from ..files import File
from .base import Columns, Entry, Format, Page, Reading, Writing, file_name, hyphenated, one_line
from .lines import (
    check_fields,
    load_table,
    name_without,
    number,
    numbers,
    parse_lines,
    spell,
    spell_score,
    whole,
    write_each_image,
)

# In the order of ultralytics' data sets and weights. DOTA 1.0 has the first 15, 1.5 has 16, and 2.0 all.
_CLASSES = (
    *("plane", "ship", "storage-tank", "baseball-diamond", "tennis-court", "basketball-court", "ground-track-field"),
    *("harbor", "bridge", "large-vehicle", "small-vehicle", "helicopter", "roundabout", "soccer-ball-field"),
    *("swimming-pool", "container-crane", "airport", "helipad"),
)
_RESULT: list[Any] = [("image", "O"), ("score", "f8"), ("shape", "f8", 8)]
_FRACTION = re.compile(r"-?\d*\.\d+(e-?\d+)?")
_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def published_classes(classes: Collection[str]) -> list[str]:
    """Those of the first version of DOTA that has all of these, if any has."""
    wanted = set(map(hyphenated, classes))
    return next((list(_CLASSES[:count]) for count in (15, 16, 18) if wanted and wanted <= set(_CLASSES[:count])), [])


def _parse_label(line: str) -> Entry | None:
    if line[0].isalpha() and _HEADER.match(line):
        return None
    fields = line.split()
    check_fields(fields, 9, 10, "x1 y1 x2 y2 x3 y3 x4 y4 class difficult")
    if "." in fields[8] and _FRACTION.fullmatch(fields[8]):
        raise ValueError(f"expected a class, got the number {fields[8]}")
    difficult = len(fields) > 9 and whole(fields[9], "0, 1 or 2 for difficult") > 0
    return Entry(numbers(fields[:8]), fields[8], "", None, difficult)


def _read_labels(file: File, lines: list[str]) -> Page:
    headers = sum(1 for _ in takewhile(_HEADER.match, lines))
    rows = load_table(lines[headers:], [("shape", "f8", 8), ("kind", "O"), ("difficult", "u4")])
    if rows is None or any(map(_FRACTION.fullmatch, set(rows["kind"].tolist()))):
        return Page(name_without(file), parse_lines(file, lines, _parse_label))
    columns = Columns(rows["shape"], rows["kind"], None, [None] * len(rows), rows["difficult"] > 0)
    return Page(name_without(file), [], columns=columns)


def _parse_result(line: str) -> tuple[str, float, list[float]]:
    fields = line.rsplit(None, 9)
    if _FRACTION.fullmatch("".join(fields[0].split()[1:2])):
        fields = line.split()  # an image's name may have spaces, but this is a score
    check_fields(fields, 10, 10, "image score x1 y1 x2 y2 x3 y3 x4 y4")
    return fields[0], number(fields[1], "a score"), numbers(fields[2:])


def _read_results(file: File, lines: list[str], kind: str) -> Iterator[Page]:
    if (rows := load_table(lines, _RESULT)) is None:
        rows = np.array(parse_lines(file, lines, _parse_result), _RESULT)
    places = defaultdict(list)
    for place, name in enumerate(rows["image"].tolist()):
        places[name].append(place)
    for name, own in places.items():
        columns = Columns(rows["shape"][own], [kind] * len(own), None, rows["score"][own].tolist(), None)
        yield Page(name, [], part=kind, columns=columns)


def _read(file: File, reading: Reading) -> Iterable[Page]:
    if not reading.results:
        return [_read_labels(file, file.lines())]
    reading.source.classes.add(kind := name_without(file, "Task1_"))
    return _read_results(file, file.lines(), kind)


def _write(pages: Iterable[Page], writing: Writing) -> dict[str, str]:
    spelt: dict[str, str] = {}

    @cache
    def word(kind: str) -> str:
        own = hyphenated(kind)
        if not own or spelt.setdefault(own, kind) != kind:
            raise ValueError(f"the class {kind!r} cannot be told from {spelt.get(own, '')!r} in DOTA's lines")
        writing.notes.add("dota has hyphens in place of the spaces in a class's name", own != kind, "name")
        return own

    def spell_label(_: int, entry: Entry, __: Writing) -> str:
        return f"{spell(entry.shape)} {word(str(entry.kind))} {entry.ignore:d}"

    if not writing.results:
        return write_each_image(spell_label, ("", ".txt"), ("", ".txt"))(pages, writing)
    # DOTA's own evaluation opens the file of every class, and fails if one is missing.
    kinds = sorted({*map(hyphenated, writing.classes), *published_classes(writing.classes)})
    lines: dict[str, list[str]] = {kind: [] for kind in kinds}
    for name, entries, *_ in pages:
        writing.notes.add("DOTA's own tools cannot read an image's name with spaces", " " in one_line(name), "image")
        for entry in entries:
            if entry.score is None:
                raise ValueError("DOTA results need scores")
            lines[word(str(entry.kind))].append(f"{name} {spell_score(entry.score)} {spell(entry.shape)}\n")
    return {file_name("Task1_", kind, ".txt"): "".join(own) for kind, own in lines.items()}


FORMAT = Format(
    (".txt",),
    _read,
    _write,
    ("classes", "ignore"),
    ("classes", "scores"),
    prefixes=("", "Task1_"),
    usual_place="labelTxt",
)
