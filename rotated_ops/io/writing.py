"""Writes a file, folder or zip of labels."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import whole_number
from .files import PathLike, atomic_write, is_zip
from .formats import CLASS_FILE, Format, format_named
from .images import image_sizes
from .labels import Labels
from .lines import Entry, one_line, quote
from .reading import Progress

# For objects with no class, in a format that needs one.
_DEFAULT_CLASS = "text"
# What would leave the folder, be hidden, or be refused by some file system.
_BAD_FILE_NAME = re.compile(r'^\.|[/\\:*?"<>|\x00-\x1f]')


def write_labels(
    path: PathLike,
    labels: Mapping[str, Labels],
    format: str,
    *,
    results: bool | None = None,
    images: PathLike | Mapping[str, Sequence[float]] | None = None,
    class_names: Sequence[str] | None = None,
    decimals: int | None = None,
    overwrite: bool = False,
    progress: Progress = iter,
) -> None:
    """Writes labels or results, so that :func:`read_labels` gives back all that the format can hold.

    Nothing is written unless all of it can be. A file, a zip or a new folder appears in one step. In a folder that
    holds files already, each file does, and the others stay.

    Args:
        path: A folder, a ``.zip``, or one ``.txt`` or ``.gt`` file.
        labels: Each image's objects, by the image's name.
        format: One of :data:`FORMATS`.
        results: Whether to write result files. By default, they are written if there are scores.
        images: As in :func:`read_labels`.
        class_names: For ``"yolo-obb"``, the classes in the order of their indices. By default numbers stay, and names
            are sorted. Names go into ``classes.txt``.
        decimals: Round pixel coordinates to this many digits. The ICDAR servers need 0.
        overwrite: Replace files that exist, rather than raise ``FileExistsError``.
        progress: As in :func:`read_labels`.
    """
    layout, path = format_named(format), Path(path)
    if not isinstance(labels, Mapping) or not all(isinstance(own, Labels) for own in labels.values()):
        raise TypeError("labels: expected a mapping from image names to Labels")
    if len({own.scores is None for own in labels.values() if len(own)}) > 1:
        raise ValueError("labels: some images have scores and some have none")
    if results is None:
        results = any(own.scores is not None for own in labels.values())
    decimals = None if decimals is None else whole_number("decimals", decimals, 0)

    lines: dict[str, list[str]] = defaultdict(list)
    sizes, indices = {}, None
    if layout.normalised:
        sizes = image_sizes(path if images is None else images, [name for name, own in labels.items() if len(own)])
        indices = _class_indices(labels, class_names)
    by_class = results and layout.results_by_class
    for name, own in progress(labels.items()):
        try:
            own_lines = [] if by_class else lines[_file_name(name, layout, results)]
            for index, entry in enumerate(_entries(name, own, layout, sizes.get(name), indices, decimals)):
                target = lines[_file_name(entry.kind, layout, results)] if by_class else own_lines
                target.append(layout.spell(entry, index, results))
        except ValueError as error:
            raise ValueError(f"{path}, image {name!r}: {error}") from None
    if len({name.lower() for name in lines}) < len(lines):
        raise ValueError(f"{path}: two names differ only in case, which many file systems cannot keep apart")

    if path.suffix.lower() in layout.suffixes and not path.is_dir():
        if len(lines) != 1:
            raise ValueError(f"{path}: these labels need {len(lines)} files; give a folder or a zip")
        path, lines = path.parent, {path.name: lines.popitem()[1]}
    if layout.normalised and CLASS_FILE in lines:
        raise ValueError(f"{path}: {CLASS_FILE} is for the names of classes, and cannot be for an image")
    if indices:
        lines[CLASS_FILE] = [one_line(name) for name in indices]
    _store(path, {name: "".join(f"{line}\n" for line in own).encode() for name, own in lines.items()}, overwrite)


def _file_name(name: object, layout: Format, results: bool) -> str:
    if name == "" or _BAD_FILE_NAME.search(str(name)):
        raise ValueError(f"{quote(str(name))} cannot be part of a file's name")
    return str(name).join(layout.result_file if results else layout.label_file)


def _class_indices(labels: Mapping[str, Labels], names: Sequence[str] | None) -> dict[str, int] | None:
    """None if the classes are indices already."""
    if names is None:
        names = sorted({str(kind) or _DEFAULT_CLASS for own in labels.values() for kind in own.classes})
        if all(name.isdecimal() for name in names):
            return None
    if len(set(names)) < len(names) or "" in names:
        raise ValueError("class_names: expected names that differ and are not empty")
    return {name: index for index, name in enumerate(names)}


def _entries(
    name: str,
    own: Labels,
    layout: Format,
    size: list[float] | None,
    indices: dict[str, int] | None,
    decimals: int | None,
) -> Iterator[Entry]:
    shapes: Any = own.boxes.copy() if layout.holds_boxes else own.quads.reshape(-1, 8).copy()
    if not np.isfinite(shapes).all() or (own.scores is not None and not np.isfinite(own.scores).all()):
        raise ValueError("expected finite coordinates and scores")
    if decimals is not None:
        pixels = shapes[:, :4] if layout.holds_boxes else shapes
        pixels[:] = pixels.round(decimals)
    if size is not None:
        shapes /= size[::-1] * 4
    scores = [None] * len(own) if own.scores is None else own.scores.tolist()
    for shape, kind, text, score, ignore in zip(
        shapes.tolist(), own.classes, own.texts, scores, own.ignore, strict=True
    ):
        kind = str(kind) or _DEFAULT_CLASS
        if indices is not None:
            if kind not in indices and not (kind.isdecimal() and int(kind) < len(indices)):
                raise ValueError(f"class {quote(kind)} is not in class_names")
            kind = indices.get(kind, kind)
        yield Entry(shape, kind, text, score, bool(ignore), name)


def _store(path: Path, contents: dict[str, bytes], overwrite: bool) -> None:
    def refuse(target: Path) -> None:
        if target.exists() and not overwrite:
            raise FileExistsError(f"{target} exists; ask to overwrite it, or choose another path")

    if is_zip(path):
        refuse(path)
        with atomic_write(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in contents.items():
                archive.writestr(name, data)
    elif not path.exists():
        with atomic_write(path) as draft:
            draft.mkdir()
            for name, data in contents.items():
                (draft / name).write_bytes(data)
    else:
        fresh = {path / name: data for name, data in contents.items()}
        fresh = {target: data for target, data in fresh.items() if not target.is_file() or target.read_bytes() != data}
        for target in fresh:
            refuse(target)
        for target, data in fresh.items():
            with atomic_write(target) as draft:
                draft.write_bytes(data)
