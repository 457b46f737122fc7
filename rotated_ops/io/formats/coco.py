"""COCO's JSON: a data set of images, categories and annotations, or a bare list of results."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from ... import convert
from ..files import File
from ..source import ImageRecord
from .base import Entry, Format, Page, Reading, Writing, stem_of
from .documents import (
    box,
    drops_stray_scores,
    each,
    finite,
    flag,
    image_path,
    json_document,
    optional_score,
    optional_size,
    plain,
    text_of,
    upright,
)

if TYPE_CHECKING:
    from ..catalog import Catalog

_DETECTRON2_ROTATED = 4  # its BoxMode.XYWHA_ABS


def _category_ids(document: Any) -> dict[str, int]:
    pairs = sorted(each("category", document["categories"], lambda own: (int(own["id"]), str(own["name"]))))
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two categories have one id")
    return {name: id for id, name in pairs}


def category_ids_in(file: File) -> dict[str, int]:
    """Empty for any other file."""
    with suppress(ValueError), json_document(file) as document:
        return _category_ids(document)
    return {}


@cache
def _as_ours(convention: Any) -> tuple[bool, float]:
    """Whether the sides are swapped, and the angle of one unit. To convert each box would be far slower."""
    _, _, w, _, unit = convert([0.0, 0.0, 2.0, 1.0, 1.0], convention, "xywha")
    return w != 2, unit


def _shape(own: Any, reading: Reading) -> Sequence[float]:
    parts = [own["poly"]] if "poly" in own else own.get("segmentation")  # ultralytics has `poly`
    if isinstance(parts, list) and any(parts):
        points = finite(chain.from_iterable(parts) if isinstance(parts[0], list) else parts)
        if len(points) < 6 or len(points) % 2:
            raise ValueError(f"expected the x and y of at least three points, got {len(points)} numbers")
        return points
    values = box(finite(own["bbox"], "bbox"))
    if len(values) == 5:
        convention = "detectron2" if own.get("bbox_mode") == _DETECTRON2_ROTATED else reading.convention
        if convention is None:
            raise ValueError(
                "tools differ on the angle in a bbox of five numbers. Give `convention=` detectron2 for "
                "counter-clockwise degrees, opencv for clockwise degrees, or mmrotate for clockwise radians"
            )
        (x, y, w, h, angle), (swapped, unit) = values, _as_ours(convention)
        return [x, y, *((h, w) if swapped else (w, h)), angle * unit]
    if len(values) != 4:
        raise ValueError(f"expected a bbox of four or five numbers, got {len(values)}")
    x, y, w, h = values
    # CVAT turns a box about its centre, by clockwise degrees.
    (degrees,) = finite([(own.get("attributes") or {}).get("rotation") or 0], "the rotation")
    if parts and not own.get("iscrowd"):
        reading.notes.add("masks were read as their upright bounds")
    return [x + w / 2, y + h / 2, w, h, math.radians(degrees)] if degrees else upright(x, y, x + w, y + h)


def _entry(own: Any, kind: str | int, reading: Reading) -> Entry:
    ignore = flag(own.get("iscrowd"), "iscrowd") or flag(own.get("ignore"), "ignore")
    return Entry(_shape(own, reading), kind, text_of(own.get("text")), optional_score(own.get("score")), ignore)


def _read_set(document: Any, reading: Reading) -> list[Page]:
    def page(own: Any) -> tuple[Any, Page]:
        image = ImageRecord(optional_size(own.get("height"), own.get("width")), str(own["file_name"]), own["id"])
        return own["id"], Page(stem_of(str(own["file_name"])), [], image)

    def add(own: Any) -> None:
        for key, known in (("image_id", pages), ("category_id", classes)):
            if own[key] not in known:
                raise ValueError(f"its {key}, {own[key]!r}, is not listed in the file")
        pages[own["image_id"]].entries.append(_entry(own, classes[own["category_id"]], reading))

    pages = dict(each("image", document["images"], page))
    if len(pages) < len(document["images"]):
        raise ValueError("two images have one id")
    ids, source = _category_ids(document), reading.source
    classes = {own["id"]: str(own["name"]) for own in document["categories"]}
    source.class_ids = ids | source.class_ids
    source.class_names = list(source.class_ids) if len(source.class_ids) == len(ids) else None
    source.classes.update(ids)
    each("annotation", document.get("annotations", []), add)
    return list(pages.values())


def _read_results(document: Any, reading: Reading) -> list[Page]:
    records = [pair for source in reading.related for pair in source.images.items()]
    images = {record.id: name for name, record in records if record.id is not None}
    classes = {id: name for source in reading.related for name, id in source.class_ids.items()}
    names, pages = reading.source.class_names, dict[str, Page]()

    def add(own: Any) -> None:
        image, kind = own["image_id"], own["category_id"]
        name = stem_of(own["file_name"]) if "file_name" in own else images.get(image, image)
        if "rbox" in own:  # ultralytics counts the classes from 1, whatever their ids
            kind = names[kind - 1] if names and 0 < kind <= len(names) else kind - 1
        elif classes and kind not in classes:
            raise ValueError(f"its category_id, {kind!r}, is not in the labels")
        else:
            kind = classes.get(kind, kind)
        if not isinstance(name, str):
            raise ValueError(f"nothing says which image has the id {image!r}; give its labels' file as `images=`")
        pages.setdefault(name, Page(name, [])).entries.append(_entry(own, kind, reading))

    each("result", document, add)
    reading.source.results = True
    return list(pages.values())


def _read(file: File, reading: Reading) -> list[Page]:
    with json_document(file) as document:
        return (_read_results if isinstance(document, list) else _read_set)(document, reading)


def _describe_image(name: str, catalog: "Catalog", writing: Writing) -> ImageRecord:
    record = catalog.record(name)
    if writing.results and record.id is not None:
        return record
    file_name = record.file_name if record.id is not None else image_path(name, catalog, writing.notes).split("/")[-1]
    return ImageRecord(catalog.needed_size(name, "coco"), file_name, record.id)


def _annotation(entry: Entry, image: Any, category: int) -> dict[str, Any]:
    ax, ay, bx, by, cx, cy, dx, dy = entry.shape
    left, top = min(ax, bx, cx, dx), min(ay, by, cy, dy)
    own = {
        "image_id": image,
        "category_id": category,
        "segmentation": [entry.shape],
        "bbox": [left, top, max(ax, bx, cx, dx) - left, max(ay, by, cy, dy) - top],
        "area": abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / 2,
        "iscrowd": int(entry.ignore),
    }
    if entry.text:
        own["text"] = entry.text
    if entry.score is not None:
        own["score"] = entry.score
    return own


def _write(pages: Iterable[Page], writing: Writing) -> dict[str, str]:
    pages = list(pages)
    names = writing.class_names or list(map(str, range(max(writing.indices.values(), default=-1) + 1)))
    categories = [writing.class_ids.get(name, place) for place, name in enumerate(names, 1)]
    ids = [page.image.id for page in pages]
    known = None not in ids and len(set(ids)) == len(ids)
    if not known:
        ids = list(range(1, len(pages) + 1))
    annotations = [
        _annotation(entry, id, categories[writing.indices[str(entry.kind)]])
        for id, page in zip(ids, pages, strict=True)
        for entry in page.entries
    ]
    if writing.results and known:
        return {"results.json": json.dumps(annotations)}
    if writing.results:
        cause = "results were written as a data set; to get pycocotools' list, convert with the labels as `images=`"
        writing.notes.add(cause, len(annotations))
    for id, annotation in zip(count(1), annotations):
        annotation["id"] = id
    images = [
        {
            "id": id,
            "file_name": image.file_name,
            **dict(zip(("height", "width"), plain(image.size or ()), strict=False)),
        }
        for id, image in zip(ids, (page.image for page in pages), strict=True)
    ]
    listed = [{"id": id, "name": name} for id, name in zip(categories, names, strict=True)]
    document = {"info": {}, "images": images, "categories": listed, "annotations": annotations}
    return {"results.json" if writing.results else "annotations.json": json.dumps(document)}


_FIELDS = ("classes", "texts", "ignore")
FORMAT = Format(
    (".json",),
    _read,
    _write,
    _FIELDS,
    (*_FIELDS, "scores"),
    drops_stray_scores,
    _describe_image,
    usual_place="annotations",
    numbers_classes=True,
)
