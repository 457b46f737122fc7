import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from rotated_ops import box_iou, from_xyxy
from rotated_ops.metrics import evaluate


def scenes(seed, upright):
    """Upright ones lie on a coarse grid, so that IoUs tie with each other, with thresholds, and areas with borders."""
    rng, labels, detections = np.random.default_rng(seed), [], []
    for count in rng.integers(0, 25, 12):
        sides = rng.choice([16, 32, 40, 64, 96, 160], (count, 2))
        boxes = np.c_[rng.integers(0, 12, (count, 2)) * 8, sides, rng.uniform(-2, 2, count) * (not upright)]
        classes, picks = rng.integers(3, size=count), rng.integers(max(count, 1), size=2 * count)
        noise = rng.integers(-1, 2, (2 * count, 5)) * [4, 4, 8, 8, 0] if upright else rng.normal(size=(2 * count, 5))
        labels.append({"boxes": boxes, "labels": classes, "iscrowd": rng.random(count) < 0.1})
        if seed % 2:  # as for masks, which fill only a part of their boxes
            labels[-1]["area"] = sides.prod(1) * rng.uniform(0.3, 1, count)
        detections.append(
            {
                "boxes": boxes[picks] + noise * (1 if upright else [2, 2, 2, 2, 0.05]),
                "labels": classes[picks] + (rng.random(2 * count) < 0.15),
                "scores": rng.random(2 * count).round(1),
            }
        )
    return labels, detections


def data_set(images):
    records = [
        {
            "image_id": image,
            "category_id": int(own["labels"][row]),
            "box": box,
            "bbox": [box[0] - box[2] / 2, box[1] - box[3] / 2, box[2], box[3]],
            "area": own["area"][row] if "area" in own else box[2] * box[3],
            "iscrowd": "iscrowd" in own and int(own["iscrowd"][row]),
            "score": "scores" in own and own["scores"][row],
        }
        for image, own in enumerate(images)
        for row, box in enumerate(own["boxes"].tolist())
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": kind} for kind in range(4)],
        "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco


class RotatedEval(COCOeval):
    def computeIoU(self, image, kind):
        found = [record["box"] for record in sorted(self._dts[image, kind], key=lambda record: -record["score"])]
        truth, crowd = ([record[key] for record in self._gts[image, kind]] for key in ("box", "iscrowd"))
        return np.where(crowd, box_iou(found, truth, mode="iof"), box_iou(found, truth)) if found and truth else []


@pytest.mark.parametrize("limit", [3, 100])
@pytest.mark.parametrize("upright", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_equals_pycocotools(seed, upright, limit):
    labels, detections = scenes(seed, upright)
    reference = (COCOeval if upright else RotatedEval)(data_set(labels), data_set(detections), "bbox")
    reference.params.maxDets = [limit]
    reference.evaluate()
    reference.accumulate()

    def expected(kinds, size):
        precision, recall = (reference.eval[name][..., kinds, size, 0] for name in ("precision", "recall"))
        tables = precision, precision[0], precision[5], recall
        return pytest.approx([table[table > -1].mean() for table in tables], abs=1e-9, rel=0)

    result = evaluate(labels, detections, "coco", max_detections=limit)
    assert (result.ap, result.ap50, result.ap75, result.ar) == expected(slice(None), 0)
    assert result.by_class == {str(kind): expected([kind], 0) for kind in range(3)}
    assert result.by_size == {name: expected(slice(None), i) for i, name in enumerate(("small", "medium", "large"), 1)}
    assert 0.05 < result.ap < 0.9


def test_objects_past_the_limit_are_counted():
    boxes = from_xyxy([[10.0 * i, 0, 10 * i + 8, 8] for i in range(250)])
    labels, detections = [{"boxes": boxes}], [{"boxes": boxes[:240], "scores": np.ones(240)}]
    result = evaluate(labels, detections, "coco")
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (report["labels_past_limit"], report["detections_past_limit"], report["recall"]) == (150, 140, 0.4)
    assert "150 labels and 140 detections past the limit" in repr(result)
    result = evaluate(labels, detections, "coco", max_detections=250)
    assert (result.labels_past_limit, result.detections_past_limit, result.recall) == (0, 0, 0.96)
    assert list(result.by_size) == ["small"]


def test_corners_in_the_wrong_order_keep_their_size():
    crossed = [[[0, 0], [50, 50], [50, 0], [0, 50]]]
    assert evaluate([crossed], [{"quads": crossed, "scores": [1]}], "coco").by_size == {"medium": (1, 1, 1, 1)}


def test_options_and_figures_belong_to_their_protocols():
    with pytest.raises(ValueError, match="'coco' takes no `iou_threshold=`"):
        evaluate([[]], [[]], "coco", iou_threshold=0.6)
    with pytest.raises(ValueError, match="'dota' takes no `max_detections=`"):
        evaluate([[]], [[]], "dota", max_detections=5)
    assert not hasattr(evaluate([[]], [[]], "dota"), "ap50")
    assert evaluate([[]], [[]], "coco").to_dict()["ap"] == 0
