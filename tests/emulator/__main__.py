"""Prints the counts of docs/gpu.md. In tests/, run `python -m emulator [part of a row's name]`."""

import sys

import torch
from samples import chain_of_boxes, clustered_boxes, random_boxes, random_rois

import rotated_ops as ops

from . import interleaved


def detections(count):
    return clustered_boxes(count, count // 40), torch.rand(count)


def batch(images, count):
    return [torch.stack(part) for part in zip(*(detections(count) for _ in range(images)), strict=True)]


def with_gradient(function, first, *rest):
    function(first.requires_grad_(), *rest).sum().backward()


def pool(function):
    rois = random_rois(64, field=48, sides=(4, 24))
    with_gradient(function, torch.randn(2, 64, 48, 48).to(memory_format=torch.channels_last), rois, 7)


ROWS = {
    "`nms`, 2,000 boxes on 50 objects": lambda: ops.nms(*detections(2000), 0.5),
    "`nms`, a chain of 1,000": lambda: ops.nms(*chain_of_boxes(1000), 0.5),
    "`fuse_boxes`, the same chain": lambda: ops.fuse_boxes(*chain_of_boxes(1000), 0.5),
    "`nms_padded`, 16 images of 2,000, keeping 100": lambda: ops.nms_padded(*batch(16, 2000), 0.5, 100),
    "`box_iou`, 1,024² scattered": lambda: ops.box_iou(*random_boxes(2, 1024, field=1000)),
    "The same, and its gradient": lambda: with_gradient(ops.box_iou, *random_boxes(2, 1024, field=1000)),
    "`rroi_align` and its gradient, 64 RoIs": lambda: pool(ops.rroi_align),
    "`rroi_pool` and its gradient, 64 RoIs": lambda: pool(ops.rroi_pool),
}

print("| Work | Launches | Barriers | Contended accesses | Longest chain |\n|---|---|---|---|---|")
for name, job in ROWS.items():
    if "".join(sys.argv[1:]) in name:
        torch.manual_seed(0)
        with interleaved(even=True, resident_threads=65536) as r:
            job()
        print(
            f"| {name} | {r.launches:,} | {r.barriers:,} | {r.contended_accesses:,} | {r.longest_chain:,} |", flush=True
        )
