import math
import pickle

import numpy as np
import pytest
import torch
from label_files import assert_same

from rotated_ops import convert, to_corners
from rotated_ops.io import Labels

# Spelt as no fit would spell them.
BOXES = [[30, 25, 10, 40, 3.0], [5, 6, 8, 2, -2.0]]


def test_labels_copy_tensors_of_any_kind(device):
    boxes = torch.tensor([[30, 25, 40, 10, 0]], dtype=torch.bfloat16, device=device, requires_grad=True)
    own = Labels.from_boxes(boxes, classes=boxes[:, 3], scores=boxes[:, 0])
    expected = Labels([[[10, 20], [50, 20], [50, 30], [10, 30]]], classes=[10], scores=[30])
    assert_same(own[torch.tensor([True], device=device)], expected)
    assert isinstance(own.classes[0], int)
    with pytest.raises(ValueError, match="scores: expected one for each of 1 objects"):
        Labels(expected.quads, scores=[1, 2])


def test_torchvisions_degrees_are_not_read_as_radians():
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    boxes = tv_tensors.BoundingBoxes([[30.0, 25, 40, 10, 90]], format="CXCYWHR", canvas_size=(64, 64))
    with pytest.raises(TypeError, match="convert"):
        Labels.from_boxes(boxes)
    with pytest.raises(TypeError, match="convert"):
        Labels.from_boxes(BOXES[:1]).boxes = boxes
    assert Labels.from_boxes(convert(boxes, "torchvision", "xywha")).boxes[0, 4] == pytest.approx(-math.pi / 2)


def test_boxes_follow_the_quads_and_keep_their_spelling():
    own = Labels.from_boxes(BOXES)
    own.quads -= 10
    np.testing.assert_allclose(own.boxes, np.subtract(BOXES, [10, 10, 0, 0, 0]))
    untouched = own.boxes[0].copy()
    own.quads[1] *= 2
    np.testing.assert_allclose(own[1].boxes, [[-10, -8, 16, 4, -2]])
    assert own.boxes[0].tolist() == untouched.tolist()


@pytest.mark.parametrize("start", [Labels.from_boxes, lambda boxes: Labels(to_corners(boxes))])
def test_quads_follow_the_boxes(start):
    own = start(BOXES)
    before = own.quads.copy()
    own.boxes[1, :2] += 5
    own = pickle.loads(pickle.dumps(own))
    assert own.quads[0].tolist() == before[0].tolist()
    np.testing.assert_allclose(np.sort(own.quads[1], 0), np.sort(before[1], 0) + 5)
    own.boxes = BOXES[::-1]
    np.testing.assert_allclose(own.quads, before[::-1])


def test_asking_for_boxes_leaves_the_quads_as_they_are():
    quads = [[[0, 0], [9, 0], [8, 4], [1, 4]], [[math.nan] * 2] * 4]
    own = Labels(quads)
    assert own.boxes[0].tolist() == [4.5, 2, 9, 4, 0]
    np.testing.assert_array_equal(own[:].quads, quads)
