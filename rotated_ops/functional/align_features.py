"""R3Det's feature refinement, as RoIAlign of one bin for each cell."""

from typing import Literal

import torch
from torch import Tensor

from .._core.arrays import Data, to_tensors
from .._core.checks import check_shape, geometry_dtype, positive_number
from .._core.items import BOX, NUMBER
from . import _feature_maps as feature_maps
from .rroi_align import rroi_align


def align_features(input: Tensor, boxes: Data, spatial_scale: float = 1.0, points: Literal[1, 5] = 1) -> Tensor:
    """R3Det's feature refinement: adds to each cell the features that lie under the box predicted there.

    Points are sampled bilinearly, as in :func:`rroi_align`. The features get a gradient, and the boxes get none.

    Args:
        input: Features of shape ``(N, C, H, W)``, in float16, bfloat16, float32 or float64.
        boxes: One box for each cell, of shape ``(N, H, W, 5)``.
        spatial_scale: What turns the boxes' coordinates into cells of the map: 1/8 for a map of stride 8.
        points: With 1, the features at the box's centre are added. With 5, so are those at its four corners.

    Returns:
        The sum, in the shape, dtype and memory format of ``input``. A cell is NaN if its points are not finite.

    >>> features = torch.tensor([[[[1.0, 20, 300]]]])
    >>> boxes = torch.tensor([[[[20.0, 4, 8, 8, 0], [8, 4, 8, 8, 0], [90, 4, 8, 8, 0]]]])
    >>> align_features(features, boxes, 1 / 8)
    tensor([[[[301.0000,  30.5000, 300.0000]]]])
    """
    feature_maps.check_features(input)
    if points not in (1, 5):
        raise ValueError(f"points: expected 1 or 5, got {points!r}")
    (_, tensor), _ = to_tensors(input=(input, NUMBER), boxes=(boxes, BOX))
    images, channels, height, width = input.shape
    expected = (images, height, width, 5)
    check_shape("boxes", tensor, tensor.shape == expected, f"(N, H, W, 5), which is {expected}")
    scale = positive_number("spatial_scale", spatial_scale)
    centres, sides, angles = tensor.detach().to(geometry_dtype(boxes=tensor)).split([2, 2, 1], dim=-1)
    index = torch.arange(images, dtype=angles.dtype, device=input.device)[:, None, None, None].expand_as(angles)

    def mean_of_samples(sides: Tensor, angles: Tensor, ratio: int) -> Tensor:
        rois = torch.cat([index, centres, sides, angles], dim=-1).flatten(0, 2)
        return rroi_align(input, rois, 1, scale, ratio).reshape(images, height, width, channels).permute(0, 3, 1, 2)

    added = mean_of_samples(torch.full_like(sides, 1 / scale), torch.zeros_like(angles), 1)
    if points == 5:
        # A box's corners are the 2 x 2 samples of one twice its size. A side of 0 would make that box empty.
        added = added.add(mean_of_samples((2 * sides.abs()).clamp(min=1e-30), angles, 2), alpha=4)
    return input + added
