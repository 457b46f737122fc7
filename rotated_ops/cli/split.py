"""Cut large images, and their labels, into overlapping tiles.

Tiles are named as DOTA's tools name them, image__scale__left___top, so that `merge` can put their detections back.
"""

import argparse
import json
import tempfile
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .. import io
from .._core.extras import require
from ..io.formats import format_named
from ..io.notes import Notes
from ..tiles import tile_windows
from ..tiles.label_sets import split_labels
from ..tiles.names import MAX_SCALE, TileName
from ._shared import (
    add_format_option,
    add_reading_options,
    add_writing_options,
    count,
    progress,
    reading_options,
    writing_options,
)

# Pillow's usual level takes three times as long for a PNG that is a tenth smaller.
_SAVING: dict[str, dict[str, Any]] = {"png": {"compress_level": 1}, "jpg": {"quality": 95}, "tif": {}}


class _Grid(NamedTuple):
    """The tiles of one image at one scale."""

    size: tuple[int, int]  # (height, width) at that scale
    windows: dict[str, list[int]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", type=Path, help="an image, or a folder of images")
    add("target", type=Path, help="the folder to write; it gets a folder `images`, and the labels beside that")
    add("--labels", type=Path, help="the images' labels: a file, folder or zip (default: cut only the images)")
    add_format_option(parser, "--format", "the labels' format (default: dota)", default="dota")
    add_format_option(parser, "--to", "the format to write (default: the same)", io.WRITABLE_FORMATS)
    add("--tile-size", type=int, default=1024, metavar="PIXELS", help="the side of a tile (default: 1024)")
    add("--overlap", type=int, default=200, metavar="PIXELS", help="how much neighbours share (default: 200)")
    add("--scales", type=float, nargs="+", default=[1.0], metavar="FACTOR", help="resize by each first (default: 1)")
    add(
        "--min-visible",
        type=float,
        default=0.7,
        metavar="SHARE",
        help="a piece is marked as difficult, or left out of a format without that mark, if it is less than this share "
        "of the most that any tile shows of its object (default: 0.7)",
    )
    add("--image-format", choices=_SAVING, default="png", help="only tif keeps more than 8 bits (default: png)")
    add_reading_options(parser, images=False)
    add_writing_options(parser)
    add("--json", action="store_true", help="print the summary as JSON")


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.min_visible <= 1:
        raise ValueError(f"--min-visible: expected a share in [0, 1], got {args.min_visible}")
    if not all(0.001 <= scale <= MAX_SCALE for scale in args.scales):
        raise ValueError(f"--scales: expected factors from 0.001 to {MAX_SCALE}, got {args.scales}")
    args.to = args.to or args.format
    if args.to not in io.WRITABLE_FORMATS:
        raise ValueError(f"{args.to} cannot be written, so give --to")
    single = args.images.is_file()
    paths = {args.images.stem: args.images} if single else io.find_images(args.images)
    if not paths:
        raise ValueError(f"{args.images}: holds no images")
    reading = reading_options(args)
    if format_named(args.to).numbers_classes:
        reading["class_names"] = None  # they give the order to write, and must not rename the classes
    labels = args.labels and io.read_labels(args.labels, args.format, results=False, **reading)
    place = format_named(args.to).usual_place or "labels"
    label_folder = "." if Path(place).suffix else place  # PaddleOCR's one file lies beside the folder of images
    sources = [args.images if single else io.image_folder(args.images)]
    sources += [*labels.files, *labels.folders] if labels else []
    io.check_targets([args.target / "images", args.target / label_folder], sources=sources, overwrite=args.overwrite)

    grids = {name: {scale: _grid(name, path, scale, args) for scale in args.scales} for name, path in paths.items()}
    windows = {tile: box for own in grids.values() for grid in own.values() for tile, box in grid.windows.items()}
    notes = Notes()
    parts = _cut_labels(labels, grids, args, notes) if args.labels else {}

    def write_labels(folder: Path, images: dict[str, Any]) -> None:
        options: dict[str, Any] = dict(writing_options(args), results=False, class_names=args.class_names, like=labels)
        if parts:
            io.write_labels(folder / label_folder, parts, args.to, images=images, progress=progress, **options)

    # A trial run, so that labels that cannot be written stop the job before its slow part.
    with tempfile.TemporaryDirectory() as trial, warnings.catch_warnings():
        warnings.simplefilter("ignore", io.LabelWarning)
        write_labels(Path(trial), {tile: (box[3] - box[1], box[2] - box[0]) for tile, box in windows.items()})
    with nullcontext(args.target) if args.target.exists() else io.atomic_write(args.target) as folder:
        files = {tile: folder / "images" / f"{tile}.{args.image_format}" for tile in windows}
        with closing(_save_tiles(paths, grids, files, args, notes)) as saved:
            for _ in zip(progress(files), saved, strict=True):
                pass
        write_labels(folder, files)
    notes.warn()

    objects = sum(map(len, parts.values()))
    if args.json:
        summary = {"images": len(paths), "tiles": len(files), "objects": objects, "notes": list(map(str, args.notes))}
        print(json.dumps(summary))
    else:
        labelled = f" with {count(objects, 'label')}" * bool(parts)
        print(f"Cut {count(len(paths), 'image')} into {count(len(files), 'tile')}{labelled} in {args.target}")


def _grid(name: str, path: Path, scale: float, args: argparse.Namespace) -> _Grid:
    height, width = (max(round(side * scale), 1) for side in io.image_size(path, args.format))
    if height * width > io.MAX_IMAGE_PIXELS:
        raise ValueError(f"{path}: {width:,} × {height:,} pixels is over the limit of {io.MAX_IMAGE_PIXELS:,}")
    windows = tile_windows((height, width), args.tile_size, args.overlap).tolist()
    return _Grid((height, width), {str(TileName(name, scale, *window[:2])): window for window in windows})


def _cut_labels(
    labels: io.LabelSet, grids: dict[str, dict[float, _Grid]], args: argparse.Namespace, notes: Notes
) -> dict[str, io.Labels]:
    if not (names := [name for name in grids if name in labels]):
        raise ValueError(f"no image in {args.images} has labels in {args.labels}")
    notes.add("images have no labels, so their tiles have none", len(grids) - len(names), "image")
    notes.add(f"labels were left out, as their image is not in {args.images}", len(labels) - len(names), "image")
    can_ignore = "ignore" in format_named(args.to).label_fields
    parts: dict[str, io.Labels] = {}
    for name in names:
        for scale, grid in grids[name].items():
            own = split_labels(labels[name], list(grid.windows.values()), scale, args.min_visible, can_ignore)
            parts.update(zip(grid.windows, own.tiles, strict=True))
            notes.add("shapes have no area inside their image, and were left out", own.unseen)
            notes.add(f"{args.to} cannot mark pieces under --min-visible, so they were left out", own.dropped, "piece")
    return parts


def _save_tiles(
    paths: dict[str, Path],
    grids: dict[str, dict[float, _Grid]],
    files: dict[str, Path],
    args: argparse.Namespace,
    notes: Notes,
) -> Generator[None, None, None]:
    """Yields after each tile. Only one image is decoded at a time, and its tiles are encoded on torch's threads."""
    pillow = require("PIL.Image", "draw")

    def save(image: Any, tile: str, window: list[int]) -> None:
        with io.atomic_write(files[tile]) as draft:
            image.crop(window).save(draft, **_SAVING[args.image_format])

    def tiles_of(path: Path, own: dict[float, _Grid]) -> Iterator[None]:
        with ExitStack() as stack:
            image = stack.enter_context(io.open_image(path, args.format))
            plain = image.mode in ("L", "RGB") and not image.has_transparency_data
            deep = image.mode[0] in "IF"
            if not plain and not (deep and args.image_format == "tif"):
                # As a whole, since the range of deep pixels is judged by the brightest one.
                notes.add("images were scaled to 8 bits; --image-format tif keeps their depth", deep, "image")
                image.close()
                image = pillow.fromarray(io.read_image(path, args.format).permute(1, 2, 0).numpy())
            pool = ThreadPoolExecutor(torch.get_num_threads())
            stack.callback(pool.shutdown, cancel_futures=True)
            for scale, grid in own.items():
                scaled = image
                if scale != 1:
                    # Resizing the part that fits the rounded size keeps the factor exact, and the labels in place.
                    part = [min(new / scale, old) for new, old in zip(grid.size[::-1], image.size, strict=True)]
                    scaled = image.resize(grid.size[::-1], pillow.Resampling.BICUBIC, (0, 0, *part))
                for job in [pool.submit(save, scaled, *item) for item in grid.windows.items()]:
                    yield job.result()

    for name, path in paths.items():
        yield from tiles_of(path, grids[name])
