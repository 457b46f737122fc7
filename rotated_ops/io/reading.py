"""Reads a file, folder or zip of labels."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from .. import min_area_box, to_corners
from .catalog import Catalog, Images
from .class_names import find_class_names
from .files import File, PathLike, check_unpacked_size, is_single_file, is_zip, list_files
from .folders import IMAGE_FOLDERS, LABEL_FOLDERS, label_files, searched_folders, twin
from .formats import Format, format_named
from .formats.base import IMAGE_SUFFIXES, Columns, Page, Reading, hyphenated
from .garbage import no_garbage_collection
from .labels import Labels
from .notes import Notes
from .shapes import in_other_frame
from .source import LabelSet, Source

Progress = Callable[[Any], Iterable[Any]]


def read_labels(
    path: PathLike,
    format: str,
    *,
    results: bool | None = None,
    images: Images | None = None,
    class_names: Sequence[str] | None = None,
    like: LabelSet | None = None,
    convention: str | None = None,
    names: Collection[str] | None = None,
    progress: Progress = iter,
) -> LabelSet:
    """Reads labels, or a detector's results.

    A bad file raises ``ValueError`` with its name, the place in it and the cause. Whatever had to be changed, such as
    a polygon that became its smallest box, is reported by a :class:`LabelWarning`.

    Args:
        path: A file, or a folder or zip that is searched at any depth. A data set's root or its ``images`` folder
            will do as well.
        format: One of :data:`FORMATS`.
        results: Whether the files hold results, in which a number after the coordinates is a score and not a text.
            By default, files do whose names start with ``res_`` or ``Task1_``, or whose objects all have scores.
        images: Where the images are, for the formats that need their sizes: a folder, a zip, a COCO file that lists
            them, or a dict from each image's name to its path or its ``(height, width)``. By default they are looked
            for as in :func:`find_images`.
        class_names: For ``"yolo-obb"``, the name of each class index. By default they come from the data set's
            ``data.yaml`` or ``classes.txt``. Without either, classes stay numbers.
        like: The labels that these results belong to, from an earlier call. They supply what result files leave out:
            the images' sizes, COCO's ids, and the names of the classes as the labels spell them.
        convention: For ``"coco"``, what the five numbers of a ``bbox`` mean, as a name that
            :func:`~rotated_ops.convert` takes: ``"detectron2"``, ``"mmrotate"`` or ``"opencv"``, for example.
        names: Return only the images with these names.
        progress: A function that wraps the loop over files to show progress, such as ``tqdm``.

    Returns:
        Each image's objects in file order, by the image's name, which has no folder and no extension.
        ``gt_img_1.txt`` and ``res_img_1.txt`` are both for ``img_1``.
    """
    layout, path, notes = format_named(format), Path(path), Notes()
    images, related = related_sources(images, like)
    with no_garbage_collection(), _found(path, layout, results) as (path, listed, files):
        source = Source(path, [path], layout.fits_stored_pixels, bool(results))
        if isinstance(images, (str, os.PathLike)):
            source.image_places.insert(0, Path(images))
        if class_names is None and layout.normalised:
            class_names, _ = find_class_names(path, listed) or (None, "")
        if class_names is None and layout.numbers_classes:
            class_names = next((other.class_names for other in related if other.class_names), None)
        if class_names is not None and layout.numbers_classes:
            source.class_names = list(class_names)
        pages = _read_pages(progress(files), layout, Reading(results, source, related, convention, notes))

        with Catalog(images, [*related, source]) as catalog:
            objects = _by_image(pages, source, catalog)
            scored = _are_scored(path, objects, layout, results, notes)
            source.results |= scored
            if layout.normalised and not source.results and not is_single_file(path):
                # YOLO's background images have no label file.
                objects |= {name: Columns() for name in catalog.neighbours(list(objects)) if name not in objects}
            labels = {}
            for name in objects if names is None else filter(names.__contains__, objects):
                size = catalog.needed_size(name, format) if layout.normalised and len(objects[name].shapes) else None
                if size:
                    source.images[name] = catalog.record(name)._replace(size=size)
                labels[name] = own = _record(objects[name], scored, size, notes)
                if not np.isfinite(own.quads).all():
                    raise ValueError(f"{path}, image {name!r}: the coordinates are too large")
            if like is not None:
                _match(labels, source, like.source, catalog, notes)

    for own in labels.values():
        own.source = source
        source.classes.update(map(str, set(own.classes.tolist())))
    source.classes.discard("")
    notes.warn()
    paths = [str(path)] if is_zip(path) else [file.path for file in files]
    return LabelSet(labels, source, paths, searched_folders(path, files, layout))


def related_sources(images: Images | None, like: LabelSet | None) -> tuple[Images | None, list[Source]]:
    """A COCO file that is given for the images is a source of sizes, ids and classes, as `like` is."""
    if like is not None and not isinstance(like, LabelSet):
        raise TypeError(f"like: expected what read_labels returned, got {type(like).__name__}")
    related = [] if like is None else [like.source]
    if isinstance(images, (str, os.PathLike)) and Path(images).suffix.lower() == ".json":
        source = Source(Path(images), [Path(images)])
        with list_files(source.path) as files:
            pages = _read_pages(files, format_named("coco"), Reading(False, source, [], "xywha", Notes()))
        source.images = {page.name: page.image for page, _ in pages}
        return None, [source, *related]
    return images, related


@contextmanager
def _found(path: Path, layout: Format, results: bool | None) -> Iterator[tuple[Path, list[File], list[File]]]:
    """Where the labels really are, all files there, and the label files among them."""
    if layout.normalised and path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        path = path.parent
    with list_files(path) as listed:
        files = listed if is_single_file(path) else label_files(path, listed, layout, results)
        check_unpacked_size(path, files)
        if files or not any(file.suffix not in layout.suffixes for file in listed):
            yield path, listed, files
            return
    beside = twin(path, IMAGE_FOLDERS, [layout.usual_place, *LABEL_FOLDERS] if layout.usual_place else LABEL_FOLDERS)
    if beside is None or is_zip(path) or not any(file.suffix in IMAGE_SUFFIXES for file in listed):
        raise ValueError(f"{path}: holds no {' or '.join(layout.suffixes)} file")
    with list_files(beside) as listed:
        if not (files := label_files(beside, listed, layout, results)):
            raise ValueError(f"{path}: holds no {' or '.join(layout.suffixes)} file, and nor does {beside}")
        yield beside, listed, files


def _read_pages(files: Iterable[File], layout: Format, reading: Reading) -> list[tuple[Page, File]]:
    pages = []
    for file in files:
        own = reading
        if reading.results is None and layout.prefixes[1]:
            own = reading._replace(results=layout.is_named_as_results(file))
        reading.source.results |= bool(own.results)
        pages += [(page, file) for page in layout.read(file, own)]
    return pages


def _by_image(pages: list[tuple[Page, File]], source: Source, catalog: Catalog) -> dict[str, Columns]:
    parts = defaultdict(list)
    first_files: dict[tuple[str, str | None], File] = {}
    for page, file in pages:
        name = page.name
        # The name inside a label file goes stale when a data set is renamed, so it counts only as a second choice.
        if page.other_name not in ("", name) and catalog.file(name) is None:
            is_lone_export = len(pages) == 1 and name == file.stem
            name = page.other_name if is_lone_export or catalog.file(page.other_name) else name
        if (name, page.part) in first_files:
            first = first_files[name, page.part]
            places = f"two images in {file.path}" if first is file else f"{first.path} and {file.path}"
            raise ValueError(f"{places} are both for {name!r}; read one split at a time, or rename one")
        first_files[name, page.part] = file
        parts[name].append(page.columns or Columns(*zip(*page.entries, strict=True)))
        if any(page.image):
            source.images[name] = page.image
    return {
        name: own[0] if len(own) == 1 else Columns(*map(_joined, zip(*own, strict=True))) for name, own in parts.items()
    }


def _joined(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return None if parts[0] is None else list(chain.from_iterable(parts))


def _are_scored(path: Path, objects: dict[str, Columns], layout: Format, results: bool | None, notes: Notes) -> bool:
    scores = set(chain.from_iterable(own.scores for own in objects.values()))
    if scores <= {None}:
        return False
    if reason := layout.drops_scores(scores, results):
        notes.add(reason, sum(score is not None for own in objects.values() for score in own.scores))
        return False
    if None in scores:
        has = next(name for name, own in objects.items() if set(own.scores) - {None})
        lacks = next(name for name, own in objects.items() if None in own.scores)
        raise ValueError(f"{path}: objects of {has!r} have scores, and some of those of {lacks!r} have none")
    return True


def _as_quad(shape: Sequence[float], scale: tuple[float, float], notes: Notes) -> Any:
    if len(shape) == 5:
        return to_corners(np.array(shape, float))
    points = np.array(shape, float).reshape(-1, 2)
    if len(points) == 5 and (points[0] == points[4]).all():
        points = points[:4]
    if len(points) == 4:
        return points * scale
    notes.add("polygons that are not quadrilaterals were read as their smallest boxes")
    return to_corners(min_area_box(points * scale))


def _record(columns: Columns, scored: bool, size: tuple[float, float] | None, notes: Notes) -> Labels:
    shapes, classes, texts, scores, ignore = columns
    fields: dict[str, Any] = {
        "classes": classes,
        "texts": texts,
        "scores": scores if scored else None,
        "ignore": ignore,
    }
    lengths = {8} if isinstance(shapes, np.ndarray) else set(map(len, shapes))
    scale = (1, 1) if size is None else size[::-1]
    if lengths == {5}:
        return Labels.from_boxes(shapes, **fields)
    with np.errstate(all="ignore"):
        if lengths <= {8}:
            quads = np.array(shapes, float).reshape(-1, 4, 2) * scale
        else:
            quads = np.array([_as_quad(shape, scale, notes) for shape in shapes])
        # 0.07 of 100 pixels is 7, and not 7.000000000000001.
        return Labels(quads if size is None else quads.round(9), **fields)


def _match(labels: dict[str, Labels], source: Source, other: Source, catalog: Catalog, notes: Notes) -> None:
    """Gives results the spelling of classes, and the frame of pixels, that their labels have."""
    known = {*other.classes, *(other.class_names or ())}
    spelling = {hyphenated(name): name for name in known}
    kinds = {kind for own in labels.values() for kind in own.classes.tolist()} | source.classes
    renamed = {
        kind: spelling[key] for kind in kinds if str(kind) not in known and (key := hyphenated(kind)) in spelling
    }
    source.classes = {renamed.get(kind, kind) for kind in source.classes}
    for name, own in labels.items():
        if renamed:
            own.classes[:] = [renamed.get(kind, kind) for kind in own.classes.tolist()]
        if source.fits_stored_pixels != other.fits_stored_pixels:
            labels[name] = in_other_frame(own, name, catalog, other.fits_stored_pixels, notes)
    source.fits_stored_pixels = other.fits_stored_pixels
