import copy
import math
import pickle

import pytest
import references
import torch
from samples import FEATURE_DTYPES, layouts, random_rois

from rotated_ops import rroi_pool
from rotated_ops.nn import RRoIPool

methods = pytest.mark.parametrize("method", ["cover", "paper"])


def assert_pools_like_reference(backend, features, rois, size, scale=1.0, method="cover", layout=torch.preserve_format):
    """Values and gradients must be equal. Gradients are small integers, so their sums are exact."""
    wide = features.double().detach().requires_grad_()
    expected = references.rroi_pool(wide, rois, size, scale, method)
    grad = torch.randint(-3, 4, expected.shape)
    (expected_grad,) = torch.autograd.grad(expected + 0 * wide.nan_to_num(0, 0, 0).sum(), wide, grad.double())

    features = features.to(backend.device, memory_format=layout).detach().requires_grad_()
    out = rroi_pool(features, rois.to(backend.device), size, scale, method=method)
    (input_grad,) = torch.autograd.grad(out, features, grad.to(out))
    assert out.dtype == input_grad.dtype == features.dtype
    assert torch.equal(out.cpu().double(), expected)
    assert torch.equal(input_grad.cpu(), expected_grad.to(features.dtype))
    assert torch.equal(rroi_pool(features.detach(), rois.to(backend.device), size, scale, method=method), out)
    return out, input_grad


@layouts
@methods
@pytest.mark.parametrize("dtype", FEATURE_DTYPES, ids=str)
def test_matches_the_reference(backend, dtype, method, layout):
    features = torch.randn(2, 3, 17, 23).to(dtype)
    rois = random_rois(8, field=45, sides=(2, 50))
    for result in assert_pools_like_reference(backend, features, rois, (3, 4), 0.5, method, layout):
        assert result.is_contiguous(memory_format=layout)


@layouts
@pytest.mark.parametrize("dtype", FEATURE_DTYPES, ids=str)
@pytest.mark.parametrize("channels", [1, 8, 16, 21, 160])
def test_channel_counts_around_the_register_widths(backend, dtype, channels, layout):
    features = torch.randn(2, channels, 13, 21).to(dtype)
    assert_pools_like_reference(backend, features, random_rois(4), (4, 5), layout=layout)


@layouts
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (7, 7), (8, 17)])
def test_huge_bins_and_many_bins(backend, size, layout):
    rois = torch.tensor([[0, 20, 19, 38, 33, 0.3], [0, 11, 30, 90, 70, -2.0]])
    assert_pools_like_reference(backend, torch.randn(1, 20, 40, 41), rois, size, layout=layout)


def test_huge_bins_of_algorithm_2(backend):
    rois = torch.tensor([[0, 10, 9, 38, 33, 0.3], [0, 11, 30, 70, 60, -2.0], [0, 3.2, 4.1, 60, 50, 0]])
    assert_pools_like_reference(backend, torch.randn(1, 1, 20, 23), rois, (1, 2), method="paper")


@methods
def test_nearly_upright_and_thin_rois(backend, method):
    angles = [k * math.pi / 2 + nudge for k in (0, 1) for nudge in (1e-12, -9e-7, 1.1e-6, 1e-3)]
    rois = [[0, 9.3, 8.1, 13.7, 9.9, angle] for angle in angles] + [[0, 9.3, 8.1, 40, h, 0.7] for h in (0.01, 0.6, 2.5)]
    rois = torch.tensor(rois, dtype=torch.float64)
    assert_pools_like_reference(backend, torch.randn(1, 1, 16, 18), rois, (2, 3), method=method)


@layouts
@methods
def test_the_gradient_goes_to_the_first_maximum(backend, method, layout):
    features = torch.randint(1, 3, (2, 16, 20, 20)).float()
    assert_pools_like_reference(backend, features, random_rois(2, sides=(8, 14)), (2, 2), method=method, layout=layout)


@methods
def test_an_upright_roi_with_whole_bins_is_max_pooling(backend, method):
    features = backend.tensor(torch.rand(1, 2, 12, 16))
    pooled = rroi_pool(features, backend.tensor([[0, 128, 80, 192, 96, 0]]), (3, 4), 1 / 16, method=method)
    assert torch.equal(pooled, torch.nn.functional.max_pool2d(features[..., 2:8, 2:14], (2, 3)))


def test_bins_are_half_open(backend):
    features = backend.tensor([[[[1, 2, 3, 9]]]])
    assert rroi_pool(features, backend.tensor([[0, 2, 0.5, 3, 1, 0]]), (1, 3)).flatten().tolist() == [1, 2, 3]


@layouts
@methods
@pytest.mark.parametrize("dtype", FEATURE_DTYPES, ids=str)
def test_nan_features_pool_to_nan(backend, dtype, method, layout):
    features = torch.rand(1, 16, 20, 20)
    features[0, 3, 0, 0] = features[0, 5, 10, 10] = features[0, 7, 19, 19] = math.nan
    features[0, 5, 19, 19] = features[0, 9, 4, 4] = math.inf
    features = features.to(backend.device, dtype, memory_format=layout)
    pooled = rroi_pool(features, backend.tensor([[0, 10, 10, 20, 20, 0]]), 1, method=method)
    torch.testing.assert_close(pooled, features.amax((2, 3), keepdim=True), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_16_bit_value_survives(backend, dtype):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).reshape(1, 64, 32, 32).to(backend.device)
    pooled = rroi_pool(values, backend.tensor([[0, 16, 16, 32, 32, 0]]), 32)
    torch.testing.assert_close(pooled, values, rtol=0, atol=0, equal_nan=True)


@methods
def test_the_largest_roi_costs_only_the_map(backend, method):
    features = backend.tensor(torch.rand(1, 1, 9, 9))
    features[0, 0, 3:6, 3:6] = 2
    rois = backend.tensor([[0, 4, 4, 2**20, 2**20, 0.1 * k] for k in range(20)])
    assert (rroi_pool(features, rois, 1, method=method) == 2).all()


@layouts
def test_gradients_add_up_in_the_order_of_the_rois(backend, layout):
    features = torch.randn(2, 3, 6, 6).to(backend.device, memory_format=layout).requires_grad_()
    rois, grad = backend.tensor(random_rois(30, field=6, sides=(2, 6))), backend.tensor(torch.randn(30, 3, 1, 1))
    expected = sum(
        torch.autograd.grad(rroi_pool(features, roi[None], 1), features, part[None])[0]
        for roi, part in zip(rois, grad, strict=True)
    )
    assert torch.equal(torch.autograd.grad(rroi_pool(features, rois, 1), features, grad)[0], expected)


def test_the_module(device):
    module = RRoIPool((2, 3), 0.5, method="paper")
    features, rois = torch.rand(2, 2, 12, 12, device=device), random_rois(4, sides=(12, 20)).to(device)
    for clone in (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert torch.equal(clone(features, rois), rroi_pool(features, rois, (2, 3), 0.5, method="paper"))
    assert repr(module) == "RRoIPool(output_size=(2, 3), spatial_scale=0.5, method='paper')"


def test_algorithm_2_also_pools_broken_rois_to_nan(backend):
    rois = backend.tensor(
        [[0, 5, math.nan, 4, 4, 0], [0, 5, 5, 1e30, 4, 0], [0, 1e30, 5, 90, 90, 1], [0, 5, 5, -4, 4, 0]]
    )
    pooled = rroi_pool(backend.tensor(torch.ones(1, 1, 9, 9)), rois, 1, method="paper").flatten()
    torch.testing.assert_close(pooled, backend.tensor([math.nan, math.nan, 0, 0]), equal_nan=True)


@pytest.mark.parametrize("channels", [1, 8])
def test_a_centre_on_an_edge_belongs_to_the_later_side(backend, channels):
    """Also where a bin's width, here 5/3 and 2/3, has no exact binary form."""
    cells = backend.tensor(torch.arange(16).expand(1, channels, 1, -1))
    assert rroi_pool(cells, backend.tensor([[0, 5.5, 0.5, 10, 1, 0]]), (1, 6))[0, -1, 0].tolist() == [1, 3, 4, 6, 8, 9]
    pooled = rroi_pool(cells, backend.tensor([[0, 5, 0.5, 6, 1, 0]]), (1, 9))
    assert pooled[0, -1, 0].tolist() == [2, 3, 3, 4, 5, 5, 6, 7, 7]


def test_the_backward_operator_checks_its_arguments(backend):
    backward, rois = torch.ops.rotated_ops.rroi_pool_backward, backend.tensor([[0, 4, 4, 8, 8, 0]])
    argmax = backend.tensor([64, -2, 2**31 - 1, 63], torch.int32).reshape(1, 1, 2, 2)
    options = (1, 1, 8, 8), 1.0, False
    assert backward(torch.ones_like(argmax).float(), argmax, rois, *options).sum() == 1  # only one cell is on the map
    with pytest.raises(ValueError, match="grad: expected shape"):
        backward(argmax.float(), argmax, rois[:0], *options)
    with pytest.raises(ValueError, match="argmax: expected shape"):
        backward(argmax.float(), argmax.byte(), rois, *options)
