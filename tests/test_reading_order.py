import math

import numpy as np
import pytest
import torch

from benchmarks.pages import render_page
from rotated_ops import from_xyxy, reading_order, rotate, to_xyxy


def assert_in_order(boxes, **options):
    """That the boxes, shuffled, are read as they are given."""
    boxes = torch.as_tensor(boxes, dtype=torch.float64)
    shuffle = torch.randperm(len(boxes))
    assert shuffle[reading_order(boxes[shuffle], **options)].tolist() == list(range(len(boxes)))


@pytest.mark.parametrize("kind", ["words", "ink", "letters", "squares", "list"])
@pytest.mark.parametrize("degrees", [0, 3, -30, 60, -70, 89, 91])
def test_a_skewed_page(kind, degrees):
    assert_in_order(render_page(kind, 1000 + degrees, columns=1, skew=math.radians(degrees)).boxes)


@pytest.mark.parametrize("angle", [math.pi, -math.pi / 2, 2.5])
def test_a_page_whose_angle_is_given(angle):
    assert_in_order(render_page("words", 1000, columns=1, skew=angle).boxes, angle=angle)


def test_upright_boxes_around_the_words_of_a_skewed_page():
    assert_in_order(from_xyxy(to_xyxy(render_page("words", 1001, columns=1, skew=0.04).boxes)))


@pytest.mark.parametrize("angle", [0, 0.2])
def test_a_receipt_is_read_row_by_row(angle):
    """Its column of narrow digits looks like a vertical line."""
    cells = [(60, 120), (250, 10), (400, 50)]
    boxes = [[x, 22 * row + (x % 7 - 3) / 2, w, 20, 0] for row in range(8) for x, w in cells]
    assert_in_order(rotate(boxes, angle, (0, 0)))


def test_a_banner_is_read_downwards_from_where_it_begins():
    banner = [[-60, 45 + 70 * i, 20, 66, 0.001] for i in range(3)]
    text = [[300, 22 + 30 * row, 600, 20, 0] for row in range(6)]
    assert_in_order([[300, -30, 500, 20, 0], *banner, *text])


def test_vertical_lines_are_read_from_the_right():
    assert_in_order([[-40 * line, 100 * word, 24, 92, (-1) ** line * 0.002] for line in range(4) for word in range(3)])


def test_rows_do_not_drift_down_between_two_close_columns():
    assert_in_order([[500 * (row % 2), 10 * row, 300, 24, 0] for row in range(20)])


def test_empty_and_broken_boxes_come_last(device):
    boxes = [[0, 0, 0, 8, 0], [0, 50, 30, 8, 0], [math.nan, 0, 30, 8, 0], [0, 20, 30, 8, 0], [0, 0, 30, 8, math.inf]]
    order = reading_order(torch.tensor(boxes, device=device))
    assert (order.tolist(), order.device.type) == ([3, 1, 0, 2, 4], device)
    assert reading_order(np.zeros((2, 5))).tolist() == [0, 1]


@pytest.mark.parametrize("angle", [math.nan, math.inf])
def test_a_bad_angle_is_named(angle):
    with pytest.raises(ValueError, match=r"^angle: expected"):
        reading_order([[0, 0, 4, 2, 0]], angle=angle)
