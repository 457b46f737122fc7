import math

import emulator
import pytest
import references
import torch
from samples import FEATURE_DTYPES, layouts, random_rois

from rotated_ops import multiscale_rroi_align, rroi_align
from rotated_ops.nn import RRoIAlign


def assert_aligns_like_reference(backend, features, rois, size, scale=1.0, ratio=0, layout=torch.contiguous_format):
    """Results may differ by one rounding to their own dtype, after sums in at least float32."""
    wide = features.double().detach().requires_grad_()
    expected = references.rroi_align(wide, rois, size, scale, ratio)
    grad = torch.randn(expected.shape).to(features.dtype)
    (expected_grad,) = torch.autograd.grad(expected, wide, grad.double())
    tolerance = {"rtol": torch.finfo(features.dtype).eps, "atol": 1e-13 if features.dtype == torch.float64 else 3e-6}

    features = features.to(backend.device, memory_format=layout).detach().requires_grad_()
    out = rroi_align(features, rois.to(backend.device), size, scale, ratio)
    assert out.is_contiguous(memory_format=layout)
    torch.testing.assert_close(out.cpu().double(), expected, **tolerance)
    for grad_layout in (torch.contiguous_format, torch.channels_last):
        (input_grad,) = torch.autograd.grad(out, features, grad.to(out, memory_format=grad_layout), retain_graph=True)
        assert out.dtype == input_grad.dtype == features.dtype
        assert input_grad.is_contiguous(memory_format=layout)
        torch.testing.assert_close(input_grad.cpu().double(), expected_grad, **tolerance)


@layouts
@pytest.mark.parametrize("ratio", [0, 1, 2, 3])
@pytest.mark.parametrize("dtype", FEATURE_DTYPES, ids=str)
def test_matches_the_reference(backend, dtype, ratio, layout):
    features, rois = torch.randn(2, 3, 11, 14).to(dtype), random_rois(5, field=28, sides=(1, 30))
    assert_aligns_like_reference(backend, features, rois, (2, 3), 0.5, ratio, layout)


@layouts
@pytest.mark.parametrize("dtype", FEATURE_DTYPES, ids=str)
@pytest.mark.parametrize(("channels", "count"), [(1, 6), (8, 1), (16, 8), (21, 8), (21, 1), (168, 8), (300, 2)])
def test_channel_counts_with_few_and_many_rois(backend, dtype, channels, count, layout):
    features = torch.randn(2, channels, 9, 17).to(dtype)
    assert_aligns_like_reference(backend, features, random_rois(count, field=9), (4, 5), ratio=1, layout=layout)


@layouts
@pytest.mark.parametrize(("size", "ratio"), [((1, 1), 0), ((1, 2), 9), ((3, 3), 0), ((8, 17), 1)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_huge_bins_and_many_bins(backend, dtype, size, ratio, layout):
    rois = torch.tensor([[0, 10, 9, 22, 19, 0.3], [0, 4, 15, 41, 29, -2.0]])
    assert_aligns_like_reference(backend, torch.randn(1, 160, 20, 21).to(dtype), rois, size, ratio=ratio, layout=layout)


@layouts
def test_gradients_over_several_tiles_and_blocks_of_channels(backend, layout):
    assert_aligns_like_reference(backend, torch.randn(2, 5, 18, 12), random_rois(7), (2, 2), layout=layout)
    assert_aligns_like_reference(backend, torch.randn(2, 260, 9, 5), random_rois(2, field=5), (9, 8), 1, 1, layout)


def test_gradients_repeat_bit_for_bit(device):
    features, rois = torch.randn(2, 64, 20, 20, device=device, requires_grad=True), random_rois(500).to(device)
    grad = torch.randn(500, 64, 7, 7, device=device)
    first, *others = (torch.autograd.grad(rroi_align(features, rois, 7), features, grad)[0] for _ in range(3))
    assert all(torch.equal(first, other) for other in others)


def test_the_largest_roi_costs_only_the_map(backend):
    rois = backend.tensor([[0, 4, 4, 2**20, 2**20, 0.1 * k] for k in range(1, 16)], torch.float64)
    pooled = rroi_align(backend.tensor(torch.ones(1, 1, 29, 29), torch.float64), rois, 1)
    # Samples are a cell apart, and those within a window of 30 x 30 read 1.
    assert (pooled.flatten() * 2**40).tolist() == pytest.approx([900] * 15, rel=0.02)


def test_nan_features_reach_only_the_bins_that_read_them(backend):
    features = backend.tensor(torch.ones(1, 1, 4, 12))
    features[0, 0, 1, 1] = math.nan
    assert rroi_align(features, backend.tensor([[0, 6, 2, 12, 4, 0]]), (1, 3)).isnan().flatten().tolist() == [1, 0, 0]


def test_the_number_of_samples_is_rounded_in_the_precision_of_the_rois(backend):
    features, rois = backend.tensor(torch.randn(1, 1, 9, 9)), backend.tensor([[0, 44, 43, 30, 30, 0.4]])
    assert torch.equal(rroi_align(features, rois, 3, 0.1, 0), rroi_align(features, rois, 3, 0.1, 1))


def test_torchvisions_ratio_of_minus_one_is_adaptive():
    features, rois = torch.randn(2, 1, 20, 20), random_rois(4)
    assert torch.equal(rroi_align(features, rois, 2, 1.0, -1), rroi_align(features, rois, 2, 1.0, 0))
    with pytest.raises(ValueError, match="sampling_ratio: expected at least -1"):
        rroi_align(features, rois, 2, 1.0, -2)


@layouts
def test_orientations_shift_each_run_of_channels_by_the_angle(device, layout):
    features = torch.randn(2, 12, 20, 20, dtype=torch.float64).to(device, memory_format=layout).requires_grad_()
    rois = random_rois(6).double().to(device)
    rois[:, 5] = torch.tensor([0, 0.4, -0.4, math.pi / 2, 9, -20])
    expected = []
    for runs, angle in zip(rroi_align(features, rois, (2, 3)).unflatten(1, (3, 4)), rois[:, 5].tolist(), strict=True):
        whole, share = divmod(angle * 4 / math.tau, 1)
        expected.append((1 - share) * runs.roll(int(whole), 1) + share * runs.roll(int(whole) - 1, 1))
    expected, pooled = torch.stack(expected).flatten(1, 2), RRoIAlign((2, 3), orientations=4)(features, rois)
    torch.testing.assert_close(pooled, expected)
    assert pooled.is_contiguous(memory_format=layout)
    grad = torch.randn_like(pooled)
    torch.testing.assert_close(*(torch.autograd.grad(out, features, grad) for out in (pooled, expected)))
    assert torch.equal(multiscale_rroi_align([features], rois, (2, 3), [1], orientations=4), pooled)
    with pytest.raises(ValueError, match="orientations: expected a divisor of the 12 channels"):
        rroi_align(features, rois, 2, orientations=8)


@layouts
def test_a_pyramid_pools_each_roi_from_its_level(backend, layout):
    sizes_and_levels = [(3, 0), (111.9, 0), (112, 1), (223, 1), (224, 2), (447, 2), (448, 3), (2000, 3), (0, 0)]
    rois = backend.tensor([[i % 2, 60, 70, size * 2, size / 2, i] for i, (size, _) in enumerate(sizes_and_levels)])
    scales, levels = (1 / 4, 1 / 8, 1 / 16, 1 / 32), [level for _, level in sizes_and_levels]
    maps = [torch.randn(2, 8, n, n).to(backend.device, memory_format=layout).requires_grad_() for n in (32, 16, 8, 4)]
    pooled = multiscale_rroi_align(maps, rois, 3, scales, 2)
    expected = torch.cat([rroi_align(maps[k], roi[None], 3, scales[k], 2) for roi, k in zip(rois, levels, strict=True)])
    assert torch.equal(pooled, expected)
    assert pooled.is_contiguous(memory_format=layout)
    grad = torch.randn_like(expected)
    torch.testing.assert_close(torch.autograd.grad(pooled, maps, grad), torch.autograd.grad(expected, maps, grad))


def test_a_pyramid_pools_broken_rois_to_nan(backend):
    rois = backend.tensor(
        [[0, 5, 5, w, h, 0] for w, h in [(math.nan, 4), (math.inf, 4), (-math.inf, 4), (math.inf, 0)]]
    )
    frozen, trained = backend.tensor(torch.ones(1, 1, 8, 8)), backend.tensor(torch.ones(1, 1, 4, 4)).requires_grad_()
    pooled = multiscale_rroi_align([frozen, trained], rois, 2, (1, 0.5))
    assert pooled.isnan().all()
    assert not torch.autograd.grad(pooled.sum(), trained)[0].any()


@layouts
def test_the_emulated_launches_do_not_grow_with_the_pyramid(layout):
    maps = [torch.randn(2, 8, n, n).to(memory_format=layout).requires_grad_() for n in (9, 5, 3, 2)]
    with emulator.interleaved() as report:
        pooled = multiscale_rroi_align(maps, random_rois(8, sides=(2, 30)), 2, (1 / 2, 1 / 4, 1 / 8, 1 / 16), 1)
        pooled.sum().backward()
    # Each direction frames the RoIs and runs one kernel. NCHW maps are turned first.
    assert report.launches == 4 + (layout == torch.contiguous_format)


def test_a_pyramid_has_at_most_16_maps():
    maps, scales = [torch.ones(1, 1, 2, 2)] * 17, [0.9**k for k in range(17)]
    assert multiscale_rroi_align(maps[:16], [[0, 1, 1, 2, 2, 0]], 1, scales[:16]).item() == 1
    with pytest.raises(ValueError, match="features: expected at most 16 maps"):
        multiscale_rroi_align(maps, [[0, 1, 1, 2, 2, 0]], 1, scales)


def test_samples_far_from_the_origin_keep_their_precision(backend):
    ramp = backend.tensor(torch.arange(100_000) % 8).reshape(1, 1, 1, -1)
    pooled = rroi_align(ramp, backend.tensor([[0, 96_004, 0.5, 5, 1, 0]]), (1, 7), 1, 1)
    torch.testing.assert_close(pooled.flatten().cpu(), 3.5 + (torch.arange(7) - 3) * 5 / 7, rtol=0, atol=1e-6)


def test_an_angle_of_whole_steps_only_shifts_the_channels(dtype):
    features, steps = torch.arange(8.0).reshape(1, 8, 1, 1), range(-6, 7)
    rois = torch.tensor([[0, 0.5, 0.5, 1, 1, k * math.pi / 4] for k in steps], dtype=dtype)
    expected = torch.cat([features.roll(k, 1) for k in steps])
    assert torch.equal(rroi_align(features, rois, 1, orientations=8), expected)
