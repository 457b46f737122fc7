"""Lists and reads the files of a folder or zip."""

import errno
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

PathLike = str | os.PathLike[str]

#: The most that the label files of one zip may unpack to.
MAX_ZIP_BYTES = 2**29

# What zipfile raises for a damaged, encrypted or oddly compressed archive.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)

# Some results end their lines in \r\r\n. str.splitlines would also break inside transcriptions.
LINE_END = re.compile(r"\r{0,2}\n|\r")


class File(NamedTuple):
    path: str  # inside a zip, it goes on after the zip's own
    folders: tuple[str, ...]  # between the folder or zip that was listed and the file
    stem: str
    suffix: str  # in lower case
    open: Callable[[], IO[bytes]]
    unpacked_bytes: int = 0

    @property
    def name(self) -> str:
        """In lower case."""
        return self.stem.lower() + self.suffix

    def read(self) -> bytes:
        try:
            with self.open() as stream:
                return stream.read()
        except _ZIP_ERRORS as error:
            raise ValueError(f"{self.path}: cannot be read ({error})") from error

    def text(self) -> str:
        data = self.read()
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{self.path}, line {line}: not UTF-8 text; save the file as UTF-8") from None

    def lines(self) -> list[str]:
        text = self.text()
        return LINE_END.split(text) if "\r" in text else text.split("\n")


def _file(path: str, folders: tuple[str, ...], opener: Callable[[], IO[bytes]], unpacked_bytes: int = 0) -> File:
    stem, suffix = os.path.splitext(os.path.basename(path))
    return File(path, folders, stem, suffix.lower(), opener, unpacked_bytes)


def plain_file(path: PathLike, folders: tuple[str, ...] = ()) -> File:
    return _file(os.fspath(path), folders, lambda: open(path, "rb"))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def is_single_file(path: Path) -> bool:
    return path.exists() and not path.is_dir() and not is_zip(path)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(folder: Path, depth: float, folders: tuple[str, ...], above: frozenset[Path]) -> Iterator[File]:
    """Follows links, as data sets are often put together from them, but not in a circle."""
    if (real := folder.resolve()) in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield plain_file(entry.path, folders)
        elif len(folders) < depth and (depth == math.inf or os.access(entry, os.R_OK)):
            yield from _walk(Path(entry), depth, (*folders, entry.name), above | {real})


@contextmanager
def list_files(path: Path, depth: float = math.inf) -> Iterator[list[File]]:
    """The file itself, or all but the hidden files of a zip or folder. With a `depth`, it only looks around."""
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not is_zip(path):
        yield list(_walk(path, depth, (), frozenset())) if path.is_dir() else [plain_file(path)]
        return
    try:
        archive = zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, ValueError) as error:
        raise ValueError(f"{path}: cannot be read as a zip ({error})") from error
    with archive:
        names = ((info.filename.replace("\\", "/").removeprefix("./"), info) for info in archive.infolist())
        yield [
            _file(f"{path}/{name}", tuple(name.split("/")[:-1]), partial(archive.open, info), info.file_size)
            for name, info in names
            if not name.endswith("/") and not any(map(_is_hidden, name.split("/")))
        ]


def check_unpacked_size(path: Path, files: list[File]) -> None:
    if (size := sum(file.unpacked_bytes for file in files)) > MAX_ZIP_BYTES:
        raise ValueError(f"{path}: its labels unpack to {size:,} bytes, over the limit of {MAX_ZIP_BYTES:,} for a zip")
