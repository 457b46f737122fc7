"""The things that arrays hold, such as boxes and points. Each one's number of fields is stated here alone."""

from typing import NamedTuple

import torch
from torch import Tensor


class Item(NamedTuple):
    fields: tuple[int, ...]
    """The last sizes of an array of them."""
    optional: bool = False
    """Whether None may stand in for the array."""
    empty_dtype: torch.dtype = torch.float32
    """Of ``[]``, which has none of its own."""

    def leading(self, name: str, tensor: Tensor, expected: str = "...") -> torch.Size:
        """Checks a tensor against leading sizes such as ``"N"``, ``"B, N"`` or ``"..., N"``, and returns those."""
        shape, named = tensor.shape, expected.count(",") + 1
        count = len(shape) - len(self.fields)
        if not (count >= named - 1 if expected[0] == "." else count == named) or shape[count:] != self.fields:
            sizes = ", ".join([expected, *map(str, self.fields)])
            raise ValueError(f"{name}: expected shape ({sizes}), got {tuple(shape)}")
        return shape[:count]


def optional(item: Item) -> Item:
    return Item(item.fields, True, item.empty_dtype)


BOX = Item((5,))
BOX3D = Item((7,))
QUAD = Item((4, 2))
POINT = Item((2,))
BOUNDS = Item((4,))
ROI = Item((6,))
NUMBER = Item(())
LABEL = Item((), optional=True, empty_dtype=torch.int64)
