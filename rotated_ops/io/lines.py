"""The fields that all formats' lines are made of."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .files import File


class Entry(NamedTuple):
    """One object, as a line holds it."""

    shape: Sequence[float]  # eight coordinates, or a box in a format of boxes
    kind: str | int = ""
    text: str = ""
    score: float | None = None
    ignore: bool = False
    image: str | None = None  # where the line names it, not the file


# Some results end their lines in \r\r\n. str.splitlines would also break inside transcriptions.
_LINE_END = re.compile(r"\r{0,2}\n|\r")


def read_lines(file: File) -> list[str]:
    data = file.read()
    try:
        return _LINE_END.split(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{file.path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def parse_lines(file: File, parse: Callable[[str], Entry | None]) -> list[Entry]:
    """`parse` returns None for a header, and raises ValueError with the cause for a bad line."""
    entries: list[Entry] = []
    for number, line in enumerate(read_lines(file), 1):
        try:
            if (line := line.strip()) and (entry := parse(line)):
                if entries and (entry.score is None) != (entries[0].score is None):
                    raise ValueError("some lines have a score and some have none")
                entries.append(entry)
        except ValueError as error:
            raise ValueError(f"{file.path}, line {number}: {error}") from None
    return entries


def quote(field: str) -> str:
    return repr(field if len(field) <= 40 else field[:40] + "...")


def check_fields(fields: Sequence[str], low: int, high: float, layout: str) -> None:
    if not low <= len(fields) <= high:
        raise ValueError(f"expected `{layout}`, got {len(fields)} field{'s' * (len(fields) > 1)}")


def number(field: str, what: str = "a number") -> float:
    try:
        if math.isfinite(value := float(field)) and "_" not in field:
            return value
    except ValueError:
        pass
    raise ValueError(f"expected {what}, got {quote(field.strip())}")


def numbers(fields: Sequence[str]) -> list[float]:
    return [number(field) for field in fields]


def whole(field: str, what: str) -> int:
    if (value := number(field, what)) < 0 or not value.is_integer():
        raise ValueError(f"expected {what}, got {quote(field)}")
    return int(value)


def spell(values: Iterable[float]) -> list[str]:
    """The shortest digits that read back the same, with whole numbers as integers."""
    return [repr(float(value) + 0.0).removesuffix(".0") for value in values]


def word(value: object, what: str) -> str:
    if len((text := str(value)).split()) != 1 or text != text.strip():
        raise ValueError(f"expected {what} of one word, got {quote(text)}")
    return text


def one_line(text: object, padded: bool = False) -> str:
    """Refuses a transcription that would not read back."""
    text = str(text)
    if _LINE_END.search(text) or (text != text.strip() and not padded):
        raise ValueError(f"the format cannot hold a line break, or spaces around a text: {quote(text)}")
    return text
