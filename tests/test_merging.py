import math

import pytest
import torch
from samples import clustered_boxes, random_boxes

from rotated_ops import box_iou, fuse_boxes, nms, soft_nms


def plain_soft_nms(boxes, scores, labels, decay, min_score):
    factors = torch.where(labels[:, None] == labels, decay(box_iou(boxes, boxes).nan_to_num(0)), 1)
    scores, keep, lowered = scores.nan_to_num(-1), [], []
    while (best := scores.max()) >= min_score:
        keep.append(int((scores == best).nonzero()[0]))
        lowered.append(best.item())
        scores = torch.where(scores < min_score, -1, scores * factors[:, keep[-1]])
        scores[keep[-1]] = -1
    return keep, lowered


DECAYS = {
    "gaussian": ({}, lambda iou: torch.exp(-(iou**2) / 0.5)),
    "narrow": ({"sigma": 0.1, "iou_threshold": 0.2}, lambda iou: torch.exp(-(iou**2) / 0.1).where(iou > 0.2, 1)),
    "linear": ({"method": "linear"}, lambda iou: torch.where(iou > 0.3, 1 - iou, 1)),
}


@pytest.mark.parametrize(("options", "decay"), DECAYS.values(), ids=DECAYS)
@pytest.mark.parametrize(("count", "min_score"), [(1, 0), (8, 0.01), (33, 0), (600, 0.05)])
def test_soft_nms_is_the_plain_loop(backend, options, decay, count, min_score):
    count = backend.size(count, min(count, 70))
    boxes = backend.tensor(clustered_boxes(count, count // 12 + 1), torch.float64)
    scores, labels = (
        backend.tensor(torch.randint(20, (count,)) / 19, torch.float64),
        backend.tensor(torch.randint(2, (count,))),
    )
    boxes[3::20, 0], boxes[4::20, 2], scores[5::20], scores[6::20] = math.nan, 0, math.nan, -2
    keep, lowered = soft_nms(boxes, scores, labels=labels, min_score=min_score, **options)
    expected = plain_soft_nms(boxes, scores, labels, decay, min_score)
    assert keep.tolist() == expected[0]
    assert lowered.tolist() == pytest.approx(expected[1], rel=1e-12)
    assert (
        soft_nms(boxes, scores, labels=labels, min_score=min_score, max_output=3, **options)[0].tolist()
        == expected[0][:3]
    )


def test_a_steep_decay_is_nms(backend):
    count = backend.size(5000, 100)
    boxes, scores = backend.tensor(clustered_boxes(count, count // 20)), backend.tensor(torch.rand(count) + 0.1)
    keep, lowered = soft_nms(boxes, scores, 0.4, sigma=1e-6)
    assert torch.equal(keep, nms(boxes, scores, 0.4))
    assert torch.equal(lowered, scores[keep])


@pytest.mark.parametrize("threshold", [0, 0.3, 0.7])
def test_each_box_joins_the_best_kept_one_that_suppresses_it(backend, dtype, threshold):
    count = backend.size(4500, 100)
    boxes, scores = backend.tensor(clustered_boxes(count, count // 10), dtype), backend.tensor(torch.rand(count))
    labels = backend.tensor(torch.randint(2, (count,)))
    fused = fuse_boxes(boxes, scores, threshold, labels=labels)
    keep = nms(boxes, scores, threshold, labels=labels)
    hits = (box_iou(boxes, boxes[keep]) > threshold) & (labels[:, None] == labels[keep])
    assert torch.equal(fused.indices, keep)
    assert torch.equal(fused.scores, scores[keep])
    assert torch.equal(fused.groups, hits.byte().argmax(1))


def test_fusion_is_the_weighted_mean_however_the_boxes_are_written(device):
    centre = torch.tensor([50, 50, 40, 12, math.pi / 2], dtype=torch.float64)
    boxes, scores = centre + torch.randn(20, 5) * torch.tensor([0.5, 0.5, 1, 0.5, 0.03]), torch.rand(20).double()
    mean = (scores / scores.sum()) @ boxes
    quarters = torch.randint(-6, 6, (20,))
    boxes[:, 2:4] = torch.where(quarters[:, None] % 2 == 1, boxes[:, 2:4].flip(1), boxes[:, 2:4])
    boxes[:, 4] += quarters.double() * math.pi / 2
    fused = fuse_boxes(boxes.to(device), scores.to(device), 0.3).boxes.cpu()
    assert box_iou(fused, mean[None]).tolist() == [[pytest.approx(1, abs=1e-12)]]


@pytest.mark.parametrize("scores", [[0, 0], [1, -1], [-1, -2], [1, math.nan], [math.inf, 1], [math.nan, math.nan]])
def test_a_box_without_weight_leaves_its_leader_as_it_is(device, scores):
    boxes = torch.tensor([[0, 0, 8, 2, 0.1], [1, 0, 8, 2, 0.1]], device=device)
    assert torch.equal(fuse_boxes(boxes, torch.tensor(scores, device=device), 0.3).boxes, boxes[:1])


def test_invalid_boxes_stay_alone_and_unchanged(device):
    boxes = random_boxes(4, field=1).to(device)
    boxes[0, 0], boxes[1, 4], boxes[2, 2] = math.nan, math.inf, -1
    torch.testing.assert_close(
        fuse_boxes(boxes, torch.ones(4, device=device), 0).boxes, boxes, rtol=0, atol=0, equal_nan=True
    )
