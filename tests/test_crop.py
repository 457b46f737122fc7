import math

import numpy as np
import pytest
import torch
from samples import FEATURE_DTYPES, random_boxes

from rotated_ops import crop, rroi_align, to_corners


@pytest.mark.parametrize("dtype", [*FEATURE_DTYPES, torch.uint8], ids=str)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_box_is_cropped_as_rroi_align_pools_it(backend, dtype, channels):
    image = backend.tensor(torch.rand(channels, 30, 40) * 255).to(dtype)
    boxes = backend.tensor(random_boxes(6, field=30), torch.float64)
    expected = rroi_align(image[None].double(), [boxes], (5, 7))
    rounding = 0.5001 if dtype == torch.uint8 else 255 * max(4 * torch.finfo(dtype).eps, 1e-13)
    crops = crop(image, boxes, 5, 7)
    assert crops.dtype == dtype
    torch.testing.assert_close(crops.double(), expected, rtol=0, atol=rounding)


def test_a_quadrilateral_is_seen_in_perspective(backend):
    """On an image that holds its own coordinates, a crop shows where each pixel was sampled."""
    image = backend.tensor(np.mgrid[:40, :50][::-1] + 0.5, torch.float64)
    homography = np.array([[30, 6, 8], [-4, 20, 9], [0.4, 0.2, 1]])

    def project(u, v):
        x, y, w = np.tensordot(homography, np.stack([u, v, np.ones_like(u)]), 1)
        return np.stack([x / w, y / w])

    quad = project(np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])).T
    v, u = (np.mgrid[:32, :32] + 0.5) / 32
    for corners in (quad, quad[[0, 3, 2, 1]]):
        np.testing.assert_allclose(crop(image, corners[None], 32, 32)[0].cpu(), project(u, v), atol=1e-10)


def test_a_concave_quadrilateral_stays_within_its_corners(backend):
    image = backend.tensor(np.mgrid[:40, :40] + 0.5)
    crops = crop(
        image, [[[5, 5], [30, 5], [10, 10], [5, 30]], [[5, 5], [30, 30], [30, 5], [5, 30]], [[9, 9]] * 4], 8, 8
    )
    assert 5 <= crops.min() <= crops.max() <= 30


def test_each_crop_keeps_its_aspect_ratio(backend):
    image = backend.tensor(torch.rand(2, 30, 40) + 1)
    boxes = backend.tensor([[20, 15, 30, 6, 0.3], [20, 15, 8, 8, 2], [20, 15, 0.1, 9, 0], [20, 15, 30, 1e-6, 0]])
    crops, widths = crop(image, boxes, 4)
    assert widths.tolist() == [20, 4, 1, 400]
    assert crops.shape == (4, 2, 4, 400)
    for padded, box, width in zip(crops, boxes, widths.tolist(), strict=True):
        assert torch.equal(padded[..., :width], crop(image, box[None], 4, width)[0])
        assert not padded[..., width:].any()
    assert torch.equal(crop(image, to_corners(boxes[:3]), 4)[0], crops[:3, ..., :20])


def test_empty_broken_and_huge_regions(backend):
    boxes = backend.tensor(
        [[5, 5, -4, -4, 0], [5, 5, 0, 4, 0], [5, 5, 1e30, 1e30, 1], [5, math.nan, 4, 4, 0], [5, 5, math.inf, 4, 0]]
    )
    image = backend.tensor(torch.ones(1, 9, 9))
    expected = backend.tensor([0, 0, 0, math.nan, math.nan])
    torch.testing.assert_close(crop(image, boxes, 1, 1).flatten(), expected, equal_nan=True)
    assert not crop(image.byte(), boxes, 2)[0].any()


@pytest.mark.parametrize("shape", [(12, 14), (12, 14, 3)])
def test_arrays_are_height_width_channels(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    crops, widths = crop(image, [[7, 5, 8, 4, 0]], 4)
    np.testing.assert_array_equal(crops, image[None, 3:7, 3:11], strict=True)
    assert widths.tolist() == [8]
    assert crop(image, [], 4)[0].shape == (0, 4, 0, *shape[2:])


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_interleaved_bytes_up_to_the_last_pixel(backend, channels):
    image = backend.tensor(torch.randint(256, (9, 21, channels)), torch.uint8).permute(2, 0, 1)
    boxes = backend.tensor([[10.5, 4.5, 21, 9, 0], [12, 6, 21, 9, 0.2]])
    crops = crop(image, boxes, 9, 21)
    assert torch.equal(crops[0], image)
    assert torch.equal(crops, crop(image.contiguous(), boxes, 9, 21))
    assert (crops - crop(image.double(), boxes, 9, 21)).abs().max() <= 0.5001


def test_an_empty_array_holds_no_regions():
    assert crop(np.zeros((9, 9, 3), np.uint8), np.array([]), 4, 6, readable=True).shape == (0, 4, 6, 3)


@pytest.mark.parametrize("shape", [(3, 20, 30), (1, 30, 20), (13, 20, 20), (64, 10, 20)])
def test_an_array_with_channels_first_is_refused(shape):
    with pytest.raises(ValueError, match=r"image: expected shape \(H, W, C\).* pass a tensor"):
        crop(np.zeros(shape, np.uint8), [[5, 5, 4, 4, 0]], 4)


def test_a_tensor_with_channels_last_is_refused():
    with pytest.raises(ValueError, match=r"image: expected shape \(C, H, W\).*permute"):
        crop(torch.zeros(20, 30, 3), [[5, 5, 4, 4, 0]], 4)


@pytest.mark.parametrize("lean", [0, 1e-6, -1e-6, 0.7, -0.7, -math.pi / 4])
@pytest.mark.parametrize(("w", "h"), [(24, 6), (10, 14), (10, 15.1), (6, 24)])
def test_readable_crops_do_not_depend_on_the_spelling(w, h, lean):
    image = torch.rand(2, 40, 40, dtype=torch.float64)
    spellings = torch.tensor(
        [[20, 20, *[(w, h), (h, w)][k % 2], lean + k * math.pi / 2] for k in range(-2, 3)], dtype=torch.float64
    )
    expected = crop(image, spellings[2:3], 24, 6).rot90(1, (2, 3)) if h > 15 else crop(image, spellings[2:3], 6, 24)
    for regions in (spellings, to_corners(spellings), to_corners(spellings).flip(1)):
        torch.testing.assert_close(crop(image, regions, 6, 24, readable=True), expected.expand(5, -1, -1, -1))
        assert crop(image, regions, 6, readable=True)[1].tolist() == [round(6 * (h / w if h > 15 else w / h))] * 5


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_bytes_inside_the_image_in_every_layout(backend, channels):
    """Rows that need no clamping take a quicker path, in runs of 128 pixels."""
    array = torch.randint(256, (40, 200, channels), dtype=torch.uint8).numpy()
    image = backend.tensor(array, torch.uint8).permute(2, 0, 1)
    boxes = torch.tensor([[100, 20, 150, 4, 0.1], [90, 20, 30, 9, -0.8], [100, 34, 180, 5, 0.05]])
    crops, widths = crop(image, boxes.to(backend.device), 4)
    assert torch.equal(crops, crop(image.contiguous(), boxes.to(backend.device), 4)[0])
    # float32 places a sample within 1e-4 of a pixel here, and neighbours differ by up to 255.
    assert (crops - crop(image.double(), boxes.to(backend.device), 4)[0]).abs().max() <= 0.5 + 255e-4
    assert widths.tolist() == [150, 13, 144]
    from_array = crop(array, boxes.numpy(), 4)[0]
    assert from_array.flags.c_contiguous
    assert np.abs(from_array - crops.permute(0, 2, 3, 1).cpu().numpy().astype(int)).max() <= (backend.name == "cuda")
