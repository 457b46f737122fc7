"""Calls of `detectron2.layers`, which the drop-ins must answer alike."""

import torch

from .inputs import Cases

CASES = Cases()


def in_degrees(rows):
    return torch.cat([rows[:, :-1], rows[:, -1:].rad2deg()], dim=1)


@CASES.add()
def pairwise_iou_rotated(ops, make):
    return ops.pairwise_iou_rotated(in_degrees(make.boxes(20)), in_degrees(make.boxes(15)))


@CASES.add()
def nms_rotated(ops, make):
    boxes, scores, labels = make.detections()
    boxes = in_degrees(boxes)
    return ops.nms_rotated(boxes, scores, 0.4), ops.batched_nms_rotated(boxes, scores, labels, 0.4)


@CASES.add((0,), (2,), dtype=torch.float64)
def roi_align_rotated(ops, make, sampling_ratio):
    layer, rois = ops.ROIAlignRotated((2, 3), 0.25, sampling_ratio), in_degrees(make.rois())
    return make.with_gradients(lambda features: layer(features, rois), make.normal(2, 1, 9, 11))
