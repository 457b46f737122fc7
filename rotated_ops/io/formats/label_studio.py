"""Label Studio's full JSON export: a list of tasks, each with an image and its annotations."""

import math
import re
from collections import defaultdict
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ..files import File
from ..notes import Notes
from ..source import ImageRecord
from .base import IMAGE_SUFFIXES, Entry, Format, Page, Reading, stem_of
from .documents import box, drops_stray_scores, each, finite, json_document, optional_score, optional_size, polygon

_UPLOAD = re.compile(r"(?<=/upload/)(\d+/)?[0-9a-f]{8}-")  # what it puts before the name of an uploaded file


def _image_path(data: Any) -> str:
    def path(address: str) -> str:
        parts = urlsplit(address)
        if not parts.scheme and not address.startswith("/data/"):
            return address
        return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]  # `d` is for local storage

    paths = [path(value) for value in data.values() if isinstance(value, str)]
    found = next((own for own in paths if own.lower().endswith(IMAGE_SUFFIXES)), None)
    return found or path(data["image"])


def _shape(own: Any) -> list[float] | None:
    """Lengths are percentages of the image's sides. A rectangle turns clockwise, in degrees, about its first corner."""
    if own.keys().isdisjoint(("points", "height", "radiusX")):
        return None
    across, down = (side / 100 for side in finite([own["original_width"], own["original_height"]], "the image's size"))
    if "points" in own:
        return [value * (down if place % 2 else across) for place, value in enumerate(polygon(own["points"]))]
    sides = ("radiusX", "radiusY") if "radiusX" in own else ("width", "height")
    x, y, w, h, degrees = box(finite([own["x"], own["y"], own[sides[0]], own[sides[1]], own.get("rotation") or 0]))
    x, y, w, h, angle = x * across, y * down, w * across, h * down, math.radians(degrees)
    if "radiusX" in own:  # an ellipse, about its centre
        return [x, y, 2 * w, 2 * h, angle]
    cos, sin = math.cos(angle), math.sin(angle)
    return [x + (w * cos - h * sin) / 2, y + (w * sin + h * cos) / 2, w, h, angle]


def _entry(notes: Notes, own: Any) -> Entry | None:
    if (shape := _shape(own)) is None:
        notes.add("points and brush strokes were left out", "x" in own or "rle" in own)
        return None
    kinds = [kind for key, value in own.items() if key.endswith("labels") for kind in value]
    notes.add("of several classes, only the first was kept", len(set(kinds)) > 1)
    text = own.get("text") or ""
    text = text if isinstance(text, str) else " ".join(text)
    return Entry(shape, str(kinds[0]) if kinds else "", text, optional_score(own.get("score")))


def _page(reading: Reading, task: Any) -> Page | None:
    if "data" not in task:
        raise ValueError("'data' is missing; export as JSON, not as JSON-MIN")
    path = _image_path(task["data"])
    file_name = _UPLOAD.sub("", path).rpartition("/")[2]
    done = [own for own in task.get("annotations") or [] if not own.get("was_cancelled")]
    predictions = [own for own in task.get("predictions") or [] if isinstance(own, dict)]
    if not (versions := predictions if reading.results else done):
        reading.notes.add(
            f"tasks with no {'prediction' if reading.results else 'annotation'} were left out", noun="task"
        )
        return None
    reading.notes.add("of several annotations, the ground truth or else the last was read", len(versions) > 1, "task")
    chosen = next((own for own in versions if own.get("ground_truth")), versions[-1])
    # A region's shape, class and text are separate results that share an id.
    regions: dict[Any, dict[str, Any]] = defaultdict(lambda: {"score": chosen.get("score")})
    for place, result in enumerate(chosen["result"]):
        regions[result.get("id", place)] |= result | result.get("value", {})
    first = next((own for own in regions.values() if "original_width" in own), {})
    image = ImageRecord(optional_size(first.get("original_height"), first.get("original_width")), file_name)
    entries = each("region", list(regions.values()), partial(_entry, reading.notes))
    return Page(stem_of(file_name), entries, image, other_name=stem_of(path))


def _read(file: File, reading: Reading) -> list[Page]:
    with json_document(file) as document:
        return each("task", [document] if isinstance(document, dict) else document, partial(_page, reading))


FORMAT = Format((".json",), _read, drops_scores=drops_stray_scores)
