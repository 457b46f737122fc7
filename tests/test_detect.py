"""The `detect` command. An untrained detector that keeps every box does for all of it."""

import numpy as np
import pytest
import torch
from label_files import PIXELS, make, snapshot, text
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor

from rotated_ops import io, metrics, models
from rotated_ops.cli import main
from rotated_ops.models.synthetic import SMALL_DETECTOR

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8))


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return models.RRPN(pretrained=False, **(SMALL_DETECTOR | {"score_threshold": 0.0, "image_size": 96})).eval()


@pytest.fixture(autouse=True)
def _files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models.save(model, "model.safetensors")
    (tmp_path / "images").mkdir()
    PHOTO.save("images/a.png")


def detect(*arguments):
    main(["detect", "model.safetensors", *arguments])


def assert_found(model, format, photos):
    written = io.read_labels("found", format, results=True, images="images")
    expected = {name: models.detect(model, pil_to_tensor(photo.convert("RGB"))) for name, photo in photos.items()}
    assert set(written) == set(expected)
    for name, own in expected.items():
        assert len(own)
        np.testing.assert_allclose(written[name].scores, own.scores)
    assert metrics.evaluate(expected, dict(written), "iou", iou_threshold=0.95).f_measure == 1


@pytest.mark.parametrize("format", sorted(set(io.WRITABLE_FORMATS) - {"icdar2013"}))
def test_every_format_holds_what_the_model_finds_whatever_the_images_are_called(model, format):
    PHOTO.convert("L").save("images/scan 10:30.bmp")
    detect("images", "-o", "found", "--format", format, "--scores", "--decimals", "3")
    assert_found(model, format, {"a": PHOTO, "scan 10:30": PHOTO.convert("L")})


@pytest.mark.parametrize(
    ("trained_on", "written", "degrees"),
    [(None, "icdar2015", 180), ("msra-td500", "msra-td500", 0), ("hrsc", "dota", 180)],
)
def test_the_format_and_its_exif_rule_are_those_of_training(model, monkeypatch, capsys, trained_on, written, degrees):
    monkeypatch.setattr(model, "format", trained_on)
    models.save(model, "model.safetensors")
    exif = Image.Exif()
    exif[0x0112] = 3  # shown upside down
    PHOTO.save("images/a.png", exif=exif)
    detect("images", "-o", "found", "--scores", "--decimals", "3", "--pictures", "pictures")
    assert capsys.readouterr().out.endswith(f"as {written}\n")
    assert_found(model, written, {"a": PHOTO.rotate(degrees)})
    assert io.read_image("pictures/a.jpg").shape == (3, 64, 96)


def test_icdar_results_suit_its_script_by_default(capsys):
    detect("images/a.png", "-o", "found")
    assert np.loadtxt("found/res_a.txt", int, delimiter=",", ndmin=2).shape[1] == 8
    assert "only --scores writes them" in capsys.readouterr().err


def test_a_bad_image_or_name_costs_only_its_own_results():
    make({"images/broken.png": "no image"})
    PHOTO.save("images/two\nlines.png")
    with pytest.raises(SystemExit, match=r"skipped 2 of 3 images: .*broken\.png.*two\\nlines"):
        detect("images", "-o", "found")
    assert list(io.read_labels("found", "icdar2015")) == ["a"]


REFUSED = {
    "images -o found": "found exists; give --overwrite",
    "images -o new --pictures more": "more exists",
    "images -o new --pictures images --overwrite": "holds the images themselves",
    "images -o new --pictures images/drawn": "mixed with the input",
    "images more -o new": "share one result file",
    "images -o labels --format yolo-obb --overwrite": "is also an input",
    "images -o model.safetensors --overwrite": "is also an input",
    "images -o labels/new --format yolo-obb": "'text' is not in",
    "images -o new.json": "needs a folder",
    "images -o new --decimals -1": "--decimals: expected at least 0",
}


@pytest.mark.parametrize("arguments", REFUSED)
def test_what_cannot_be_written_is_refused_before_the_work(arguments, monkeypatch):
    make({"found/res_a.txt": "", "labels/a.txt": f"0 {PIXELS}", "more/A.png": "", "classes.txt": "tug"})
    monkeypatch.setattr(models, "detect", None)
    before = snapshot()
    with pytest.raises(SystemExit, match=REFUSED[arguments]):
        detect(*arguments.split())
    assert snapshot() == before


def test_overwrite():
    make({"found/res_a.txt": "old"})
    detect("images", "-o", "found", "--overwrite", "--score-threshold", "1")
    assert text("found/res_a.txt") == ""
