"""The detectors, their crops and their checkpoints."""

import functools
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import rotated_ops
from rotated_ops import area, box_iou, enlarge, io, models, points_in_boxes
from rotated_ops.models.checkpoints import Checkpoint
from rotated_ops.models.crops import Crops
from rotated_ops.models.proposals import CODER
from rotated_ops.models.synthetic import SMALL_DETECTOR
from rotated_ops.models.targets import Truth, draw_sample

MANUAL = Path(__file__).parents[1] / "docs/models.md"
BOXES = torch.tensor([[60, 40, 70, 14, 0.3], [30, 70, 12, 40, -0.2]])

each_detector = pytest.mark.parametrize("detector", models.DETECTORS.values(), ids=models.DETECTORS)


def small(detector, **options):
    return detector(pretrained=False, **SMALL_DETECTOR | options)


def listed_ops(stage, detector):
    """The names in one row of the manual's table: the column of both detectors, and the detector's own."""
    row = re.search(rf"^\| {stage} \|(.*)\|(.*)\|(.*)\|$", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)
    return re.findall(r"`([\w.]+)`", row[1] + row[2 if detector is models.RRPN else 3])


def not_called(names, action):
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        action()
    finally:
        sys.setprofile(None)
    ops = {name: functools.reduce(getattr, name.split("."), rotated_ops) for name in names}
    return [name for name, op in ops.items() if getattr(op, "forward", op).__code__ not in called]


@each_detector
def test_a_step_and_a_detection_call_every_listed_op(detector):
    model = detector("test_resnet", pretrained=False, link=True)
    (example,) = models.render_examples(1)

    def step():
        image, target = Crops([example], models.Recipe(crop_size=128, seed=1), 192)[0]
        sum(model([image], [target]).values()).backward()

    training, detection = listed_ops("Training", detector), listed_ops("Detection", detector)
    assert len(training) > 10
    assert len(detection) >= 10
    assert not_called(training, step) == []
    assert not_called(detection, lambda: models.detect(model, example.read())) == []
    assert not_called(["crop"], lambda: models.detect(model, example.read())) == ["crop"]


def test_rrpn_defaults_to_the_paper():
    model = models.RRPN(pretrained=False).eval()
    assert (model.config.backbone, model.backbone.strides, model.backbone.channels) == ("vgg16", [16], 512)
    assert isinstance(model.head.pool, rotated_ops.nn.RRoIPool)
    assert len(model.propose([torch.rand(3, 64, 96)])[0]["anchors"]) == 4 * 6 * 54
    model.backbone.freeze_first_layers()
    assert [weight.requires_grad for weight in model.backbone.parameters()] == [False] * 14 + [True] * 12


@pytest.mark.parametrize("backbone", [None, "resnet18"])
def test_as_rpn_has_the_slides_pyramid_and_losses(backbone):
    model = models.ASRPN(backbone, pretrained=False)
    assert (model.config.backbone, model.backbone.strides) == (backbone or "resnet50", [8, 16, 32])
    assert set(model([torch.rand(3, 96, 96)], [{"boxes": BOXES}])) == {
        *("location", "angle", "shape", "proposals", "head")
    }


@each_detector
@pytest.mark.parametrize("pyramid", [False, True])
@pytest.mark.parametrize("pooling", ["pool", "align"])
@pytest.mark.parametrize("boxes", [BOXES, torch.zeros(0, 5)], ids=["text", "no text"])
def test_every_weight_gets_a_finite_gradient(detector, pyramid, pooling, boxes, device):
    model = small(detector, pyramid=pyramid, pooling=pooling).to(device)
    images = [torch.rand(3, 96, 128), torch.randint(256, (3, 101, 75), dtype=torch.uint8)]
    losses = model(images, [{"boxes": boxes}, {"boxes": boxes[:1].double()}])
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values())
    assert losses["head"] > 0
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@each_detector
@pytest.mark.parametrize("size", [(1, 1), (3, 500), (130, 70)])
@pytest.mark.parametrize("link", [False, True])
def test_any_image_can_be_searched(detector, size, link):
    model = small(detector, score_threshold=0, link=link)
    found = models.detect(model, torch.randint(256, (3, *size), dtype=torch.uint8))
    assert (area(found.boxes) > 0).all()
    assert ((found.scores > 0) & (found.scores <= 1)).all()
    assert model.training


def test_bytes_and_floats_are_the_same_image():
    model, image = small(models.RRPN, score_threshold=0).eval(), torch.randint(256, (3, 96, 96), dtype=torch.uint8)
    from_bytes, from_floats = model([image, image / 255])
    assert len(from_bytes["boxes"]) > 0
    torch.testing.assert_close(from_bytes, from_floats, atol=1e-3, rtol=0)


def test_candidates_in_an_ignored_region_are_not_background():
    candidates = torch.tensor([[60, 40, 70, 14, 0.3], [200, 200, 20, 10, 0], [300, 300, 20, 10, 0]])
    truth = Truth(candidates[:1], torch.tensor([[200, 200, 100, 30, 0.0], [60, 40, 90, 30, 0.3]]))
    drawn, labels, _ = draw_sample(candidates, *rotated_ops.match_anchors(candidates, truth.boxes), truth, CODER, 8)
    assert (drawn.tolist(), labels.tolist()) == ([0, 2], [1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small(models.RRPN)([torch.rand(3, 64, 64)]), "targets"),
        (lambda: small(models.RRPN).eval()([torch.rand(64, 64, 3)]), "images"),
        (lambda: small(models.RRPN).eval()([]), "images"),
        (lambda: models.RRPN("vgg17", pretrained=False), "backbone"),
        (lambda: models.RRPN("vit_tiny_patch16_224", pretrained=False), "backbone"),
        (lambda: small(models.RRPN, pooling="mean"), "pooling"),
        (lambda: small(models.RRPN, scales=4), "scales"),
        (lambda: small(models.RRPN, context=0), "context"),
        (lambda: small(models.RRPN, score_threshold=70), "score_threshold"),
        (lambda: models.Recipe(steps=1.5), "steps"),
        (lambda: models.Recipe(learning_rate=math.nan), "learning_rate"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=f"^{message}: expected"):
        call()


def painted(box, **fields):
    """A black image in which the box is white."""
    centres = torch.cartesian_prod(torch.arange(300.0), torch.arange(400.0)).flip(1) + 0.5
    image = points_in_boxes(centres, box).view(1, 300, 400).expand(3, -1, -1).byte() * 255
    return models.Example.in_memory("painted", image, io.Labels.from_boxes(box, **fields))


def test_boxes_follow_the_pixels_of_a_crop():
    crops = Crops([painted(torch.tensor([[180, 140, 150, 40, 0.4]]))], models.Recipe(crop_size=128, any_angle=1), 300)
    centres = torch.cartesian_prod(torch.arange(128.0), torch.arange(128.0)).flip(1) + 0.5
    seen = []
    for image, target in (crops[index] for index in range(30)):
        boxes, white = torch.cat([target["boxes"], target["ignore"]]), image.mean(0).flatten() > 0.5
        margin = torch.tensor([0, 0, 2, 2, 0])
        assert white[points_in_boxes(centres, boxes - margin).any(1)].all()
        assert not white[~points_in_boxes(centres, boxes + margin).any(1)].any()
        seen.append(target["boxes"])
    _, _, _, heights, angles = torch.cat(seen).unbind(1)
    assert heights.max() > 2 * heights.min()
    assert angles.max() - angles.min() > math.pi


@pytest.mark.parametrize(("drop", "least", "most"), [(0, 100, 100), (0.8, 10, 30), (1, 0, 0)])
def test_unreadable_labels_are_mostly_dropped(drop, least, most):
    example = painted(torch.tensor([[200, 150, 100, 60, 0.0]]), ignore=[True])
    crops = Crops([example], models.Recipe(crop_size=64, scale_jitter=(1, 1), drop_unreadable=drop), 40)
    targets = [crops[index][1] for index in range(100)]
    assert all(len(target["boxes"]) + len(target["ignore"]) == 1 for target in targets)
    assert least <= sum(len(target["boxes"]) for target in targets) <= most


def test_rendered_words_lie_in_their_boxes_and_apart():
    for example in models.render_examples(5):
        boxes = torch.tensor(example.labels.boxes)
        assert torch.equal(box_iou(boxes, boxes), torch.eye(len(boxes), dtype=boxes.dtype))
        grey = example.read().float().mean(0).flatten()
        ink = (grey > 127) != (grey.median() > 127)
        centres = torch.cartesian_prod(torch.arange(192.0), torch.arange(192.0)).flip(1) + 0.5
        assert points_in_boxes(centres[ink], boxes).any(1).all()
        assert points_in_boxes(centres[ink], enlarge(boxes, 0.5)).any(0).all()


@each_detector
def test_a_checkpoint_restores_its_detector(detector, tmp_path):
    model = small(detector, context=1.2).eval()
    models.save(model, tmp_path / "model.safetensors")
    loaded = models.load(tmp_path / "model.safetensors")
    assert (type(loaded), loaded.config, loaded.training) == (detector, model.config, False)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert models.load(tmp_path / "model.safetensors", link=True).config.link


def test_released_checkpoints_give_their_boxes(data):
    releases = sorted(data.parent.glob("releases/*/model.safetensors"))
    if not releases:
        pytest.skip("there is no folder of released checkpoints beside the data")
    for path in releases:
        found = models.detect(models.load(path, unfinished=False), io.read_image(path.with_name("words.png")))
        np.testing.assert_allclose(found.boxes, np.loadtxt(path.with_name("boxes.txt")), atol=1e-3)


def _drop_a_weight(path):
    checkpoint = Checkpoint.read(path)
    checkpoint.weights.popitem()
    checkpoint.write(path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cannot be read"),
        (lambda path: path.write_bytes(b""), "cannot be read"),
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "cannot be read"),
        (lambda path: save_file({"weight": torch.ones(1)}, path), "cannot be read"),
        (lambda path: save_file({}, path, {"rotated_ops": json.dumps({"version": 2})}), "version 2"),
        (_drop_a_weight, "does not fit"),
    ],
    ids=["truncated", "empty", "missing", "pickled", "foreign", "newer", "incomplete"],
)
def test_a_bad_checkpoint_is_named(damage, cause, tmp_path):
    path = tmp_path / "model.safetensors"
    models.save(small(models.RRPN), path)
    damage(path)
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}: .*{cause}"):
        models.load(path)


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['timm'] = None; import rotated_ops.models"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert re.search(r"ImportError: .*timm.*\[models\]", result.stderr)
