"""Which points lie in which regions."""

import torch
from torch import Tensor

from ._angles import cos_sin
from ._arrays import Array, ArrayLike, like_inputs, to_tensors
from ._checks import broadcast_batch, check_shape, geometry_dtype


def points_in_boxes(points: ArrayLike, boxes: ArrayLike) -> Array:
    """Whether each of ``(..., P, 2)`` points lies in each of ``(..., N, 5)`` boxes, as ``(..., P, N)``.

    A box holds its own border. One that is empty or not finite holds nothing.

    >>> points_in_boxes([[2, 1], [2, 2]], [[0, 0, 4, 2, 0]]).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=points, boxes=boxes, empty={"points": (0, 2)})
    check_shape("points", spots, spots.ndim >= 2 and spots.shape[-1] == 2, "(..., P, 2)")
    check_shape("boxes", regions, regions.ndim >= 2 and regions.shape[-1] == 5, "(..., N, 5)")
    broadcast_batch("points", spots.shape[:-2], "boxes", regions.shape[:-2])
    dtype = geometry_dtype(points=spots, boxes=regions)
    regions, spots = regions.detach().to(dtype).unsqueeze(-3), spots.detach().to(dtype)
    x, y, w, h, angle = regions.unbind(-1)
    cos, sin = cos_sin(angle)
    half_w = torch.where((w > 0) & (h > 0) & regions.isfinite().all(-1), w / 2, -1)
    dx, dy = spots[..., :1] - x, spots[..., 1:] - y
    inside = (dx * cos).addcmul_(dy, sin).abs_() <= half_w
    return like_inputs(inside & ((dy * cos).addcmul_(dx, -sin).abs_() <= h / 2), any_tensor)


def points_in_quads(points: ArrayLike, quads: ArrayLike) -> Array:
    """:func:`points_in_boxes` for quadrilaterals of shape ``(..., N, 4, 2)``, read as in :func:`quad_iou`.

    >>> points_in_quads([[1, 1], [2, 2]], [[[0, 0], [4, 0], [1, 1], [0, 4]]]).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=points, quads=quads, empty={"points": (0, 2), "quads": (0, 4, 2)})
    check_shape("points", spots, spots.ndim >= 2 and spots.shape[-1] == 2, "(..., P, 2)")
    check_shape("quads", regions, regions.ndim >= 3 and regions.shape[-2:] == (4, 2), "(..., N, 4, 2)")
    broadcast_batch("points", spots.shape[:-2], "quads", regions.shape[:-3])
    geometry_dtype(points=spots, quads=regions)
    corners, spots = regions.detach().double().unsqueeze(-4).unbind(-2), spots.detach().double().unsqueeze(-2)

    def side(i: int, j: int, point: Tensor) -> Tensor:
        along, offset = corners[j] - corners[i], corners[i]
        cross: Tensor = along[..., 0] * (point[..., 1] - offset[..., 1]) - along[..., 1] * (
            point[..., 0] - offset[..., 0]
        )
        return (cross > 0).char() - (cross < 0).char()

    # Each corner makes a triangle with its neighbours. Two opposite ones cover the outline and, if it is concave, the
    # other two cover its hull.
    edges = [side(k, (k + 1) % 4, spots) for k in range(4)]
    diagonals = [side(1, 3, spots), side(2, 0, spots)]
    diagonals += [-diagonal for diagonal in diagonals]
    turns = [side((k - 1) % 4, k, corners[(k + 1) % 4]) for k in range(4)]
    held = [
        (turn != 0) & (edges[k - 1] != -turn) & (edges[k] != -turn) & (diagonals[k] != -turn)
        for k, turn in enumerate(turns)
    ]
    crossed = (turns[0] * turns[2] < 0) & (turns[1] * turns[3] < 0)
    first, second = held[0] | held[2], held[1] | held[3]
    finite = regions.isfinite().all(-1).all(-1).unsqueeze(-2) & spots.isfinite().all(-1)
    return like_inputs(torch.where(crossed, first | second, first & second) & finite, any_tensor)
