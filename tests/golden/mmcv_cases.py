"""Calls of `mmcv.ops`, which the drop-ins must answer alike."""

from itertools import product

import torch

from .inputs import Cases, bounds, corners

BOTH = (False, True)
ROTATED, UPRIGHT = Cases(), Cases()


@ROTATED.add(*product(("iou", "iof"), BOTH, BOTH))
def box_iou_rotated(ops, make, mode, aligned, clockwise):
    return ops.box_iou_rotated(make.boxes(16), make.boxes(16), mode, aligned, clockwise)


@ROTATED.add(*product(("iou", "iof"), BOTH))
def box_iou_quadri(ops, make, mode, aligned):
    return ops.box_iou_quadri(corners(make.boxes(16)), corners(make.boxes(16)), mode, aligned)


@ROTATED.add()
def iou_of_scored_rows(ops, make):
    a, b, scores = make.boxes(8), make.boxes(6), make.uniform(0, 1, 8, 1)
    scored_boxes, scored_quads = torch.cat([a, scores], dim=1), torch.cat([corners(a), scores], dim=1)
    return ops.box_iou_rotated(scored_boxes, b), ops.box_iou_quadri(scored_quads, corners(b))


@ROTATED.add(*product(BOTH))
def nms_rotated(ops, make, clockwise):
    return ops.nms_rotated(*make.detections()[:2], 0.4, None, clockwise)


@ROTATED.add()
def nms_quadri(ops, make):
    boxes, scores, _ = make.detections()
    return ops.nms_quadri(corners(boxes), scores, 0.4)


@ROTATED.add(*product(("nms_rotated", "nms_quadri", "nms"), BOTH))
def batched_nms(ops, make, kind, class_agnostic):
    boxes, scores, labels = make.detections()
    shapes = {"nms_rotated": boxes, "nms_quadri": corners(boxes), "nms": bounds(boxes)}[kind]
    return ops.batched_nms(shapes, scores, labels, {"type": kind, "iou_threshold": 0.3}, class_agnostic)


@ROTATED.add()
def batched_nms_options(ops, make):
    detections = make.detections(40)
    most = {"type": "nms_rotated", "iou_threshold": 0.3, "split_thr": 10, "max_num": 7}
    function = {"type": ops.nms_rotated, "iou_threshold": 0.3}
    return [part for config in (most, function, None) for part in ops.batched_nms(*detections, config)]


@ROTATED.add(*product((0, 2), BOTH, BOTH), dtype=torch.float64)
def roi_align_rotated(ops, make, sampling_ratio, aligned, clockwise):
    layer, rois = ops.RoIAlignRotated((2, 3), 0.25, sampling_ratio, aligned, clockwise), make.rois()
    return make.with_gradients(lambda features: layer(features, rois), make.normal(2, 1, 9, 11))


@ROTATED.add(*product((0, 2), BOTH))
def riroi_align_rotated(ops, make, num_samples, clockwise):
    layer, rois = ops.RiRoIAlignRotated((2, 3), 0.25, num_samples, 4, clockwise), make.rois(8)
    return make.with_gradients(lambda features: layer(features, rois), make.normal(2, 8, 6, 7))


@ROTATED.add((1,), (5,))
def rotated_feature_align(ops, make, points):
    boxes = make.boxes(2 * 5 * 7, field=32, sides=(2, 20))
    align = ops.rotated_feature_align
    return make.with_gradients(lambda features: align(features, boxes, 0.25, points), make.normal(2, 2, 5, 7))


@ROTATED.add((1,), (4,))
def active_rotated_filter(ops, make, orientations):
    indices = (make.normal(orientations * 9, 8).argsort(0) + 1).int().reshape(orientations, 3, 3, 8).contiguous()
    filters = make.normal(2, 2, orientations, 3, 3)
    return make.with_gradients(lambda weights: ops.active_rotated_filter(weights, indices), filters)


@ROTATED.add()
def min_area_polygons(ops, make):
    boxes = make.boxes(40)
    boxes[:4, 4] = 0
    rectangles = corners(boxes).view(-1, 4, 2)
    filled = torch.cat([make.normal(40, 5, 4).softmax(-1) @ rectangles, rectangles], dim=1).flatten(1)
    # Other sets can have two smallest boxes, as every acute triangle has three. So only their sizes are compared.
    first, second, third, _ = ops.min_area_polygons(make.point_sets(40)).view(-1, 4, 2).unbind(1)
    return ops.min_area_polygons(filled), ((second - first).norm(dim=1) * (third - second).norm(dim=1)).sqrt()


@ROTATED.add()
def points_in_polygons(ops, make):
    # On whole numbers, many points lie on sides and corners.
    points = torch.cartesian_prod(torch.arange(9.0), torch.arange(9.0))
    square = torch.tensor([[1.0, 2], [6, 2], [6, 7], [1, 7]])
    squares = [order.roll(start, 0).flatten() for order in (square, square.flip(0)) for start in range(4)]
    return ops.points_in_polygons(points, torch.cat([torch.stack(squares), make.integers(9, 24, 8)]))


@ROTATED.add()
def convex_iou(ops, make):
    return ops.convex_iou(make.point_sets(20), corners(make.boxes(10)))


@ROTATED.add()
def convex_giou(ops, make):
    return ops.convex_giou(make.point_sets(40), corners(make.boxes(40)))


@ROTATED.add()
def chamfer_distance(ops, make):
    a, b = make.normal(3, 8, 2), make.normal(3, 6, 2)  # mmcv reads past an odd number of points
    distances = make.with_gradients(lambda *sets: torch.cat(ops.chamfer_distance(*sets)[:2], dim=1), a, b)
    return *distances, *ops.chamfer_distance(a, b)[2:]


@UPRIGHT.add((0, 0, -1), (1, 0.5, 9))
def nms(ops, make, offset, score_threshold, max_num):
    boxes, scores, _ = make.detections()
    return ops.nms(bounds(boxes), scores, 0.5, offset, score_threshold, max_num)


@UPRIGHT.add(*product((0, 2), BOTH))
def roi_align(ops, make, sampling_ratio, aligned):
    options = make.upright_rois(), (2, 3), 0.25, sampling_ratio, "avg", aligned
    return make.with_gradients(lambda features: ops.roi_align(features, *options), make.normal(2, 1, 9, 11))


@UPRIGHT.add()
def roi_pool(ops, make):
    rois = torch.cat([make.upright_rois(30), torch.tensor([[1.0, 60, 60, 80, 80]])])
    return make.with_gradients(lambda features: ops.roi_pool(features, rois, (2, 3), 0.25), make.normal(2, 2, 9, 11))


@UPRIGHT.add()
def deform_conv2d(ops, make):
    tensors = make.normal(1, 4, 4, 5), make.normal(1, 36, 4, 5), make.normal(4, 2, 3, 3)
    return make.with_gradients(lambda *inputs: ops.deform_conv2d(*inputs, 1, 1, 1, 2, 2), *tensors)


@UPRIGHT.add()
def modulated_deform_conv2d(ops, make):
    tensors = make.normal(1, 2, 5, 5), make.normal(1, 18, 3, 3), make.normal(1, 9, 3, 3), make.normal(4, 2, 3, 3)
    return make.with_gradients(lambda *inputs: ops.modulated_deform_conv2d(*inputs, 2, 1), *tensors, make.normal(4))


@UPRIGHT.add(*product(("none", "mean", "sum"), BOTH))
def sigmoid_focal_loss(ops, make, reduction, weighted):
    # Background has no weight in mmcv.
    options = make.integers(4 - weighted, 10), 1.5, 0.3, make.uniform(0, 2, 3) if weighted else None, reduction
    return make.with_gradients(lambda logits: ops.sigmoid_focal_loss(logits, *options), make.normal(10, 3))


CASES = ROTATED | UPRIGHT
