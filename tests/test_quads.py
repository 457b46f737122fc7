import math

import pytest
import references
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_pairs, clustered_boxes, random_boxes, random_quads, reported_cases

from examples.dota_tiles import read_tiles
from rotated_ops import box_iou, io, points_in_quads, quad_iou, quad_nms, to_corners

modes = pytest.mark.parametrize("mode", ["iou", "iof", "ios"])
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4]]

# On a small grid, shared edges, repeated corners, straight angles and crossings are all common.
grid_quads = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=4, max_size=4)


def tolerance(backend, dtype):
    """The CPU computes in float64, and rounds to half a last digit. A GPU has the documented error of float32 boxes."""
    return 1e-11 if dtype == torch.float64 else 5e-6 if backend.runs_cuda_source else 6e-8


@modes
@given(pairs=st.lists(st.tuples(grid_quads, grid_quads), min_size=1, max_size=9))
def test_degenerate_pairs_match_shapely_and_fractions(backend, mode, pairs):
    a, b = backend.tensor(pairs, torch.float64).unbind(1)
    for value, pair in zip(quad_iou(a, b, mode=mode, aligned=True).tolist(), pairs, strict=True):
        exact = references.exact_quad_iou(*pair, mode)
        assert value == (exact if exact in (0, 1) else pytest.approx(exact, abs=1e-14))
        assert value == pytest.approx(references.shapely_quad_iou(*pair, mode), abs=1e-8)


@given(pair=box_pairs(1000), shifts=st.tuples(st.integers(0, 3), st.integers(0, 3)), mirrored=st.booleans())
def test_hard_rectangles_are_exact(backend, dtype, pair, shifts, mirrored):
    a, b = (quad.roll(shift, 0) for quad, shift in zip(to_corners(torch.tensor(pair).double()), shifts, strict=True))
    a, b = backend.tensor(a, dtype), backend.tensor(b.flip(0) if mirrored else b, dtype)
    expected = references.exact_quad_iou(a.tolist(), b.tolist())
    assert quad_iou(a, b, aligned=True).item() == pytest.approx(expected, abs=tolerance(backend, dtype))


@modes
def test_a_matrix_of_any_quadrilaterals(backend, dtype, mode):
    a, b = backend.tensor(random_quads(9, 40), dtype), backend.tensor(random_quads(35, 40), dtype)
    expected = [[references.shapely_quad_iou(p, q, mode) for q in b.tolist()] for p in a.tolist()]
    result = quad_iou(a, b, mode=mode)
    torch.testing.assert_close(
        result, backend.tensor(expected, dtype), rtol=0, atol=max(1e-7, tolerance(backend, dtype))
    )
    assert torch.equal(result, quad_iou(a[:, None], b, mode=mode, aligned=True))


@pytest.mark.parametrize("sizes", [(1, 1), (7, 8), (9, 33), (130, 3), (65, 513)])
def test_sizes_around_the_tiles_agree_with_box_iou(backend, sizes):
    a, b = (backend.tensor(random_boxes(2, size, field=150), torch.float64) for size in sizes)
    torch.testing.assert_close(quad_iou(to_corners(a), to_corners(b)), box_iou(a, b), rtol=0, atol=1e-11)


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1, 1e30, 1e305])
def test_one_outline_written_in_any_order_gives_exactly_1(backend, scale):
    quads = backend.tensor(random_quads(40), torch.float64) * scale
    for other in (quads, quads.roll(1, 1), quads.flip(1)):
        assert quad_iou(quads, other, aligned=True).tolist() == [1] * 40


@pytest.mark.parametrize("scale", [1e-30, 1e-7, 1, 1e7, 1e30])
def test_one_float32_outline_gives_exactly_1(backend, scale):
    quads = backend.tensor(
        random_quads(200) * torch.tensor([1, 0.01]) @ torch.tensor([[0.6, 0.8], [-0.8, 0.6]]) * scale
    )
    for other in (quads, quads.roll(1, 1), quads.flip(1)):
        assert quad_iou(quads, other, aligned=True).tolist() == [1] * 200


@modes
@pytest.mark.parametrize("aspect", [1, 50, 1000, 100_000])
def test_float32_stays_near_float64_however_thin_the_shapes(backend, mode, aspect):
    """Each pair is squeezed and turned as one. Its shapes range from nearly equal to unlike in form and size."""
    count = 3000
    first, nearness = random_quads(count, 0, 10).double(), 10 ** (-7 * torch.rand(count, 1, 1))
    second = first * (1 - nearness) + random_quads(count, 9, 10) * nearness * 10 ** torch.randn(count, 1, 1)
    second[::3] = first[::3] * nearness[::3] + second[::3, :1]
    angle = torch.rand(count).double() * 7
    turn = torch.stack([angle.cos(), angle.sin(), -angle.sin() / aspect, angle.cos() / aspect], 1).view(-1, 2, 2)
    a, b = backend.tensor(first @ turn), backend.tensor(second @ turn)
    expected = quad_iou(a.double(), b.double(), mode=mode, aligned=True)
    error = (quad_iou(a, b, mode=mode, aligned=True) - expected).abs().max()
    assert error < tolerance(backend, torch.float32)


def test_float32_loses_no_sliver_of_overlap(backend):
    a, b = backend.tensor(random_quads(150)), backend.tensor(random_quads(150))
    exact = quad_iou(a.double(), b.double())
    assert ((exact > 0) & (exact < 1e-6)).any()
    assert torch.equal(quad_iou(a, b) > 0, exact > 0)


def test_nms_settles_close_calls_in_float64(backend):
    pairs = backend.tensor(random_quads(1, 0) + torch.randn(30, 2, 4, 2))
    for pair, iou in zip(pairs, quad_iou(*pairs.double().unbind(1)[::-1], aligned=True).float(), strict=True):
        assert len(quad_nms(pair, backend.tensor([2, 1]), iou.item())) == 2
        assert len(quad_nms(pair, backend.tensor([2, 1]), iou.nextafter(iou * 0).item())) == 1


def test_crossed_corners_count_as_their_hull(backend):
    orders = [[0, 1, 3, 2], [0, 2, 1, 3], [1, 0, 2, 3], [3, 1, 2, 0]]
    assert quad_iou(backend.tensor(SQUARE)[orders, :], backend.tensor([SQUARE])).flatten().tolist() == [1] * 4


def test_upright_integers_give_the_rounded_ratio(backend, dtype):
    bounds = torch.randint(0, 3000, (2, 200, 2, 2)).sort(dim=2).values + torch.tensor([[0], [1]])
    sides = (bounds[:, :, 1].amin(0) - bounds[:, :, 0].amax(0)).clamp(min=0)
    shared, areas = sides.prod(1).double(), bounds.diff(dim=2).prod(-1).sum(0)[:, 0]
    quads = backend.tensor(bounds.flatten(2)[..., [0, 1, 2, 1, 2, 3, 0, 3]].unflatten(2, (4, 2)), dtype)
    assert torch.equal(quad_iou(*quads, aligned=True).cpu(), (shared / (areas - shared)).to(dtype))


@reported_cases("quad_iou")
def test_reported_cases(backend, dtype, case):
    value = quad_iou(backend.tensor(case["a"], dtype), backend.tensor(case["b"], dtype), aligned=True).item()
    assert value == (pytest.approx(case["expected"], abs=tolerance(backend, dtype)) if case["expected"] else 0)


@modes
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_invalid_quadrilaterals_spoil_only_their_own_results(backend, mode, bad):
    quads = backend.tensor([SQUARE] * 10)
    quads[0] = backend.tensor([[0, 0], [1, 1], [3, 3], [2, 2]])
    quads.view(10, 8)[2:].fill_diagonal_(bad)
    expected = torch.full((10, 10), math.nan)
    expected[:2, :2] = torch.tensor([[0, 0], [0, 1]])
    torch.testing.assert_close(quad_iou(quads, quads, mode=mode).cpu(), expected, equal_nan=True)
    assert quad_nms(quads, backend.tensor([1] * 10), 0).tolist() == list(range(10))


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 1])
def test_nms_is_the_greedy_result(backend, dtype, threshold):
    count = backend.size(2500, 60)
    quads = torch.cat([random_quads(count, 9 * math.sqrt(count)), to_corners(clustered_boxes(count, count // 20))])
    quads, scores = backend.tensor(quads.round(), dtype), torch.randint(50, (2 * count,))
    labels = torch.randint(2, (2 * count,))
    hits = (threshold < quad_iou(quads, quads).T).cpu() & (labels[:, None] == labels)
    keep = quad_nms(quads, scores.to(backend.device), threshold, labels=labels.to(backend.device))
    assert keep.tolist() == references.greedy(scores, hits)


@pytest.mark.parametrize("share", [1, 3, 7])
def test_nms_keeps_a_tie_with_the_threshold(backend, dtype, share):
    quads = backend.tensor([[[0, 0], [width, 0], [width, 3], [0, 3]] for width in (10, share)], dtype)
    assert quad_nms(quads, backend.tensor([2, 1]), share / 10).tolist() == [0, 1]
    assert quad_nms(quads, backend.tensor([2, 1]), share / 10 - 1e-6).tolist() == [0]


@pytest.mark.parametrize("kind", ["bridge", "plane", "ship", "storage-tank"])
def test_real_tiles_merge_into_the_published_detections(data, device, kind):
    quads, scores, images, names = read_tiles(data / f"dota/tiles/Task1_{kind}.txt")
    merged = io.read_labels(data / f"dota/merged/Task1_{kind}.txt", "dota")
    keep = quad_nms(torch.tensor(quads, device=device), scores, 0.1, labels=images).tolist()
    kept = sorted((names[images[i]], scores[i], *quads[i].round(3).flat) for i in keep)
    assert kept == sorted(
        (name, score, *quad.round(3).flat)
        for name, own in merged.items()
        for score, quad in zip(own.scores, own.quads, strict=True)
    )


@given(quad=grid_quads)
def test_points_in_quads_match_shapely(backend, quad):
    points = torch.cartesian_prod(*[torch.arange(-1, 10) / 2] * 2)
    region = shapely.make_valid(references.shapely_quad(quad), method="structure", keep_collapsed=False)
    held = points_in_quads(backend.tensor(points), backend.tensor([quad]))[:, 0]
    assert held.tolist() == shapely.intersects_xy(region, *points.T.numpy()).tolist()
