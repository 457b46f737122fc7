"""The rules that rroi_pool and rroi_align share."""

import math

import emulator
import pytest
import torch
from calls import run
from samples import random_rois

from rotated_ops import rroi_align, rroi_pool

pytestmark = pytest.mark.parametrize("pool", [rroi_pool, rroi_align])


def test_strided_features(pool, backend):
    features = torch.randn(4, 12, 22, 41, device=backend.device)
    packed = features.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
    rois = random_rois(5).to(backend.device)
    views = [features[::2, 1:, 2:, ::2], features.transpose(2, 3), features[:1, :1].expand(2, 20, -1, -1)]
    for view in [*views, packed[:, 1:9], packed[:, 4:], packed[:, :, 3:]]:
        assert torch.equal(pool(view, rois, 3), pool(view.contiguous(), rois, 3))


def test_rois_that_pool_to_nan_or_zero(pool, backend):
    broken = [[0, *(bad if i == k else 5 for i in range(5))] for k in range(5) for bad in (math.nan, math.inf)]
    broken += [[0, 5, 5, 2**20 + 1, 5, 0], [0, 5, 5, 5, 1e30, 1]]
    nothing = [[0, 5, 5, 0, 4, 0], [0, 5, 5, 4, -4, 1], [0, -50, 5, 8, 8, 1], [0, 1e30, -1e30, 8, 8, 1]]
    features = backend.tensor(torch.rand(1, 2, 10, 10) + 1).requires_grad_()
    pooled = pool(features, backend.tensor(broken + nothing), 2)
    assert pooled[: len(broken)].isnan().all()
    assert (pooled[len(broken) :] == 0).all()
    pooled.sum().backward()
    assert (features.grad == 0).all()


@pytest.mark.parametrize("index", [-1, 2, 0.5, math.nan, 1e30])
def test_a_batch_index_that_names_no_image(pool, backend, index):
    features = backend.tensor(torch.rand(2, 1, 8, 8)).requires_grad_()
    rois = backend.tensor([[1, 4, 4, 4, 4, 0], [index, 4, 4, 4, 4, 0]])
    if backend.runs_cuda_source:
        pooled = pool(features, rois, 2)
        assert pooled.isnan().flatten(1).all(1).tolist() == [False, True]
        pooled.sum().backward()
        assert features.grad.sum((1, 2, 3)).tolist() == pytest.approx([0, 4])
    else:
        with pytest.raises(IndexError, match=r"rois: .*\[0, 2\).* row 1"):
            pool(features, rois, 2)


@pytest.mark.parametrize("shape", [(0, 3, 4, 4), (1, 0, 4, 4), (1, 3, 0, 4)])
def test_empty_features(pool, backend, shape):
    features = backend.tensor(torch.ones(shape)).requires_grad_()
    pooled = pool(features, backend.tensor(random_rois(2 * shape[0], images=1)), 2)
    assert torch.equal(pooled.cpu(), torch.zeros(2 * shape[0], shape[1], 2, 2))
    pooled.sum().backward()
    assert features.grad.shape == shape


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_16_bit_gradients_add_up_in_float32(pool, backend, dtype):
    features = backend.tensor(torch.ones(1, 1, 1, 1), dtype).requires_grad_()
    pool(features, backend.tensor([[0, 0.5, 0.5, 1, 1, 0]]), 64).sum().backward()
    assert features.grad.item() == 4096


def test_rois_are_not_rounded_to_half(pool, backend):
    features = backend.tensor(torch.arange(5000) % 7, torch.float16).reshape(1, 1, 1, -1)
    assert pool(features, backend.tensor([[0, 4099.5, 0.5, 1, 1, 0]]), 1).item() == 4099 % 7


@pytest.mark.parametrize("quarters", range(-3, 4))
def test_quarter_turns_rotate_the_result(pool, backend, dtype, quarters):
    features = backend.tensor(torch.randn(1, 2, 6, 6))
    pooled = pool(features, backend.tensor([[0, 3, 3, 6, 6, quarters * math.pi / 2]], dtype), 6)
    assert torch.equal(pooled, features.rot90(quarters, (2, 3)))


def test_gradcheck(pool, device):
    features = torch.randn(2, 2, 7, 7, dtype=torch.float64, device=device, requires_grad=True)
    rois = random_rois(4, field=7, sides=(2, 7)).to(device)
    assert torch.autograd.gradcheck(lambda x: pool(x, rois, 2), features, check_batched_grad=False)


def test_rois_as_a_list_for_each_image(pool, device):
    features, rois = torch.randn(3, 2, 20, 20, device=device), random_rois(5).to(device)
    rois[:, 0] = torch.tensor([0, 0, 2, 2, 2])
    expected = pool(features, rois, 2)
    parts = [rois[:2, 1:], rois[:0, 1:], rois[2:, 1:]]
    for form in (parts, [part.cpu().numpy() for part in parts], [part.tolist() for part in parts], rois.tolist()):
        assert torch.equal(pool(features, form, 2), expected)


def test_the_emulated_kernels_need_each_barrier(pool):
    inputs = [torch.randn(2, 40, 6, 10), random_rois(6, field=8, sides=(2, 8))]
    assert emulator.surviving_faults(lambda: run(lambda x, rois: pool(x, rois, 4), inputs, True)) == []


def test_the_emulated_gradient_finds_rois_among_thousands(pool):
    """Most lie far off the map, so whole groups of them are passed over."""
    rois = random_rois(1100, field=9, sides=(0.1, 9))
    rois[torch.arange(1100) % 150 > 2, 1] += 500
    inputs = [torch.randn(2, 1, 9, 9), rois]
    assert not emulator.is_caught("", lambda: run(lambda x, rois: pool(x, rois, 1), inputs, True), seeds=[0])


@pytest.mark.parametrize("channels", [3, 20, 72])
def test_results_do_not_depend_on_the_threads(pool, set_threads, channels):
    inputs = [torch.randn(1, channels, 30, 30), random_rois(200, images=1)]
    results = []
    for threads in (1, 4):
        set_threads(threads)
        results.append(run(lambda x, rois: pool(x, rois, 5), inputs, True))
    torch.testing.assert_close(*results, rtol=0, atol=0)
