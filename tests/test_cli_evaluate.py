import json
from pathlib import Path

import pytest
from PIL import Image

from rotated_ops.cli import main

LINE, YOLO_LINE = "20 20 100 20 100 60 20 60", "0.1 0.2 0.5 0.2 0.5 0.6 0.1 0.6"
FILES = {
    "labelTxt/a.txt": f"{LINE} $\\ship$ 0\n160 0 170 0 170 9 160 9 $\\ship$ 0\n0 0 5 0 5 5 0 5 car 1",
    "results/Task1_$\\ship$.txt": f"a 0.9 {LINE}",
    "results/Task1_plane.txt": f"a 0.95 {LINE}",
    "bad/a.txt": f"{LINE} ship 0\n1 2 3",
    "old.png": "an earlier plot",
    "yolo/data.yaml": "train: images\nnames:\n  0: pier\n  1: fishing boat",
    "yolo/labels/a.txt": f"1 {YOLO_LINE}",
    "unnamed/labels/a.txt": f"1 {YOLO_LINE}",
    "boats/Task1_fishing-boat.txt": f"a 0.9 {LINE}\nbackground 0.5 {LINE}",
    "predicted/a.txt": f"1 {YOLO_LINE} 0.9",
    "predicted/background.txt": f"1 {YOLO_LINE} 0.5",
    "strays/Task1_pier.txt": f"elsewhere 0.9 {LINE}",
    "one/Task1_pier.txt": f"a 0.9 {LINE}",
    "polygons/gt_a.txt": "10,10,40,10,70,10,100,10,100,30,70,30,40,30,10,30,SHOP",
    "words/res_a.txt": "10,10,100,10,100,30,10,30",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = dict.fromkeys(["yolo/images/a.png", "yolo/images/background.png", "unnamed/images/a.png"])
    for name, text in (FILES | images).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text) if text else Image.new("L", (200, 100)).save(name)


@pytest.fixture
def run(capsys):
    def run(arguments):
        main(["evaluate", *arguments.split()])
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return run


def test_dota(run):
    report = run("labelTxt results --protocol dota --plot curve.svg")
    assert "F-measure   50.00" in report
    assert "without a label that counts: plane (1 detection)" in report
    assert all(text in Path("curve.svg").read_text() for text in ("$\\ship$: 11-point AP 54.5", "Labelled as"))
    report = run("labelTxt results --protocol dota --json --plot old.png --overwrite")
    assert (report["ap_all_point"], report["images"]["a"]["recall"]) == (0.5, 0.5)
    assert Path("old.png").read_bytes().startswith(b"\x89PNG")
    assert run("labelTxt results --protocol dota --json --count-difficult")["ap_all_point"] == 0.25


def test_coco(run):
    report = run("labelTxt results --protocol coco --format dota --max-detections 1 --plot curve.pdf")
    assert "Mean       50.50  50.50  50.50  50.00" in report
    assert "1 label and 0 detections. Raise --max-detections" in report


def test_coco_files(run):
    main(["convert", "yolo", "truth.json", "--from", "yolo-obb", "--to", "coco"])
    Path("found.json").write_text(json.dumps([{
        "image_id": (document := json.loads(Path("truth.json").read_text()))["annotations"][0]["image_id"],
        "category_id": document["annotations"][0]["category_id"],
        "bbox": [60, 40, 80, 40, 0],
        "score": 0.5,
    }]))  # fmt: skip
    assert "fishing boat   100.00" in run("truth.json found.json --protocol coco --convention detectron2")


def test_proposals(run):
    assert run("labelTxt results --protocol proposals --format dota --json")["50"]["0.5"] == 0.5
    assert "300          50.00" in run("labelTxt results --protocol proposals --format dota")


@pytest.mark.parametrize("results", ["boats --results-format dota", "predicted"])
@pytest.mark.parametrize("labels", ["yolo", "yolo/labels", "yolo/images"])
def test_a_yolo_export_with_a_background_image_and_a_space_in_a_class(run, labels, results):
    report = run(f"{labels} {results} --protocol dota --format yolo-obb --json")
    assert (report["ap_11_point"], report["precision"], list(report["classes"])) == (1, 0.5, ["fishing boat"])


def test_polygons_of_many_points(run):
    assert run("polygons words --protocol icdar2015 --json")["f_measure"] == 1


ERRORS = {
    "nowhere results --protocol dota": "nowhere: No such file or directory",
    "bad results --protocol dota": "a.txt, line 2: expected",
    "labelTxt results --protocol iou": "--format: expected the format",
    "yolo predicted --protocol coco": "if the format is not coco, give --format",
    "yolo boats --protocol dota --format yolo-obb": "give --results-format",
    "labelTxt results --protocol dota --iou-threshold 50": "--iou-threshold: expected a number in [0, 1)",
    "labelTxt results --protocol dota --max-detections 5": "takes no --max-detections",
    "labelTxt results --protocol proposals --iou-threshold 0": "takes no --iou-threshold",
    "labelTxt results --protocol dota --plot a.doc": "--plot: 'doc' is not supported",
    "labelTxt results --protocol dota --plot old.png": "old.png exists; give --overwrite",
    "polygons words --protocol icdar2015 --plot new.png": "--plot: expected results with scores",
    "yolo predicted --protocol dota --format yolo-obb --plot yolo/images/a.png --overwrite": "mixed with the input",
    "yolo strays --protocol dota --format yolo-obb --results-format dota": "no labels for the image 'elsewhere'",
    "unnamed one --protocol dota --format yolo-obb --results-format dota": "give --class-names",
}


@pytest.mark.parametrize("arguments", ERRORS)
def test_bad_input_gives_one_line_and_changes_nothing(run, arguments):
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    with pytest.raises(SystemExit) as stop:
        run(arguments)
    (message,) = stop.value.code.splitlines()
    assert ERRORS[arguments] in message
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
