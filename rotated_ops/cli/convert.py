"""Rewrite labels or results in another format.

It says what the new format cannot hold, and never writes over its source.
"""

import argparse
import json
import os
import warnings
from pathlib import Path
from typing import Any

from .. import io
from ..io.files import is_zip
from ..io.formats import format_named
from ._shared import (
    add_format_option,
    add_reading_options,
    add_results_option,
    add_writing_options,
    count,
    progress,
    reading_options,
    writing_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="the file, folder or zip to read")
    add("target", type=Path, help="the folder, zip or single file to write")
    add_format_option(parser, "--from", "the source's format", required=True, dest="source_format")
    add_format_option(parser, "--to", "the target's format", io.WRITABLE_FORMATS, required=True, dest="target_format")
    add_results_option(parser)
    add_reading_options(parser)
    add("--drop-ignored", action="store_true", help="leave out objects that are difficult, don't-care or crowds")
    add("--as-labels", action="store_true", help="write a detector's results as labels, to train on or to correct")
    add_writing_options(parser)
    add("--json", action="store_true", help="print the summary as JSON")


def _protected(labels: io.LabelSet, args: argparse.Namespace) -> list[str | Path]:
    """New files may join the source's only if they cannot be taken for them."""
    suffixes = (set(format_named(name).suffixes) for name in (args.source_format, args.target_format))
    confusable = set.intersection(*suffixes) and not is_zip(args.target)
    return [*labels.files, *(labels.folders if confusable else ()), *filter(Path.is_file, filter(None, [args.images]))]


def run(args: argparse.Namespace) -> None:
    reading = reading_options(args)
    if format_named(args.target_format).numbers_classes and not (args.images and args.images.suffix == ".json"):
        reading["class_names"] = None  # they give the target's order, and must not rename the source's classes
    source = io.read_labels(args.source, args.source_format, results=args.results, **reading)
    if not source:
        raise ValueError(f"{args.source}: holds no labels")
    labels = {name: own[~own.ignore] for name, own in source.items()} if args.drop_ignored else source
    results = source.results and not args.as_labels
    if results and args.target_format == "dota" and any(len(own) and own.scores is None for own in labels.values()):
        raise ValueError("these results have no scores, which DOTA's need; give --as-labels to write them as labels")
    options: dict[str, Any] = writing_options(args) | {
        "images": args.images,
        "class_names": args.class_names,
        "progress": progress,
    }
    io.write_labels(
        args.target, labels, args.target_format, results=results, protect=_protected(source, args), **options
    )

    left_out = list(dict.fromkeys(note.left_out for note in args.notes if note.left_out))
    if "ignore" in left_out:
        warnings.warn(io.LabelWarning("--drop-ignored would leave the ignored objects out"), stacklevel=1)
    if (folders := len(set(map(os.path.dirname, source.files)))) > 1:
        advice = "convert each by itself to keep splits apart"
        warnings.warn(io.LabelWarning(f"the labels of {folders} folders were put together; {advice}"), stacklevel=1)
    objects = sum(map(len, labels.values()))
    if args.json:
        notes = list(map(str, args.notes))
        print(json.dumps({"images": len(labels), "objects": objects, "left_out": left_out, "notes": notes}))
    else:
        print(f"Wrote {count(objects, 'object')} of {count(len(labels), 'image')} to {args.target}")
