"""PaddleOCR and PPOCRLabel: a line for each image, with its path, a tab, and its objects in JSON."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..files import File
from ..source import ImageRecord
from .base import DEFAULT_CLASS, DONT_CARE, Entry, Format, Page, Reading, Writing, one_line, quote, stem_of
from .documents import drops_stray_scores, each, errors_at, flag, image_path, optional_score, pairs, polygon, text_of
from .lines import parse_lines

if TYPE_CHECKING:
    from ..catalog import Catalog


def _entry(own: Any) -> Entry:
    if isinstance(own, list):  # the detector alone writes bare points
        return Entry(polygon(own))
    text, kind = text_of(own.get("transcription")), text_of(own.get("key_cls"))
    ignore = text in (DONT_CARE, "*") or flag(own.get("difficult"), "difficult")
    return Entry(polygon(own["points"]), "" if kind == "None" else kind, text, optional_score(own.get("score")), ignore)


def _parse(line: str) -> Page:
    path, tab, objects = line.partition("\t")
    if not tab:
        raise ValueError(f"expected an image's path, a tab and a JSON list, got {quote(line)}")
    with errors_at(path):
        return Page(stem_of(path.strip()), each("object", json.loads(objects), _entry), ImageRecord(None, path.strip()))


def _read(file: File, _: Reading) -> list[Page]:
    return parse_lines(file, file.lines(), _parse)


def _describe_image(name: str, catalog: "Catalog", writing: Writing) -> ImageRecord:
    return ImageRecord(None, image_path(name, catalog, writing.notes))


def _object(entry: Entry) -> dict[str, Any]:
    # Training passes over `difficult`, and ignores only what has this text.
    text = DONT_CARE if entry.ignore else entry.text
    own = {"transcription": text, "points": pairs(entry.shape), "difficult": entry.ignore}
    if entry.kind != DEFAULT_CLASS:
        own["key_cls"] = entry.kind
    return own if entry.score is None else own | {"score": entry.score}


def _write(pages: Iterable[Page], writing: Writing) -> dict[str, str]:
    lines = []
    for page in pages:
        if "\t" in (path := one_line(str(page.image.file_name))):
            raise ValueError(f"the format cannot hold a tab in an image's path: {quote(path)}")
        lines.append(f"{path}\t{json.dumps(list(map(_object, page.entries)), ensure_ascii=False)}\n")
    return {"results.txt" if writing.results else "Label.txt": "".join(lines)}


_FIELDS = ("classes", "texts", "ignore")
FORMAT = Format(
    (".txt",),
    _read,
    _write,
    _FIELDS,
    (*_FIELDS, "scores"),
    drops_stray_scores,
    _describe_image,
    usual_place="label.txt",
    clockwise=True,
    ignore_replaces_text=True,
)
