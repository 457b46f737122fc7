"""Merge the detections of tiles into those of their whole images.

Tiles must be named image__scale__left___top, as `split` and DOTA's tools name them, or image__size__left___top, as
mmrotate and ultralytics do. The pieces of a cut object are joined, and duplicates are removed.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from .. import io
from ..io.catalog import Catalog
from ..io.class_names import find_class_names
from ..io.folders import IMAGE_FOLDERS, LABEL_FOLDERS, twin
from ..io.formats import format_named
from ..io.reading import related_sources
from ..tiles.label_sets import merge_labels
from ..tiles.merge_tiles import IOU_THRESHOLD
from ..tiles.names import TileName, parse_tile_name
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

# Detectors centre a few boxes just outside their tile. If more than this share are, the tiles are larger than we think.
_MAX_OUTSIDE = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="the tiles' results or labels: a file, folder or zip")
    add("target", type=Path, help="the folder, zip or single file to write")
    add_format_option(parser, "--format", "the source's format (default: dota)", default="dota")
    add_format_option(parser, "--to", "the format to write (default: the same)", io.WRITABLE_FORMATS)
    add("--tiles", type=Path, help="the tiles' images, or a COCO file that lists them, for their sizes and classes")
    add("--tile-size", type=int, metavar="PIXELS", help="the side of a tile, if neither --tiles nor the names give it")
    add("--images", type=Path, help="the whole images, or a COCO file that lists them, if --to needs their sizes")
    add(
        "--iou-threshold",
        type=float,
        default=IOU_THRESHOLD,
        metavar="IOU",
        help=f"remove a box that a better one of its class overlaps by more than this (default: {IOU_THRESHOLD})",
    )
    add_results_option(parser)
    add_reading_options(parser, images=False)
    add_writing_options(parser)
    add("--json", action="store_true", help="print the summary as JSON")


def run(args: argparse.Namespace) -> None:
    if args.tile_size is not None and args.tile_size < 1:
        raise ValueError(f"--tile-size: expected at least 1, got {args.tile_size}")
    if (format := args.to or args.format) not in io.WRITABLE_FORMATS:
        raise ValueError(f"{format} cannot be written, so give --to")
    # For a target that numbers its classes, the names give the order to write, and must not rename them.
    names = None if format_named(format).numbers_classes else args.class_names
    try:
        options = reading_options(args)
        options.update(images=args.tiles, class_names=names or _names_of_tiles(args))
        source = io.read_labels(args.source, args.format, results=args.results, **options)
    except ValueError as error:  # while reading, the images in question are the tiles
        raise ValueError(str(error).replace("`images=`", "`tiles=`")) from None
    if not source:
        raise ValueError(f"{args.source}: holds no objects")

    images: dict[str, dict[TileName, io.Labels]] = defaultdict(dict)
    sizes = _tile_sizes(source, args)
    for name, own in source.items():
        tile = parse_tile_name(name)
        if images[tile.image].setdefault(tile, own) is not own:
            raise ValueError(f"{args.source}: has the tile {name!r} twice, under names that differ in spelling")
    merged = {name: merge_labels(images[name], sizes, args.iou_threshold) for name in progress(images)}
    io.write_labels(
        args.target,
        merged,
        format,
        results=source.results,
        images=args.images,
        class_names=args.class_names,
        like=source,
        protect=[*source.files, *source.folders, *filter(Path.is_file, filter(None, [args.tiles, args.images]))],
        progress=progress,
        **writing_options(args),
    )

    before, after = (sum(map(len, own.values())) for own in (source, merged))
    if args.json:
        summary = {"tiles": len(source), "tile_objects": before, "images": len(merged), "objects": after}
        print(json.dumps(summary | {"notes": list(map(str, args.notes))}))
    else:
        parts = count(before, "object"), count(len(source), "tile"), count(len(merged), "image")
        print(f"Merged {parts[0]} of {parts[1]} into {after:,} of {parts[2]} in {args.target}")


def _names_of_tiles(args: argparse.Namespace) -> list[str] | None:
    """YOLO's results lie far from their data set, which has the names of the classes."""
    if not args.tiles or not args.tiles.is_dir() or not format_named(args.format).normalised:
        return None
    found = find_class_names(twin(args.tiles, IMAGE_FOLDERS, LABEL_FOLDERS) or args.tiles / "labels")
    return None if found is None else found[0]


def _tile_sizes(source: io.LabelSet, args: argparse.Namespace) -> dict[TileName, tuple[float, float]]:
    """The (height, width) of each tile that has objects. Its borders are where objects may have been cut."""
    sizes, outside = {}, 0
    images, related = related_sources(args.tiles, source)
    with Catalog(images, related) as catalog:
        for name, own in source.items():
            tile = parse_tile_name(name)
            if not len(own):
                continue
            side = args.tile_size or tile.size
            if not (size := (side, side) if side else catalog.size(name)):
                raise ValueError(f"the size of the tile {name!r} is not known; give --tile-size, or --tiles")
            sizes[tile] = size
            outside += int(np.any(own.quads.mean(axis=1) > size[::-1], axis=1).sum())
    if outside > max(_MAX_OUTSIDE * sum(map(len, source.values())), 1):
        raise ValueError(f"{count(outside, 'object')} lie outside their tiles; give the right --tile-size")
    return sizes
