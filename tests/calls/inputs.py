"""What a call is, and the inputs that many take."""

from dataclasses import dataclass

import torch
from samples import clustered_boxes, random_boxes, random_rois


@dataclass
class Call:
    function: object
    make_inputs: object  # from a number of boxes
    differentiable: bool = False  # in the first input
    pools: bool = False
    fixed_size: bool = True
    compiles: bool = True

    def inputs(self, device, count=12):
        return [tensor.to(device) for tensor in self.make_inputs(count)]


def one_set(count):
    return [random_boxes(count)]


def two_sets(count):
    return [random_boxes(count, field=40), random_boxes(count + 3, field=40)]


def aligned_pairs(count):
    return random_boxes(2, count, field=30)


def detections(count):
    return [clustered_boxes(count, count // 6 + 1), torch.rand(count)]


def anchor_maps(count):
    return [torch.rand(count, 3, 4) * 2, torch.rand(count, 3, 4), torch.randn(count, 2, 3, 4)]


def features_and_rois(count):
    return [torch.randn(2, 20, 14, 16), random_rois(count)]


def channels_last(module):
    """Also passes the RoIs as a list."""
    return lambda features, rois: module(features.to(memory_format=torch.channels_last), [rois[:, 1:]] * 2)


def on_pyramid(module):
    return lambda features, rois: module({"fine": features, "coarse": features[..., ::2, ::2]}, rois)
