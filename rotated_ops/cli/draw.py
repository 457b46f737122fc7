"""Draw labels or results on their images.

Each class has a colour, and ignored regions are grey.
"""

import argparse
import json
import zlib
from pathlib import Path

from .. import draw_boxes, io
from .._extras import require
from ._shared import add_format_option, add_reading_options, add_results_option, count, progress

_COLORS = ("lime", "cyan", "yellow", "magenta", "orange", "red", "deepskyblue", "springgreen", "hotpink", "white")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="a file, folder or zip")
    parser.add_argument("images", type=Path, help="an image or a folder; each image that has labels is drawn")
    parser.add_argument("output", type=Path, help="a folder for the pictures, NAME.png")
    add_format_option(parser, "--format", "of the labels", required=True)
    add_results_option(parser)
    add_reading_options(parser, images=False)
    parser.add_argument("--min-score", type=float, metavar="SCORE", help="leave out results that score less")
    parser.add_argument("--no-text", action="store_true", help="draw the outlines only")
    parser.add_argument("--overwrite", action="store_true", help="replace pictures that exist")
    parser.add_argument("--json", action="store_true", help="print the pictures' paths as JSON")


def run(args: argparse.Namespace) -> None:
    images = {args.images.stem: args.images} if args.images.is_file() else io.find_images(args.images)
    options = {"results": args.results, "class_names": args.class_names, "progress": progress}
    labels = io.read_labels(args.labels, args.format, images=args.images, names=images, **options)
    targets = {name: args.output / f"{name}.png" for name in labels}
    if not targets:
        raise ValueError(f"no image in {args.images} has labels in {args.labels}")
    for name, target in targets.items():
        if target.exists() and target.samefile(images[name]):
            raise ValueError(f"{target} is the image itself; choose another output folder")
        if target.exists() and not args.overwrite:
            raise FileExistsError(f"{target} exists; give --overwrite, or choose another output folder")

    for name in progress(targets):
        own, image = labels[name], io.read_image(images[name], args.format)
        if args.min_score is not None and own.scores is not None:
            own = own[own.scores >= args.min_score]
        # By name, so that a class has the same colour in every picture.
        colors = [_COLORS[zlib.crc32(str(kind).encode()) % len(_COLORS)] for kind in own.classes]
        colors = ["silver" if ignored else color for color, ignored in zip(colors, own.ignore, strict=True)]
        width = max(1, round(max(image.shape) / 700))
        texts = None if args.no_text else _captions(own)
        picture = draw_boxes(image, own.quads, texts, colors=colors, width=width, font_size=6 + 5 * width)
        with io.atomic_write(targets[name]) as draft:
            require("PIL.Image", "draw").fromarray(picture.permute(1, 2, 0).numpy()).save(draft, compress_level=1)
    if args.json:
        print(json.dumps({name: str(target) for name, target in targets.items()}))
    else:
        print(f"Drew {count(len(targets), 'picture')} in {args.output}")


def _captions(own: io.Labels) -> list[str]:
    scores = [""] * len(own) if own.scores is None else [f"{score:.2f}" for score in own.scores]
    return [" ".join(filter(None, map(str, parts))) for parts in zip(own.classes, own.texts, scores, strict=True)]
