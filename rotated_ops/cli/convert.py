"""Rewrite labels or results in another format."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from .. import io
from ..io.formats import format_named
from ._shared import add_format_option, add_reading_options, add_results_option, count, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a file, folder or zip")
    parser.add_argument("target", type=Path, help="a folder, a .zip, or one .txt or .gt file")
    add_format_option(parser, "--from", "of the source", required=True, dest="source_format")
    add_format_option(parser, "--to", "of the target", required=True, dest="target_format")
    add_results_option(parser)
    add_reading_options(parser)
    parser.add_argument("--decimals", type=int, metavar="N", help="round the pixels; the ICDAR servers need 0")
    parser.add_argument("--drop-ignored", action="store_true", help="leave out difficult and don't-care objects")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def run(args: argparse.Namespace) -> None:
    options = {"images": args.images or args.source, "class_names": args.class_names, "progress": progress}
    labels = io.read_labels(args.source, args.source_format, results=args.results, **options)
    if not labels:
        raise ValueError(f"{args.source}: holds no labels")
    if args.drop_ignored:
        labels = {name: own[~own.ignore] for name, own in labels.items()}
    results = bool(args.results) or any(own.scores is not None for own in labels.values())
    options |= {"results": results, "decimals": args.decimals, "overwrite": args.overwrite}
    io.write_labels(args.target, labels, args.target_format, **options)

    layout = format_named(args.target_format)
    held = layout.result_fields if results else layout.label_fields
    used = {
        "classes": any(np.any(own.classes != "") for own in labels.values()),
        "texts": any(np.any(own.texts != "") for own in labels.values()),
        "ignore": any(own.ignore.any() for own in labels.values()),
    }
    left_out = [field for field in used if used[field] and field not in held]
    objects = sum(map(len, labels.values()))
    if args.json:
        print(json.dumps({"images": len(labels), "objects": objects, "left_out": left_out}))
        return
    print(f"Wrote {count(objects, 'object')} of {count(len(labels), 'image')} to {args.target}")
    for field in left_out:
        what = "ignore flags, so those objects now count; see --drop-ignored" if field == "ignore" else field
        print(f"{args.target_format} holds no {what}", file=sys.stderr)
