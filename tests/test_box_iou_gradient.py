import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_pairs, random_boxes

from rotated_ops import box_iou

modes = pytest.mark.parametrize("mode", ["iou", "iof", "ios"])


def gradients(a, b, upstream=None, **options):
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    result = box_iou(a, b, **options)
    return torch.autograd.grad(result, (a, b), torch.ones_like(result) if upstream is None else upstream)


@modes
@pytest.mark.parametrize(
    ("shapes", "aligned"),
    [(((3,), (4,)), False), (((2, 1, 2), (2, 2)), False), (((9,), (9,)), True), (((3, 1), (2,)), True)],
)
def test_gradcheck(backend, mode, shapes, aligned):
    boxes = [backend.tensor(random_boxes(*shape, field=20), torch.float64).requires_grad_() for shape in shapes]
    assert torch.autograd.gradcheck(partial(box_iou, mode=mode, aligned=aligned), boxes)


@modes
@pytest.mark.parametrize("turn", [0, math.pi / 2, math.pi])
def test_gradcheck_of_parallel_boxes(backend, mode, turn):
    a, b = backend.tensor(random_boxes(2, 6, field=20), torch.float64)
    a[:, 4], b[:, 4] = 0, turn
    assert torch.autograd.gradcheck(partial(box_iou, mode=mode, aligned=True), (a.requires_grad_(), b.requires_grad_()))


@pytest.mark.parametrize("shape", [(1, 70), (33, 17), (300, 3), (40, 65)])
def test_a_matrix_sums_the_gradients_of_its_pairs(backend, dtype, shape):
    a, b = (backend.tensor(random_boxes(2, count), dtype) for count in shape)
    upstream = backend.tensor(torch.randn(2, *shape) * (torch.rand(2, *shape) < 0.7), dtype)
    expected = gradients(a[:, :, None].double(), b[:, None].double(), upstream.double(), aligned=True)
    for actual, wide in zip(gradients(a, b, upstream), expected, strict=True):
        torch.testing.assert_close(actual, wide.reshape(actual.shape).to(dtype))


@modes
@given(pairs=st.lists(box_pairs(1000), min_size=1, max_size=8))
def test_hard_pairs_have_finite_gradients(backend, mode, pairs):
    for gradient in gradients(*backend.tensor(pairs).unbind(1), mode=mode, aligned=True):
        assert gradient.isfinite().all()


@modes
def test_equal_touching_apart_and_empty_boxes_have_no_gradient(backend, dtype, mode):
    others = [[5, 5, 4, 2, 0], [9, 5, 4, 2, 0], [9, 7, 4, 2, 0], [50, 5, 4, 2, 1], [5, 5, 0, 2, 1], [5, 5, -4, -2, 0]]
    boxes = backend.tensor(others, dtype)
    assert not torch.cat(gradients(boxes[:1], boxes, mode=mode)).any()
    assert not torch.cat(gradients(boxes, boxes, mode=mode, aligned=True)).any()


def test_coincident_edges_are_shared_equally(backend, dtype):
    """So the gradient is the mean of the two one-sided ones, as central differences give."""
    a, b = backend.tensor([[[0, 0, 4, 2, 0]], [[1, 0, 4, 2, 0]]], dtype)
    steps = 1e-7 * torch.eye(5, dtype=torch.float64, device=backend.device)
    expected = (box_iou(a + steps, b) - box_iou(a - steps, b)).T / 2e-7
    torch.testing.assert_close(gradients(a, b)[0], expected.to(dtype), rtol=0, atol=1e-6)


def test_a_broken_box_spoils_only_the_results_that_are_used(backend):
    a, b = backend.tensor(random_boxes(2, 3, field=10))
    b[2, 0] = math.nan
    by_a, by_b = gradients(a, b, backend.tensor([[1, 1, 0], [1, 1, 0], [1, 1, 1]]))
    assert torch.equal(by_a[:2], gradients(a[:2], b[:2])[0])
    assert torch.cat([by_a, by_b]).isnan().all(1).tolist() == [False, False, True] * 2


def test_gradients_have_the_dtype_of_their_boxes(device):
    a, b = random_boxes(2, 3, field=10).to(device)
    assert [gradient.dtype for gradient in gradients(a.half(), b.double())] == [torch.float16, torch.float64]
