"""Find text in images with a trained detector, and write result files and pictures."""

import argparse
from pathlib import Path

import torch

from .. import io

_OPTIONS = ("score_threshold", "image_size", "link")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path)
    add("images", nargs="+", type=Path, help="image files, or folders of them")
    add("-o", "--output", required=True, type=Path, help="a folder or zip for the result files")
    add(
        "--format",
        choices=io.FORMATS,
        default="icdar2015",
        help="of the results (default: %(default)s). msra-td500 and hust-tr400 skip EXIF rotation, as their labels do",
    )
    add("--pictures", type=Path, metavar="FOLDER", help="draw the detections on a copy of each image")
    add("--score-threshold", type=float, help="(default: the checkpoint's)")
    add("--image-size", type=int, help="the long side to resize to (default: the checkpoint's)")
    add("--link", action=argparse.BooleanOptionalAction, help="join detections into lines")
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add("--overwrite", action="store_true", help="replace earlier results and pictures")


def _named_images(sources: list[Path]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for source in sources:
        found = {source.stem: source} if source.is_file() else io.find_images(source)
        if not found:
            raise ValueError(f"{source}: holds no images")
        for name, path in found.items():
            if not paths.setdefault(name, path).samefile(path):
                raise ValueError(f"{paths[name]} and {path} would share one result file")
    return paths


def _refuse_to_replace(args: argparse.Namespace, images: dict[str, Path]) -> None:
    """Before the slow part, rather than after it."""
    if args.pictures and args.pictures.resolve() in {path.parent.resolve() for path in images.values()}:
        raise ValueError(f"--pictures: {args.pictures} holds the images themselves; choose another folder")
    for place in (args.output, args.pictures):
        if place and not args.overwrite and (place.is_file() or any(place.glob("*"))):
            raise ValueError(f"{place}: is in use; give --overwrite, or choose another path")


def run(args: argparse.Namespace) -> None:
    from .. import models

    images = _named_images(args.images)
    _refuse_to_replace(args, images)
    options = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    model = models.load(args.checkpoint, device=args.device, **options)

    from tqdm import tqdm  # after `models`, which names the missing extra

    results, sizes, failures = {}, {}, []
    for name, path in tqdm(images.items(), unit="image", disable=None):
        try:
            image = io.read_image(path, args.format)
        except (ValueError, OSError) as error:
            failures.append(str(error))
            continue
        results[name], sizes[name] = models.detect(model, image), image.shape[1:]
        if args.pictures:
            models.save_picture(args.pictures / f"{name}.jpg", [image], [results[name]])
    if results:
        io.write_labels(args.output, results, args.format, results=True, images=sizes, decimals=1, overwrite=True)
        print(f"{sum(map(len, results.values()))} detections in {len(results)} images, written to {args.output}")
    if failures:
        raise ValueError(f"skipped {len(failures)} of {len(images)} images: {'; '.join(failures)}")
