import math

import emulator
import numpy as np
import pytest
import torch
from calls import assert_equal
from samples import random_boxes, random_quads

from rotated_ops import box_iou, overlapping_pairs, quad_iou


def entries_above(matrix, threshold):
    rows, columns = (matrix > threshold).nonzero(as_tuple=True)
    return rows, columns, matrix[rows, columns]


@pytest.mark.parametrize(("mode", "threshold"), [("iou", 0), ("iof", 0.3), ("ios", 0.6)])
@pytest.mark.parametrize(("make", "matrix"), [(random_boxes, box_iou), (random_quads, quad_iou)])
def test_the_pairs_are_the_entries_of_the_matrix(backend, dtype, make, matrix, mode, threshold):
    many = backend.size(700, 70)
    for sizes in ((many, 9), (33, many), (1, 1)):
        a, b = (backend.tensor(make(size, field=150), dtype) for size in sizes)
        a[::7, 2:4], b[1::11, 0], b[2::13, 1] = 0, math.nan, math.inf
        expected = entries_above(matrix(a, b, mode=mode), threshold)
        assert_equal(tuple(overlapping_pairs(a, b, threshold, mode=mode)), expected)


def test_only_equal_labels_pair(backend):
    boxes = backend.tensor(random_boxes(backend.size(900, 90)))
    values = backend.tensor([0, 1, -1, 2**40, 2**40 + 1], torch.int64)
    own, other = values[torch.randint(5, (2, len(boxes)))]
    for labels in ((own, own), (own, other), (own, other.double())):
        expected = entries_above(box_iou(boxes, boxes) * (labels[0][:, None] == labels[1]), 0)
        assert_equal(tuple(overlapping_pairs(boxes, boxes, labels=labels)), expected)


def test_an_overlap_equal_to_the_threshold_is_left_out(backend, dtype):
    boxes = backend.tensor([[0, 0, 4, 2, 0], [1, 0, 4, 2, 0]], dtype)
    quads = backend.tensor([[[x, 0], [x + 4, 0], [x + 4, 2], [x, 2]] for x in (0, 1)], dtype)
    for shapes in (boxes, quads):
        assert overlapping_pairs(shapes, shapes, 0.6).columns.tolist() == [0, 1]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_crowd_with_more_pairs_than_the_first_guess(set_threads, threads):
    set_threads(threads)
    boxes = random_boxes(600, field=2)
    assert_equal(tuple(overlapping_pairs(boxes, boxes)), entries_above(box_iou(boxes, boxes), 0))


def test_the_gradient_is_that_of_the_matrix():
    a, b = (random_boxes(size).double().requires_grad_() for size in (20, 30))
    actual = torch.autograd.grad(overlapping_pairs(a, b, mode="iof").overlaps.square().sum(), (a, b))
    torch.testing.assert_close(actual, torch.autograd.grad(box_iou(a, b, mode="iof").square().sum(), (a, b)))
    quads = random_quads(3).requires_grad_()
    with pytest.raises(NotImplementedError, match="quadrilaterals"):
        overlapping_pairs(quads, quads).overlaps.sum().backward()


def test_arrays_and_empty_lists():
    quads = random_quads(4).numpy()
    assert all(isinstance(field, np.ndarray) for field in overlapping_pairs(quads, quads))
    assert len(overlapping_pairs([], quads, labels=([], [0, 0, 0, 0])).rows) == 0


def test_bad_arguments_are_named():
    boxes = random_boxes(3)
    with pytest.raises(ValueError, match="min_overlap"):
        overlapping_pairs(boxes, boxes, -0.1)
    with pytest.raises(ValueError, match=r"b: expected shape \(N, 5\)"):
        overlapping_pairs(boxes, random_quads(3))
    with pytest.raises(ValueError, match=r"labels\[1\]"):
        overlapping_pairs(boxes, boxes, labels=([0, 0, 0], [0]))
    for labels in (torch.zeros(3), ([0, 0, 0], None)):
        with pytest.raises(TypeError, match="labels"):
            overlapping_pairs(boxes, boxes, labels=labels)


def test_emulated_faults_are_caught():
    boxes = random_boxes(70)
    survivors = emulator.surviving_faults(lambda: tuple(overlapping_pairs(boxes, boxes)))
    assert [fault for fault in survivors if fault not in emulator.FAULTS] == []  # those are in what only NMS reads
