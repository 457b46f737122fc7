"""Boxes on pictures. This needs Pillow, from the `draw` extra."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from .._core.arrays import Data, to_tensors
from .._core.checks import check_shape, geometry_dtype, whole_number
from .._core.extras import require
from .._core.items import BOX
from .to_corners import to_corners

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Color = str | tuple[int, int, int]
Drawable = TypeVar("Drawable", torch.Tensor, NDArray[Any], "Picture")


def draw_boxes(
    image: Drawable,
    boxes: Data,
    labels: Sequence[Any] | None = None,
    *,
    colors: Color | Sequence[Color] = "lime",
    width: int = 2,
    font: str | PathLike[str] | None = None,
    font_size: int = 12,
) -> Drawable:
    """Draws the outlines of boxes on a copy of an image. Boxes that are not finite are left out.

    Args:
        image: A tensor of shape ``(C, H, W)``, an array of shape ``(H, W, C)``, either as ``(H, W)``, or a Pillow
            image. Grey, RGB or RGBA; uint8, uint16, or floats in [0, 1].
        boxes: Shape ``(N, 5)``, or quadrilaterals of shape ``(N, 4, 2)``.
        labels: A caption for each box, such as its class or its text. It is written at the box's own top left corner.
        colors: One colour, or a list with one for each box. A colour is a name, ``"#rrggbb"`` or an RGB tuple.
        width: The width of the lines, in pixels.
        font: A TrueType or OpenType file for the labels, as a path or as a file name in the system's font folders.
            The default, Pillow's own font, has only Latin letters. For Chinese, give such as
            ``"NotoSansCJK-Regular.ttc"`` on Linux or ``"msyh.ttc"`` on Windows.
        font_size: The size of the labels, in pixels.

    Returns:
        An RGB or RGBA image of the same kind and dtype. A Pillow image comes back with 8 bits a channel.

    >>> picture = draw_boxes(torch.zeros(3, 40, 60, dtype=torch.uint8), [[30, 20, 40, 20, 0]], colors="red", width=1)
    >>> picture[:, 10, 30]
    tensor([255,   0,   0], dtype=torch.uint8)
    """
    require("PIL.Image", "draw")
    from PIL import Image

    def paint(pixels: NDArray[Any]) -> NDArray[Any]:
        canvas, white = _color_copy(pixels)
        ink = np.asarray(_ink(canvas.shape[:2], boxes, labels, colors, width, font, font_size))
        # Only inked pixels are touched, so the others keep their full precision.
        places = np.flatnonzero(ink.view(np.uint32) != 0)
        (rows, columns), colour = np.divmod(places, ink.shape[1]), ink.view(np.uint32).take(places)
        *rgb, cover = colour.view(np.uint8).reshape(-1, 4).T
        mixed = np.flatnonzero(cover < 255)
        shades = (np.arange(256) * white / 255).astype(canvas.dtype)
        for channel, own in zip(np.moveaxis(canvas, 2, 0), [*rgb, np.full_like(cover, 255)], strict=False):
            values, share = shades[own], cover[mixed] / 255
            blend = channel[rows[mixed], columns[mixed]] * (1 - share) + values[mixed] * share
            values[mixed] = blend if white == 1 else blend.round()
            channel[rows, columns] = values
        return canvas

    if isinstance(image, Image.Image):
        if image.mode.startswith("I;16"):
            painted = (paint(np.asarray(image)) >> 8).astype(np.uint8)
        else:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            painted = paint(np.asarray(image if image.mode in ("I", "F") else image.convert(mode)))
        return Image.fromarray(painted if painted.dtype == np.uint8 else (painted.clip(0, 1) * 255).astype(np.uint8))
    if isinstance(image, np.ndarray):
        return paint(image)
    if not isinstance(image, torch.Tensor):
        raise TypeError(f"image: expected a tensor, an array or a Pillow image, got {type(image).__name__}")
    check_shape("image", image, image.ndim == 2 or (image.ndim == 3 and len(image) in (1, 3, 4)), "(1, 3 or 4, H, W)")
    readable = image.float() if image.dtype == torch.bfloat16 else image
    painted = paint((readable.permute(1, 2, 0) if image.ndim == 3 else readable).numpy(force=True))
    return torch.from_numpy(painted).permute(2, 0, 1).contiguous().to(image)


def _color_copy(pixels: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """An (H, W, 3 or 4) copy, and its value of white."""
    if not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))):
        raise ValueError(f"image: expected shape (H, W) or (H, W, 1, 3 or 4), got {pixels.shape}")
    if pixels.dtype.kind != "f" and pixels.dtype.char not in "BH":
        raise TypeError(f"image: expected uint8, uint16 or floats, got {pixels.dtype}")
    pixels = np.atleast_3d(pixels)
    white = 1 if pixels.dtype.kind == "f" else int(np.iinfo(pixels.dtype).max)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels.copy(order="K"), white


def _ink(
    size: Sequence[int], boxes: Data, labels: Any, colors: Any, width: int, font: Any, font_size: int
) -> "Picture":
    """The outlines and labels on a transparent sheet."""
    from PIL import Image, ImageDraw

    (tensor,), _ = to_tensors(boxes=(boxes, BOX))
    check_shape("boxes", tensor, tensor.shape[1:] in ((5,), (4, 2)), "(N, 5) or (N, 4, 2)")
    tensor = tensor.detach().cpu().to(geometry_dtype(boxes=tensor)).double()
    width, font_size = whole_number("width", width, 1), whole_number("font_size", font_size, 1)
    if isinstance(colors, str) or (len(colors) == 3 and np.isscalar(colors[0]) and not isinstance(colors[0], str)):
        colors = [colors] * len(tensor)
    for name, values in (("colors", colors), ("labels", labels)):
        if values is not None and len(values) != len(tensor):
            raise ValueError(f"{name}: expected one for each of {len(tensor)} boxes, got {len(values)}")
    texts = labels.tolist() if hasattr(labels, "tolist") else labels

    sheet = Image.new("RGBA", (size[1], size[0]))
    pen, font = ImageDraw.Draw(sheet), None if labels is None else _load_font(font, font_size)
    corners = (to_corners(tensor) if tensor.ndim == 2 else tensor).numpy()
    limits = np.array([size[1], size[0]])
    for index, edges in enumerate(_visible_edges(corners, -width, limits + width)):
        color = colors[index] if isinstance(colors[index], str) else tuple(map(int, colors[index]))
        for line in edges:
            pen.line(line, fill=color, width=width)
        if texts is not None and edges:
            x, y = np.clip(corners[index, 0], (0, font_size + width), limits)
            pen.text((x, y - width), str(texts[index]), fill=color, font=font, anchor="ld")
    return sheet


def _load_font(font: str | PathLike[str] | None, size: int) -> Any:
    from PIL import ImageFont

    try:
        return ImageFont.load_default(size) if font is None else ImageFont.truetype(fspath(font), size)
    except OSError as error:
        raise ValueError(f"font: expected a TrueType or OpenType file, got {font} ({error})") from error


def _visible_edges(corners: NDArray[Any], low: int, high: NDArray[Any]) -> list[list[list[int]]]:
    """Each box's lines as pixels (x0, y0, x1, y1, ...), cut to the sheet. Pillow overflows on far coordinates."""
    with np.errstate(all="ignore"):
        steps = np.roll(corners, -1, axis=1) - corners
        crossings = np.sort([(low - corners) / steps, (high - corners) / steps], axis=0)
        enter = crossings[0].max(axis=-1, keepdims=True, initial=0)
        leave = crossings[1].min(axis=-1, keepdims=True, initial=1)
        ends = np.concatenate([(corners + t * steps).clip(low, high) for t in (enter, leave)], axis=-1)
    visible = (enter <= leave)[..., 0] & np.isfinite(ends).all(axis=-1)
    # The small step keeps a corner that lies on a pixel's border from flickering across it.
    pixels = np.floor(np.where(visible[..., None], ends, 0) + 1e-3).astype(int)
    closed = visible.all(axis=1) & (pixels[..., :2] == np.roll(pixels[..., 2:], 1, axis=1)).all(axis=(1, 2))
    outlines = pixels[:, [0, 1, 2, 3, 0], :2].reshape(-1, 1, 10).tolist()
    for index in np.flatnonzero(~closed):
        outlines[index] = pixels[index, visible[index]].tolist()
    return outlines  # type: ignore[no-any-return]
