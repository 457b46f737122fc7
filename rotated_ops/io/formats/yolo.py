"""YOLO-OBB, as ultralytics reads and writes it. Coordinates are divided by the image's size."""

from ..files import File
from ..notes import Notes
from .base import Entry, Format, Page, Reading, Writing
from .lines import check_fields, number, numbers, parse_lines, spell, spell_score, whole, write_each_image

_NO_IDS = "a tracker's ids were left out"


def _read(file: File, reading: Reading) -> list[Page]:
    names = reading.source.class_names

    def parse(line: str) -> Entry:
        fields = line.split()
        check_fields(fields, 9, len(fields), "class x1 y1 x2 y2 x3 y3 x4 y4")
        # Two more numbers are a score and a tracker's id, or a fifth point, which in labels may have y = 1.
        whole_last = len(fields) == 11 and fields[10].isdecimal() and int(fields[10]) > (reading.results is False)
        if whole_last and fields[9:] != fields[1:3]:
            reading.notes.add(_NO_IDS)
            fields.pop()
        score = None if len(fields) % 2 else number(fields.pop(), "a score")
        shape = numbers(fields[1:])
        if shape[0] > 2 and min(map(max, shape[::2], shape[1::2])) > 2:
            raise ValueError("expected coordinates divided by the image's size, got pixels")
        index = whole(fields[0], "a class index")
        if names is not None and index >= len(names):
            raise ValueError(f"expected a class index below {len(names)}, the number of names, got {index}")
        return Entry(shape, index if names is None else names[index], "", score)

    return [Page(file.stem, parse_lines(file, parse))]


def _settle(entries: dict[str, list[Entry]], results: bool | None, notes: Notes) -> None:
    """One number after the corners is a score, unless all such numbers are whole: then they are a tracker's ids."""
    last = [entry.score for own in entries.values() for entry in own if entry.score is not None]
    if last and all(map(float.is_integer, last)) and (results is False or max(last) > 1):
        notes.add(_NO_IDS, len(last))
        for own in entries.values():
            own[:] = [entry._replace(score=None) for entry in own]


def _spell(_: int, entry: Entry, writing: Writing) -> str:
    line = f"{writing.indices[str(entry.kind)]} {spell(entry.shape)}"
    return line if entry.score is None else f"{line} {spell_score(entry.score)}"


FORMAT = Format(
    (".txt",),
    _read,
    write_each_image(_spell, ("", ".txt"), ("", ".txt")),
    ("classes",),
    ("classes", "scores"),
    _settle,
    usual_place="labels",
    numbers_classes=True,
    normalised=True,
)
