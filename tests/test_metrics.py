import json
import math
import pickle

import numpy as np
import pytest
import references
import torch
from samples import random_boxes

from rotated_ops import box_iou, from_xyxy, io, metrics
from rotated_ops.io import Labels
from rotated_ops.metrics import Evaluator, evaluate, proposal_recall

OFFICIAL = [
    *(("icdar2015", "icdar2015", "gt", name, name) for name in ("east", "mixnet_repo", "pixellink")),
    *(
        ("icdar2013", protocol, labels, "textdetection_2015", f"{script}_{tag}")
        for protocol, script in (("icdar2013", "ic13"), ("deteval", "deteval"))
        for labels, tag in (("gt", "gtzip"), ("test_gt", "test_gt"))
    ),
]


@pytest.mark.parametrize(("folder", "protocol", "labels", "results", "scores"), OFFICIAL)
def test_equals_the_official_scripts_image_by_image(data, folder, protocol, labels, results, scores):
    def triple(entry):
        return pytest.approx((entry["precision"], entry["recall"], entry["hmean"]), abs=1e-9, rel=0)

    expected = json.loads((data / folder / f"expected/{scores}.json").read_text())
    result = evaluate(data / folder / f"{labels}.zip", data / folder / f"submissions/{results}.zip", protocol)
    assert (result.precision, result.recall, result.f_measure) == triple(expected["method"])
    assert (result.labels, result.detections) == (expected["counts"]["care_gt"], expected["counts"]["care_det"])
    assert result.images == {f"img_{name}": triple(entry) for name, entry in expected["per_image"].items()}


def strips(*spans, **fields):
    """Upright boxes of one height, from their left and right ends."""
    return Labels.from_boxes(from_xyxy([[left, 0.0, right, 10] for left, right in spans]), **fields)


def sums(protocol, labels, detections):
    result = evaluate([labels], [detections], protocol)
    return round(result.recall * result.labels, 9), round(result.precision * result.detections, 9), result.detections


def test_icdar2015_takes_the_first_detection_and_not_the_best():
    labels = strips((0, 10), (3, 13))
    assert sums("icdar2015", labels, strips((2, 12), (-1, 9))) == (1, 1, 2)
    assert sums("icdar2015", labels, strips((2, 12), (-1, 9), scores=[0.1, 0.9])) == (2, 2, 2)
    assert sums("iou", labels, strips((2, 12), (-1, 9))) == (2, 2, 2)


def test_icdar2015_needs_more_than_half():
    assert sums("icdar2015", strips((0, 10)), strips((0, 5))) == (0, 0, 1)
    assert sums("icdar2015", strips((0, 50), ignore=[True]), strips((45, 55), (44, 54), (0, 2))) == (0, 0, 1)


@pytest.mark.parametrize("protocol", ["icdar2013", "deteval"])
def test_split_and_merged_words(protocol):
    whole, parts = strips((0, 40)), strips((0, 12), (14, 26), (28, 40))
    assert sums(protocol, whole, whole) == (1, 1, 1)
    assert sums(protocol, whole, parts) == (0.8, 2.4, 3)
    assert sums(protocol, parts, whole) == (3, 1, 1)


@pytest.mark.parametrize("protocol", ["msra-td500", "iou"])
def test_difficult_lines_cost_nothing_and_repeats_are_false(protocol):
    labels = strips((0, 40), (50, 90), (100, 140), ignore=[False, True, True])
    assert sums(protocol, labels, strips((0, 40), (50, 90))) == (1, 1, 1)
    assert sums(protocol, labels, strips((0, 40), (1, 41), (50, 90), (51, 91))) == (1, 1, 3)


@pytest.mark.parametrize("quarters", [0, 1, -2, 3])
@pytest.mark.parametrize(("turn", "matches"), [(0.39, 1), (-0.39, 1), (0.4, 0)])
def test_msra_compares_upright_boxes_however_they_are_written(quarters, turn, matches):
    sides = (10, 100) if quarters % 2 else (100, 10)
    one, other = [[50, 50, 100, 10, 0.7]], [[70, 50, *sides, 0.7 + turn + quarters * math.pi / 2]]
    assert sums("msra-td500", one, other) == (matches, matches, 1)
    assert sums("iou", one, other) == (0, 0, 1)


def plain_ap(labels, detections, kind):
    """PASCAL VOC's loop, with shapely."""
    ranked = [
        (s, name, q)
        for name in labels
        for own in [detections[name]]
        for s, q, k in zip(own.scores, own.quads, own.classes, strict=True)
        if k == kind
    ]
    taken, hits = set(), []
    for _, name, quad in sorted(ranked, key=lambda item: -item[0]):
        own = labels[name][labels[name].classes == kind]
        near = np.flatnonzero((own.quads.min(1) < quad.max(0)).all(1) & (own.quads.max(1) > quad.min(0)).all(1))
        iou, best = max(((references.shapely_quad_iou(own.quads[i], quad), -i) for i in near), default=(0, 0))
        if iou <= 0.5 or not own.ignore[-best]:
            hits.append(iou > 0.5 and (name, best) not in taken)
            taken |= {(name, best)} if iou > 0.5 else set()
    count = sum(((own.classes == kind) & ~own.ignore).sum() for own in labels.values())
    points = [(found / count, found / (i + 1)) for i, found in enumerate(np.cumsum(hits))]

    def best_precision(recall):
        return max((p for r, p in points if r >= recall), default=0)

    return np.mean([best_precision(r) for r in np.arange(0, 1.1, 0.1)]), np.mean(
        [best_precision((i + 1) / count) for i in range(count)]
    )


def crowd(images=5):
    labels, detections = {}, {}
    for name in range(images):
        boxes, classes = random_boxes(20, field=90).double(), torch.randint(3, (20,))
        picks = torch.randint(20, (35,))
        labels[name] = Labels.from_boxes(boxes, classes=classes, ignore=torch.rand(20) < 0.2)
        noisy = boxes[picks] + torch.randn(35, 5) * torch.tensor([2, 2, 1, 1, 0.1])
        detections[name] = Labels.from_boxes(noisy, classes=classes[picks] % 2, scores=torch.rand(35))
    return labels, detections


def assert_plain_ap(labels, detections):
    result = evaluate(labels, detections, "dota")
    kinds = {kind for own in labels.values() for kind in own.classes[~own.ignore]}
    expected = {str(kind): plain_ap(labels, detections, kind) for kind in kinds}
    assert {
        name: pytest.approx((c.ap_11_point, c.ap_all_point), abs=1e-12) for name, c in result.classes.items()
    } == expected
    assert (result.ap_11_point, result.ap_all_point) == pytest.approx(np.mean(list(expected.values()), axis=0))
    assert result.ap_11_point > 0.1


def test_dota_is_the_plain_loop():
    assert_plain_ap(*crowd())


def test_dota_on_real_results(data):
    folders = ("row_DOTA_labels", "result_classname")
    assert_plain_ap(*(io.read_labels(data / "dota/eval_example" / folder, "dota") for folder in folders))


@pytest.mark.parametrize("protocol", metrics.PROTOCOLS)
def test_each_point_of_the_curve_is_the_score_at_that_threshold(protocol):
    labels, detections = crowd(2)
    curve = pickle.loads(pickle.dumps(evaluate(labels, detections, protocol))).curve
    assert len(curve.scores) > 20
    for score, precision, recall in zip(*curve, strict=True):
        result = evaluate(labels, {name: own[own.scores >= score] for name, own in detections.items()}, protocol)
        assert (result.precision, result.recall) == pytest.approx((precision, recall), abs=1e-12)


@pytest.mark.parametrize("protocol", metrics.PROTOCOLS)
def test_a_training_loop_gets_the_same_scores(device, protocol):
    labels, detections = crowd()
    evaluator = Evaluator(protocol)
    for name, own in detections.items():
        boxes = torch.tensor(own.boxes, device=device)
        evaluator.add(labels[name], {"boxes": boxes, "scores": own.scores, "labels": own.classes.astype(float)})
        boxes.zero_()
    assert evaluator.result().to_dict() == evaluate(labels, detections, protocol).to_dict()


@pytest.mark.parametrize("protocol", metrics.PROTOCOLS)
def test_missing_results_are_no_detections_and_stray_ones_an_error(protocol):
    one = strips((0, 40), scores=[1])
    result = evaluate({"a": one, "b": one, "c": []}, {"a": one}, protocol)
    assert result.images == {"a": (1, 1, 1), "b": (0, 0, 0), "c": (1, 1, 1)}
    assert evaluate({"a": one}, {}, protocol).f_measure == evaluate({"a": []}, {"a": one}, protocol).f_measure == 0
    with pytest.raises(ValueError, match="no labels for the image 'b'"):
        evaluate({"a": one}, {"b": []}, protocol)


@pytest.mark.parametrize("protocol", metrics.PROTOCOLS)
def test_detections_that_are_not_finite_are_false(protocol):
    boxes = [[math.nan, 5, 40, 10, 0], [20, 5, math.inf, 10, 0], [20, 5, 40, 10, 0]]
    assert sums(protocol, strips((0, 40)), {"boxes": boxes, "scores": [1, 2, math.nan]}) == (1, 1, 3)


@pytest.mark.parametrize("protocol", ["iou", "dota"])
def test_classes_must_agree(protocol):
    def own(kind):
        return strips((0, 40), classes=[kind], scores=[1])

    assert sums(protocol, own(3), own("3")) == (1, 1, 1)
    assert sums(protocol, own("ship"), own("car")) == (0, 0, 1)
    with pytest.raises(ValueError, match="classes are names but the detections' are numbers"):
        sums(protocol, own("ship"), own(0))


def test_proposal_recall_is_the_plain_count():
    labels, proposals = crowd()
    for count, row in proposal_recall(labels, proposals, (3, 10, 300)).items():
        best = np.concatenate(
            [
                box_iou(own[~own.ignore].boxes, proposals[name][np.argsort(-proposals[name].scores)[:count]].boxes).max(
                    1
                )
                for name, own in labels.items()
            ]
        )
        recalls = [np.mean(best >= threshold / 100) for threshold in range(50, 100, 5)]
        assert row == pytest.approx({"0.5": recalls[0], "0.75": recalls[5], "average": np.mean(recalls)})
