"""What linking text gives."""

from typing import Generic

from typing_extensions import NamedTuple

from ._core.arrays import Array


class TextLines(NamedTuple, Generic[Array]):
    boxes: Array
    """``(L, 5)``, in the order of each line's first input."""
    scores: Array | None
    """``(L,)``: the mean of each line's scores, or None if none were given."""
    groups: Array
    """``(N,)``: each input's line."""
    order: Array
    """``(N,)``: each input's place along the w side of its line, from 0."""
