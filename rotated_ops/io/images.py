"""Decodes images. It needs Pillow, and tifffile for the TIFFs that Pillow cannot hold."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core.extras import require
from .files import File, PathLike, plain_file
from .formats import format_named

#: The most pixels that an image may have to be decoded: 65,536 × 65,536.
MAX_IMAGE_PIXELS = 2**32

_ORIENTATION, _TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_BITS = 274, 256, 257, 258
# For each EXIF orientation, Pillow's name of the step from the stored pixels to those that viewers show.
_TO_SHOWN = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
# The depths that cameras and satellites have. Files store all above 8 in 16 bits, and do not say which.
_SENSOR_BITS = (8, 10, 11, 12, 14, 16)


class Header(NamedTuple):
    stored_size: tuple[int, int]  # (height, width)
    orientation: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """As viewers show the image."""
        return self.stored_size[::-1] if self.orientation > 4 else self.stored_size


class _PillowsLimit:
    """Lifts Pillow's limit of 179 million pixels, a global, while any thread has one of our images open."""

    def __init__(self) -> None:
        self._lock, self._users, self._usual = threading.Lock(), 0, None

    @contextmanager
    def lifted(self, pillow: Any) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._usual, pillow.MAX_IMAGE_PIXELS = pillow.MAX_IMAGE_PIXELS, None
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    pillow.MAX_IMAGE_PIXELS = self._usual


_PILLOWS_LIMIT = _PillowsLimit()


@contextmanager
def _errors_naming(file: File) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decoder has errors of its own
        if type(error) is ImportError:  # it names the extra to install
            raise
        unknown = isinstance(error, require("PIL", "draw").UnidentifiedImageError)
        cause = "not an image in a known format" if unknown else f"cannot be read as an image ({error})"
        raise ValueError(f"{file.path}: {cause}") from error


def _to_bytes(levels: NDArray[Any]) -> NDArray[np.uint8]:
    """Scales deep pixels by the range that their brightest value shows to be in use."""
    if levels.dtype == np.uint8:
        return levels
    if fractional := levels.dtype.kind == "f":
        levels = np.nan_to_num(levels, posinf=0, neginf=0)
    peak = float(levels.max())
    # Reflectances overshoot 1 a little.
    white = 1 if fractional and peak <= 2 else next((2**bits - 1 for bits in _SENSOR_BITS if peak < 2**bits), peak)
    scaled = np.multiply(levels, 255 / white, dtype=np.float32)
    return scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)  # type: ignore[no-any-return]


class _Decoder:
    """Reads an image's header at once, and its pixels on request."""

    header: Header

    def __init__(self, file: File, stream: IO[bytes], pillow: Any) -> None:
        self._pillow, self._page = pillow, None
        try:
            self._image = image = pillow.open(stream)
        except Exception:  # not only Pillow's own, since ultralytics replaces `open`
            if file.suffix not in (".tif", ".tiff"):
                raise
            self._open_deep_tiff(stream)
            return
        if image.format != "TIFF":
            # Looking for a PNG's EXIF would decode all of it, so only a header's counts there.
            tagged = image.format != "PNG" or "exif" in image.info
            self._set_header(image.size[::-1], image.getexif().get(_ORIENTATION) if tagged else 1)
        elif len(image.getbands()) > 1 and max(image.tag_v2.get(_TIFF_BITS, [1])) > 8:
            self._open_deep_tiff(stream)  # Pillow would keep only the high bytes
        else:
            # Pillow always turns a TIFF as it decodes it, and its versions differ on what `size` is before that.
            self._set_header((image.tag_v2[_TIFF_HEIGHT], image.tag_v2[_TIFF_WIDTH]), image.tag_v2.get(_ORIENTATION))
            self.header = Header(self.header.size)

    def _set_header(self, size: tuple[int, int], orientation: Any) -> None:
        self.header = Header(size, int(orientation) if orientation in _TO_SHOWN else 1)

    def _open_deep_tiff(self, stream: IO[bytes]) -> None:
        stream.seek(0)
        self._page = page = require("tifffile", "draw").TiffFile(stream).pages.first
        self._set_header((page.imagelength, page.imagewidth), page.tags.valueof(_ORIENTATION))

    def pixels(self, turned: bool) -> Any:
        height, width = self.header.stored_size
        if height * width > MAX_IMAGE_PIXELS:
            raise ValueError(f"{width:,} × {height:,} pixels is over the limit of {MAX_IMAGE_PIXELS:,}")
        if self._page is None:
            image = self._image
            image.load()
        else:
            bands = self._page.asarray()
            bands = np.moveaxis(bands, self._page.axes.index("S"), -1) if "S" in self._page.axes else bands[..., None]
            image = self._pillow.fromarray(_to_bytes(bands[..., :3] if bands.shape[-1] >= 3 else bands[..., 0]))
        if turned and self.header.orientation != 1:
            image = image.transpose(self._pillow.Transpose[_TO_SHOWN[self.header.orientation]])
        image.info.pop("exif", None)  # or a part of it would be turned again once it is saved
        return image


@contextmanager
def _opened(file: File) -> Iterator[_Decoder]:
    pillow = require("PIL.Image", "draw")
    with file.open() as stream, _PILLOWS_LIMIT.lifted(pillow):
        with _errors_naming(file):
            decoder = _Decoder(file, stream, pillow)
        yield decoder


def read_header(file: File) -> Header:
    with _opened(file) as decoder:
        return decoder.header


def _is_turned(format: str | None) -> bool:
    return format is None or not format_named(format).fits_stored_pixels


def image_size(path: PathLike, format: str | None = None) -> tuple[int, int]:
    """The ``(height, width)`` that :func:`read_image` would give. Only the file's header is read.

    Args:
        path: An image file.
        format: The format of the image's labels, as in :func:`read_image`.
    """
    header = read_header(plain_file(path))
    return header.size if _is_turned(format) else header.stored_size


@contextmanager
def open_image(path: PathLike, format: str | None = None) -> Iterator[Any]:
    """Yields a decoded Pillow image, turned as :func:`read_image` turns it, but in its own mode and depth.

    Only a TIFF with several bands of more than 8 bits, which Pillow cannot hold, is scaled to 8 bits.

    Args:
        path: An image file of at most :data:`MAX_IMAGE_PIXELS`.
        format: The format of the image's labels, as in :func:`read_image`.
    """
    file, turned = plain_file(path), _is_turned(format)
    with _opened(file) as decoder:
        with _errors_naming(file):
            image = decoder.pixels(turned)
        yield image


def read_image(path: PathLike, format: str | None = None) -> Tensor:
    """Reads an image file as uint8 RGB of shape ``(3, H, W)``.

    Grey is repeated, transparent parts are shown over white, and of more than three bands the first three are kept.
    Pixels of more than 8 bits are scaled by the smallest range that holds the image's brightest value: that of 8, 10,
    11, 12, 14 or 16 bits. Floats count from 0 to 1 unless one is above 2, and then they are scaled as integers are.

    Args:
        path: An image file of at most :data:`MAX_IMAGE_PIXELS`.
        format: The format of the image's labels. The image is turned as its EXIF tag says, unless that format's
            labels fit the pixels as they are stored, as those of ``"msra-td500"`` and ``"hust-tr400"`` do.
    """
    pillow = require("PIL.Image", "draw")
    with open_image(path, format) as image:
        if image.mode[0] in "IF":  # Pillow's own conversion would cut these off at 255
            image = pillow.fromarray(_to_bytes(np.asarray(image)))
        if image.has_transparency_data:
            image = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return torch.from_numpy(np.array(image if image.mode == "RGB" else image.convert("RGB"))).permute(2, 0, 1)
