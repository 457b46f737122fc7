"""Each twin, in eager mode, against its kernel."""

import math

import pytest
import torch
from exported import grid_boxes, spoiled
from samples import clustered_boxes, layouts, random_boxes, random_boxes3d, random_rois

import rotated_ops as ro
from benchmarks.hard_pairs import hard_pairs
from rotated_ops._core import registration

NAN, INF, PI = math.nan, math.inf, math.pi


def both(function, *args, **options):
    with ro.portable():
        twin = function(*args, **options)
    return twin, function(*args, **options)


def check(function, *args, atol=0.0, rtol=0.0, **options):
    torch.testing.assert_close(*both(function, *args, **options), atol=atol, rtol=rtol, equal_nan=True)


def test_the_block_calls_no_kernel_and_ends(monkeypatch):
    boxes = random_boxes(3)
    monkeypatch.setattr(registration.backends, "cpu", None)
    with ro.portable():
        with ro.portable():
            pass
        assert ro.box_iou(boxes, boxes).diagonal().tolist() == [1, 1, 1]
    with pytest.raises(AttributeError):
        ro.box_iou(boxes, boxes)


@pytest.mark.parametrize("mode", ["iou", "iof", "ios"])
@pytest.mark.parametrize(
    ("n", "m", "field"), [(0, 0, 1), (0, 3, 1), (3, 0, 1), (9, 70, 40), (150, 170, 40), (300, 200, 600)]
)
def test_box_iou(dtype, mode, n, m, field):
    a, b = (spoiled(random_boxes(count, field=field)).to(dtype) for count in (n, m))
    check(ro.box_iou, a, b, mode=mode, atol=30 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize(("aspect", "tolerance"), [(10, 5e-6), (1000, 2e-4)])
def test_box_iou_of_hard_pairs(dtype, extreme, aspect, tolerance):
    a, b = (torch.from_numpy(boxes).to(dtype) for boxes in hard_pairs(20_000, aspect, 0, extreme))
    with ro.portable():
        ratios = ro.box_iou(a, b, aligned=True)
    scale = torch.finfo(dtype).eps / torch.finfo(torch.float32).eps
    torch.testing.assert_close(ratios, ro.box_iou(a, b, aligned=True), atol=tolerance * scale, rtol=0)


def test_box_iou_is_exact_for_equal_and_upright_boxes(dtype):
    boxes = grid_boxes(200).to(dtype)
    check(ro.box_iou, boxes, boxes)
    boxes = random_boxes(2000).to(dtype)
    check(ro.box_iou, boxes, boxes, aligned=True)


def test_box_iou_broadcasts_and_promotes():
    for a, b in [(random_boxes(3, 1, 90).half(), random_boxes(2, 70).int()), (random_boxes(2, 4), random_boxes(3))]:
        check(ro.box_iou, a, b, atol=4e-6)
        check(ro.box_iou, a[..., None, :], b[..., None, :, :], aligned=True, atol=4e-6)


def test_overlapping_pairs():
    a, b = spoiled(random_boxes(150)).double(), spoiled(random_boxes(130)).double()
    check(ro.overlapping_pairs, a, b, atol=1e-14)
    check(ro.overlapping_pairs, a, b, 0.3, mode="ios", labels=(torch.randint(2, (150,)), torch.ones(130)), atol=1e-14)
    check(ro.skew_nms, a, torch.rand(150), gt=b)


@pytest.mark.parametrize("aligned", [False, True])
def test_box3d_iou(aligned):
    a, b = spoiled(random_boxes3d(150)), spoiled(random_boxes3d(150)).flip(0)
    check(ro.box3d_iou, a, b, aligned=aligned, atol=4e-6)


def test_a_gradient_that_a_twin_lacks_comes_from_the_kernel():
    a, b = grid_boxes(30).requires_grad_(), grid_boxes(30)
    check(lambda: torch.autograd.grad(ro.box_iou(a, b).sum(), a))


def odd_scores(*shape):
    scores = torch.rand(shape).round(decimals=2) - 0.5
    scores[..., ::11], scores[..., 1::17], scores[..., 2::19], scores[..., 3::23] = NAN, -INF, INF, -0.0
    return scores


@pytest.mark.parametrize(("count", "objects"), [(0, 1), (1, 1), (2, 1), (65, 1), (1500, 3), (1500, 30), (700, 700)])
def test_nms(dtype, count, objects):
    boxes, scores = spoiled(clustered_boxes(count, objects)).to(dtype), odd_scores(count).to(dtype)
    labels = torch.randint(3, (count,))
    check(ro.nms, boxes, scores, 0.5)
    check(ro.nms, boxes, scores, 0.9, max_output=150)
    check(ro.nms, boxes, scores, 0.25, labels=labels, max_output=7)
    check(ro.nms, boxes, scores, 0.5, mode="iof", labels=labels.float().log() * 0)
    check(ro.nms, boxes, labels, 0.6, mode="ios")
    check(ro.nms, boxes, scores, 0.0, max_output=0)
    check(ro.skew_nms, boxes, scores)


def test_nms_with_overlaps_equal_to_the_threshold():
    boxes = grid_boxes(600, field=20).float()
    assert (ro.box_iou(boxes, boxes) == 0.5).sum() > 100
    check(ro.nms, boxes, torch.rand(600), 0.5)
    check(ro.skew_nms, boxes, torch.rand(600), low_iou=0.5)


def test_nms_of_a_chain_keeps_every_other_box():
    boxes = torch.tensor([[2.0 * k, 0, 10, 4, 0] for k in range(301)])
    with ro.portable():
        assert ro.nms(boxes, torch.zeros(301), 0.5).tolist() == list(range(0, 301, 2))


@pytest.mark.parametrize("shape", [(3, 400), (2, 9), (1, 1), (2, 0), (0, 4)])
@pytest.mark.parametrize("options", [{}, {"min_score": 0.25}, {"min_score": -INF}, {"max_candidates": 90}])
def test_nms_padded(shape, options):
    boxes, scores = spoiled(clustered_boxes(math.prod(shape), 12)).view(*shape, 5), odd_scores(*shape)
    check(ro.nms_padded, boxes, scores, 0.3, 20, labels=torch.randint(2, shape), **options)
    check(ro.nms_padded, boxes, scores, 0.7, 500, **options)


@pytest.mark.parametrize("count", [0, 1, 120])
def test_soft_nms(count):
    boxes, scores = spoiled(clustered_boxes(count, 20)), torch.rand(count).double().round(decimals=1)
    scores[1::9], scores[2::13] = NAN, -1
    check(
        ro.soft_nms, boxes, scores, 0.4, method="linear", labels=torch.randint(2, (count,)), max_output=60, atol=1e-13
    )
    check(ro.soft_nms, boxes, scores, sigma=0.3, min_score=0.05, atol=1e-13)
    check(ro.soft_nms, boxes, scores, method="linear", min_score=0, atol=1e-13)


POOLERS = {
    "cover": lambda features, rois: ro.rroi_pool(features, rois, (2, 3), 0.5),
    "paper": lambda features, rois: ro.rroi_pool(features, rois, (2, 3), 0.5, method="paper"),
    **{f"align{n}": lambda features, rois, n=n: ro.rroi_align(features, rois, (2, 3), 0.5, n) for n in (0, 2, 5)},
}
poolers = pytest.mark.parametrize("pool", POOLERS.values(), ids=POOLERS)


@poolers
@pytest.mark.parametrize("count", [0, 1, 150])
@pytest.mark.parametrize("shape", [(2, 3, 17, 23), (1, 1, 1, 1), (1, 2, 0, 4)])
def test_pooling(pool, shape, count):
    rois = random_rois(count, images=shape[0], field=80, sides=(0.5, 50))
    rois[:, 1:3] -= 20
    # A float32 position near 20 is off by up to 4e-6, and the features change by several units a cell.
    check(pool, torch.randn(shape), spoiled(rois), atol=2e-5)


@poolers
def test_pooling_of_bins_whose_borders_meet_cell_centres(pool):
    rois = torch.randint(1, 25, (300, 6)).float()
    rois[:, 0], rois[:, 3], rois[:, 5] = 0, rois[:, 3] // 4 * 3, torch.randint(-2, 3, (300,)).double() * PI / 2
    rois[:, 1:3] = rois[:, 1:3].clamp(10, 14)
    check(pool, torch.randn(1, 2, 16, 16), rois, atol=2e-5)


@poolers
def test_pooling_of_huge_and_tiny_rois(pool):
    sides = [(2e6, 2e6), (2e6, 3), (3e6, 3), (300, 200), (1e-30, 1e-30), (1e-3, 40)]
    rois = [[0, x, 6.1, w, h, a] for w, h in sides for a in (0, 0.7) for x in (5.3, 1e30)]
    check(pool, torch.randn(1, 2, 6, 7).double(), torch.tensor(rois).double(), atol=1e-8)


@poolers
def test_a_nan_feature_reaches_only_the_bins_that_read_it(pool):
    features = torch.randn(2, 3, 20, 20)
    features[0, 0, ::5, ::4] = NAN
    check(pool, features, random_rois(200, field=40), atol=2e-5)


@poolers
def test_a_batch_index_that_names_no_image_pools_to_nan(pool):
    rois = random_rois(5)
    rois[:, 0] = torch.tensor([-1, 2, 0.5, NAN, 1])
    with ro.portable():
        assert pool(torch.randn(2, 3, 9, 9), rois).isnan().flatten(1).float().mean(1).tolist() == [1, 1, 1, 1, 0]


@poolers
@layouts
def test_pooling_on_a_device_without_kernels(monkeypatch, pool, layout):
    features = torch.randint(4, (2, 3, 9, 11)).float().contiguous(memory_format=layout).requires_grad_()  # with ties
    rois, weights = random_rois(40), torch.randn(40, 3, 2, 3)

    def step():
        with torch.autocast("cpu"):
            pooled = pool(features, rois)
        return pooled, *torch.autograd.grad(pooled, features, weights)

    expected = step()
    monkeypatch.setattr(registration.backends, "cpu", None)
    monkeypatch.setattr(registration, "_obstacle", lambda _: "It has none for that device.")
    registration._warn_of_detour.cache_clear()
    with pytest.warns(UserWarning, match="pools with torch's own operators"):
        results = step()
    torch.testing.assert_close(results, expected, atol=2e-5, rtol=0)
    assert results[0].stride() == expected[0].stride()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
@pytest.mark.parametrize("ratio", [0, 2])
def test_a_pyramid_with_lists_of_rois(dtype, ratio):
    maps = [torch.randn(2, 3, side, side + 1).to(dtype) for side in (24, 12, 6)]
    rois = [spoiled(random_boxes(count, sides=(5, 90))).to(dtype) for count in (60, 9)]
    pool = ro.nn.MultiScaleRRoIAlign(3, (1 / 4, 1 / 8, 1 / 16), ratio, canonical_size=50)
    torch.testing.assert_close(*both(pool, maps, rois), equal_nan=True)


def test_corners_and_containment(dtype):
    tolerance = 200 * torch.finfo(dtype).eps
    boxes, weights = random_boxes(2, 50).to(dtype).requires_grad_(), torch.randn(2, 50, 4, 2, dtype=dtype)
    check(lambda: torch.autograd.grad(ro.to_corners(boxes), boxes, weights), atol=tolerance)
    check(ro.to_corners, boxes, atol=tolerance)
    check(ro.to_corners, grid_boxes(100).to(dtype))
    check(ro.points_in_boxes, torch.randint(15, (2, 80, 2)).to(dtype), spoiled(grid_boxes(100)).to(dtype))
    check(ro.points_in_boxes, torch.rand(80, 2) * 100, boxes)


@pytest.mark.parametrize("first", [False, True])
def test_points_in_boxes3d(first):
    for count in (0, 70):
        check(
            ro.points_in_boxes3d,
            torch.rand(2, 90, 3) * torch.tensor([30, 30, 3]),
            spoiled(random_boxes3d(count)),
            first=first,
        )


def test_min_area_box(dtype):
    quads = ro.to_corners(random_boxes(500).to(dtype)) + torch.randn(500, 4, 2) / 4
    quads[0, 1, 0], quads[1, 0, 1] = NAN, INF
    upright = ro.to_corners(grid_boxes(100).to(dtype))
    for points in (
        quads,
        quads[:0],
        quads[5],
        quads[2:9, :1],
        quads[:50, :2],
        upright,
        torch.randn(20, 40, 2).to(dtype),
    ):
        twin, kernel = both(ro.min_area_box, points)
        # Two boxes of equal area may differ.
        torch.testing.assert_close(ro.area(twin), ro.area(kernel), atol=1e-3, rtol=1e-5, equal_nan=True)
        holds = ro.points_in_boxes(points, (twin + torch.tensor([0, 0, 1e-3, 1e-3, 0]))[..., None, :])
        assert holds[twin.isfinite().all(-1)].all()
        same = torch.isclose(twin, kernel, atol=1e-4, equal_nan=True).all(-1)
        assert (~same).sum() <= same.numel() // 10
