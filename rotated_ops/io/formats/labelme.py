"""labelme and X-AnyLabeling: a JSON file for each image."""

import json
import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..files import File, is_zip
from ..notes import Notes
from ..source import ImageRecord
from .base import Entry, Format, Page, Reading, Writing, file_name, stem_of
from .documents import (
    drops_stray_scores,
    each,
    finite,
    flag,
    image_path,
    json_document,
    optional_score,
    optional_size,
    pairs,
    plain,
    polygon,
    text_of,
    upright,
)

if TYPE_CHECKING:
    from ..catalog import Catalog

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_VERSION = "5.0.1"  # the tools expect one, and these files need nothing newer


def _entry(notes: Notes, own: Any) -> Entry | None:
    kind, points = own.get("shape_type") or "polygon", own["points"]
    if kind in _WITHOUT_AREA:
        notes.add("points and lines were left out")
        return None
    if kind == "circle":  # its centre, and a point on it
        (x, y), rim = map(finite, points)
        radius = math.dist((x, y), rim)
        shape = upright(x - radius, y - radius, x + radius, y + radius)
        notes.add("circles were read as their upright bounds")
    elif kind in ("rectangle", "mask") and len(points) == 2:  # any two opposite corners
        (left, right), (top, bottom) = (sorted(finite(values)) for values in zip(*points, strict=True))
        shape = upright(left, top, right, bottom)
        notes.add("masks were read as their upright bounds", kind == "mask")
    else:  # a turned rectangle has its four corners, whatever its `direction` says
        shape = polygon(points)
    difficult = flag(own.get("difficult"), "difficult") or flag((own.get("flags") or {}).get("difficult"), "difficult")
    return Entry(
        shape, text_of(own["label"]), text_of(own.get("description")), optional_score(own.get("score")), difficult
    )


def _read(file: File, reading: Reading) -> list[Page]:
    with json_document(file) as document:
        entries = each("shape", document["shapes"], partial(_entry, reading.notes))
        size = optional_size(document.get("imageHeight"), document.get("imageWidth"))
        path = text_of(document.get("imagePath"))
        return [Page(file.stem, entries, ImageRecord(size, path or None), other_name=stem_of(path))]


def _describe_image(name: str, catalog: "Catalog", writing: Writing) -> ImageRecord:
    folder = writing.folder.parent if is_zip(writing.folder) else writing.folder
    return ImageRecord(catalog.size(name), image_path(name, catalog, writing.notes, str(folder)))


def _shape(entry: Entry) -> dict[str, Any]:
    own: dict[str, Any] = {
        "label": entry.kind,
        "points": pairs(entry.shape),
        "shape_type": "polygon",
        "group_id": None,
        "flags": {},
    }
    return own | {"description": entry.text, "difficult": entry.ignore, "score": entry.score}


def _write(pages: Iterable[Page], _: Writing) -> dict[str, str]:
    files = {}
    for name, entries, image, *_rest in pages:
        height, width = plain(image.size) if image.size else (None, None)
        document = {"version": _VERSION, "flags": {}, "shapes": list(map(_shape, entries))}
        about = {"imagePath": image.file_name, "imageData": None, "imageHeight": height, "imageWidth": width}
        files[file_name("", name, ".json")] = json.dumps(document | about, ensure_ascii=False)
    return files


_FIELDS = ("classes", "texts", "ignore")
FORMAT = Format((".json",), _read, _write, _FIELDS, (*_FIELDS, "scores"), drops_stray_scores, _describe_image)
