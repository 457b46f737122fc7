"""The RRPN paper's rotation anchors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core.checks import positive_number, real_number, whole_pair

SCALES, RATIOS = (8, 16, 32), (2, 5, 8)
ANGLES = tuple(step * math.pi / 6 for step in range(-1, 5))


def cell_centres(
    feature_size: Sequence[int], stride: float, dtype: torch.dtype, device: torch.device | str | None
) -> Tensor:
    """(x, y) of shape (H * W, 2), row by row."""
    rows, columns = (torch.arange(n, dtype=dtype, device=device) for n in whole_pair("feature_size", feature_size))
    return (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1).flatten(0, 1) + 0.5) * stride


def generate_anchors(
    feature_size: Sequence[int],
    stride: float = 16,
    *,
    scales: Sequence[float] = SCALES,
    ratios: Sequence[float] = RATIOS,
    angles: Sequence[float] = ANGLES,
    dtype: torch.dtype | None = None,
    device: torch.device | str | None = None,
) -> Tensor:
    """Lays the same A anchors on the centre of each cell of a feature map. The defaults give RRPN's 54.

    Args:
        feature_size: The map's ``(H, W)``, in cells.
        stride: The pixels from one cell to the next.
        scales: Each gives anchors with the area of a square whose side is stride × scale.
        ratios: The values of ``w / h``.
        angles: The angles in radians. The default runs from -30° to 120° in steps of 30°.
        dtype: float32, which is the default, or float64.
        device: Where to make the result.

    Returns:
        Boxes of shape ``(H * W * A, 5)``, ordered by row, column, scale, ratio and angle, the last changing fastest. So
        a head's output of shape ``(A * 5, H, W)`` lines up with them after ``permute(1, 2, 0).reshape(-1, 5)``.

    >>> generate_anchors((38, 50)).shape
    torch.Size([102600, 5])
    """
    dtype, stride = dtype or torch.float32, positive_number("stride", stride)
    if dtype not in (torch.float32, torch.float64):
        raise TypeError(f"dtype: expected float32 or float64, as others cannot hold pixel positions, got {dtype}")
    sides = [stride * positive_number("scales", scale) for scale in scales]
    stretches = [math.sqrt(positive_number("ratios", ratio)) for ratio in ratios]
    shapes = [
        [0, 0, side * k, side / k, real_number("angles", angle)]
        for side in sides
        for k in stretches
        for angle in angles
    ]
    centres = torch.nn.functional.pad(cell_centres(feature_size, stride, dtype, device), (0, 3))
    return (centres[:, None] + torch.tensor(shapes, dtype=dtype, device=device).reshape(-1, 5)).flatten(0, 1)
