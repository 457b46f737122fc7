"""The cases' inputs. They come from NumPy's RandomState, whose numbers are the same in every release."""

import math

import numpy as np
import torch


class Inputs:
    def __init__(self, dtype=torch.float32):
        self.random, self.dtype = np.random.RandomState(0), dtype

    def uniform(self, low, high, *shape):
        return torch.tensor(self.random.uniform(low, high, shape), dtype=self.dtype)

    def normal(self, *shape):
        return torch.tensor(self.random.normal(size=shape), dtype=self.dtype)

    def integers(self, limit, *shape):
        return torch.tensor(self.random.randint(limit, size=shape), dtype=torch.int64)

    def boxes(self, count, field=30, sides=(4, 40)):
        return self.uniform([0, 0, sides[0], sides[0], -4], [field, field, sides[1], sides[1], 4], count, 5)

    def near(self, boxes):
        return boxes + self.normal(*boxes.shape) * boxes.new_tensor([2, 2, 1, 1, 0.15])

    def detections(self, count=200, objects=12):
        """Boxes in clusters, their scores and their classes."""
        centres = self.boxes(objects, field=40 * math.sqrt(objects), sides=(12, 50))
        return self.near(centres[self.integers(objects, count)]), self.uniform(0, 1, count), self.integers(3, count)

    def rois(self, count=12):
        """Some reach past a 9 × 11 map at a scale of 1/4, and some are smaller than one of its cells."""
        return torch.cat([self.integers(2, count, 1), self.boxes(count, field=44, sides=(1, 30))], dim=1)

    def upright_rois(self, count=12):
        rois = self.rois(count)
        return torch.cat([rois[:, :1], bounds(rois[:, 1:])], dim=1)

    def point_sets(self, count):
        return (self.uniform(0, 30, count, 1, 2) + 7 * self.normal(count, 9, 2)).flatten(1)

    def with_gradients(self, function, *tensors):
        """The function's result, and the gradients of a random weighting of it."""
        result = function(*(tensor.requires_grad_() for tensor in tensors))
        return result, *torch.autograd.grad(result, tensors, self.normal(*result.shape))


def corners(boxes):
    x, y, w, h, angle = boxes.double()[:, None].unbind(-1)
    along, across = w * torch.tensor([-0.5, 0.5, 0.5, -0.5]), h * torch.tensor([-0.5, -0.5, 0.5, 0.5])
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([x + along * cos - across * sin, y + along * sin + across * cos], dim=-1).flatten(1).to(boxes)


def bounds(boxes):
    """Left, top, right and bottom of the boxes before their turn."""
    return torch.cat([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2], dim=1)


class Cases(dict):
    """Functions of a library of ops and of fresh inputs, by name."""

    def add(self, *variants, dtype=torch.float32):
        def register(function):
            for variant in variants or [()]:
                name = "-".join([function.__name__, *map(str, variant)])
                self[name] = lambda ops, variant=variant: function(ops, Inputs(dtype), *variant)

        return register
