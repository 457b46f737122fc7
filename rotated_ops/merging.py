"""What merging detections gives."""

from typing import Generic

from typing_extensions import NamedTuple

from ._core.arrays import Array


class FusedBoxes(NamedTuple, Generic[Array]):
    boxes: Array
    """``(K, 5)``, by falling score."""
    scores: Array
    """``(K,)``: the best of each group."""
    indices: Array
    """``(K,)``: the input that leads each group. These are what :func:`nms` keeps."""
    groups: Array
    """``(N,)``: each input's group."""
