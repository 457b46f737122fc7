"""Finds how a data set numbers its classes, and chooses the numbering of the files that we write."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from .._core.extras import require
from .files import File, is_single_file, is_zip, list_files, plain_file
from .folders import IMAGE_FOLDERS, SPLIT
from .formats import coco
from .formats.base import CLASS_FILE, DEFAULT_CLASS, hyphenated, quote
from .formats.dota import published_classes

_YAML = (".yaml", ".yml")
_HAS_NAMES = re.compile(rb"^[^\w\s]*names\W*:", re.MULTILINE)
# Larger numbers, such as HRSC's, are names: nobody has that many classes.
_MAX_INDEX = 100_000


def is_index(kind: str) -> bool:
    return kind.isdecimal() and len(kind) < 9 and int(kind) < _MAX_INDEX


def _names_in_yaml(file: File) -> list[str]:
    yaml = require("yaml", "draw")
    try:
        document = yaml.load(file.text(), yaml.BaseLoader)  # which leaves a class such as `no` or `007` as it is
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file.path}: not valid YAML ({' '.join(str(error).split())})") from None
    names = document.get("names") or [] if isinstance(document, dict) else []
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{file.path}: expected `names` to be a list of names, or to number them from 0 with no gap")
    return names


def _names_in(file: File) -> list[str]:
    return _names_in_yaml(file) if file.suffix in _YAML else [name for line in file.lines() if (name := line.strip())]


def _files_around(path: Path) -> Iterator[File]:
    """Those of each folder up to the data set's root, and the class files of its other splits."""
    folder = Path(os.path.abspath(path.parent if is_single_file(path) else path))
    upwards = [folder, *folder.parents]
    inner = next((own for own in upwards[:3] if own.name in ("labels", *IMAGE_FOLDERS)), None)
    root = folder if inner is None else inner.parent
    patterns = [f"labels/{CLASS_FILE}", f"labels/*/{CLASS_FILE}"]
    if SPLIT.fullmatch(root.name):
        root = root.parent
        others = [own for own in root.glob("*") if SPLIT.fullmatch(own.name)]
        yield from (plain_file(file) for own in others for name in (CLASS_FILE, patterns[0]) for file in own.glob(name))
    elif inner is not None:
        yield from (plain_file(file) for pattern in patterns for file in root.glob(pattern))
    for own in upwards[: upwards.index(root) + 1]:
        if own.is_dir():
            with list_files(own, depth=0) as files:
                yield from files


def _starts_with(names: Sequence[str], start: Sequence[str]) -> bool:
    return list(map(hyphenated, names[: len(start)])) == list(map(hyphenated, start))


def find_class_names(path: Path, listed: Iterable[File] = ()) -> tuple[list[str], str] | None:
    """The names of the YOLO data set that `path` is part of, and their file. `path` need not exist yet."""
    files = [*listed, *(() if is_zip(path) else _files_around(path))]
    yamls = [file for file in files if file.suffix in _YAML]
    usual = [file for file in yamls if file.stem in ("data", "dataset")]
    yamls = usual or [file for file in yamls if _HAS_NAMES.search(file.read())]
    files = [*yamls, *(file for file in files if file.name == CLASS_FILE)]
    found = [(names, file.path) for file in files if (names := _names_in(file))]
    longest = max(found, key=lambda own: len(own[0]), default=None)
    for names, place in found:
        if longest and not _starts_with(longest[0], names):
            raise ValueError(f"{longest[1]} and {place} number the classes differently; make them agree")
    return longest


def neighbouring_categories(folder: Path, classes: Collection[str]) -> dict[str, int]:
    """The ids in another COCO file of this folder, such as that of another split, if it has all of these classes."""
    for path in sorted(folder.glob("*.json")):
        ids = coco.category_ids_in(plain_file(path))
        if ids and not _unknown(classes, list(ids)):
            return dict(sorted(ids.items(), key=lambda item: item[1]))
    return {}


def _unknown(classes: Collection[str], names: Sequence[str]) -> list[str]:
    known = set(map(hyphenated, names))
    return sorted(
        kind for kind in classes if hyphenated(kind) not in known and not (is_index(kind) and int(kind) < len(names))
    )


def choose_class_names(
    classes: Collection[str],
    given: Sequence[str] | None,
    of_target: tuple[list[str], str] | None,
    of_sources: Sequence[list[str]],
) -> list[str] | None:
    """The classes in the order of their numbers, or None if they are numbers already and have no names."""
    of_source = max(of_sources, key=len, default=None)
    if of_source and not all(_starts_with(of_source, names) for names in of_sources):
        of_source = None
    if given is not None:
        names, place = list(map(str, given)), "`class_names=`"
        if isinstance(given, str) or len(set(map(hyphenated, names))) < len(names) or "" in names:
            raise ValueError("class_names: expected a list of names that differ and are not empty")
        if of_target and not (_starts_with(names, of_target[0]) or _starts_with(of_target[0], names)):
            raise ValueError(f"{of_target[1]} numbers the classes differently; delete it, or leave out `class_names=`")
        if of_target and len(of_target[0]) >= len(names):
            names = of_target[0]
    elif of_target:
        names, place = of_target
        if of_source and _unknown(classes, names) and _starts_with(of_source, names):
            names = of_source
    elif of_source:
        names, place = of_source, "the source's classes; give `class_names=`"
    elif all(map(is_index, classes)):
        return None
    elif set(classes) == {DEFAULT_CLASS}:
        return [DEFAULT_CLASS]
    elif published := published_classes(classes):
        return published
    else:
        # Sorting the names would give another split, which may lack one of them, other numbers.
        raise ValueError(
            "nothing says which number each class has. List all classes of the data set, in the same order for "
            f"every split, with `class_names=` {shlex.join(sorted(classes))}"
        )
    if unknown := _unknown(classes, names):
        raise ValueError(f"the class {quote(unknown[0])} is not in {place}")
    return names
