"""What the tests of the twins and of exports share."""

import math

import torch


def spoiled(boxes):
    """With some that are empty and some that are not finite, in the last five columns."""
    boxes = boxes.clone()
    odd = math.nan, math.inf, -math.inf
    faults = [(-3, 0), (-2, -1), *((field, value) for field in range(-5, 0) for value in odd)]
    for row, (field, value) in zip(range(1, len(boxes), 3), faults, strict=False):
        boxes[row, field] = value
    return boxes


def grid_boxes(count, field=12):
    """Upright, on whole pixels: equal boxes, shared edges, and overlaps that tie with thresholds."""
    corner, sides = torch.randint(field, (count, 2)), torch.randint(1, 7, (count, 2))
    angles = torch.randint(-3, 4, (count, 1)).double() * math.pi / 2
    return torch.cat([corner + sides / 2, sides, angles], dim=1)
