"""Ops that take no rows of boxes, or tensors only. They keep the part of the contract that still applies."""

import torch
from samples import random_boxes

import rotated_ops as ops

from .inputs import Call, anchor_maps, detections, one_set

WINDOWS = [[0, 0, 60, 100], [40, 0, 100, 100]]


def two_maps(count):
    return list(torch.randn(2, count, 4))


def head_outputs(count):
    return [torch.randn(count, 3), torch.randn(count, 5), torch.randint(-1, 3, (count,)), torch.randn(count, 5)]


def selection_loss(location, angle, shape):
    targets = ops.AnchorMaps(angle.detach().mul(3).floor().long() - 1, angle.flip(0), shape.flip(0))
    return ops.losses.selection_loss([(location, angle, shape)], [targets]).total


def sample(labels):
    return ops.sample_anchors(labels, 8, generator=torch.Generator(labels.device).manual_seed(0))


BASIC_CALLS = {
    "generate_anchors": Call(lambda x: ops.generate_anchors(x.shape, device=x.device), lambda n: [torch.rand(n, 2)]),
    "AnchorGenerator": Call(ops.nn.AnchorGenerator(8), lambda n: [torch.rand(1, 1, n, 2)]),
    "sample_anchors": Call(sample, lambda n: [torch.randint(-1, 2, (n,))], compiles=False),
    "multitask_loss": Call(ops.losses.multitask_loss, head_outputs, True),
    "location_loss": Call(ops.losses.location_loss, two_maps, True),
    "angle_loss": Call(ops.losses.angle_loss, two_maps, True),
    "shape_loss": Call(ops.losses.shape_loss, two_maps, True),
    "selection_loss": Call(selection_loss, anchor_maps, True),
    "draw_boxes": Call(ops.draw_boxes, lambda n: [torch.rand(3, 90, 80), random_boxes(n)], compiles=False),
    "tile_windows": Call(lambda b: ops.tile_windows((9 * len(b), 99), 64, 8), one_set, compiles=False),
    "split_tiles": Call(lambda b: ops.split_tiles(b, WINDOWS)[1].shapes, one_set, compiles=False),
    "merge_tiles": Call(lambda b, s: ops.merge_tiles([b, b], [s, s], WINDOWS).boxes, detections, compiles=False),
}
