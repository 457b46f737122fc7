"""What is known of a data set beside its objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .labels import Labels


class ImageRecord(NamedTuple):
    """What a label file says of its image."""

    size: tuple[float, float] | None = None  # (height, width)
    file_name: str | None = None
    id: int | str | None = None  # COCO's


@dataclass(eq=False)
class Source:
    """The files that labels were read from. Each of the labels refers to it, so that writing keeps their meaning."""

    path: Path
    image_places: list[Path] = field(default_factory=list)
    fits_stored_pixels: bool = False
    results: bool = False
    class_names: list[str] | None = None  # in the order of their numbers
    class_ids: dict[str, int] = field(default_factory=dict)  # COCO's
    classes: set[str] = field(default_factory=set)  # all that occur, or that have a file
    images: dict[str, ImageRecord] = field(default_factory=dict)

    @cached_property
    def without_images(self) -> "Source":
        return replace(self, images={})


class LabelSet(dict[str, Labels]):
    """What :func:`read_labels` returns: a dict from each image's name to its :class:`Labels`.

    Attributes:
        files: The paths of the label files that were read, or of their zip.
        folders: The folders that were searched for them.
    """

    def __init__(self, labels: dict[str, Labels], source: Source, files: list[str], folders: list[Path]) -> None:
        super().__init__(labels)
        self.source, self.files, self.folders = source, files, folders

    @property
    def class_names(self) -> list[str] | None:
        """The classes in the order in which the data set numbers them, or ``None`` if it does not."""
        return self.source.class_names

    @property
    def results(self) -> bool:
        """Whether the files hold a detector's results rather than labels."""
        return self.source.results
