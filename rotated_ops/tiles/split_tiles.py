"""Deals the objects of a large image out to its tiles."""

from typing import Generic

import torch
from typing_extensions import NamedTuple

from .._core.arrays import Array, ArrayLike, Data, like_inputs, to_tensors
from .._core.checks import geometry_dtype, real_number
from .._core.items import BOUNDS, BOX
from ..boxes.measures import from_xyxy
from ..functional.overlapping_pairs import overlapping_pairs
from ._shapes import as_boxes, bounds, check_shapes, check_windows, clip_to_windows, moved, shaped_like


class TileObjects(NamedTuple, Generic[Array]):
    """The K objects of one tile, in the order in which :func:`split_tiles` got them.

    Attributes:
        shapes: Boxes ``(K, 5)`` or quadrilaterals ``(K, 4, 2)``, measured from the tile's top left corner.
        indices: The int64 row of each in the input. Use them to pick the objects' classes.
        visible: The share of each object's area that lies in the tile. It is exactly 1 for a whole object.
    """

    shapes: Array
    indices: Array
    visible: Array


def split_tiles(
    shapes: ArrayLike[Array], windows: Data, *, min_visible: float = 0.0, cut: bool = True
) -> list[TileObjects[Array]]:
    """Finds the objects that each window shows, and moves them into that window's own coordinates.

    Memory grows with the number of objects that windows show, not with objects times windows. There is no gradient.

    Args:
        shapes: The image's objects: boxes of shape ``(N, 5)`` or quadrilaterals of shape ``(N, 4, 2)``. One that has no
            area or is not finite lies in no window.
        windows: ``(left, top, right, bottom)`` of shape ``(T, 4)``, such as :func:`tile_windows` returns.
        min_visible: A tile leaves out an object if it shows less than this share of the object's area.
        cut: Whether an object that crosses a tile's border shrinks to the piece inside, as in :func:`clip`. The piece
            is a rectangle of the object's angle, so a slanted one keeps a corner outside. If false, it stays whole.

    Returns:
        A list with the :class:`TileObjects` of each window. They hold tensors if ``shapes`` is a tensor.

    >>> ship = torch.tensor([[110, 50, 40, 8, 0.0]])
    >>> left, right = split_tiles(ship, [[0, 0, 100, 100], [80, 0, 180, 100]])
    >>> left
    TileObjects(shapes=tensor([[95., 50., 10.,  8.,  0.]]), indices=tensor([0]), visible=tensor([0.2500]))
    >>> right
    TileObjects(shapes=tensor([[30., 50., 40.,  8.,  0.]]), indices=tensor([0]), visible=tensor([1.]))
    """
    if not 0 <= (min_visible := real_number("min_visible", min_visible)) <= 1:
        raise ValueError(f"min_visible: expected a number in [0, 1], got {min_visible}")
    (objects,), any_tensor = to_tensors(shapes=(shapes, BOX))
    (frames,), _ = to_tensors(windows=(windows, BOUNDS))
    check_shapes("shapes", objects)
    check_windows(frames)
    objects = objects.detach().to(geometry_dtype(shapes=objects))
    frames = frames.detach().to(objects)

    index, tile, visible = overlapping_pairs(objects, shaped_like(objects, from_xyxy(frames)), mode="iof")
    extent, frame = bounds(objects)[index], frames[tile]
    whole = ((extent[:, :2] >= frame[:, :2]) & (extent[:, 2:] <= frame[:, 2:])).all(dim=1)
    visible = visible.masked_fill(whole, 1)
    order = (tile * len(objects) + index).argsort()
    order = order[visible[order] >= min_visible]
    index, tile, visible, whole = index[order], tile[order], visible[order], whole[order]

    pieces = objects[index]
    if cut:
        pieces[~whole] = shaped_like(objects, clip_to_windows(as_boxes(pieces[~whole]), frames, tile[~whole]))
    counts = torch.bincount(tile, minlength=len(frames)).tolist()
    columns = (column.split(counts) for column in (moved(pieces, -frames[tile, :2]), index, visible))
    return [TileObjects._make(like_inputs(part, any_tensor) for part in row) for row in zip(*columns, strict=True)]
