"""What merging detections gives."""

from typing import Generic

from typing_extensions import NamedTuple

from ._core.arrays import Array


class FusedBoxes(NamedTuple, Generic[Array]):
    boxes: Array
    """The fused boxes or quadrilaterals, of shape ``(K, 5)`` or ``(K, 4, 2)``, by falling score."""
    scores: Array
    """``(K,)``: the best of each group."""
    indices: Array
    """``(K,)``: the input that leads each group. These are what :func:`nms` keeps."""
    groups: Array
    """``(N,)``: each input's group."""
