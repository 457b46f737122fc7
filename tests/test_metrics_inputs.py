"""Nothing that could change a score is passed over."""

import numpy as np
import pytest
import torch
from torchvision.tv_tensors import BoundingBoxes

from rotated_ops import to_corners
from rotated_ops.io import Labels
from rotated_ops.metrics import PROTOCOLS, Evaluator, evaluate, proposal_recall

BOXES = torch.tensor([[20, 20, 30, 10, 0.0], [80, 20, 30, 10, 0.0]])


def found(classes, boxes=BOXES):
    return {"boxes": boxes, "labels": classes, "scores": torch.linspace(0.9, 0.5, len(boxes))}


@pytest.mark.parametrize("protocol", ["iou", "dota", "coco"])
def test_classes_is_another_word_for_labels(protocol):
    plane = {"boxes": BOXES[:1], "classes": ["plane"], "scores": [1]}
    result = evaluate([{"boxes": BOXES[:1], "classes": ["ship"]}], [plane], protocol)
    assert (result.recall, result.ap_11_point, result.to_dict()["unlabelled_classes"]) == (0, 0, {"plane": 1})
    assert "detected but not labelled: plane" in repr(result)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("key", ["ignore", "difficult", "iscrowd"])
def test_flagged_labels_count_only_on_request(protocol, key):
    labels = [{"boxes": BOXES, "labels": [0, 0], "ignore": [0, 0]} | {key: torch.tensor([0, 1])}]
    assert evaluate(labels, [found([0], BOXES[:1])], protocol).recall == 1
    assert evaluate(labels, [found([0], BOXES[:1])], protocol, count_difficult=True).recall == 0.5
    assert evaluate(labels, [found([0, 0])], protocol).detections == 1
    assert labels[0][key].tolist() == [0, 1]


REFUSED = {
    "remove the key 'cls'": {"boxes": BOXES, "cls": [0, 1]},
    "give only one": {"boxes": BOXES, "labels": [0, 1], "classes": [1, 0]},
    'either "boxes" or "quads"': {"boxes": BOXES, "quads": to_corners(BOXES)},
    "scores: expected one for each of 2": {"boxes": BOXES, "scores": [1]},
    "fractions": {"boxes": BOXES, "labels": [0.5, 1]},
    r"expected shape \(N, 5\)": BOXES[:, :4],
    "add_batch": [{"boxes": BOXES}],
    "convert": BoundingBoxes(BOXES, format="CXCYWHR", canvas_size=(99, 99)),
    "boxes: .*convert": {"boxes": BoundingBoxes(BOXES, format="XYWHR", canvas_size=(99, 99))},
}


@pytest.mark.parametrize("message", REFUSED)
def test_every_door_refuses_what_it_would_misread(message):
    for sides in ((REFUSED[message], BOXES), (BOXES, REFUSED[message])):
        for door in (
            Evaluator("iou").add,
            lambda a, b: evaluate([a], [b], "iou"),
            lambda a, b: proposal_recall([a], [b]),
        ):
            with pytest.raises((TypeError, ValueError), match=message):
                door(*sides)


def test_images_in_different_orders_are_refused():
    labels = [{"boxes": BOXES, "image_id": torch.tensor([number]), "masks": None} for number in (7, 8)]
    assert evaluate(labels, labels, "iou").recall == 1
    with pytest.raises(ValueError, match="image_id 7 came with the detections of 8"):
        evaluate(labels, labels[::-1], "iou")


def test_forms_and_dtypes_mix():
    labels = [
        Labels.from_boxes(BOXES, classes=["0", "1"]),
        {"quads": to_corners(BOXES), "labels": [0, 1]},
        np.array([]),
    ]
    half = found(torch.tensor([0, 1]).bfloat16(), BOXES.bfloat16().requires_grad_())
    assert evaluate(labels, [half, found(np.array([0, 1], np.uint8)), found([], BOXES[:0])], "coco").ap == 1


def test_a_hyphen_stands_for_a_space_unless_both_are_classes():
    detections = [found(["fishing-boat", "fishing-boat"])]
    assert list(evaluate([found(["fishing boat"] * 2)], detections, "dota").classes) == ["fishing boat"]
    assert evaluate([found(["fishing boat"] * 2)], detections, "dota").recall == 1
    assert evaluate([found(["fishing boat", "fishing-boat"])], detections, "dota").recall == 0.5


def test_class_names_name_the_numbers():
    sides = [found(["ship", "car"])], [found([1, 0])]
    assert evaluate(*sides, "dota", class_names=["car", "ship"]).recall == 1
    with pytest.raises(ValueError, match="a name for the class 1"):
        evaluate(*sides, "dota", class_names=["car"])


def test_confusion_matrix():
    boxes = torch.tensor([[50.0 * i, 0, 20, 10, 0] for i in range(6)])
    labels = {"boxes": boxes[:5], "labels": ["car", "car", "van", "van", "van"], "ignore": [0, 0, 0, 0, 1]}
    detections = found(["van", "car", "van", "van", "car", "car"], boxes[[0, 0, 1, 2, 4, 5]])
    result = evaluate([labels], [detections], "dota")
    assert result.confusion(0).names == ["car", "van"]
    assert result.confusion(0).counts.tolist() == [[1, 1, 0], [0, 1, 1], [1, 1, 0]]
    assert result.confusion(0.85).counts.tolist() == [[0, 1, 1], [0, 0, 2], [0, 0, 0]]
    assert result.confusion().min_score == detections["scores"][3]
