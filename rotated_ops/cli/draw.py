"""Draw labels or results on their images.

Each class has a colour, and ignored regions are grey.
"""

import argparse
import json
import zlib
from pathlib import Path

from .. import draw_boxes, io
from .._core.extras import require
from ._shared import (
    add_format_option,
    add_overwrite_option,
    add_reading_options,
    add_results_option,
    count,
    progress,
    reading_options,
)

_COLORS = ("lime", "cyan", "yellow", "magenta", "orange", "red", "deepskyblue", "springgreen", "hotpink", "white")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="the file, folder or zip to read")
    parser.add_argument("images", type=Path, help="an image or a folder; each image that has labels is drawn")
    parser.add_argument("output", type=Path, help="a folder for the pictures, NAME.png")
    add_format_option(parser, "--format", "the labels' format", required=True)
    add_results_option(parser)
    add_reading_options(parser, images=False)
    parser.add_argument("--min-score", type=float, metavar="SCORE", help="leave out results that score less")
    parser.add_argument("--no-text", action="store_true", help="draw the outlines only")
    add_overwrite_option(parser)
    parser.add_argument("--font", help="a TrueType or OpenType file, for text that is not in Latin letters")
    parser.add_argument("--json", action="store_true", help="print the pictures' paths as JSON")


def run(args: argparse.Namespace) -> None:
    images = {args.images.stem: args.images} if args.images.is_file() else io.find_images(args.images)
    labels = io.read_labels(args.labels, args.format, results=args.results, names=images, **reading_options(args))
    targets = {name: args.output / f"{name}.png" for name in labels}
    if not targets:
        raise ValueError(f"no image in {args.images} has labels in {args.labels}")
    # A picture has its image's name, so among a data set's images it would be taken for one.
    folder = args.images if args.images.is_file() else io.image_folder(args.images)
    io.check_targets(targets.values(), sources=[folder], overwrite=args.overwrite)
    if folder.is_file() and args.output.is_dir() and args.output.samefile(folder.parent):
        raise ValueError(f"{args.output} holds the image itself; choose another output")

    for name in progress(targets):
        own, image = labels[name], io.read_image(images[name], args.format)
        if args.min_score is not None and own.scores is not None:
            own = own[own.scores >= args.min_score]
        # By name, so that a class has the same colour in every picture.
        colors = [_COLORS[zlib.crc32(str(kind).encode()) % len(_COLORS)] for kind in own.classes]
        colors = ["silver" if ignored else color for color, ignored in zip(colors, own.ignore, strict=True)]
        width = max(1, round(max(image.shape) / 700))
        texts = None if args.no_text else _captions(own)
        picture = draw_boxes(
            image, own.quads, texts, colors=colors, width=width, font=args.font, font_size=6 + 5 * width
        )
        with io.atomic_write(targets[name]) as draft:
            require("PIL.Image", "draw").fromarray(picture.permute(1, 2, 0).numpy()).save(draft, compress_level=1)
    if args.json:
        print(json.dumps({name: str(target) for name, target in targets.items()}))
    else:
        print(f"Drew {count(len(targets), 'picture')} in {args.output}")


def _captions(own: io.Labels) -> list[str]:
    scores = [""] * len(own) if own.scores is None else [f"{score:.2f}" for score in own.scores]
    return [" ".join(filter(None, map(str, parts))) for parts in zip(own.classes, own.texts, scores, strict=True)]
