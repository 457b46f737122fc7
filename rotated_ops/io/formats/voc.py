"""The XML formats, with a file for each image: roLabelImg and DIOR-R, which extend Pascal VOC, and HRSC2016.

All give angles in radians, clockwise on screen about the centre, as we do.
"""

from collections.abc import Callable, Sequence
from functools import partial
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..files import File
from ..source import ImageRecord
from .base import Entry, Format, Page, Reading, stem_of
from .documents import box, each, errors_at, flag, optional_size, upright
from .lines import number

_DIOR_CORNERS = [
    f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"
]


def _text(element: Element, tag: str) -> str:
    if (text := element.findtext(tag)) is None:
        raise ValueError(f"<{tag}> is missing")
    return text.strip()


def _numbers(element: Element, tags: Sequence[str]) -> list[float]:
    return [number(_text(element, tag), f"a number in <{tag}>") for tag in tags]


def _voc_entry(own: Element) -> Entry:
    shape: Sequence[float]
    if (turned := own.find("robndbox")) is None:
        shape = upright(*_numbers(own, [f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax")]))
    elif turned.find(_DIOR_CORNERS[0]) is None:
        shape = box(_numbers(turned, ("cx", "cy", "w", "h", "angle")))
    else:
        shape = _numbers(turned, _DIOR_CORNERS)
    return Entry(shape, _text(own, "name"), ignore=flag(own.findtext("difficult"), "<difficult>"))


def _hrsc_entry(own: Element) -> Entry:
    shape = box(_numbers(own, [f"mbox_{tag}" for tag in ("cx", "cy", "w", "h", "ang")]))
    return Entry(shape, _text(own, "Class_ID"), ignore=flag(own.findtext("difficult"), "<difficult>"))


def _read(tags: Sequence[str], parse: Callable[[Element], Entry], file: File, _: Reading) -> list[Page]:
    root_tag, objects, image, *sides = tags
    data = file.read()
    with errors_at(file.path):
        try:
            root = ElementTree.fromstring(data.lstrip())
        except (ElementTree.ParseError, LookupError) as error:
            raise ValueError(f"not valid XML ({error})") from None
        if root.tag != root_tag:
            raise ValueError(f"expected <{root_tag}>, got <{root.tag}>")
        record = ImageRecord(optional_size(*map(root.findtext, sides)), (root.findtext(image) or "").strip() or None)
        return [
            Page(
                file.stem,
                each("object", root.findall(objects), parse),
                record,
                other_name=stem_of(record.file_name or ""),
            )
        ]


_format = partial(Format, (".xml",))
_read_voc = partial(_read, ("annotation", "object", "filename", "size/height", "size/width"), _voc_entry)
ROLABELIMG = _format(_read_voc)
DIOR_R = _format(_read_voc, usual_place="Oriented Bounding Boxes")
_HRSC_TAGS = ("HRSC_Image", "HRSC_Objects/HRSC_Object", "Img_FileName", "Img_SizeHeight", "Img_SizeWidth")
HRSC = _format(partial(_read, _HRSC_TAGS, _hrsc_entry), usual_place="Annotations")
