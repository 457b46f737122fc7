"""What the commands have in common: options for label files, messages and progress."""

import argparse
import re
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import io
from .._core.extras import require
from ..io.notes import count as count

_ARGUMENT = re.compile(r"`(\w+)=(True|False)?`")


def add_reading_options(parser: argparse.ArgumentParser, images: bool = True) -> None:
    add = parser.add_argument
    if images:
        add("--images", type=Path, help="the images' folder, or a COCO file that lists them (default: by the labels)")
    add(
        "--class-names",
        nargs="+",
        metavar="NAME",
        help="all classes, in the order of their numbers (default: from data.yaml, classes.txt or the COCO file)",
    )
    add(
        "--convention",
        choices=("detectron2", "opencv", "mmrotate"),
        help="for coco, what the angle in a bbox of five numbers is: counter-clockwise degrees, clockwise degrees or "
        "clockwise radians",
    )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `io.read_labels` that `add_reading_options` asks for."""
    return {name: getattr(args, name) for name in ("images", "class_names", "convention")} | {"progress": progress}


def add_results_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        action=argparse.BooleanOptionalAction,
        help="whether the files hold a detector's results (default: if their names start with res_ or Task1_, or if "
        "they have scores)",
    )


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace output that exists, but never an input")


def add_writing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--decimals", type=int, metavar="N", help="round the pixels to N digits (default: 0 for ICDAR's formats)")
    add(
        "--scores",
        action=argparse.BooleanOptionalAction,
        help="whether to write the scores of results (default: yes, but for ICDAR's formats, whose script must be "
        "told to expect them)",
    )
    add_overwrite_option(parser)


def writing_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `io.write_labels` that `add_writing_options` asks for."""
    return {name: getattr(args, name) for name in ("decimals", "scores", "overwrite")}


def add_format_option(
    parser: argparse.ArgumentParser, flag: str, what: str, choices: Collection[str] = io.FORMATS, **options: Any
) -> None:
    parser.add_argument(flag, choices=choices, metavar="FORMAT", help=f"{what}: {', '.join(choices)}", **options)


def with_flags(message: str, args: argparse.Namespace) -> str:
    """Puts this command's flags in place of the library's arguments, written as `name=` or as a leading "name: "."""

    def flag(name: str, value: str | None = None) -> str | None:
        flags = [own for own in args.flags.get(name, ()) if own.startswith("--")]
        return flags[-1 if value == "False" else 0] if flags else None

    name, colon, rest = message.partition(": ")
    if colon and flag(name) and not Path(name).exists():  # a message about a folder also starts with its name
        message = f"{flag(name)}: {rest}"
    return _ARGUMENT.sub(lambda found: flag(*found.groups()) or f"`{found[1]}`", message)


@contextmanager
def printed_notes(args: argparse.Namespace) -> Iterator[None]:
    """Prints each `io.LabelWarning` as one line, and collects them in `args.notes`."""
    args.notes, show_others = [], warnings.showwarning

    def show(message: Any, *details: Any) -> None:
        if not isinstance(message, io.LabelWarning):
            return show_others(message, *details)
        args.notes.append(io.LabelWarning(with_flags(str(message), args), message.left_out))
        print(f"note: {args.notes[-1]}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", io.LabelWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def progress(items: Collection[Any]) -> Iterable[Any]:
    """A bar that appears on a terminal, once the work has taken a second."""
    if not sys.stderr.isatty():
        return items
    return require("tqdm", "cli").tqdm(items, delay=1, leave=False, unit="file")  # type: ignore[no-any-return]
