"""The operator behind crop."""

from types import ModuleType

import torch
from torch import Tensor

from .._checks import check_shape
from . import feature_maps
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient


def _allocate(image: Tensor, quads: Tensor, widths: Tensor, height: int, width: int) -> Tensor:
    if image.dtype not in DTYPE_CODES:
        raise TypeError(f"image: expected uint8 or a floating-point dtype, got {image.dtype}")
    check_shape("image", image, image.ndim == 3 and image.shape[1] > 0 and image.shape[2] > 0, "(C, H, W) with pixels")
    check_shape("regions", quads, quads.ndim == 3 and quads.shape[1:] == (4, 2), "(K, 5) or (K, 4, 2)")
    check_shape("widths", widths, widths.shape == quads.shape[:1], "(K,)")
    return image.new_empty((quads.shape[0], image.shape[0], height, width))


def _crop(kernels: ModuleType, queue: Queue, image: Tensor, quads: Tensor, widths: Tensor, *size: int) -> Tensor:
    out = _allocate(image, quads, widths, *size)
    if out.numel():
        feature_maps.check_sizes(image.shape, size)
        pixels, quads, widths = image.flatten(1), dense(quads, torch.float64), dense(widths, torch.int64)
        reading = DTYPE_CODES[image.dtype], pixels.data_ptr(), (0, *pixels.stride())
        shape = feature_maps.shape_argument((1, *image.shape), out)
        kernels.crop(queue, *reading, quads.data_ptr(), widths.data_ptr(), shape, out.data_ptr())
    return out


crop = define(
    "crop(Tensor image, Tensor quads, Tensor widths, SymInt height, SymInt width) -> Tensor", _crop, _allocate
)
refuse_gradient(crop, "crop has no gradient: use rroi_align")
