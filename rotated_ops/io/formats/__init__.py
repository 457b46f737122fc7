"""The label formats. Each module reads, and maybe writes, the files of one tool or benchmark."""

from ..._core.checks import check_option
from . import coco, dota, icdar, label_studio, labelme, msra, paddleocr, voc, yolo
from .base import Format

__all__ = ["FORMATS", "WRITABLE_FORMATS", "Format", "format_named"]

_FORMATS = {
    "icdar2015": icdar.ICDAR2015,
    "icdar2013": icdar.ICDAR2013,
    "msra-td500": msra.FORMAT,
    "hust-tr400": msra.FORMAT,
    "dota": dota.FORMAT,
    "yolo-obb": yolo.FORMAT,
    "coco": coco.FORMAT,
    "labelme": labelme.FORMAT,
    "paddleocr": paddleocr.FORMAT,
    "label-studio": label_studio.FORMAT,
    "rolabelimg": voc.ROLABELIMG,
    "dior-r": voc.DIOR_R,
    "hrsc": voc.HRSC,
}

#: The names of the formats that can be read.
FORMATS = tuple(_FORMATS)

#: The names of the formats that can also be written.
WRITABLE_FORMATS = tuple(name for name, layout in _FORMATS.items() if layout.label_fields)


def format_named(name: str) -> Format:
    check_option("format", name, _FORMATS)
    return _FORMATS[name]
