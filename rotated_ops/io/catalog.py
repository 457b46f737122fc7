"""Looks up what is known of each image: its file, its size and how it is turned."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from .._core.checks import size_pair
from .files import File, PathLike, list_files, plain_file
from .folders import group_images, image_folder, only_image
from .formats.base import LABEL_SUFFIXES
from .images import Header, read_header
from .source import ImageRecord, Source

Images = PathLike | Mapping[str, Sequence[float] | PathLike]


class Catalog(ExitStack):
    """Asks the user's `images` first, then the label files, and then the folders near them. All of it is lazy."""

    def __init__(self, images: Images | None, sources: Sequence[Source], *other_places: Path) -> None:
        super().__init__()
        self._given = images if isinstance(images, Mapping) else {}
        self._given_places = [] if images is None or isinstance(images, Mapping) else [Path(images)]
        if self._given_places:
            os.stat(self._given_places[0])  # a mistyped path is an error, even if nothing is looked up
        places = [*self._given_places, *(place for source in sources for place in source.image_places), *other_places]
        self._sources, self._places = sources, list(dict.fromkeys(places))
        self._listings: dict[Path, dict[str, list[File]]] = {}
        self._headers: dict[str, Header] = {}

    def _listing(self, place: Path) -> dict[str, list[File]]:
        if place not in self._listings:
            lone = place.suffix.lower() in LABEL_SUFFIXES and not place.is_dir()
            start = place.parent if lone else place
            folder = start if start.is_file() else image_folder(start)
            # A lone label file may lie in a home folder, all of which must not be searched.
            depth = 1 if lone and folder == start else math.inf
            files = self.enter_context(list_files(folder, depth)) if folder.exists() else []
            self._listings[place] = group_images(files)
        return self._listings[place]

    def _from_mapping(self, name: str) -> Sequence[float] | PathLike | None:
        try:
            return self._given[name]  # and not `get`, which would pass over a defaultdict's default
        except KeyError:
            return None

    def file(self, name: str, places: Iterable[Path] | None = None) -> File | None:
        if (given := self._from_mapping(name)) is not None:
            return plain_file(given) if isinstance(given, (str, os.PathLike)) else None
        found = (self._listing(place).get(name) for place in (self._places if places is None else places))
        return next((only_image(namesakes) for namesakes in found if namesakes), None)

    def header(self, name: str) -> Header | None:
        if name not in self._headers and (file := self.file(name)):
            self._headers[name] = read_header(file)
        return self._headers.get(name)

    def is_given_as_size(self, name: str) -> bool:
        return self._from_mapping(name) is not None and self.file(name) is None

    def record(self, name: str) -> ImageRecord:
        """What the label files say. Where several do, the first to give each field counts."""
        records = [source.images[name] for source in self._sources if name in source.images]
        fields = zip(ImageRecord(), *records, strict=True)
        return ImageRecord._make(next((value for value in own if value is not None), None) for own in fields)

    def size(self, name: str) -> tuple[float, float] | None:
        if self.is_given_as_size(name):
            height, width = size_pair("images", self._given[name])
            return height, width
        if not self.file(name, self._given_places) and (recorded := self.record(name).size):
            return recorded
        header = self.header(name)
        return header and header.size

    def needed_size(self, name: str, format: str) -> tuple[float, float]:
        if (size := self.size(name)) is None:
            place = "the sizes given" if self._given or not self._places else image_folder(self._places[0])
            raise ValueError(f"{format} needs each image's size, and {name!r} is not in {place}; give `images=`")
        return size

    def neighbours(self, names: Iterable[str]) -> Iterator[str]:
        """The names of all images that share a folder with one of these."""
        if not self._given and self._places:
            listing = self._listing(self._places[0])
            folders = {only_image(listing[name]).folders for name in names if name in listing}
            yield from (name for name, files in listing.items() if any(file.folders in folders for file in files))
