"""What the commands that read label files have in common."""

import argparse
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from .. import io
from .._extras import require


def add_reading_options(parser: argparse.ArgumentParser, images: bool = True) -> None:
    if images:
        parser.add_argument("--images", type=Path, help="for yolo-obb, the images (default: beside the labels)")
    parser.add_argument("--class-names", nargs="+", metavar="NAME", help="for yolo-obb (default: from classes.txt)")


def add_results_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        action=argparse.BooleanOptionalAction,
        help="whether the files hold a detector's results (default: if their names start with res_ or Task1_)",
    )


def add_format_option(parser: argparse.ArgumentParser, flag: str, what: str, **options: Any) -> None:
    parser.add_argument(flag, choices=io.FORMATS, metavar="FORMAT", help=f"{what}: {', '.join(io.FORMATS)}", **options)


def progress(items: Collection[Any]) -> Iterable[Any]:
    """A bar that appears on a terminal, once the work has taken a second."""
    if not sys.stderr.isatty():
        return items
    return require("tqdm", "cli").tqdm(items, delay=1, leave=False, unit="file")  # type: ignore[no-any-return]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
