import math

import pytest
import references
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_pairs, clustered_boxes, random_boxes, reported_cases

from rotated_ops import box_iou, min_area_box, nms, skew_nms


def greedy(boxes, scores, threshold, labels=None, mode="iou"):
    """The reference, a row of box_iou at a time."""

    class Suppresses:
        def __getitem__(self, index):
            hit = box_iou(boxes, boxes[index, None], mode=mode)[:, 0] > threshold
            return (hit if labels is None else hit & (labels == labels[index])).cpu()

    return references.greedy(scores.cpu(), Suppresses())


def test_matches_shapely(backend, dtype):
    boxes, scores, labels = clustered_boxes(300, 12).double(), torch.rand(300), torch.randint(2, (300,))
    expected = references.shapely_nms(boxes.numpy(), scores.numpy(), 0.5, labels.numpy())
    keep = nms(backend.tensor(boxes, dtype), backend.tensor(scores), 0.5, labels=labels.to(backend.device))
    assert keep.dtype == torch.int64
    assert keep.tolist() == expected


@pytest.mark.parametrize("mode", ["iou", "iof", "ios"])
@pytest.mark.parametrize("threshold", [0, 0.05, 0.3, 0.5, 0.7, 0.95, 1])
def test_is_the_greedy_result(backend, dtype, mode, threshold):
    count = backend.size(700, 90)
    boxes = torch.cat([clustered_boxes(count, count // 20), random_boxes(count // 2, field=200, sides=(1, 60))])
    boxes, scores = backend.tensor(boxes - 30, dtype), backend.tensor(torch.randn(len(boxes)), dtype)
    assert nms(boxes, scores, threshold, mode=mode).tolist() == greedy(boxes, scores, threshold, mode=mode)


@given(pairs=st.lists(box_pairs(1000), min_size=1, max_size=8), threshold=st.floats(0, 1, width=32))
def test_hard_pairs_follow_box_iou(backend, pairs, threshold):
    boxes = backend.tensor(pairs).flatten(0, 1)
    scores = backend.tensor(torch.arange(len(boxes)) % 3)
    assert nms(boxes, scores, threshold).tolist() == greedy(boxes, scores, threshold)


@pytest.mark.parametrize("threshold", [0.02, 0.2, 0.5, 0.7, 0.9])
def test_the_farthest_centres_that_suppress(backend, threshold):
    """Nested boxes that share an edge are as far apart as boxes of their IoU can be."""
    share = threshold * 1.0001
    offset = (1 - share) / 2 * 100
    boxes = backend.tensor(
        [[0, 0, 100, 30, 0.6], [offset * math.cos(0.6), offset * math.sin(0.6), 100 * share, 30, 0.6]]
    )
    assert nms(boxes, backend.tensor([2, 1]), threshold).tolist() == [0]
    assert nms(boxes, backend.tensor([1, 2]), threshold).tolist() == [1]


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 64, 65, 257, 1025])
def test_sizes_around_the_tree_widths(backend, count):
    boxes, scores = backend.tensor(clustered_boxes(count, count // 30 + 1)), backend.tensor(torch.rand(count))
    assert nms(boxes, scores, 0.4).tolist() == greedy(boxes, scores, 0.4)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("ranking", ["random", "tied", "smooth"])
def test_large_crowded_scenes(backend, set_threads, threads, ranking):
    """Boxes block each other across the borders between threads' districts."""
    set_threads(threads)
    count = backend.size(17_000, 300)
    boxes = backend.tensor(random_boxes(count, field=2 * math.sqrt(count), sides=(15, 30)))
    scores = {"random": torch.rand(count), "tied": torch.randint(3, (count,)), "smooth": boxes[:, 0] + boxes[:, 1]}
    scores = backend.tensor(scores[ranking])
    expected = greedy(boxes, scores, 0.3)
    assert nms(boxes, scores, 0.3).tolist() == expected
    for limit in (0, 1, len(expected) // 3, count + 1):
        assert nms(boxes, scores, 0.3, max_output=limit).tolist() == expected[:limit]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pile", [0, 60, 1500], ids=["no pile", "small pile", "pile between the probes"])
def test_sparse_scenes(backend, dtype, set_threads, threads, pile):
    """The CPU lists their pairs, unless it comes upon too many."""
    set_threads(threads)
    count = backend.size(30_001, 201)
    first = random_boxes(count // 2, field=60 * math.sqrt(count))
    boxes = torch.cat([first, first + torch.randn_like(first), first[:1].expand(backend.size(pile, 9) + 1, 5)])
    boxes[::97, 2], boxes[::89, 0] = 0, math.nan
    boxes, scores = backend.tensor(boxes, dtype), backend.tensor(torch.rand(len(boxes)))
    labels = (torch.randint(2, (len(boxes),)) << 32).to(backend.device)
    keep = nms(boxes, scores, 0.3, labels=labels)
    # The greedy result is the only one in which just those boxes are kept that no better, kept box suppresses.
    is_kept = torch.zeros_like(scores, dtype=torch.bool).index_fill_(0, keep, True)
    ranks = scores.argsort(descending=True, stable=True).argsort()
    for own in boxes[:, 0].argsort().split(1000):
        left, right = boxes[own, 0].nan_to_num(math.inf).min() - 70, boxes[own, 0].nan_to_num(-math.inf).max() + 70
        near = keep[(boxes[keep, 0] > left) & (boxes[keep, 0] < right)]
        hits = (box_iou(boxes[own], boxes[near]) > 0.3) & (labels[own, None] == labels[near])
        assert torch.equal(is_kept[own], ~(hits & (ranks[own, None] > ranks[near])).any(1))
    assert ranks[keep].diff().min() > 0


def test_labels_are_compared_exactly(backend):
    names = torch.tensor([0, 1, -1, 2**32, 2**32 + 1, 2**62, -(2**63), 2**63 - 1])
    count = backend.size(3000, 120)
    boxes, scores = backend.tensor(clustered_boxes(count, 3)), backend.tensor(torch.rand(count))
    labels = names[torch.randint(len(names), (count,))].to(backend.device)
    assert nms(boxes, scores, 0.5, labels=labels).tolist() == greedy(boxes, scores, 0.5, labels)


@pytest.mark.parametrize("labels", [[0.0, -0.0, 0.5, 0.5], [True, True, False, False], [7, 7, 200, 200]])
def test_labels_of_any_dtype(device, labels):
    boxes = torch.tensor([[5, 5, 4, 2, 1.0]] * 4, device=device)
    assert nms(boxes, [4, 3, 2, 1], 0.5, labels=labels).tolist() == [0, 2]


def test_the_order_of_scores(backend, dtype):
    scores = backend.tensor([math.nan, 0.0, -math.inf, -0.0, math.inf, -1, 0.0, -math.nan, 1e-40, 2], dtype)
    boxes = backend.tensor([[10 * i, 0, 4, 2, 0] for i in range(len(scores))])
    assert nms(boxes, scores, 0.5).tolist() == [4, 9, 8, 1, 3, 6, 5, 2, 0, 7]


def test_scores_keep_their_precision(device):
    boxes = torch.tensor([[5, 5, 4, 2, 1.0]] * 2, device=device)
    assert nms(boxes, torch.tensor([1, 1 + 1e-12], dtype=torch.float64, device=device), 0.5).tolist() == [1]
    assert nms(boxes, torch.tensor([2**40, 2**40 + 1], device=device), 0.5).tolist() == [1]


def test_empty_and_broken_boxes_take_no_part(backend, dtype):
    count = backend.size(6000, 100)
    boxes, scores = clustered_boxes(count, 4), backend.tensor(torch.rand(count))
    for start, (column, value) in enumerate(
        [(0, math.nan), (1, math.inf), (2, 0), (3, -1), (4, math.nan), (2, math.inf)]
    ):
        boxes[start::12, column] = value
    boxes = backend.tensor(boxes, dtype)
    keep = nms(boxes, scores, 0.0).tolist()
    assert {i for i in range(count) if i % 12 < 6} < set(keep)
    assert keep == references.greedy(scores.cpu(), (box_iou(boxes, boxes) > 0).cpu())


@pytest.mark.parametrize("size", [1, 7, 2999])
@pytest.mark.parametrize("tenths", range(1, 10))
def test_an_iou_equal_to_the_threshold_does_not_suppress(backend, dtype, tenths, size):
    quads = [[[0, 0], [w * size, 0], [w * size, 5 * size], [0, 5 * size]] for w in (10, tenths)]
    boxes = min_area_box(backend.tensor(quads, dtype))
    for scores in map(backend.tensor, ([2, 1], [1, 2])):
        assert len(nms(boxes, scores, tenths / 10)) == 2
        assert len(nms(boxes, scores, tenths / 10 - 1e-6)) == 1


@reported_cases("nms")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_reported_case(backend, dtype, case):
    keep = nms(backend.tensor(case["boxes"], dtype), backend.tensor(case["scores"], dtype), case["threshold"])
    assert keep.tolist() == case["expected"]


def two_phases(boxes, scores, labels, gt=None):
    first = greedy(boxes, scores, 0.7, labels)
    rows = boxes[first].tolist()
    gaps = torch.tensor([[references.long_side_gap(a, b) for b in rows] for a in rows])
    related = (box_iou(boxes[first], boxes[first]) >= 0.3) & (labels[first, None] == labels[first])
    priority = scores[first].tolist()
    if gt is not None:
        best_iou, best = box_iou(boxes[first], gt).max(dim=1)
        matches = zip(rows, gt[best].tolist(), best_iou.tolist(), strict=True)
        priority = [-references.long_side_gap(box, truth) if iou > 0 else -math.inf for box, truth, iou in matches]
    return [first[i] for i in sorted(references.greedy(priority, related.cpu() & (gaps < math.pi / 12)))]


@pytest.mark.parametrize("with_gt", [False, True])
def test_skew_nms_runs_both_phases(backend, dtype, with_gt):
    boxes = clustered_boxes(206, 6)
    boxes[::3] = boxes[::3, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2])
    boxes[::4, 3] = boxes[::4, 2]
    boxes[::5, 4] += math.pi
    boxes, gt = backend.tensor(boxes, dtype).split([203, 3])
    gt, scores, labels = (
        gt if with_gt else None,
        backend.tensor(torch.rand(203)),
        torch.randint(2, (203,)).to(gt.device),
    )
    keep = skew_nms(boxes, scores, labels=labels, gt=gt).tolist()
    assert keep == two_phases(boxes, scores, labels, gt)
    assert len(keep) < len(nms(boxes, scores, 0.7, labels=labels))


def test_skew_nms_suppresses_at_exactly_low_iou(backend, dtype):
    boxes, scores = backend.tensor([[0, 0, 100, 4, 0], [0, 0, 30, 4, 0]], dtype), backend.tensor([1, 2])
    assert skew_nms(boxes, scores).tolist() == [1]
    assert skew_nms(boxes, scores, low_iou=0.300001).tolist() == [1, 0]
    assert skew_nms(boxes, scores, max_angle=0).tolist() == [1, 0]


def test_skew_nms_without_ground_truth_boxes_goes_by_score(device):
    boxes, scores = clustered_boxes(100, 3).to(device), torch.rand(100, device=device)
    assert torch.equal(skew_nms(boxes, scores, gt=boxes[:0]), skew_nms(boxes, scores))
