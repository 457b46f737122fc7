"""What the tests of the twins and of exports share."""

import math

import torch

import rotated_ops as ro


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


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, *inputs):
        return self.function(*inputs)


class Detector(torch.nn.Module):
    """Two stages on a pyramid, in which every shape is fixed."""

    def __init__(self):
        super().__init__()
        self.anchors = ro.nn.AnchorGenerator(8, scales=(2,), ratios=(3,))
        self.backbone = torch.nn.Conv2d(3, 6 * self.anchors.anchors_per_cell, 8, stride=8)
        self.pool = ro.nn.MultiScaleRRoIAlign(2, (1 / 8, 1 / 16), 2, canonical_size=16)
        self.head = torch.nn.Linear(4 * self.backbone.out_channels, 5)
        self.eval()

    def forward(self, images):
        features = self.backbone(images)
        outputs = features.permute(0, 2, 3, 1).reshape(images.shape[0], -1, 6)
        boxes = ro.BoxCoder().decode(outputs[..., :5], self.anchors(features))
        keep, counts = ro.nms_padded(boxes, outputs[..., 5], 0.2, 100, min_score=0.7, max_candidates=200)
        proposals = boxes.gather(1, keep.where(keep >= 0, 0)[..., None].expand(-1, -1, 5))
        pooled = self.pool([features, torch.nn.functional.avg_pool2d(features, 2)], list(proposals.unbind()))
        refined = ro.BoxCoder().decode(self.head(pooled.flatten(1)).view_as(proposals), proposals)
        return keep, counts, ro.to_corners(refined), ro.box_iou(refined, boxes)
