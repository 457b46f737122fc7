"""What the formats with one object a line have in common."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..files import File
from .base import Entry, Page, Writing, file_name, quote, without_image_suffix

Parsed = TypeVar("Parsed")

# In a shorter file, NumPy takes longer to start than Python takes to finish.
_LONG_FILE = 16


def parse_lines(file: File, lines: list[str], parse: Callable[[str], Parsed | None]) -> list[Parsed]:
    """`parse` returns None for a header, and raises ValueError with the cause for a bad line."""
    parsed = []
    for place, line in enumerate(lines, 1):
        # A spreadsheet saves an empty row as its separators.
        if (line := line.strip()).strip(",;"):
            try:
                if (own := parse(line)) is not None:
                    parsed.append(own)
            except ValueError as error:
                raise ValueError(f"{file.path}, line {place}: {error}") from None
    return parsed


def load_table(lines: list[str], columns: list[Any]) -> NDArray[Any] | None:
    """Reads a long, regular file several times faster. Any other is left to `parse_lines`, which explains faults."""
    if len(lines) < _LONG_FILE or not any(map(str.strip, lines)):
        return None
    try:
        rows = np.loadtxt(lines, columns, comments=None, ndmin=1)
    except ValueError:
        return None
    return rows if all(np.isfinite(rows[name]).all() for name, kind, *_ in columns if kind == "f8") else None


def parse_entries(file: File, lines: list[str], parse: Callable[[str, bool], Entry], results: bool) -> list[Entry]:
    """For formats in which a score is optional."""
    scored = set()

    def parse_alike(line: str) -> Entry:
        entry = parse(line, results)
        scored.add(entry.score is None)
        if len(scored) > 1:
            raise ValueError("some lines have a score and some have none")
        return entry

    return parse_lines(file, lines, parse_alike)


def name_without(file: File, *prefixes: str) -> str:
    """Of the image, or of the class where results come by class."""
    prefix = next((prefix for prefix in prefixes if file.name.startswith(prefix.lower())), "")
    return without_image_suffix(file.stem[len(prefix) :])


def spell_lines(page: Page, spell_line: Callable[[int, Entry], str]) -> str:
    try:
        return "".join([f"{spell_line(index, entry)}\n" for index, entry in enumerate(page.entries)])
    except ValueError as error:
        raise ValueError(f"image {page.name!r}: {error}") from None


def write_each_image(
    spell_line: Callable[[int, Entry, Writing], str], labels: tuple[str, str], results: tuple[str, str]
) -> Callable[[Iterable[Page], Writing], dict[str, str]]:
    """`labels` and `results` are what comes before and after the image's name in a file's."""

    def write(pages: Iterable[Page], writing: Writing) -> dict[str, str]:
        prefix, suffix = results if writing.results else labels
        return {
            file_name(prefix, page.name, suffix): spell_lines(page, lambda index, own: spell_line(index, own, writing))
            for page in pages
        }

    return write


def check_fields(fields: Sequence[str], low: int, high: float, layout: str) -> None:
    if not low <= len(fields) <= high:
        got = f"{len(fields)} field{'s' * (len(fields) > 1)}"
        raise ValueError(f"expected `{layout}`, got {got} in {quote(' '.join(fields))}")


def number(field: str, what: str = "a number") -> float:
    try:
        if math.isfinite(value := float(field)) and "_" not in field:
            return value
    except ValueError:
        pass
    raise ValueError(f"expected {what}, got {quote(field.strip())}")


def numbers(fields: Sequence[str]) -> list[float]:
    try:
        values = list(map(float, fields))
        if math.isfinite(sum(values)) and "_" not in "".join(fields):
            return values
    except ValueError:
        pass
    return [number(field) for field in fields]  # slower, but it names the bad field


def whole(field: str, what: str) -> int:
    if field.isdecimal() and len(field) < 10:
        return int(field)
    if (value := number(field, what)) < 0 or not value.is_integer():
        raise ValueError(f"expected {what}, got {quote(field)}")
    return int(value)


def score_and_text(tail: str, separator: str | None) -> tuple[float | None, str]:
    """After its shape, a result may have a score, and then maybe a text."""
    if not tail.strip(", "):
        return None, ""
    first, *rest = tail.split(separator, 1)
    return number(first, "a score"), "".join(rest).strip()


def spell(values: Sequence[float], separator: str = " ") -> str:
    """The shortest digits that read back the same, with no exponent, and with whole numbers as integers."""
    text = f"{separator.join(map(repr, values))}{separator}"
    if "e" in text or "-0.0" in text:
        return separator.join(np.format_float_positional(value + 0.0, trim="-") for value in values)
    return text.replace(f".0{separator}", separator)[:-1]


def spell_score(score: float) -> str:
    """Always with a point, which tells a score from a tracker's id and from a coordinate."""
    return np.format_float_positional(score, trim="0") if "e" in (text := repr(score)) else text
