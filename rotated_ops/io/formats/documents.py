"""What the formats in JSON and XML have in common."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from ..files import File
from ..notes import Notes
from .base import quote

if TYPE_CHECKING:
    from ..catalog import Catalog

Parsed = TypeVar("Parsed")

# What Python raises where a document's parts are missing or of another type than expected.
_MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)


class _PlacedError(ValueError):
    """Its message starts with a place in the document."""


def _placed(place: str, error: Exception) -> _PlacedError:
    if isinstance(error, _PlacedError):
        return _PlacedError(f"{place}, {error}")
    if isinstance(error, json.JSONDecodeError):
        return _PlacedError(f"{place}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})")
    if isinstance(error, KeyError):
        return _PlacedError(f"{place}: {error} is missing")
    return _PlacedError(f"{place}: {error if isinstance(error, ValueError) else f'not laid out as expected ({error})'}")


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except _MISSHAPEN as error:
        raise _placed(place, error) from None


def each(noun: str, items: Any, parse: Callable[[Any], Parsed | None]) -> list[Parsed]:
    """Parses a list, and leaves out what gives None. An error names the item, counting from 1."""
    if not isinstance(items, list):
        raise ValueError(f"expected a list of {noun}s, got {quote(json.dumps(items))}")
    parsed, place = [], 0
    try:
        for place, item in enumerate(items, 1):  # noqa: B007 (the error needs it)
            if (own := parse(item)) is not None:
                parsed.append(own)
    except _MISSHAPEN as error:
        raise _placed(f"{noun} {place}", error) from None
    return parsed


@contextmanager
def json_document(file: File) -> Iterator[Any]:
    """Errors in the block name the file."""
    text = file.text()
    with errors_at(file.path):
        yield json.loads(text)


def finite(values: Iterable[Any], what: str = "coordinates") -> list[float]:
    if isinstance(values, str):
        raise ValueError(f"expected numbers for {what}, got {quote(values)}")
    values = list(values)
    try:
        if math.isfinite(sum(floats := list(map(float, values)))):
            return floats
    except (TypeError, ValueError):
        pass
    raise ValueError(f"expected finite numbers for {what}, got {quote(json.dumps(values))}")


def optional_score(value: Any) -> float | None:
    return None if value is None else finite([value], "the score")[0]


def optional_size(height: Any, width: Any) -> tuple[float, float] | None:
    height, width = finite([height or 0, width or 0], "the image's size")
    return (height, width) if height > 0 and width > 0 else None


def flag(value: Any, what: str) -> bool:
    """Tools and people spell these in many ways, and to Python "false" would be true."""
    word = str(value).strip().lower()
    if word not in ("none", "", "false", "0", "0.0", "true", "1", "1.0", "2"):
        raise ValueError(f"expected true or false for {what}, got {quote(str(value))}")
    return word in ("true", "1", "1.0", "2")


def text_of(value: Any) -> str:
    return "" if value is None else str(value)


def polygon(points: Any) -> list[float]:
    """From pairs of x and y."""
    if len(points) < 3 or any(len(point) != 2 or isinstance(point, str) for point in points):
        raise ValueError(f"expected at least three points of x and y, got {quote(json.dumps(points))}")
    return finite(chain.from_iterable(points))


def upright(left: float, top: float, right: float, bottom: float) -> list[float]:
    return [left, top, right, top, right, bottom, left, bottom]


def box(values: Sequence[float]) -> Sequence[float]:
    if min(values[2:4]) < 0:
        raise ValueError("expected a width and a height of at least 0")
    return values


def drops_stray_scores(scores: set[float | None], results: bool | None) -> str | None:
    """Labelling tools keep the scores of the shapes that a model proposed, beside drawn shapes that have none."""
    stray = results is False or (results is None and None in scores)
    return "these are labels, so the scores that some have were left out" if stray else None


def plain(values: Iterable[float]) -> list[float]:
    """With whole numbers as integers, which is how JSON files usually have them."""
    return [int(value) if float(value).is_integer() else value for value in values]


def pairs(shape: Sequence[float]) -> list[list[float]]:
    values = plain(shape)
    return [values[start : start + 2] for start in range(0, len(values), 2)]


def image_path(name: str, catalog: "Catalog", notes: Notes, start: str | None = None) -> str:
    """The path of an image from the folder `start`. By default it starts with the image's own folder."""
    if (file := catalog.file(name)) is not None:
        path = os.path.abspath(file.path)
        if not os.path.exists(path):  # in a zip
            return os.path.basename(path)
        return os.path.relpath(path, start or os.path.dirname(os.path.dirname(path))).replace(os.sep, "/")
    if recorded := catalog.record(name).file_name:
        return recorded
    notes.add("image files were not found, so they are taken to end in .png; give `images=`", noun="image")
    return f"{name}.png"
