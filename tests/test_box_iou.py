import math

import pytest
import references
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_pairs, random_boxes, reported_cases

from rotated_ops import box_iou

MODES = ["iou", "iof", "ios"]
INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("dtype", "max_aspect", "tolerance"),
    [(torch.float32, 50, 5e-6), (torch.float32, 1000, 1e-4), (torch.float64, 1000, 1e-11)],
    ids=["float32", "float32-thin", "float64"],
)
@given(drawn=st.data())
def test_hard_pairs_match_shapely(backend, dtype, max_aspect, tolerance, drawn):
    pairs = backend.tensor(drawn.draw(st.lists(box_pairs(max_aspect), min_size=1, max_size=6)), dtype)
    first, second = torch.cat([pairs, pairs.flip(1)]).unbind(1)
    for a, b, iou in zip(first.tolist(), second.tolist(), box_iou(first, second, aligned=True).tolist(), strict=True):
        assert 0 <= iou <= 1
        # Where shapely disagrees, fractions settle it.
        if abs(iou - references.shapely_iou(a, b)) > tolerance:
            assert abs(iou - references.algorithm_1(a, b)) <= tolerance


@pytest.mark.parametrize("mode", MODES)
def test_matches_algorithm_1(backend, dtype, mode):
    a, b = (backend.tensor(random_boxes(count, field=40), dtype) for count in (6, 9))
    expected = backend.tensor([[references.algorithm_1(p, q, mode) for q in b.tolist()] for p in a.tolist()], dtype)
    assert (expected > 0).sum() > 20
    tolerance = 5e-6 if dtype == torch.float32 else 1e-11
    torch.testing.assert_close(box_iou(a, b, mode=mode), expected, rtol=0, atol=tolerance)


@reported_cases("iou")
def test_reported_case(backend, dtype, case):
    pair = backend.tensor([case["a"], case["b"]], dtype)
    tolerance = 0 if case["expected"] in (0, 1) else 5e-6 if dtype == torch.float32 else 1e-11
    for iou in box_iou(pair, pair.flip(0), aligned=True).tolist():
        assert iou >= 0
        assert iou == pytest.approx(case["expected"], rel=0, abs=tolerance)


@pytest.mark.parametrize("mode", MODES)
def test_equal_boxes_give_exactly_one(backend, dtype, mode):
    boxes = random_boxes(2000)
    boxes[1000:, 2:4] = 10 ** (torch.rand(1000, 2) * 82 - 44)
    boxes[::3, 4] *= 1e20
    boxes = backend.tensor(boxes, dtype)
    assert (box_iou(boxes, boxes, mode=mode, aligned=True) == 1).all()


def test_separated_boxes_give_exactly_zero(backend, dtype):
    a = random_boxes(2000).double()
    b = random_boxes(2000).double()
    turn = b[:, 4] - a[:, 4]
    distance = (a[:, 2] + b[:, 2] * turn.cos().abs() + b[:, 3] * turn.sin().abs()) / 2 + 1e-3
    b[:, 0], b[:, 1] = a[:, 0] + distance * a[:, 4].cos(), a[:, 1] + distance * a[:, 4].sin()
    a, b = backend.tensor(a, dtype), backend.tensor(b, dtype)
    assert (box_iou(torch.cat([a, b]), torch.cat([b, a]), aligned=True) == 0).all()


@pytest.mark.parametrize("limit", [12, 30_000])
@pytest.mark.parametrize("quarters", range(-3, 4))
def test_upright_integer_boxes_give_the_rounded_ratio(backend, dtype, limit, quarters):
    starts, sides = torch.randint(limit, (2, 1000, 2)).double(), torch.randint(1, limit, (2, 1000, 2)).double()
    shared = ((starts + sides).amin(0) - starts.amax(0)).clamp(min=0).prod(-1)
    expected = shared / (sides.prod(-1).sum(0) - shared)
    a, b = torch.cat([starts + sides / 2, sides, torch.zeros(2, 1000, 1)], dim=-1)
    b[:, 4] = quarters * math.pi / 2
    if quarters % 2:
        b[:, 2:4] = b[:, [3, 2]]
    a, b = backend.tensor(a, dtype), backend.tensor(b, dtype)
    for pair in ((a, b), (b, a)):
        assert torch.equal(box_iou(*pair, aligned=True), backend.tensor(expected, dtype))


def test_a_small_box_lies_wholly_in_a_huge_one(backend, dtype):
    small = backend.tensor(random_boxes(200, sides=(1e-6, 1e-3)), dtype)
    huge = backend.tensor([[300, -200, 1e6, 2e6, 0.4], [0, 0, 1e30, 1e30, 0]], dtype)
    assert (box_iou(small, huge, mode="iof") == 1).all()
    assert (box_iou(small, huge, mode="ios") == 1).all()
    assert (box_iou(huge, small, mode="ios") == 1).all()
    assert (box_iou(huge, small, mode="iof") < 5e-6).all()


@pytest.mark.parametrize("field", [30, 200, 3000])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 70), (70, 1), (7, 15), (17, 16), (33, 31), (65, 129), (130, 5), (3, 1030), (1100, 3)]
)
def test_a_matrix_has_the_bits_of_its_aligned_pairs(backend, dtype, shape, field):
    a, b = (backend.tensor(random_boxes(2, count, field=field), dtype) for count in shape)
    expected = box_iou(a[:, :, None], b[:, None], mode="iof", aligned=True)
    assert torch.equal(box_iou(a, b, mode="iof"), expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_matrix_large_enough_to_index_its_columns(backend, dtype, mode):
    a, b = (random_boxes(backend.size(count, 40), field=900) for count in (500, 1400))
    a[-30:-10, :2], b[:9, :2] = 50, 50  # a crowd
    a[-7, 2], b[3, 2], b[20, 0], a[-2, 4], b[30, 3], b[31, 1] = 1e4, 1e4, NAN, INF, 0, 1e30
    a, b = backend.tensor(a, dtype), backend.tensor(b, dtype)
    expected = box_iou(a[:, None], b, mode=mode, aligned=True)
    torch.testing.assert_close(box_iou(a, b, mode=mode), expected, rtol=0, atol=0, equal_nan=True)


def test_leading_dimensions_broadcast(backend):
    a, b = backend.tensor(random_boxes(2, 1, 4)), backend.tensor(random_boxes(3, 6))
    result = box_iou(a, b)
    assert result.shape == (2, 3, 4, 6)
    assert torch.equal(result[1, 2], box_iou(a[1, 0], b[2]))
    assert torch.equal(box_iou(a[0, 0], b)[1], box_iou(a[0, 0], b[1]))
    assert box_iou(a[0, 0, 0], a[0, 0, 0], aligned=True).tolist() == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("copies", [1, 20])
def test_empty_boxes_give_zero_and_broken_ones_nan(backend, dtype, mode, copies):
    good = [[5, 5, 4, 3, 0.3], [5, 5, 4, 3, 0], [900, 900, 4, 3, 1]]
    empty = [[5, 5, 0, 3, 0.3], [5, 5, 4, -3, 0], [5, 5, -4, -3, 0.3], [5, 5, 0, 0, 0]]
    broken = [[bad if i == k else 5 for i in range(5)] for k in range(5) for bad in (NAN, INF, -INF)]
    boxes = backend.tensor((good + empty + broken) * copies, dtype)
    expected = backend.tensor(torch.full((22, 22), NAN), dtype)
    expected[:7, :7] = 0
    expected[:3, :3] = box_iou(boxes[:3], boxes[:3], mode=mode)
    assert expected[:3, :3].isfinite().all()
    result = box_iou(boxes, boxes, mode=mode)
    torch.testing.assert_close(result, expected.repeat(copies, copies), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("mode", MODES)
def test_any_finite_boxes_give_a_ratio(backend, dtype, mode):
    info = torch.finfo(dtype)
    values = torch.tensor([0, info.tiny * info.eps, info.tiny, 1e-20, 0.7, 3, 1e6, 1e30, info.max], dtype=dtype)
    boxes = values[torch.randint(len(values), (150, 5))]
    boxes[:, [0, 1, 4]] *= torch.randint(2, (150, 3)) * 2 - 1
    result = box_iou(backend.tensor(boxes, dtype), backend.tensor(boxes, dtype), mode=mode)
    assert ((result >= 0) & (result <= 1)).all()


@pytest.mark.parametrize("angle", [100.5, 1e4, 1.4e6, 1.6e6, 1e12, 3e38])
def test_angles_of_many_turns(backend, dtype, angle):
    a, b = backend.tensor([[0, 0, 20, 3, angle], [1, 0, 15, 5, 0.5]], dtype)
    expected = references.algorithm_1(a.tolist(), b.tolist())
    assert box_iou(a, b, aligned=True).item() == pytest.approx(expected, abs=10 * torch.finfo(dtype).eps)


@pytest.mark.parametrize(("aspect", "tolerance"), [(50, 5e-6), (1000, 1e-4)])
def test_taking_half_turns_as_exact_stays_within_tolerance(backend, aspect, tolerance):
    a, b = backend.tensor([[0, 0, aspect, 1, math.pi], [0, 0, aspect, 1, -math.pi]])
    assert box_iou(a, b, aligned=True).item() == pytest.approx(
        references.algorithm_1(a.tolist(), b.tolist()), abs=tolerance
    )


@pytest.mark.parametrize("scene", ["even", "outliers", "one line", "odd values", "huge"])
def test_the_index_of_columns_misses_no_pair(backend, dtype, scene):
    a, b = (random_boxes(count, field=900).to(dtype) for count in (50, backend.size(1100, 130)))
    for boxes in (a, b):
        if scene == "outliers":
            boxes[::8, :2] *= 1e6
        elif scene == "one line":
            boxes[:, 0] = 1e12
        elif scene == "odd values":
            boxes[0::16, 0], boxes[1::16, 2], boxes[2::16, 3], boxes[3::16, 2] = math.nan, 0, math.inf, 1e5
        elif scene == "huge":
            boxes[:, :2] -= 450
            boxes[:, :4] *= torch.finfo(dtype).max / 500
    a, b = a.to(backend.device), b.to(backend.device)
    torch.testing.assert_close(box_iou(a, b), box_iou(a[:, None], b, aligned=True), rtol=0, atol=0, equal_nan=True)
