"""Corners of 3D boxes, points in them, mmcv's drop-ins, and the recipe for OpenPCDet and KITTI."""

import math

import numpy as np
import pytest
import shapely
import torch
from calls import assert_equal
from samples import random_boxes3d

from examples import openpcdet_ops as recipe
from rotated_ops import box3d_corners, box3d_iou, points_in_boxes3d
from rotated_ops.compat import mmcv


def random_points(*shape):
    return torch.rand(*shape, 3) * torch.tensor([90, 90, 8]) - torch.tensor([10, 10, 4])


def in_frames(points, boxes):
    """(P, N, 3): each point along each box's axes, in half sides."""
    dx, dy, dz = (points.double()[:, None] - boxes.double()[:, :3]).unbind(-1)
    cos, sin = boxes[:, 6].double().cos(), boxes[:, 6].double().sin()
    return torch.stack([dx * cos + dy * sin, dy * cos - dx * sin, dz], dim=-1) / (boxes[:, 3:6] / 2)


def shared_areas(outlines, others):
    return shapely.area(shapely.intersection(shapely.polygons(outlines)[:, None], shapely.polygons(others)))


def outlines_of(boxes):
    return box3d_corners(boxes.double())[:, :4, :2].numpy()


def greedy_nms(boxes, scores, threshold):
    shared, areas = shared_areas(*[outlines_of(boxes)] * 2), boxes[:, 3:5].prod(1).numpy()
    overlaps, keep = shared / (areas[:, None] + areas - shared), []
    for i in scores.argsort(descending=True).tolist():
        keep += [i] * all(overlaps[i, keep] <= threshold)
    return keep


def test_corners_lie_at_the_ends_of_the_axes(device):
    boxes = random_boxes3d(6).double()
    signs = [[x, y, z] for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    for box, corners in zip(boxes, box3d_corners(boxes.to(device)).cpu(), strict=True):
        torch.testing.assert_close(in_frames(corners, box[None])[:, 0], torch.tensor(signs).double())
    assert torch.autograd.gradcheck(box3d_corners, boxes.requires_grad_())


@pytest.mark.parametrize("in_scan_order", [False, True])
def test_points_match_the_plain_rule(backend, dtype, in_scan_order):
    points, boxes = random_points(2, 301), random_boxes3d(26, field=70).view(2, 13, 7)
    if in_scan_order:
        points[..., 0] = points[..., 0].sort().values
    expected = torch.stack([(in_frames(*image).abs() <= 1).all(-1) for image in zip(points, boxes, strict=True)])
    assert expected.sum(-1).max() > 1
    points, boxes = backend.tensor(points, dtype), backend.tensor(boxes, dtype)
    assert_equal(points_in_boxes3d(points, boxes).cpu(), expected)
    first = expected.int().argmax(-1).where(expected.any(-1), -1)
    assert_equal(points_in_boxes3d(points, boxes, first=True).cpu(), first)
    assert_equal(points_in_boxes3d(points[1], boxes, first=True)[1].cpu(), first[1])


def test_borders_and_odd_values(backend):
    points = backend.tensor([[2, 1, 3], [2, 1, 3.001], [math.nan, 0, 0], [0, 0, math.inf], [0, 0, 0]])
    boxes = backend.tensor([0, 0, 0, 4, 2, 6, 0]).repeat(6, 1)
    boxes[0, 5], boxes[1, 3], boxes[2, 2], boxes[3, 5], boxes[4, 6] = 0, -1, math.nan, math.inf, math.nan
    assert points_in_boxes3d(points, boxes, first=True).tolist() == [5, -1, -1, -1, 5]
    assert points_in_boxes3d(points, boxes[:0], first=True).tolist() == [-1] * 5


def test_mmcvs_points_measure_z_from_the_bottom_and_leave_out_the_sides():
    points = torch.tensor([[[0, 0, 1], [0, 0, 7], [0, 0, 0.9], [2, 0, 2], [0, -1, 2], [1.999, 0.999, 2]]])
    boxes = torch.tensor([[[9, 9, 9, 1, 1, 1, 0], [0, 0, 1, 4, 2, 6, 0.0]]])
    assert_equal(mmcv.points_in_boxes_part(points, boxes), torch.tensor([[1, 1, -1, -1, -1, 1]]).int())
    for function in (mmcv.points_in_boxes_all, mmcv.points_in_boxes_cpu):
        assert_equal(function(points, boxes), torch.tensor([[[0, inside] for inside in (1, 1, 0, 0, 0, 1)]]).int())


def test_overlaps_of_mmcv_and_openpcdet():
    a, b = random_boxes3d(7).requires_grad_(), random_boxes3d(9)
    shared = torch.tensor(shared_areas(outlines_of(a.detach()), outlines_of(b))).float()
    torch.testing.assert_close(mmcv.boxes_overlap_bev(a, b), shared, rtol=1e-4, atol=1e-3)
    union = a[:, 3:5].prod(1)[:, None] + b[:, 3:5].prod(1) - shared
    torch.testing.assert_close(recipe.boxes_iou_bev(a, b), shared / union)
    assert isinstance(recipe.boxes_bev_iou_cpu(b.numpy(), b.numpy()), np.ndarray)
    for result in (mmcv.boxes_iou3d(a, b), recipe.boxes_iou3d_gpu(a, b)):
        assert not result.requires_grad
        assert_equal(result, box3d_iou(a, b))
    assert_equal(recipe.boxes_aligned_iou3d_gpu(a, b[:7]), box3d_iou(a, b).diagonal()[:, None])


def test_nms_of_mmcv_and_openpcdet():
    boxes, scores = random_boxes3d(40), torch.rand(40)
    upright = torch.cat([boxes[:, :6], torch.zeros(40, 1)], dim=1)
    for ours, theirs, seen in (
        (mmcv.nms3d, recipe.nms_gpu, boxes),
        (mmcv.nms3d_normal, recipe.nms_normal_gpu, upright),
    ):
        expected = greedy_nms(seen, scores, 0.3)
        assert ours(boxes, scores, 0.3).tolist() == theirs(boxes, scores, 0.3, NMS_TYPE="")[0].tolist() == expected
    best = set(scores.topk(9).indices.tolist())
    assert recipe.nms_gpu(boxes, scores, 0.3, 9)[0].tolist() == [i for i in greedy_nms(boxes, scores, 0.3) if i in best]


def test_points_of_openpcdet():
    points, boxes = random_points(200), random_boxes3d(5)
    expected = (in_frames(points, boxes).abs() <= 1).all(-1).T.int()
    assert_equal(recipe.points_in_boxes_cpu(points.numpy(), boxes.numpy()), expected.numpy())
    first = expected.argmax(0).where(expected.any(0).bool(), -1).int()
    assert_equal(recipe.points_in_boxes_gpu(points[None], boxes[None])[0], first)


def test_kittis_overlap_turns_about_the_cameras_y_axis():
    def outlines(boxes):
        x, z, length, width, turn = boxes.T[..., None]
        u, v = length / 2 * [1, 1, -1, -1], width / 2 * [1, -1, -1, 1]
        return np.stack([x + np.cos(turn) * u + np.sin(turn) * v, z - np.sin(turn) * u + np.cos(turn) * v], axis=-1)

    boxes, queries = (random_boxes3d(count)[:, recipe.FOOTPRINT].double().numpy() for count in (6, 8))
    shared = shared_areas(outlines(boxes), outlines(queries))
    own, other = boxes[:, 2:4].prod(1)[:, None], queries[:, 2:4].prod(1)
    for criterion, whole in ((-1, own + other - shared), (0, other), (1, own), (2, 1)):
        np.testing.assert_allclose(recipe.rotate_iou_gpu_eval(boxes, queries, criterion), shared / whole, atol=1e-9)
    dont_care = np.array([[-1000, -1000, -1, -1, -10.0]])
    assert not recipe.rotate_iou_gpu_eval(dont_care, queries, 2).any()
    assert recipe.rotate_iou_gpu_eval(boxes[:0], queries).shape == (0, 8)
