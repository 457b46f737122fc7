"""Which points lie in which regions."""

from . import _native
from ._arrays import Array, ArrayLike, like_inputs, to_tensors


def points_in_boxes(points: ArrayLike, boxes: ArrayLike) -> Array:
    """Whether each of ``(..., P, 2)`` points lies in each of ``(..., N, 5)`` boxes, as ``(..., P, N)``.

    A box holds its own border. One that is empty or not finite holds nothing.

    >>> points_in_boxes([[2, 1], [2, 2]], [[0, 0, 4, 2, 0]]).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=points, boxes=boxes, empty={"points": (0, 2)})
    return like_inputs(_native.points_in_boxes(spots.detach(), regions.detach()), any_tensor)


def points_in_quads(points: ArrayLike, quads: ArrayLike) -> Array:
    """:func:`points_in_boxes` for quadrilaterals of shape ``(..., N, 4, 2)``, read as in :func:`quad_iou`.

    >>> points_in_quads([[1, 1], [2, 2]], [[[0, 0], [4, 0], [1, 1], [0, 4]]]).tolist()
    [[True], [False]]
    """
    (spots, regions), any_tensor = to_tensors(points=points, quads=quads, empty={"points": (0, 2)})
    return like_inputs(_native.points_in_quads(spots.detach(), regions.detach()), any_tensor)
