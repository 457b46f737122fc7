"""ICDAR 2013 and 2015, by the rules of the competition's own script."""

import math
import re
from collections.abc import Callable
from functools import partial

from ..files import File
from .base import DONT_CARE, Entry, Format, Page, Reading, Writing, one_line
from .documents import upright
from .lines import (
    check_fields,
    name_without,
    numbers,
    parse_entries,
    score_and_text,
    spell,
    spell_score,
    write_each_image,
)

_COORDINATE = r"\s*-?(?:0|[1-9]\d*)(?:\.\d+)?\s*(?:,|$)"
_MORE_POINTS = re.compile(f"(?:{_COORDINATE}{_COORDINATE})+")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
_SCORE = re.compile(r"[01]\.\d+\s*(,|$)")
_QUOTED_NUMBERS = re.compile(r'(?:"[-\d. ]+",?)+')
_OTHER_SEPARATOR, _OTHER_START = re.compile("[;\t]"), re.compile(r"\s*[^\s;]+[;\t][^\s;]+[;\t]")
_DOUBLED_QUOTES = re.compile(r'(?:[^"\\]|"")*')


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] == '"'


def _unquote(text: str) -> str:
    if not _is_quoted(text):
        return text
    if _DOUBLED_QUOTES.fullmatch(inner := text[1:-1]):  # as a spreadsheet saves them
        return inner.replace('""', '"')
    return re.sub(r'\\(["\\])', r"\1", inner)


def _quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))


def _split(line: str, separator: str | None, count: int, layout: str) -> tuple[list[float], str]:
    """The first `count` numbers, and the rest of the line."""
    fields = line.split(separator, count)
    check_fields(fields, count, count + 1, layout)
    coordinates = list(map(_unquote, fields[:count])) if line[0] == '"' else fields[:count]
    return numbers(coordinates), "".join(fields[count:]).strip()


def _entry(shape: list[float], tail: str, results: bool, separator: str | None = ",") -> Entry:
    if results:
        score, text = score_and_text(tail.strip('"') if _QUOTED_NUMBERS.fullmatch(tail) else tail, separator)
        return Entry(shape, "", _unquote(text), score)
    # Some files quote the mark, end in a comma, or name the script before it.
    ignore = DONT_CARE in tail and tail.rstrip(", ").rpartition(",")[2].strip('" ') == DONT_CARE
    return Entry(shape, "", _unquote(tail), None, ignore)


def _more_points(shape: list[float], tail: str, results: bool) -> tuple[list[float], str]:
    """Curved text has more than four points, but a text such as 1,5 or 12,500 also looks like numbers."""
    found = _MORE_POINTS.match(tail)
    if not found or (_SCORE.match(tail) if results else _THOUSANDS.fullmatch(tail) and tail.count(",") < 3):
        return shape, tail
    more, rest = numbers(found[0].rstrip(", ").split(",")), tail[found.end() :].strip()
    xs, ys = shape[::2], shape[1::2]
    near = math.dist(shape[6:], more[:2]) <= 4 * math.hypot(max(xs) - min(xs), max(ys) - min(ys))
    if results or (near and len(more) > 2):
        return shape + more, rest
    if len(more) == 2 and not (near and rest):
        return shape, tail
    raise ValueError("cannot tell more points from a text of numbers; put a text in double quotes")


def _parse_2015(line: str, results: bool) -> Entry:
    shape, tail = _split(line, ",", 8, "x1,y1,x2,y2,x3,y3,x4,y4,text")
    return _entry(*(_more_points(shape, tail, results) if "," in tail else (shape, tail)), results)


def _parse_2013(line: str, results: bool) -> Entry:
    separator = "," if "," in "".join(line.split(None, 2)[:2]) else None
    (left, top, right, bottom), tail = _split(line, separator, 4, "left, top, right, bottom, text")
    if (more := _MORE_POINTS.match(tail)) and more[0].count(",") >= 3:
        raise ValueError("expected four coordinates, got eight or more, as in ICDAR2015")
    right, bottom = right + 1, bottom + 1  # the file counts the last pixel in
    if right < left or bottom < top:
        raise ValueError("expected right and bottom to be no less than left and top")
    return _entry(upright(left, top, right, bottom), tail, results, separator)


def _as_published(lines: list[str]) -> list[str]:
    """Undoes what a spreadsheet does: other separators, and empty cells that pad each row to the same length."""
    if not any("," in line for line in lines):
        lines = [_OTHER_SEPARATOR.sub(",", line) if _OTHER_START.match(line) else line for line in lines]
    rows = [row for line in lines if (row := line.strip())]
    padded = len({row.count(",") for row in rows}) == 1 or all(row.endswith(",") for row in rows)
    return [line.rstrip().rstrip(",") for line in lines] if padded and len(rows) > 1 else lines


def _read(parse: Callable[[str, bool], Entry], file: File, reading: Reading) -> list[Page]:
    # Results are often named as labels are.
    name = name_without(file, *("res_", "gt_") if reading.results else ("gt_",))
    return [Page(name, parse_entries(file, _as_published(file.lines()), parse, bool(reading.results)))]


def _line(shape: list[float], entry: Entry, writing: Writing, always_quoted: bool) -> str:
    if writing.results and entry.score is None:
        return spell(shape, ",")
    text = DONT_CARE if entry.ignore and not writing.results else one_line(entry.text, padded=True)
    if always_quoted or text != text.strip().rstrip(",") or _is_quoted(text) or _MORE_POINTS.match(text):
        text = _quoted(text)
    if entry.score is None:
        return f"{spell(shape, ',')},{text}"
    writing.notes.add("ICDAR's script refuses scores outside 0 to 1", not 0 <= entry.score <= 1)
    return ",".join([spell(shape, ","), spell_score(entry.score), *[text] * bool(entry.text)])


def _spell_2015(_: int, entry: Entry, writing: Writing) -> str:
    return _line(list(entry.shape), entry, writing, always_quoted=False)


def _spell_2013(_: int, entry: Entry, writing: Writing) -> str:
    xs, ys = entry.shape[::2], entry.shape[1::2]
    left, top, right, bottom = min(xs), min(ys), max(xs) - 1, max(ys) - 1
    if not writing.decimals:  # the script needs at least one pixel, and no minus before these two
        right, bottom = max(right, left, 0.0), max(bottom, top, 0.0)
    return _line([left, top, right, bottom], entry, writing, always_quoted=True)


_format = partial(
    Format,
    (".txt", ".gt"),
    label_fields=("texts", "ignore"),
    result_fields=("texts", "scores"),
    prefixes=("gt_", "res_"),
    clockwise=True,
    whole_pixels=True,
    scores_by_default=False,
    ignore_replaces_text=True,
)
_NAMES = ("gt_", ".txt"), ("res_", ".txt")
ICDAR2015 = _format(partial(_read, _parse_2015), write_each_image(_spell_2015, *_NAMES))
ICDAR2013 = _format(partial(_read, _parse_2013), write_each_image(_spell_2013, *_NAMES), shape="bounds")
