import math
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image

from rotated_ops import draw_boxes

BOX = [[20, 15, 20, 10, 0]]


def outline():
    mask = np.zeros((30, 40), dtype=bool)
    mask[[10, 20], 10:31] = mask[10:21, [10, 30]] = True
    return mask


@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize(("dtype", "grey", "white"), [("uint8", 9, 255), ("uint16", 999, 65535), ("float32", 0.123, 1)])
def test_arrays_and_tensors(device, channels, dtype, grey, white):
    image = np.full((30, 40, *channels), grey, dtype=dtype)
    expected = np.full((30, 40, max((3, *channels))), grey, dtype=dtype)
    expected[outline()] = [white, 0, 0, white][: expected.shape[2]]
    np.testing.assert_array_equal(draw_boxes(image, BOX, colors="red", width=1), expected, strict=True)

    tensor = torch.from_numpy(np.moveaxis(image, -1, 0) if channels else image).to(device)
    drawn = draw_boxes(tensor, torch.tensor(BOX, device=device), colors=(255, 0, 0), width=1)
    assert drawn.device == tensor.device
    np.testing.assert_array_equal(drawn.permute(1, 2, 0).cpu().numpy(), expected, strict=True)
    assert (image == image.flat[0]).all()


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16", "F"])
def test_pillow_images(mode):
    drawn = draw_boxes(Image.new(mode, (40, 30)), BOX, colors="#0000ff", width=1)
    np.testing.assert_array_equal(np.asarray(drawn)[..., 2], outline() * 255)


def test_positive_angles_turn_clockwise_on_screen():
    drawn = draw_boxes(np.zeros((40, 40), np.uint8), [[20, 20, 40, 1, math.pi / 4]]).any(-1)
    assert drawn[30, 30]
    assert not drawn[10, 30]


def test_each_box_has_its_colour_and_label():
    boxes = [[20, 30, 20, 10, 0], [60, 30, 20, 10, 0], [100, 30, 20, 10, 0]]
    drawn = draw_boxes(np.zeros((40, 120), np.uint8), boxes, ["a", "<b>\né", 7], colors=["red", (0, 255, 0), "blue"])
    for index, third in enumerate(np.split(drawn, 3, axis=1)):
        assert third[:22].any((0, 1)).tolist() == third[22:].any((0, 1)).tolist() == [c == index for c in range(3)]


def test_huge_and_broken_boxes():
    boxes = [[20, 15, 1e12, 10, 0], [1e30, 0, 5, 5, 1], [20, 15, 1e30, 1e30, 1], [math.nan, 0, 5, 5, 0]]
    drawn = draw_boxes(np.zeros((30, 40), np.uint8), boxes, width=1).any(-1)
    assert drawn[[10, 20]].all()
    assert drawn.sum() == 80


def test_no_boxes():
    image = torch.rand(3, 5, 5)
    assert torch.equal(draw_boxes(image, []), image)


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (torch.zeros(30, 40, 3), {}, ValueError, "image: expected shape"),
        (np.zeros((3, 30, 40)), {}, ValueError, "image: expected shape"),
        (np.zeros((30, 40), int), {}, TypeError, "image: expected uint8"),
        ("photo.png", {}, TypeError, "image: expected a tensor"),
        (np.zeros((30, 40)), {"labels": ["a", "b"]}, ValueError, "labels: expected one for each"),
        (np.zeros((30, 40)), {"colors": ["red", "blue"]}, ValueError, "colors: expected one for each"),
        (np.zeros((30, 40)), {"width": 0}, ValueError, "width: expected at least 1"),
    ],
)
def test_bad_arguments(image, options, error, message):
    with pytest.raises(error, match=message):
        draw_boxes(image, BOX, **options)


def test_a_font_draws_letters_that_the_default_lacks():
    def drawn(text, **options):
        return draw_boxes(np.zeros((30, 40), np.uint8), [[20, 25, 30, 6, 0]], [text], font_size=16, **options)

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    assert np.array_equal(drawn("Ж"), drawn("Я"))  # both are the same square
    assert not np.array_equal(drawn("Ж", font=font), drawn("Я", font=str(font)))
    with pytest.raises(ValueError, match=r"^font: expected .* missing\.ttf"):
        drawn("a", font="missing.ttf")
