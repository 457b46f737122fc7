from functools import partial

import torch
from samples import BOX_LOSSES, random_boxes

import rotated_ops as ops

from .inputs import Call, aligned_pairs


def boxes_and_points(count):
    return [random_boxes(count), 100 * torch.rand(count, 2)]


def six_deltas(count):
    return [0.3 * torch.randn(count, 6), random_boxes(count)]


CALLS = {
    **{name: Call(getattr(ops.losses, name), aligned_pairs, True) for name in BOX_LOSSES},
    "kld_loss, reversed": Call(partial(ops.losses.kld_loss, reverse=True, factor=2, sqrt=True), aligned_pairs, True),
    "gwd_loss, normalized": Call(partial(ops.losses.gwd_loss, normalize=True, tau=None), aligned_pairs, True),
    "kfiou_loss": Call(ops.losses.kfiou_loss, aligned_pairs, True),
    "encode distances": Call(ops.DistanceCoder(30).encode, boxes_and_points, True),
    "decode distances": Call(ops.DistanceCoder().decode, boxes_and_points, True),
    "encode midpoints": Call(ops.MidpointCoder().encode, aligned_pairs, True),
    "decode midpoints": Call(ops.MidpointCoder().decode, six_deltas, True),
    "encode": Call(ops.BoxCoder(along_anchor=True).encode, aligned_pairs, True),
    "decode": Call(ops.BoxCoder().decode, aligned_pairs, True),
}
