"""Pictures of detections."""

from collections.abc import Sequence
from os import PathLike

from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image
from torchvision.utils import make_grid

from .. import draw_boxes, io


def save_picture(path: str | PathLike[str], images: Sequence[Tensor], detections: Sequence[io.Labels]) -> None:
    """Draws detections and their scores on images of one size, and saves them side by side, four to a row."""
    drawn = []
    for image, found in zip(images, detections, strict=True):
        width = 1 + max(image.shape) // 500
        scores = None if found.scores is None else [f"{score:.2f}" for score in found.scores]
        drawn.append(draw_boxes(image, found.boxes, scores, width=width, font_size=4 + 5 * width))
    with io.atomic_write(path) as draft:
        to_pil_image(make_grid(drawn, 4)).save(draft)
