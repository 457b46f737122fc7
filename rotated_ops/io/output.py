"""Puts files in place without destroying any that are still needed."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .files import PathLike, is_zip


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for all names of one file, through links and on file systems that ignore case."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def check_targets(targets: Iterable[PathLike], *, sources: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Checks that writing would destroy nothing. Call it before the slow part of a job.

    Args:
        targets: The files and folders that are to be written.
        sources: The files and folders that the job reads. A target that is one of them, or lies inside one, raises
            ``ValueError`` even with ``overwrite``, since the source would be lost or mixed with the output.
        overwrite: Allow targets that exist. Otherwise a file, or a folder that is not empty, raises
            ``FileExistsError``.
    """
    read = {identity: source for source in sources if (identity := _identity(source))}
    checked: set[Path] = set()
    in_use = None
    for target in map(Path, targets):
        if (identity := _identity(target)) in read:
            raise ValueError(f"{target} is also an input, and would be lost; choose another output")
        if read and target.parent not in checked:
            checked.add(target.parent)
            for folder in target.resolve().parents:
                if (above := _identity(folder)) in read:
                    raise ValueError(f"{target} would be mixed with the input in {read[above]}; write outside that")
        if identity and not (overwrite or in_use) and (not target.is_dir() or any(target.iterdir())):
            in_use = target
    if in_use:
        raise FileExistsError(f"{in_use} exists; give `overwrite=True`, or choose another output")


def _hidden_path(folder: Path, name: str) -> Path:
    return folder / f".{secrets.token_hex(4)}.{name[-100:]}"


def _move_into_place(draft: Path, target: Path) -> None:
    if draft.is_file() and target.is_file():
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())  # or a power cut could lose both the old file and the new
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def _removed_afterwards(draft: Path) -> Iterator[Path]:
    try:
        yield draft
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a hidden path at which to write a file or a folder. It becomes ``path`` if the block succeeds.

    Whenever the program stops, ``path`` is either as it was or wholly new. A new file gets the permissions that the
    umask gives, and a replaced file keeps its own.

    Args:
        path: Where the file or folder is to end up. Missing parent folders are made.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with _removed_afterwards(_hidden_path(target.parent, target.name)) as draft:
        # Some writers, such as safetensors, make private files. os.umask cannot be read safely beside other threads.
        draft.touch()
        usual_mode = draft.stat().st_mode
        draft.unlink()
        yield draft
        if draft.is_file():
            draft.chmod(usual_mode)
        _move_into_place(draft, target)


def _fill(folder: Path, contents: Mapping[str, bytes]) -> None:
    folder.mkdir()
    for name, data in contents.items():
        with open(os.path.join(folder, name), "wb") as stream:
            stream.write(data)


def store(path: Path, contents: Mapping[str, bytes], sources: Iterable[PathLike], overwrite: bool) -> None:
    """Writes files, given by name, as a zip or into a folder. None is in place before all are written."""
    if is_zip(path):
        check_targets([path], sources=sources, overwrite=overwrite)
        with atomic_write(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in contents.items():
                archive.writestr(name, data)
    elif not path.exists():
        check_targets([path], sources=sources)
        with atomic_write(path) as draft:
            _fill(draft, contents)
    elif not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, but these labels need a folder or a zip")
    else:
        present = {name.lower() for name in os.listdir(path)}
        fresh = {
            name: data
            for name, data in contents.items()
            if name.lower() not in present or not (path / name).is_file() or (path / name).read_bytes() != data
        }
        check_targets([path / name for name in fresh], sources=sources, overwrite=overwrite)
        with _removed_afterwards(_hidden_path(path, "draft")) as draft:
            _fill(draft, fresh)
            for name in fresh:
                _move_into_place(draft / name, path / name)
