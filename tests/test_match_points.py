import math

import numpy as np
import pytest
import torch
from samples import random_boxes

from rotated_ops import box_iou, match_points, points_in_boxes


def scene(images=2, objects=15):
    points = torch.cartesian_prod(*[torch.arange(4.0, 100, 8)] * 2)
    boxes = random_boxes(images, len(points))
    boxes[..., :2] = points + torch.randn(images, len(points), 2) * 3
    gt = random_boxes(images, objects, sides=(2, 50))
    gt[:, ::5] = 0
    return points, boxes, torch.rand(images, len(points), 3), gt, torch.randint(3, (images, objects))


def dense_match(points, boxes, scores, gt, labels, top_k, min_side):
    """The rule, on the matrices of one image."""
    regions = gt.clone()
    regions[:, 2:4] = gt[:, 2:4].clamp(min=min_side) * (gt[:, 2:4] > 0)
    overlaps = box_iou(gt, boxes) * points_in_boxes(points, regions).T
    quality = scores[:, labels].T ** 0.5 * overlaps**6
    best = quality.argsort(dim=1, descending=True, stable=True)[:, :top_k]
    picks = torch.zeros_like(quality).scatter(1, best, 1) * (quality > 0)
    indices = torch.where(picks.sum(0) > 1, overlaps.argmax(0), picks.argmax(0)).where(picks.sum(0) > 0, -1)
    owned = indices == torch.arange(len(gt))[:, None]
    quality, overlaps = quality * owned, overlaps * owned
    return indices, (quality * overlaps.amax(1, True) / quality.amax(1, True)).nan_to_num(0).amax(0)


@pytest.mark.parametrize(("top_k", "min_side"), [(1, 0), (4, 16), (500, 0)])
def test_it_follows_the_dense_rule(device, dtype, top_k, min_side):
    points, *batch = (own.to(device, dtype if own.is_floating_point() else None) for own in scene())
    indices, weights = match_points(points, *batch, top_k=top_k, min_side=min_side)
    assert (indices >= 0).sum() > 10
    for image in range(2):
        expected = dense_match(points.cpu(), *(own[image].cpu() for own in batch), top_k, min_side)
        torch.testing.assert_close((indices[image].cpu(), weights[image].cpu()), expected)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_a_point_on_the_border_is_a_candidate_and_ties_go_to_the_lower_index(scale):
    points = torch.tensor([[0.0, 0], [8, 0], [8, 8], [8.01, 8]]) * scale
    gt = torch.tensor([[4, 4, 8, 8, 0.0]]) * scale
    for top_k, expected in ((4, [0, 0, 0, -1]), (2, [0, 0, -1, -1])):
        result = match_points(points, gt.expand(4, 5), torch.ones(4, 1), gt.expand(2, 5), [0, 0], top_k=top_k)
        assert result.indices.tolist() == expected


def test_what_is_not_finite_matches_nothing():
    points, boxes, scores, gt, labels = scene(images=1)
    gt[0, 1, 0], boxes[0, ::3, 2], scores[0, 1::3] = math.nan, math.inf, math.nan
    indices, weights = match_points(points, boxes, scores, gt, labels)
    assert weights.isfinite().all()
    assert (indices[0, 2::3] >= 0).any()
    assert (indices[0, ::3] == -1).all()
    assert (indices[0, 1::3] == -1).all()
    assert 1 not in indices


def test_arrays_and_an_image_without_objects():
    points, boxes, scores, _, _ = (own.numpy() for own in scene())
    indices, weights = match_points(points, boxes[0], scores[0], [], [])
    assert isinstance(indices, np.ndarray)
    assert (indices == -1).all()
    assert not weights.any()


def test_bad_arguments_are_named():
    points, boxes, scores, gt, labels = scene()
    for name, arguments in {
        "boxes": (points[1:], boxes, scores, gt, labels),
        "scores": (points, boxes, scores[..., 0], gt, labels),
        "gt": (points, boxes, scores, gt[0], labels[0]),
        "gt_labels": (points, boxes, scores, gt, labels + 1),
    }.items():
        with pytest.raises(ValueError, match=f"^{name}:"):
            match_points(*arguments)
    with pytest.raises(ValueError, match="beta"):
        match_points(points, boxes, scores, gt, labels, beta=-1)
