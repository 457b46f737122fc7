"""Lists the files of a folder or zip, and replaces files in one step."""

import errno
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

PathLike = str | os.PathLike[str]

#: The most that the label files of one zip may unpack to.
MAX_ZIP_BYTES = 2**29

# What zipfile raises for a damaged, encrypted or oddly compressed archive.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class File(NamedTuple):
    path: str  # inside a zip, it goes on after the zip's own
    stem: str
    suffix: str  # in lower case
    open: Callable[[], IO[bytes]]
    unpacked_bytes: int = 0

    def read(self) -> bytes:
        try:
            with self.open() as stream:
                return stream.read()
        except _ZIP_ERRORS as error:
            raise ValueError(f"{self.path}: cannot be read ({error})") from error


def _file(path: str, opener: Callable[[], IO[bytes]], unpacked_bytes: int = 0) -> File:
    stem, suffix = os.path.splitext(os.path.basename(path))
    return File(path, stem, suffix.lower(), opener, unpacked_bytes)


def plain_file(path: PathLike) -> File:
    return _file(os.fspath(path), lambda: open(path, "rb"))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[File]:
    """Follows links, as data sets are often put together from them, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not _is_hidden(entry.name):
                yield from _walk(Path(entry), above | {real}) if entry.is_dir() else [plain_file(entry)]


@contextmanager
def list_files(path: Path) -> Iterator[list[File]]:
    """The file itself, or all but the hidden files at any depth of a folder or zip."""
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not is_zip(path):
        yield list(_walk(path)) if path.is_dir() else [plain_file(path)]
        return
    try:
        archive = zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, ValueError) as error:
        raise ValueError(f"{path}: cannot be read as a zip ({error})") from error
    with archive:
        names = ((info.filename.replace("\\", "/").removeprefix("./"), info) for info in archive.infolist())
        yield [
            _file(f"{path}/{name}", partial(archive.open, info), info.file_size)
            for name, info in names
            if not name.endswith("/") and not any(map(_is_hidden, name.split("/")))
        ]


def by_name(files: Collection[File], name_of: Callable[[File], str]) -> dict[str, File]:
    named: dict[str, File] = {}
    for file in files:
        name = name_of(file)
        if (first := named.setdefault(name, file)) is not file:
            raise ValueError(f"{first.path} and {file.path} are both for {name!r}")
    return named


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a hidden path to write a file or a folder of files at, which becomes ``path`` if the block succeeds.

    Whenever the program stops, ``path`` is as it was or wholly new. Missing parent folders are made.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
