"""What we write must pass the reader of the tool that it is for."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from label_files import IMAGE, PIXELS, QUAD, make, notes, text

from rotated_ops import io
from rotated_ops.io import Labels, read_labels, write_labels

pytestmark = pytest.mark.filterwarnings("ignore::rotated_ops.io.LabelWarning")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def awkward(scored=False):
    """Both windings, specks, shapes that stick out of the image or miss it, and scores that print with an exponent."""
    rng = np.random.default_rng(0)
    boxes = rng.uniform([-20, -20, 0, 0, -4], [220, 120, 1, 1, 4], (200, 5))
    boxes[:, 2:4] = boxes[:, 2:4] ** 3 * [500, 150]
    quads = Labels.from_boxes(boxes).quads
    quads[::2] = quads[::2, ::-1]
    return Labels(quads, scores=rng.random(200) ** 20 if scored else None, classes=rng.choice(["tug", "oil rig"], 200))


@pytest.mark.parametrize("format", ["icdar2013", "icdar2015"])
@pytest.mark.parametrize(
    ("scored", "scores", "tail"), [(False, None, ",.*"), (True, None, ""), (True, True, r",[01]\.?\d*")]
)
def test_icdars_script(format, scored, scores, tail):
    """It takes whole pixels and clockwise corners, and scores only if it is told to, without an exponent."""
    write_labels("a.txt", {"a": awkward(scored)}, format, scores=scores)
    numbers = r"-?\d+(?:,-?\d+){7}" if format == "icdar2015" else r"-?\d+,-?\d+,\d+,\d+"
    lines = Path("a.txt").read_text().splitlines()
    points = np.array([re.fullmatch(f"({numbers}){tail}", line)[1].split(",") for line in lines], int)
    assert len(points) == 200
    if format == "icdar2013":
        assert (points[:, 2:] >= points[:, :2]).all()
    else:
        x, y = points[:, ::2], points[:, 1::2]
        assert (((np.roll(x, -1, 1) - x) * (np.roll(y, -1, 1) + y)).sum(1) <= 0).all()


def test_a_change_of_winding_keeps_the_first_corner():
    write_labels("a.txt", {"a": Labels([np.array(QUAD)[[0, 3, 2, 1]]], texts=["A"])}, "icdar2015")
    assert text("a.txt") == PIXELS.replace(" ", ",") + ",A"


@pytest.mark.parametrize(("kind", "given", "files"), [("ship", None, 15), ("airport", None, 18), ("tug", ["a b"], 2)])
def test_dotas_devkit_finds_a_file_for_every_class(kind, given, files):
    write_labels("out", {"a": Labels([QUAD], classes=[kind], scores=[1e-5])}, "dota", class_names=given)
    assert text(f"out/Task1_{kind}.txt") == f"a 0.00001 {PIXELS}"
    write_labels("again", read_labels("out", "dota"), "dota")
    for folder in ("out", "again"):
        assert len([path for path in Path(folder).iterdir() if re.fullmatch(r"Task1_\S+\.txt", path.name)]) == files


def test_a_shape_that_is_too_long_for_yolo_keeps_its_sides():
    own = Labels.from_boxes([[100, 50, 260, 20, 0.2], [5, 50, 30, 20, 0.2]])
    with notes() as said:
        write_labels("out", {"a": own}, "yolo-obb", images={"a": (100, 200)})
    back = read_labels("out", "yolo-obb", images={"a": (100, 200)})["a"]
    visible = shapely.Polygon(own.quads[0]) & shapely.box(0, 0, 200, 100)
    assert (visible ^ shapely.Polygon(back.quads[0])).area < 1e-6
    np.testing.assert_allclose(back.quads[1], own.quads[1])
    assert said == ["shapes were cut at the image's edge, as ultralytics would drop the image (1 object)"]


def assert_ultralytics_loads(image, labels, classes):
    utils = pytest.importorskip("ultralytics.data.utils")
    _, rows, size, corners, *_, corrupt, message = utils.verify_image_label(
        (str(image), str(labels), "", False, classes, 0, 0, False)
    )
    assert not corrupt, message
    return rows[:, 0], np.reshape(corners, (-1, 4, 2)) * size[::-1]


def test_ultralytics_loads_every_shape():
    make({"images/a.png": IMAGE})
    write_labels("labels", {"a": awkward()}, "yolo-obb", class_names=["tug", "oil rig"])
    classes, quads = assert_ultralytics_loads("images/a.png", "labels/a.txt", 2)
    ours = read_labels("labels", "yolo-obb")["a"]
    np.testing.assert_allclose(quads, ours.quads, atol=1e-3)
    assert np.array_equal(classes == 1, ours.classes == "oil rig")
    visible = shapely.area(shapely.intersection(shapely.polygons(awkward().quads), shapely.box(0, 0, 200, 100)))
    assert len(ours) >= np.sum(visible > 1e-6)


def test_ultralytics_loads_all_of_msra(data):
    # Links, since ultralytics repairs the photos that it takes to be damaged.
    photos = io.find_images(data / "msra-td500/train")
    write_labels("labels", read_labels(data / "msra-td500/train", "msra-td500"), "yolo-obb")
    for photo in photos.values():
        Path(photo.name).symlink_to(photo)
    assert (
        sum(len(assert_ultralytics_loads(photo.name, f"labels/{name}.txt", 1)[0]) for name, photo in photos.items())
        == 1068
    )


def test_pycocotools_scores_our_labels_and_results():
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    make({"images/a.png": IMAGE, "images/b.png": IMAGE})
    own = Labels.from_boxes([[50, 50, 60, 20, 0.5], [150, 50, 40, 30, -1]], classes=["tug", "buoy"], ignore=[0, 1])
    write_labels("set.json", {"a": Labels(), "b": own}, "coco", images="images", class_names=["buoy", "tug"])
    found = {"b": Labels(own.quads[:1], classes=["tug"], scores=[0.5])}
    write_labels("found.json", found, "coco", images="set.json", class_names=["tug"])
    truth = coco.COCO("set.json")
    assert truth.imgs[2] == {"id": 2, "file_name": "b.png", "height": 100, "width": 200}
    assert truth.annToMask(truth.anns[1]).sum() == pytest.approx(truth.anns[1]["area"], rel=0.01)
    for kind in ("bbox", "segm"):
        scoring = cocoeval.COCOeval(truth, truth.loadRes("found.json"), kind)
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        assert scoring.stats[0] == pytest.approx(1)


def test_labelme_finds_the_image_and_its_types():
    make({"photos/a b.jpg": IMAGE})
    write_labels("out/json", {"a b": Labels([QUAD], classes=[3])}, "labelme", images="photos")
    saved = json.loads(text("out/json/a b.json"))
    assert Path("out/json", saved["imagePath"]).samefile("photos/a b.jpg")
    assert (saved["imageData"], saved["imageHeight"], saved["imageWidth"]) == (None, 100, 200)
    assert {key: saved["shapes"][0][key] for key in ("label", "points", "shape_type", "flags")} == {
        "label": "3",
        "points": QUAD,
        "shape_type": "polygon",
        "flags": {},
    }


def test_ppocrlabel_finds_its_key_and_training_skips_what_is_ignored():
    make({"photos/a.jpg": IMAGE, "photos/fileState.txt": "a.jpg\t1"})
    write_labels("photos", {"a": Labels([QUAD[::-1]] * 2, texts=["港\t\n", "x"], ignore=[0, 1])}, "paddleocr")
    key, objects = text("photos/Label.txt").split("\t")
    assert (key, [own["transcription"] for own in json.loads(objects)]) == ("photos/a.jpg", ["港\t\n", "###"])
    assert read_labels("photos", "paddleocr")["a"].quads[0].tolist() == [QUAD[3], *QUAD[:3]]
