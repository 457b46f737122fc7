"""What a format is, and what it is handed when files are read and written."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..files import LINE_END, File
from ..notes import Notes
from ..source import ImageRecord, Source

if TYPE_CHECKING:
    from ..catalog import Catalog

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".gif", ".webp", ".ppm", ".pgm", ".jp2", ".avif")
LABEL_SUFFIXES = (".txt", ".gt", ".json", ".xml")
DONT_CARE = "###"
# For objects with no class, in a format that needs one.
DEFAULT_CLASS = "text"
# Where YOLO's class indices get their names: one a line.
CLASS_FILE = "classes.txt"


class Entry(NamedTuple):
    """One object, as a file holds it."""

    shape: Sequence[float]  # a box of five numbers, or the x and y of each point
    kind: str | int = ""
    text: str = ""
    score: float | None = None
    ignore: bool = False


class Columns(NamedTuple):
    """The fields of many entries, each as a list or an array."""

    shapes: Any = ()
    kinds: Any = ()
    texts: Any = ()
    scores: Any = ()
    ignore: Any = ()


class Page(NamedTuple):
    """The objects of one image."""

    name: str
    entries: list[Entry]
    image: ImageRecord = ImageRecord()
    part: str | None = None  # where an image's objects are spread over files, which of them these are
    other_name: str = ""  # that the image may have instead
    columns: Columns | None = None  # in place of the entries, from a reader that takes a whole file at once


class Reading(NamedTuple):
    results: bool | None
    source: Source  # the format adds what it learns of the classes
    related: list[Source]
    convention: str | None
    notes: Notes


@dataclass
class Writing:
    format: str
    results: bool
    fields: set[str]  # those that are written
    folder: Path
    notes: Notes
    decimals: int | None
    scores_unasked: bool
    used_classes: set[str]
    classes: set[str]  # of the whole data set
    class_names: list[str] | None = None  # in the order of their numbers
    indices: dict[str, int] = field(default_factory=dict)  # into them, for each class in use
    class_ids: dict[str, int] = field(default_factory=dict)  # COCO's, where they are known


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    read: Callable[[File, Reading], Iterable[Page]]
    # Gives each file's text by its name. Only formats that list their fields are asked to.
    write: Callable[[Iterable[Page], Writing], dict[str, str]] = lambda *_: {}
    label_fields: tuple[str, ...] = ()
    result_fields: tuple[str, ...] = ()
    # Decides what one file alone cannot, from the scores of all and from `results`.
    drops_scores: Callable[[set[float | None], bool | None], str | None] = lambda *_: None  # gives the reason
    # What the files that we write must say of an image.
    describe_image: "Callable[[str, Catalog, Writing], ImageRecord | None]" = lambda *_: None
    prefixes: tuple[str, str] = ("", "")  # of the names of label files and of result files
    usual_place: str = ""  # where a data set has a folder or file of this name, nothing else in it is read
    shape: Literal["quad", "box", "bounds"] = "quad"
    numbers_classes: bool = False
    normalised: bool = False
    fits_stored_pixels: bool = False
    clockwise: bool = False
    whole_pixels: bool = False
    scores_by_default: bool = True
    ignore_replaces_text: bool = False

    def is_named_as_results(self, file: File) -> bool:
        prefix = self.prefixes[1].lower()
        return bool(prefix) and file.suffix == ".txt" and file.name.startswith(prefix)


def without_image_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in IMAGE_SUFFIXES else name


def stem_of(file_name: str) -> str:
    """An image's name, from a path of any system that may or may not end in an extension."""
    return without_image_suffix(file_name.replace("\\", "/").rpartition("/")[2])


def hyphenated(name: object) -> str:
    """A class as DOTA's lines hold it. Names that agree in this form are the same class."""
    return "-".join(str(name).split())


def quote(field: str) -> str:
    return repr(field if len(field) <= 40 else field[:40] + "...")


def one_line(text: str, padded: bool = False) -> str:
    """Refuses a text that would not read back."""
    if LINE_END.search(text) or (text != text.strip() and not padded):
        raise ValueError(f"the format cannot hold a line break, or spaces around a text: {quote(text)}")
    return text


def file_name(prefix: str, name: str, suffix: str) -> str:
    """Refuses a name that would leave the folder, be hidden, or be refused by this system."""
    refused = '/\\:*?"<>|' if os.name == "nt" else "/\\"
    if not name or (prefix + name).startswith(".") or any(letter in refused or letter < " " for letter in name):
        raise ValueError(f"{quote(name)} cannot be part of a file's name")
    return prefix + name + suffix
