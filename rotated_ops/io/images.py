"""Finds and decodes the images that labels belong to. Decoding needs Pillow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import size_pair
from .._extras import require
from .files import File, PathLike, by_name, is_zip, list_files, plain_file
from .formats import IMAGE_SUFFIXES, format_named

_EXIF_ORIENTATION, _QUARTER_TURNED = 0x0112, (5, 6, 7, 8)


def _image_folder(path: Path) -> Path:
    """YOLO keeps labels/train/a.txt beside images/train/a.jpg, and DOTA labelTxt beside images."""
    if is_zip(path):
        return path
    folder = path.parent if path.is_file() else path
    parts = folder.absolute().parts
    twins = [
        Path(*parts[:i], "images", *parts[i + 1 :]) for i, part in enumerate(parts) if part in ("labels", "labelTxt")
    ]
    return next((twin for twin in reversed(twins) if twin.is_dir()), folder)


def _images(files: list[File]) -> dict[str, File]:
    return by_name([file for file in files if file.suffix in IMAGE_SUFFIXES], lambda file: file.stem)


def find_images(folder: PathLike) -> dict[str, Path]:
    """The image files at any depth of a folder, by the names that :func:`read_labels` uses.

    For a path through a folder named ``labels`` or ``labelTxt``, it looks in ``images`` beside that, if there is one.
    """
    if is_zip(Path(folder)):
        raise ValueError(f"{folder}: expected a folder of images; unpack the zip")
    with list_files(_image_folder(Path(folder))) as files:
        return {name: Path(file.path) for name, file in _images(files).items()}


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    pillow = require("PIL.Image", "draw")
    with file.open() as stream:
        try:
            yield pillow.open(stream)
        except pillow.UnidentifiedImageError as error:
            raise ValueError(f"{file.path}: not an image in a known format") from error
        except Exception as error:  # each of Pillow's decoders has errors of its own
            raise ValueError(f"{file.path}: cannot be read as an image ({error})") from error


def image_sizes(images: PathLike | Mapping[str, Sequence[float]], names: Sequence[str]) -> dict[str, list[float]]:
    """(height, width) of each named image, turned as viewers show it."""

    def size_of(file: File) -> list[float]:
        with _opened(file) as image:
            # Looking for a PNG's EXIF would decode all of it, so only a header's counts there.
            tagged = image.format != "PNG" or "exif" in image.info
            turned = tagged and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNED
            return list(image.size if turned else image.size[::-1])

    def check(known: Mapping[str, Any], place: str) -> None:
        if missing := [name for name in names if name not in known]:
            raise ValueError(f"YOLO-OBB needs each image's size, and {missing[0]!r} is not in {place}; give `images`")

    if isinstance(images, Mapping):
        check(images, "the sizes")
        return {name: size_pair("images", images[name]) for name in names}
    folder = _image_folder(Path(images))
    with list_files(folder) as files:
        found = _images(files)
        check(found, str(folder))
        return {name: size_of(found[name]) for name in names}


def read_image(path: PathLike, format: str | None = None) -> Tensor:
    """An image file as uint8 RGB of shape ``(3, H, W)``.

    Grey is repeated, 16 bits are scaled to 8, floats count from 0 to 1, and transparent parts are shown over white. The
    EXIF rotation is applied, unless the labels of ``format`` fit the stored pixels, as those of ``"msra-td500"`` do.
    """
    stored = format is not None and format_named(format).fits_stored_pixels
    pillow, operations = require("PIL.Image", "draw"), require("PIL.ImageOps", "draw")
    with _opened(plain_file(path)) as image:
        if not stored:
            operations.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":  # Pillow's own conversion would cut these off at 255
            levels = np.nan_to_num(np.asarray(image) * (255 if image.mode == "F" else 1 / 257))
            image = pillow.fromarray(levels.clip(0, 255).round().astype(np.uint8))
        if image.has_transparency_data:
            image = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)
