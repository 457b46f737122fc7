"""Reads a file, folder or zip of labels."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .files import MAX_ZIP_BYTES, File, PathLike, by_name, is_zip, list_files, plain_file
from .formats import CLASS_FILE, IMAGE_SUFFIXES, Format, format_named
from .images import image_sizes
from .labels import Labels
from .lines import Entry, parse_lines, read_lines

Progress = Callable[[Any], Iterable[Any]]


def read_labels(
    path: PathLike,
    format: str,
    *,
    results: bool | None = None,
    images: PathLike | Mapping[str, Sequence[float]] | None = None,
    class_names: Sequence[str] | None = None,
    names: Collection[str] | None = None,
    progress: Progress = iter,
) -> dict[str, Labels]:
    """Reads labels or a detector's results. A bad line raises ``ValueError`` with its file, number and cause.

    Args:
        path: A file, a folder or a zip. Files at any depth are read if they end in ``.txt`` or, for the formats of
            text, ``.gt``.
        format: One of :data:`FORMATS`.
        results: Whether the files hold results, in which a number after the coordinates is a score and not a
            transcription. By default, those do whose names start with ``res_`` or ``Task1_``.
        images: For ``"yolo-obb"``, a folder or zip of the images, or each one's ``(height, width)`` by name. By
            default they are looked for as in :func:`find_images`.
        class_names: For ``"yolo-obb"``, the name of each class index. The default is the lines of ``classes.txt``.
            With neither, classes stay numbers.
        names: Return only these images.
        progress: Wraps the loop over files, as ``tqdm`` does.

    Returns:
        Each image's objects in file order, by the image's name: ``gt_img_1.txt`` and ``res_img_1.txt`` are ``img_1``.
    """
    layout, path = format_named(format), Path(path)
    entries: dict[str, list[Entry]] = defaultdict(list)
    with list_files(path) as listed:
        files = _label_files(path, listed, layout)
        if layout.normalised and class_names is None:
            class_names = _class_names(path, listed)
        for name, file in progress(by_name(files, lambda file: _name(file, layout, results)).items()):
            of_results = _holds_results(file, layout, results)
            found = parse_lines(file, _parser(layout, of_results, class_names))
            if of_results and layout.results_by_class:
                for entry in found:
                    entries[str(entry.image)].append(entry._replace(kind=name))
            else:
                entries[name] += found
    if names is not None:
        entries = {name: own for name, own in entries.items() if name in names}
    scored = {name: own[0].score is not None for name, own in entries.items() if own}
    if len(set(scored.values())) > 1:
        has, lacks = max(scored, key=scored.__getitem__), min(scored, key=scored.__getitem__)
        raise ValueError(f"{path}: the objects of {has!r} have scores, and those of {lacks!r} have none")
    sizes = image_sizes(path if images is None else images, list(scored)) if layout.normalised else {}
    any_scores = any(scored.values())
    return {name: _record(own, layout, any_scores, sizes.get(name)) for name, own in entries.items()}


def _is_class_file(file: File) -> bool:
    return (file.stem + file.suffix).lower() == CLASS_FILE


def _label_files(path: Path, listed: list[File], layout: Format) -> list[File]:
    if path.is_file() and not is_zip(path):
        return listed
    files = [file for file in listed if file.suffix in layout.suffixes]
    if listed and not files:
        raise ValueError(f"{path}: holds no {' or '.join(layout.suffixes)} file")
    if (size := sum(file.unpacked_bytes for file in files)) > MAX_ZIP_BYTES:
        raise ValueError(f"{path}: its labels unpack to {size:,} bytes, over the limit of {MAX_ZIP_BYTES:,} for a zip")
    return [file for file in files if not (layout.normalised and _is_class_file(file))]


def _class_names(path: Path, listed: list[File]) -> list[str] | None:
    if (beside := path.parent / CLASS_FILE).is_file() and path.is_file() and not is_zip(path):
        listed = [plain_file(beside)]
    lists = {tuple(filter(None, map(str.strip, read_lines(file)))) for file in listed if _is_class_file(file)}
    if len(lists) > 1:
        raise ValueError(f"{path}: its {CLASS_FILE} files differ")
    return list(*lists) or None


def find_class_names(path: PathLike) -> list[str] | None:
    with list_files(Path(path)) as listed:
        return _class_names(Path(path), listed)


def _holds_results(file: File, layout: Format, results: bool | None) -> bool:
    prefix, suffix = layout.result_file
    return file.suffix == suffix and file.stem.lower().startswith(prefix.lower()) if results is None else results


def _name(file: File, layout: Format, results: bool | None) -> str:
    """Of the image, or of the class where results come by class."""
    name = file.stem
    # Results are often named as labels are.
    for prefix in [layout.result_file[0]] * _holds_results(file, layout, results) + [layout.label_file[0]]:
        if prefix and name.lower().startswith(prefix.lower()):
            name = name[len(prefix) :]
            break
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in IMAGE_SUFFIXES else name


def _parser(layout: Format, results: bool, class_names: Sequence[str] | None) -> Callable[[str], Entry | None]:
    def parse(line: str) -> Entry | None:
        entry = layout.parse(line, results)
        if entry is None or class_names is None or not isinstance(entry.kind, int):
            return entry
        if entry.kind >= len(class_names):
            raise ValueError(f"expected a class index below {len(class_names)}, the number of names, got {entry.kind}")
        return entry._replace(kind=class_names[entry.kind])

    return parse


def _record(entries: list[Entry], layout: Format, scored: bool, size: list[float] | None) -> Labels:
    shapes, classes, texts, scores, ignore, _ = zip(*entries, strict=True) if entries else [()] * len(Entry._fields)
    fields: dict[str, Any] = {
        "classes": classes,
        "texts": texts,
        "scores": scores if scored else None,
        "ignore": ignore,
    }
    if layout.holds_boxes:
        return Labels.from_boxes(shapes, **fields)
    quads = np.array(shapes).reshape(-1, 4, 2)
    return Labels(quads if size is None else quads * size[::-1], **fields)
