"""Data sets as tools export them, and what converting them must keep."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from label_files import IMAGE, PIXELS, QUAD, SHARES, make, notes, text
from PIL import Image

from rotated_ops import io, quad_iou
from rotated_ops.io import Labels, read_labels, write_labels


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def split(images, labels):
    return {f"{images}/a.jpg": IMAGE, f"{images}/sea.jpg": IMAGE, f"{labels}/a.txt": f"1 {SHARES}"}


# Each export, and the paths by which a user may name it.
EXPORTS = {
    "roboflow": (
        {
            "data.yaml": "train: ../train/images\nnc: 2\nnames: ['no', 'oil rig']",
            "README.roboflow.txt": "Exported on a Monday",
            **split("valid/images", "valid/labels"),
        },
        ["", "data.yaml", "valid", "valid/labels", "valid/images"],
    ),
    "cvat": (
        {
            "data.yaml": "names:\n  1: oil rig\n  0: no\ntrain: train.txt",
            "train.txt": "data/images/train/a.jpg",
            **split("images/train", "labels/train"),
        },
        ["", "labels", "labels/train", "images", "images/train"],
    ),
    "label studio": (
        {"classes.txt": "no\noil rig\n", "notes.json": {}, **split("images", "labels")},
        ["", "labels", "images"],
    ),
    "one folder": (
        {
            "classes.txt": "no\noil rig\n",
            "readme.txt": "Hello",
            "ci.yml": "[",
            "val.txt": "./a.jpg\n./sea.jpg",
            **split(".", "."),
        },
        [""],
    ),
}


@pytest.mark.parametrize(("files", "paths"), EXPORTS.values(), ids=EXPORTS)
def test_a_yolo_export_reads_by_any_of_its_paths(files, paths):
    make(files, "set")
    for path in [*(Path("set", path) for path in paths), shutil.make_archive("set", "zip", "set")]:
        labels = read_labels(path, "yolo-obb")
        assert {name: own.classes.tolist() for name, own in labels.items()} == {"a": ["oil rig"], "sea": []}
        assert (labels["a"].quads.tolist(), labels.class_names) == ([QUAD], ["no", "oil rig"])


def test_the_images_of_another_split_are_not_background():
    make({**split("images/val", "labels/val"), "images/train/other.jpg": IMAGE, "pictures/a.png": IMAGE})
    for images in ("images", "."):
        assert list(read_labels("labels/val", "yolo-obb", images=images)) == ["a", "sea"]
    assert list(read_labels("labels/val/a.txt", "yolo-obb")) == ["a"]


def test_an_image_may_be_named_as_a_split_or_a_licence_is():
    make({"train.txt": f"{PIXELS} rig 0", "val.txt": "P0001\nP0002", "license.txt": f"{PIXELS} plate 0"})
    make({"README.txt": "1. Made on 2024-01-01, 12:00"})
    assert list(read_labels(".", "dota")) == ["license", "train"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [("names: {0: a, 2: b}", "no gap"), ("names: [a", "not valid YAML"), ("names: [b, a]", "number the classes diff")],
)
def test_bad_class_names(names, cause):
    make({"data.yaml": names, "classes.txt": "a\nb", **split("images", "labels")})
    with pytest.raises(ValueError, match=cause):
        read_labels("labels", "yolo-obb")


@pytest.mark.parametrize(
    ("tails", "results", "scores"),
    [
        (["0.8 1", "0.7 12"], True, [0.8, 0.7]),
        (["1", "12"], True, None),
        (["1", "12"], None, None),
        (["0", ""], False, None),
        (["1", "0.7"], True, [1, 0.7]),
    ],
)
def test_a_trackers_id_is_no_score(tails, results, scores):
    make({"a.txt": "\n".join(f"0 {SHARES} {tail}" for tail in tails), "a.png": IMAGE})
    with notes() as said:
        own = read_labels(".", "yolo-obb", results=results)["a"]
    assert (own.quads.tolist(), own.scores if scores is None else own.scores.tolist()) == ([QUAD] * 2, scores)
    assert bool(said) == (scores != [1, 0.7])


def test_yolo_polygons_get_their_boxes_in_pixels():
    diamond = "0.5 0.1 0.6 0.3 0.7 0.5 0.5 0.9 0.4 0.7 0.3 0.5"  # a square in pixels, but not in shares
    make({"a.txt": f"0 {SHARES} 0.15 0.1\n0 {diamond}", "a.png": IMAGE})
    with pytest.warns(io.LabelWarning, match=r"smallest boxes \(1 object\)"):
        own = read_labels(".", "yolo-obb")["a"]
    np.testing.assert_allclose(
        quad_iou(own.quads, [QUAD, [[100, 10], [140, 50], [100, 90], [60, 50]]], aligned=True), 1
    )


def test_results_take_their_labels_spelling_of_a_class():
    make({"classes.txt": "tug\noil rig", **split("images", "labels"), "found/Task1_oil-rig.txt": f"a 0.9 {PIXELS}"})
    labels = read_labels("labels", "yolo-obb")
    assert read_labels("found", "dota", like=labels)["a"].classes.tolist() == ["oil rig"]
    make({"runs/a.txt": f"1 {SHARES} 0.5"})
    found = read_labels("runs", "yolo-obb", like=labels)["a"]
    assert (found.classes.tolist(), found.quads.tolist()) == (["oil rig"], [QUAD])


def test_labels_and_results_in_one_folder_are_told_apart():
    make({"a.gt": "0 0 1 2 3 4 0", "found/res_a.txt": "0 0 1 2 3 4 0 0.5"})
    scores = [read_labels(".", "msra-td500", results=results)["a"].scores for results in (False, True)]
    assert scores == [None, [0.5]]


def two_splits():
    make({"train/a.txt": f"{PIXELS} buoy 0\n{PIXELS} quay 0", "val/b.txt": f"{PIXELS} quay 0"}, "in")
    make({"train/a.png": IMAGE, "val/b.png": IMAGE}, "in")
    return (read_labels(f"in/{name}", "dota") for name in ("train", "val"))


@pytest.mark.parametrize("format", ["yolo-obb", "coco"])
def test_an_unknown_numbering_is_not_guessed(format):
    for labels in two_splits():
        with pytest.raises(ValueError, match=r"`class_names=` (buoy )?quay$"):
            write_labels("out", labels, format)


@pytest.mark.parametrize("layout", ["set/labels/{}", "set/{}/labels", "set/{}", "set/labels"])
def test_a_second_split_finds_the_numbering_of_the_first(layout):
    train, val = two_splits()
    write_labels(layout.format("train"), train, "yolo-obb", class_names=["buoy", "quay"])
    with pytest.raises(ValueError, match="numbers the classes differently"):
        write_labels(layout.format("val"), val, "yolo-obb", class_names=["quay"], overwrite=True)
    write_labels(layout.format("val"), val, "yolo-obb")
    assert text(layout.format("val") + "/b.txt") == f"1 {SHARES}"


def test_a_second_coco_file_finds_the_numbering_of_the_first():
    train, val = two_splits()
    write_labels("set/train.json", train, "coco", class_names=["quay", "tug", "buoy"])
    write_labels("set/val.json", val, "coco")
    assert read_labels("set/val.json", "coco").class_names == ["quay", "tug", "buoy"]


def test_the_sources_numbering_stays_unless_the_target_has_its_own():
    make({"in/data.yaml": "names: [tug, oil rig, buoy]", **split("in/images", "in/labels")})
    chosen = {name: own[:1] for name, own in read_labels("in", "yolo-obb").items()}
    write_labels("same", pickle.loads(pickle.dumps(chosen)), "yolo-obb")
    assert (text("same/a.txt"), text("same/classes.txt")) == (f"1 {SHARES}", "tug\noil rig\nbuoy")
    make({"other/data.yaml": "names: [oil-rig, tug]", "lacking/data.yaml": "names: [quay]"})
    write_labels("other/labels/val", chosen, "yolo-obb")
    assert text("other/labels/val/a.txt") == f"0 {SHARES}"
    with pytest.raises(ValueError, match=r"'oil rig' is not in .*data\.yaml"):
        write_labels("lacking/labels", chosen, "yolo-obb")


@pytest.mark.parametrize(("kind", "index"), [("", 0), (7, 7), ("7", 7), ("harbor", 7), ("small vehicle", 10)])
def test_numberings_that_no_split_can_disagree_on(kind, index):
    write_labels("out", {"a": Labels([QUAD], classes=[kind])}, "yolo-obb", images={"a": (100, 200)})
    assert text("out/a.txt") == f"{index} {SHARES}"


def test_results_without_scores_stay_results():
    make({"in/res_a.txt": PIXELS.replace(" ", ",")})
    write_labels("out", read_labels("in", "icdar2015"), "icdar2013")
    assert [path.name for path in Path("out").iterdir()] == ["res_a.txt"]


def bright_pixels(image, quad):
    (left, top), (right, bottom) = quad.min(0).round().astype(int), quad.max(0).round().astype(int)
    return int(torch.sum(image[0, top:bottom, left:right] > 0))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_labels_stay_on_their_text_when_exif_turns_the_photo(orientation, suffix):
    photo, exif = Image.new("L", (40, 24)), Image.Exif()
    photo.paste(255, (4, 2, 14, 6))
    exif[0x0112] = orientation
    photo.save(path := f"a.{suffix}", exif=exif)
    rows, columns = io.read_image(path, "msra-td500")[0].nonzero().T
    x, y, w, h = map(int, (columns.min(), rows.min(), len(columns.unique()), len(rows.unique())))
    make({"a.gt": f"0 0 {x} {y} {w} {h} 0"})
    labels = read_labels("a.gt", "msra-td500")
    for format in ("icdar2015", "yolo-obb", "coco"):
        write_labels(f"out/{format}", labels, format)
        moved = read_labels(f"out/{format}", format, images=path)
        assert np.array_equal(
            np.sign(moved["a"].quads[0] - moved["a"].boxes[0, :2]), np.sign(np.subtract(QUAD, [70, 40]))
        )
        assert bright_pixels(io.read_image(path, format), moved["a"].quads[0]) == 40
        write_labels(f"back/{format}", moved, "msra-td500")
        for back in (read_labels(f"back/{format}", "msra-td500"), read_labels(f"out/{format}", format, like=labels)):
            np.testing.assert_allclose(quad_iou(back["a"].quads, labels["a"].quads), 1)


def test_missing_photos_are_reported_where_exif_would_matter():
    make({"a.gt": "0 0 1 2 3 4 0"})
    with pytest.warns(io.LabelWarning, match="photos were not found"):
        write_labels("out", read_labels("a.gt", "msra-td500"), "dota")


TILTED = Labels.from_boxes([[50, 50, 50, 20, np.arctan2(3, 4)]])
LOSSES = {
    "holds no rotation": ("icdar2013", TILTED),
    "in place of an ignored object's text": ("icdar2015", Labels([QUAD], texts=["EXIT"], ignore=[True])),
    "paddleocr labels have ###": ("paddleocr", Labels([QUAD], texts=["EXIT"], ignore=[True])),
    "hold no classes": ("icdar2015", Labels([QUAD], classes=["tug"])),
    "dota labels hold no texts": ("dota", Labels([QUAD], texts=["EXIT"])),
    "hold no ignore flags": ("yolo-obb", Labels([QUAD], ignore=[True])),
    "only `scores=True` writes them": ("icdar2015", Labels([QUAD], scores=[0.5])),
    "were rounded": ("icdar2015", Labels([np.add(QUAD, 0.3)])),
    "only rectangles": ("msra-td500", Labels([[[0, 0], [9, 0], [8, 4], [1, 4]]])),
    "hyphens in place of the spaces": ("dota", Labels([QUAD], classes=["oil rig"])),
    "wholly outside": ("yolo-obb", Labels([np.add(QUAD, 300)])),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_is_reported_once_with_its_count(loss):
    make({"a.png": IMAGE})
    format, own = LOSSES[loss]
    with notes() as said:
        write_labels("out", {"a": own[[0, 0]]}, format, images="a.png")
    (message,) = said
    assert loss in message
    assert message.endswith(("(2 objects)", "(1 name)"))


@pytest.mark.parametrize("format", io.WRITABLE_FORMATS)
def test_nothing_is_reported_where_nothing_is_lost(format):
    make({"a.png": IMAGE})
    with notes() as said:
        write_labels("out", {"a": Labels([QUAD]) if format == "icdar2013" else TILTED}, format, images="a.png")
        read_labels("out", format, images="a.png")
    assert said == []
