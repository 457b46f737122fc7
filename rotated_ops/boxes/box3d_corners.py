"""From upright 3D boxes to their corners."""

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import geometry_dtype
from .._core.items import BOX3D
from ..functional.to_corners import to_corners_op

# Where each corner's x, y and z lie in a row of the footprint's four corners, the bottom and the top.
_PLACES = [place for level in (8, 9) for corner in range(4) for place in (2 * corner, 2 * corner + 1, level)]


def box3d_corners(boxes: ArrayLike[Array]) -> Array:
    """The eight corners of upright 3D boxes. It is differentiable.

    Args:
        boxes: ``(x, y, z, dx, dy, dz, yaw)`` of shape ``(..., 7)``, as in :func:`box3d_iou`.

    Returns:
        ``(x, y, z)`` of shape ``(..., 8, 3)``. The first four are the bottom face, in the order of :func:`to_corners`.
        The last four lie above them, in the same order.

    >>> box3d_corners(torch.tensor([0, 0, 1, 4, 2, 2, 0.0]))[[0, 1, 2, 4]]
    tensor([[-2., -1.,  0.],
            [ 2., -1.,  0.],
            [ 2.,  1.,  0.],
            [-2., -1.,  2.]])
    """
    (tensor,), any_tensor = to_tensors(boxes=(boxes, BOX3D))
    BOX3D.leading("boxes", tensor)
    tensor = tensor.to(geometry_dtype(boxes=tensor))
    z, half = tensor[..., 2:3], tensor[..., 5:6] / 2
    values = torch.cat([to_corners_op(footprints(tensor)).flatten(-2), z - half, z + half], dim=-1)
    places = torch.tensor(_PLACES, device=tensor.device).expand(*values.shape[:-1], -1)
    return like_inputs(values.gather(-1, places).unflatten(-1, (8, 3)), any_tensor)


def footprints(boxes: Tensor) -> Tensor:
    """The flat boxes that 3D boxes are when seen from above."""
    return torch.cat([boxes[..., :2], boxes[..., 3:5], boxes[..., 6:]], dim=-1)
