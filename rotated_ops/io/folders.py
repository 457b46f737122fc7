"""Knows how data sets are laid out: which files are labels, and where their images are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .files import File, PathLike, is_zip, list_files
from .formats import Format
from .formats.base import CLASS_FILE, IMAGE_SUFFIXES

LABEL_FOLDERS = ("labels", "labelTxt", "annfiles", "Annotations", "annotations")
IMAGE_FOLDERS = ("images", "JPEGImages", "AllImages")
SPLIT = re.compile(r"(train|val|valid|validation|trainval|test)(ing)?\d*", re.IGNORECASE)

_PROSE = re.compile(r"(readme|licen[cs]e)([.].*)?", re.IGNORECASE)
_ROW_OF_NUMBERS = re.compile(rb"^[^\w\n]*(\d[\d.]*[ ,\t]+-?){4}", re.MULTILINE)


def twin(folder: Path, own_names: Iterable[str], other_names: Iterable[str]) -> Path | None:
    """YOLO keeps labels/train/a.txt beside images/train/a.jpg, and DOTA labelTxt beside images."""
    parts = Path(os.path.abspath(folder)).parts
    places = [place for place, part in enumerate(parts) if part in own_names]
    twins = (Path(*parts[:place], name, *parts[place + 1 :]) for place in reversed(places) for name in other_names)
    return next((path for path in twins if path.is_dir()), None)


def image_folder(path: PathLike) -> Path:
    """The folder that :func:`find_images` searches.

    Args:
        path: A folder or a file. If it leads through a folder named ``labels``, ``labelTxt``, ``annfiles`` or
            ``Annotations``, the result leads through ``images``, ``JPEGImages`` or ``AllImages`` beside that, if
            there is one.
    """
    path = Path(path)
    folder = path.parent if path.is_file() else path
    return path if is_zip(path) else twin(folder, LABEL_FOLDERS, IMAGE_FOLDERS) or folder


def group_images(files: Iterable[File]) -> dict[str, list[File]]:
    groups = defaultdict(list)
    for file in files:
        if file.suffix in IMAGE_SUFFIXES:
            groups[file.stem].append(file)
    return dict(groups)


def only_image(namesakes: list[File]) -> File:
    """Masks and drawn pictures often have their image's name, in a folder beside `images`."""
    first, *others = [file for file in namesakes if set(file.folders) & set(IMAGE_FOLDERS)] or namesakes
    if others:
        raise ValueError(f"{first.path} and {others[0].path} are both for {first.stem!r}")
    return first


def find_images(folder: PathLike) -> dict[str, Path]:
    """Finds image files, and returns them by the names that :func:`read_labels` uses.

    Args:
        folder: A folder, which is searched at any depth. For a folder of labels, such as ``labels/val``, its twin
            ``images/val`` is searched instead: see :func:`image_folder`.
    """
    if is_zip(Path(folder)):
        raise ValueError(f"{folder}: expected a folder of images; unpack the zip")
    with list_files(image_folder(folder)) as files:
        return {name: Path(only_image(namesakes).path) for name, namesakes in group_images(files).items()}


def _describes_the_set(file: File) -> bool:
    if file.suffix != ".txt":
        return False
    if SPLIT.fullmatch(file.stem):  # a list of images, unless it is the label file of an image with such a name
        lines = [line.strip().lower() for line in file.lines() if line.strip()]
        return bool(lines) and all(line.endswith(IMAGE_SUFFIXES) or not re.search(r"[\s,]", line) for line in lines)
    if _PROSE.fullmatch(file.stem):  # unless it is the label file of a licence plate
        return not _ROW_OF_NUMBERS.search(file.read())
    return file.name == CLASS_FILE


def label_files(path: Path, listed: list[File], layout: Format, results: bool | None) -> list[File]:
    """Picks one format's files from all those of a folder or zip."""
    files = [file for file in listed if file.suffix in layout.suffixes]
    named_results = [file for file in files if layout.is_named_as_results(file)]
    if named_results and results:
        return named_results
    files = [file for file in files if layout.usual_place in (*file.folders, file.name)] or files
    files = [file for file in files if not _describes_the_set(file)]
    named_labels = [file for file in files if not layout.is_named_as_results(file)]
    if named_results and named_labels:
        if results is None:
            raise ValueError(
                f"{path}: holds both labels, such as {named_labels[0].path}, and results, such as "
                f"{named_results[0].path}; choose with `results=True` or `results=False`"
            )
        return named_labels
    return files


def searched_folders(path: Path, files: list[File], layout: Format) -> list[Path]:
    """Where a new file of this format would be taken for one of the data set's."""
    if not path.is_dir():
        return []
    inner = {file.folders for file in files}
    if inner and all(layout.usual_place in folders for folders in inner):
        return sorted({Path(path, *folders[: folders.index(layout.usual_place) + 1]) for folders in inner})
    return [path]
