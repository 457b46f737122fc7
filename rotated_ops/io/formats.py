"""What each format's files are called, and how one line of it is read and written."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from .._checks import check_option
from .lines import Entry, check_fields, number, numbers, one_line, spell, whole, word

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".gif", ".webp", ".ppm", ".pgm")
DONT_CARE = "###"


@dataclass(frozen=True)
class Format:
    # Both take whether the file holds results.
    parse: Callable[[str, bool], Entry | None]
    spell: Callable[[Entry, int, bool], str]  # the int is the line's index
    # The prefix and suffix of the files that we write.
    label_file: tuple[str, str]
    result_file: tuple[str, str]
    label_fields: tuple[str, ...]
    result_fields: tuple[str, ...]
    suffixes: tuple[str, ...] = (".txt", ".gt")
    holds_boxes: bool = False
    normalised: bool = False
    results_by_class: bool = False
    fits_stored_pixels: bool = False


def _unquote(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if quoted else text


def _with_tail(
    shape: list[float], tail: list[str], results: bool, separator: str | None, quoted: bool = False
) -> Entry:
    """After its numbers, a label has a transcription. A result has a score, and then maybe a transcription."""
    text, score = tail[0].strip() if tail else "", None
    if results and text:
        first, *rest = text.split(separator, 1)
        score, text = number(first, "a score"), "".join(rest).strip()
    text = _unquote(text) if quoted else text
    return Entry(shape, "", text, score)


def _icdar_entry(entry: Entry, results: bool) -> Entry:
    # Some files quote the mark, end in a comma, or name the script before it.
    marked = entry.text.rstrip(", ").rpartition(",")[2].strip('" ') == DONT_CARE
    return entry._replace(ignore=True) if marked and not results else entry


def _tail(entry: Entry, results: bool, text: str) -> list[str]:
    if not results:
        return [text]
    return [] if entry.score is None else spell([entry.score]) + [text] * bool(entry.text)


def _icdar_text(entry: Entry, results: bool, padded: bool = False) -> str:
    return DONT_CARE if entry.ignore and not results else one_line(entry.text, padded)


def _parse_icdar2015(line: str, results: bool) -> Entry:
    fields = line.split(",", 8)
    check_fields(fields, 8, 9, "x1,y1,x2,y2,x3,y3,x4,y4,text")
    return _icdar_entry(_with_tail(numbers(fields[:8]), fields[8:], results, ","), results)


def _spell_icdar2015(entry: Entry, _: int, results: bool) -> str:
    return ",".join(spell(entry.shape) + _tail(entry, results, _icdar_text(entry, results)))


_FOUR_MORE_NUMBERS = re.compile(r"(\s*-?[\d.]+\s*(,|$)){4}")


def _parse_icdar2013(line: str, results: bool) -> Entry:
    separator = "," if "," in "".join(line.split(None, 2)[:2]) else None
    fields = line.split(separator, 4)
    check_fields(fields, 4, 5, "left, top, right, bottom, text")
    if fields[4:] and _FOUR_MORE_NUMBERS.match(fields[4]):
        raise ValueError("expected four coordinates, got eight or more, as in ICDAR2015")
    left, top, right, bottom = numbers(fields[:4])
    right, bottom = right + 1, bottom + 1  # the file counts the last pixel in
    if right < left or bottom < top:
        raise ValueError("expected right and bottom to be no less than left and top")
    shape = [left, top, right, top, right, bottom, left, bottom]
    return _icdar_entry(_with_tail(shape, fields[4:], results, separator, quoted=True), results)


def _spell_icdar2013(entry: Entry, _: int, results: bool) -> str:
    xs, ys = entry.shape[::2], entry.shape[1::2]
    text = re.sub(r'(["\\])', r"\\\1", _icdar_text(entry, results, padded=True))
    return ",".join(spell([min(xs), min(ys), max(xs) - 1, max(ys) - 1]) + _tail(entry, results, f'"{text}"'))


def _parse_msra(line: str, results: bool) -> Entry:
    fields = line.split(None, 7)
    check_fields(fields, 7, 8, "index difficult x y w h theta")
    whole(fields[0], "an index")
    if (difficult := whole(fields[1], "0 or 1 for difficult")) > 1:
        raise ValueError(f"expected 0 or 1 for difficult, got {difficult}")
    x, y, w, h, angle = numbers(fields[2:7])
    if w < 0 or h < 0:
        raise ValueError("expected w and h of at least 0")
    return _with_tail([x + w / 2, y + h / 2, w, h, angle], fields[7:], results, None)._replace(ignore=difficult > 0)


def _spell_msra(entry: Entry, index: int, results: bool) -> str:
    x, y, w, h, angle = entry.shape
    # The files give six decimals, so their π/4 may lie a little outside.
    quarters = round(angle / (math.pi / 2)) if abs(angle) > math.pi / 4 + 1e-6 else 0
    w, h = (h, w) if quarters % 2 else (w, h)
    fields = spell([index, entry.ignore, x - w / 2, y - h / 2, w, h, angle - quarters * math.pi / 2])
    return " ".join(fields + _tail(entry, results, one_line(entry.text))).rstrip()


_FRACTION = re.compile(r"-?\d*\.\d+(e-?\d+)?")
_DOTA_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def _parse_dota(line: str, results: bool) -> Entry | None:
    fields = line.split()
    if results:
        check_fields(fields, 10, 10, "image score x1 y1 x2 y2 x3 y3 x4 y4")
        return Entry(numbers(fields[2:]), score=number(fields[1], "a score"), image=fields[0])
    if _DOTA_HEADER.match(line):
        return None
    check_fields(fields, 9, 10, "x1 y1 x2 y2 x3 y3 x4 y4 class difficult")
    if _FRACTION.fullmatch(fields[8]):
        raise ValueError(f"expected a class, got the number {fields[8]}")
    difficult = whole(fields[9], "0, 1 or 2 for difficult") if fields[9:] else 0
    return Entry(numbers(fields[:8]), fields[8], ignore=difficult > 0)


def _spell_dota(entry: Entry, _: int, results: bool) -> str:
    if not results:
        return " ".join([*spell(entry.shape), word(entry.kind, "a class"), str(int(entry.ignore))])
    if entry.score is None:
        raise ValueError("DOTA results need scores")
    return " ".join([word(entry.image, "an image name"), *spell([entry.score, *entry.shape])])


def _parse_yolo(line: str, _: bool) -> Entry:
    fields = line.split()
    check_fields(fields, 9, 10, "class x1 y1 x2 y2 x3 y3 x4 y4")
    shape = numbers(fields[1:9])
    if min(map(max, shape[::2], shape[1::2])) > 2:
        raise ValueError("expected coordinates divided by the image's size, got pixels")
    return Entry(shape, whole(fields[0], "a class index"), score=number(fields[9], "a score") if fields[9:] else None)


def _spell_yolo(entry: Entry, _: int, results: bool) -> str:
    score = [entry.score] if results and entry.score is not None else []
    return " ".join([str(entry.kind), *spell([*entry.shape, *score])])


_ICDAR = ("gt_", ".txt"), ("res_", ".txt"), ("texts", "ignore"), ("texts", "scores")
_MSRA = Format(
    _parse_msra,
    _spell_msra,
    ("", ".gt"),
    ("res_", ".txt"),
    ("texts", "ignore"),
    ("texts", "ignore", "scores"),
    holds_boxes=True,
    fits_stored_pixels=True,
)
_FORMATS = {
    "icdar2015": Format(_parse_icdar2015, _spell_icdar2015, *_ICDAR),
    "icdar2013": Format(_parse_icdar2013, _spell_icdar2013, *_ICDAR),
    "msra-td500": _MSRA,
    "hust-tr400": _MSRA,
    "dota": Format(
        _parse_dota,
        _spell_dota,
        ("", ".txt"),
        ("Task1_", ".txt"),
        ("classes", "ignore"),
        ("classes", "scores"),
        (".txt",),
        results_by_class=True,
    ),
    "yolo-obb": Format(
        _parse_yolo,
        _spell_yolo,
        ("", ".txt"),
        ("", ".txt"),
        ("classes",),
        ("classes", "scores"),
        (".txt",),
        normalised=True,
    ),
}

#: The names of the formats.
FORMATS = tuple(_FORMATS)

# Where YOLO-OBB's class indices get their names: one a line.
CLASS_FILE = "classes.txt"


def format_named(name: str) -> Format:
    check_option("format", name, _FORMATS)
    return _FORMATS[name]
