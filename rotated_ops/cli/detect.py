"""Find text in images with a trained detector, and write result files and pictures."""

import argparse
from pathlib import Path
from typing import Any

import torch

from .. import io
from .._core.checks import whole_number
from ..io.class_names import choose_class_names, find_class_names
from ..io.files import is_single_file
from ..io.folders import IMAGE_FOLDERS, LABEL_FOLDERS, twin
from ..io.formats import format_named
from ..io.formats.base import DEFAULT_CLASS, LABEL_SUFFIXES, file_name
from ._shared import add_format_option, add_writing_options, count, writing_options

_OPTIONS = ("score_threshold", "image_size", "link")
# For a model that was trained on a format that we only read.
_NEAREST_FORMATS = {"label-studio": "labelme", "rolabelimg": "dota", "dior-r": "dota", "hrsc": "dota"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, help="the file that `train` wrote")
    add("images", nargs="+", type=Path, help="image files, or folders of them")
    add("-o", "--output", required=True, type=Path, help="a folder or zip for the result files")
    what = "the results' format (default: the one that the model was trained on, or else icdar2015)"
    add_format_option(parser, "--format", what, io.WRITABLE_FORMATS)
    add("--pictures", type=Path, metavar="FOLDER", help="draw the detections on a copy of each image")
    add("--score-threshold", type=float, help="leave out detections that score less (default: the checkpoint's)")
    add("--image-size", type=int, help="the long side to resize to (default: the checkpoint's)")
    add("--link", action=argparse.BooleanOptionalAction, help="join detections into lines")
    add("--unfinished", action="store_true", help="use the checkpoint of a run that has not reached its last step")
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add_writing_options(parser)


def _named_images(sources: list[Path]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for source in sources:
        found = [source] if source.is_file() else list(io.find_images(source).values())
        if not found:
            raise ValueError(f"{source}: holds no images")
        for path in found:
            # Many file systems ignore case.
            if not (first := paths.setdefault(path.stem.lower(), path)).samefile(path):
                raise ValueError(f"{first} and {path} would share one result file")
    return {path.stem: path for path in paths.values()}


def _check_outputs(args: argparse.Namespace, images: dict[str, Path], format: str) -> None:
    """Before the slow part, rather than after it."""
    folders = {path.parent for path in images.values()}
    if args.pictures:
        if args.pictures.is_dir() and any(map(args.pictures.samefile, folders)):
            raise ValueError(f"--pictures: {args.pictures} holds the images themselves; choose another folder")
        searched = [io.image_folder(source) for source in args.images if source.is_dir()]
        io.check_targets([args.pictures], sources=searched, overwrite=args.overwrite)
    labels = []
    if not (layout := format_named(format)).prefixes[1]:  # its results are named as its labels are
        places = [*folders, *filter(None, (twin(folder, IMAGE_FOLDERS, LABEL_FOLDERS) for folder in folders))]
        chosen = [place for place in places if args.output.is_dir() and place.samefile(args.output)]
        labels = [place for place in chosen if any(place.glob(f"*{layout.suffixes[0]}"))]
    io.check_targets([args.output], sources=[args.checkpoint, *images.values(), *labels], overwrite=args.overwrite)
    if layout.normalised:  # the output may lie in a data set that has other classes
        choose_class_names([DEFAULT_CLASS], None, find_class_names(args.output), [])
    suffix = args.output.suffix.lower()
    if is_single_file(args.output) or (suffix in LABEL_SUFFIXES and not args.output.exists()):
        fits_one_file = len(images) == 1 or format in ("coco", "paddleocr", "dota")
        if suffix not in layout.suffixes or not fits_one_file:
            raise ValueError(f"--output: {format} needs a folder or a zip for these images, got {args.output}")


def run(args: argparse.Namespace) -> None:
    from .. import models

    images = _named_images(args.images)
    options = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    model = models.load(args.checkpoint, device=args.device, unfinished=args.unfinished, **options)
    format = args.format or _NEAREST_FORMATS.get(model.format or "", model.format) or "icdar2015"
    _check_outputs(args, images, format)
    writing: dict[str, Any] = writing_options(args) | {"results": True, "overwrite": True}
    if args.decimals is None:
        writing["decimals"] = 0 if format_named(format).whole_pixels else 1
    else:
        whole_number("decimals", args.decimals, 0)

    from tqdm import tqdm  # after `models`, which names the missing extra

    results, failures = {}, []
    for name, path in tqdm(images.items(), unit="image", disable=None):
        try:
            file_name("", name, "")
            image = io.read_image(path, format)
        except (ValueError, OSError) as error:
            failures.append(str(error))
            continue
        results[name] = models.detect(model, image)
        if args.pictures:
            models.save_picture(args.pictures / f"{name}.jpg", [image], [results[name]])
    if results:
        io.write_labels(args.output, results, format, images=images, **writing)
        found = f"{count(sum(map(len, results.values())), 'detection')} in {count(len(results), 'image')}"
        print(f"{found}, written to {args.output} as {format}")
    if failures:
        raise ValueError(f"skipped {len(failures)} of {len(images)} images: {'; '.join(failures)}")
