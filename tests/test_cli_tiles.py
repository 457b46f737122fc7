import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from rotated_ops import io, metrics, points_in_boxes
from rotated_ops.cli import main

# A pier that is longer than a tile, a ship on a border, and a difficult ship.
SCENE = io.Labels.from_boxes(
    [[150, 60, 260, 20, 0.1], [125, 150, 40, 12, 0.5], [40, 150, 30, 10, 0]],
    classes=["harbor", "ship", "ship"],
    ignore=[False, False, True],
)
GRID = "--tile-size 128 --overlap 32"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("big/images").mkdir(parents=True)
    pixels = torch.cartesian_prod(torch.arange(200.0), torch.arange(300.0)).flip(1) + 0.5
    inside = points_in_boxes(pixels, torch.tensor(SCENE.boxes)).reshape(200, 300, -1).any(2)
    Image.fromarray(inside.numpy().astype(np.uint8) * 255).save("big/images/a__b.png")
    io.write_labels("big/labelTxt", {"a__b": SCENE}, "dota")


@pytest.fixture
def run(capsys):
    def run(command):
        main([*command.split(), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def assert_scene(path, format, least_iou=0.95, **reading):
    back = io.read_labels(path, format, **reading)
    result = metrics.evaluate({"a__b": SCENE}, back, "iou", iou_threshold=least_iou, count_difficult=True)
    assert result.f_measure == 1
    return back["a__b"]


def test_tiles_show_their_labels_at_every_scale(run):
    assert run(f"split big/images tiles --labels big/labelTxt {GRID} --scales 0.5 1 1.5")["tiles"] == 2 + 6 + 15
    labels = io.read_labels("tiles", "dota")
    assert {"a__b__1__172___72", "a__b__0.5__22___0"} < set(labels) == set(io.find_images("tiles"))
    for name, path in io.find_images("tiles").items():
        bright = io.read_image(path)[0] > 127
        pixels = torch.cartesian_prod(*map(torch.arange, bright.shape)).flip(1) + 0.5
        # Within the pixel or so by which resizing blurs an edge.
        boxes, margin = torch.tensor(labels[name].boxes), torch.tensor([0, 0, 2.5, 2.5, 0])
        assert bright.flatten()[points_in_boxes(pixels, boxes - margin).any(1)].all()
        assert points_in_boxes(pixels[bright.flatten()], boxes + margin).any(1).all()
    run("merge tiles/labelTxt back")
    back = assert_scene("back", "dota")
    assert sorted(zip(back.classes, back.ignore, strict=True)) == [("harbor", 0), ("ship", 0), ("ship", 1)]


@pytest.mark.parametrize("format", ["yolo-obb", "coco", "labelme"])
def test_there_and_back_in_other_formats(run, format):
    run(f"split big/images tiles --labels big {GRID} --to {format} --min-visible 0")
    run(f"merge tiles back --format {format} --images big/images")
    assert_scene("back", format, 0.8, images="big/images")


def test_small_pieces_are_marked_or_left_out_but_every_object_counts_somewhere(run):
    run(f"split big/images dota --labels big {GRID}")
    notes = run(f"split big/images yolo --labels big {GRID} --to yolo-obb")["notes"]
    dota, yolo = (io.read_labels(*source).values() for source in (("dota", "dota"), ("yolo", "yolo-obb")))
    assert {kind for own in dota for kind in own.classes[~own.ignore]} == {"harbor", "ship"}
    dropped = sum(map(len, dota)) - sum(map(len, yolo))
    assert dropped > 0
    assert any(f"left out ({dropped} piece" in note for note in notes)


def test_results_named_by_mmrotate_and_ultralytics_carry_their_size(run):
    Path("Task1_ship.txt").write_text(
        "P1__100__0___0 0.8 20 46 100 46 100 54 20 54\nP1__100__80___0 0.9 0 46 70 46 70 54 0 54"
    )
    assert run("merge Task1_ship.txt merged")["objects"] == 1
    merged = io.read_labels("merged", "dota")["P1"]
    assert (merged.boxes.tolist(), merged.scores.tolist()) == ([[85, 50, 130, 8, 0]], [0.9])


@pytest.mark.parametrize("tiles", ["tiles", "tiles/images"])
def test_yolo_results_get_sizes_and_class_names_from_the_tiles(run, tiles):
    run(f"split big/images tiles --labels big {GRID} --to yolo-obb --min-visible 0")
    Path("runs/labels").mkdir(parents=True)
    for path in Path("tiles/labels").glob("a__b*"):
        Path("runs/labels", path.name).write_text(path.read_text().replace("\n", " 0.9\n"))
    run(f"merge runs/labels back --format yolo-obb --to dota --tiles {tiles}")
    assert sorted(assert_scene("back", "dota", 0.8).classes) == ["harbor", "ship", "ship"]


def test_class_names_reorder_and_never_rename(run):
    run("convert big named --from dota --to yolo-obb --class-names harbor ship")
    run(f"split big/images tiles --labels named --format yolo-obb {GRID} --min-visible 0 --class-names ship harbor")
    run("merge tiles back --format yolo-obb --images big/images --class-names harbor ship")
    assert io.read_labels("tiles", "yolo-obb").class_names == ["ship", "harbor"]
    assert_scene("back", "yolo-obb", 0.8, images="big/images")


def test_deep_images_are_scaled_as_a_whole_or_kept(run):
    levels = np.repeat([[200, 2000]], 64, axis=1).repeat(64, axis=0).astype(np.uint16)
    Image.fromarray(levels).save("deep.tif")
    assert "scaled to 8 bits" in run("split deep.tif png --tile-size 64 --overlap 0")["notes"][0]
    assert [int(io.read_image(f"png/images/deep__1__{x}___0.png").max()) for x in (0, 64)] == [25, 249]
    run("split deep.tif tif --tile-size 64 --overlap 0 --image-format tif")
    with Image.open("tif/images/deep__1__64___0.tif") as tile:
        assert np.array_equal(tile, levels[:, 64:])


ERRORS = {
    f"split big/images big {GRID} --overwrite": "is also an input",
    f"split big/images big/images/tiles {GRID}": "mixed with the input",
    f"split big/images tiles {GRID}": "exists; give --overwrite",
    "split big/images new --tile-size 128": "--overlap: expected less than",
    "split big/images new --scales 1024": "--scales: expected factors",
    "split big/images new --labels tiles/labelTxt": "no image in big/images has labels",
    "split big/images new --labels big --to yolo-obb --class-names ship": "harbor",
    "split broken new --tile-size 512": "b.png: cannot be read",
    "merge big/labelTxt new": "expected the name of a tile",
    "merge alone/labels.zip new": "give --tile-size, or --tiles",
    "merge tiles new --tile-size 32": "outside their tiles",
    "merge tiles/labelTxt tiles/labelTxt --overwrite": "mixed with the input",
    "merge tiles new --to yolo-obb": "give --images",
}


@pytest.mark.parametrize("command", ERRORS)
def test_bad_input_gives_one_line_and_changes_nothing(run, command):
    run(f"split big/images tiles --labels big {GRID}")
    io.write_labels("alone/labels.zip", io.read_labels("tiles", "dota"), "dota")
    Path("broken").mkdir()
    for name, end in (("a", None), ("b", -200)):
        Path(f"broken/{name}.png").write_bytes(Path("big/images/a__b.png").read_bytes()[:end])
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    with pytest.raises(SystemExit) as stop:
        run(command)
    (message,) = stop.value.code.splitlines()
    assert ERRORS[command] in message
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
