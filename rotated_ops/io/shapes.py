"""Changes quadrilaterals so that they fit an image, or a format's rules."""

import numpy as np
from numpy.typing import NDArray

from .. import quad_iou
from .catalog import Catalog
from .labels import Floats, Labels
from .notes import Notes

# For each EXIF orientation, whether the stored x and y are mirrored. From 5 on they are then swapped.
_MIRRORED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (0, 1), 7: (1, 1), 8: (1, 0)}
# The order that makes a stored box's corners run clockwise from the top left again, as a recogniser expects.
_SHOWN_ORDER = {2: "1032", 3: "2301", 4: "3210", 5: "0321", 6: "3012", 7: "2103", 8: "1230"}


def _twice_the_area(quads: Floats) -> Floats:
    """Positive for corners that run clockwise on screen."""
    first, second = quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def clockwise(quads: Floats) -> Floats:
    """Keeps each first corner, which is where a text starts."""
    return np.where((_twice_the_area(quads) < 0)[:, None, None], quads[:, [0, 3, 2, 1]], quads)


def is_rectangle(quads: Floats) -> NDArray[np.bool_]:
    """To a hundredth of a pixel: its diagonals halve each other, and are equally long."""
    a, b, c, d = quads.transpose(1, 2, 0)
    return (np.hypot(*(a + c - b - d)) < 0.01) & (abs(np.hypot(*(c - a)) - np.hypot(*(d - b))) < 0.01)  # type: ignore[no-any-return]


def is_upright(quads: Floats) -> NDArray[np.bool_]:
    sides = abs(quads - np.roll(quads, 1, axis=1))
    return (sides.min(axis=2) < 0.01).all(axis=1)  # type: ignore[no-any-return]


def in_other_frame(own: Labels, name: str, catalog: Catalog, to_stored: bool, notes: Notes) -> Labels:
    """Moves labels from a photo's stored pixels to those that viewers show after its EXIF turn, or back."""
    if not len(own) or catalog.is_given_as_size(name):
        return own
    if (header := catalog.header(name)) is None:
        notes.add(
            "the labels of a photo with an EXIF turn must be moved, but some photos were not found; give `images=`",
            noun="image",
        )
    if header is None or header.orientation == 1:
        return own
    swap = slice(None, None, -1 if header.orientation > 4 else 1)
    quads = own.quads[..., swap] if to_stored else own.quads
    quads = np.where(_MIRRORED[header.orientation], np.subtract(header.stored_size[::-1], quads), quads)
    moved = own[:]
    moved.quads = quads if to_stored else quads[:, list(map(int, _SHOWN_ORDER[header.orientation])), swap]
    return moved


def _shortened(quads: Floats, size: Floats) -> Floats:
    """Slides the corners along the first and third sides until they are in the image."""
    start, step = quads[:, ::2], quads[:, 1::2] - quads[:, ::2]
    with np.errstate(all="ignore"):
        crossings = np.stack([-start / step, (size - start) / step])
    enters = np.where(step == 0, 0, crossings.min(axis=0)).max(axis=-1, keepdims=True).clip(0, 1)
    leaves = np.where(step == 0, 1, crossings.max(axis=0)).min(axis=-1, keepdims=True).clip(0, 1)
    return np.stack([start + enters * step, start + leaves * step], axis=2).reshape(-1, 4, 2)


def within_image(own: Labels, image_size: tuple[float, float], notes: Notes) -> Labels:
    """ultralytics drops a whole image if the upright bounds of one shape are larger than it, or centred outside it."""
    size = np.array(image_size[::-1], float)
    if own.quads.min() >= 0 and (own.quads <= size).all():
        return own
    low, high = own.quads.min(axis=1) / size, own.quads.max(axis=1) / size
    refused = ((high - low > 1 + 1e-9) | (abs(low + high - 1) > 1)).any(axis=1)
    if not refused.any():
        return own
    quads = own.quads[refused]
    across = np.roll(_shortened(np.roll(quads, 1, axis=1), size), -1, axis=1)
    cuts = np.stack([_shortened(quads, size), across, quads]).clip(0, size)
    kept_shares = np.stack([quad_iou(cut, quads, aligned=True) for cut in cuts])
    own = own[:]
    own.quads[refused] = cuts[kept_shares.argmax(axis=0), np.arange(len(quads))]
    outside = np.zeros(len(own), bool)
    outside[refused] = kept_shares.max(axis=0) == 0
    notes.add("shapes were cut at the image's edge, as ultralytics would drop the image", np.sum(refused & ~outside))
    notes.add("shapes that lie wholly outside their image were left out", np.sum(outside))
    return own[~outside]
