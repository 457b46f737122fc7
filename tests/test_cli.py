import json
import pkgutil
import sys

import numpy as np
import pytest
from PIL import Image

from rotated_ops import cli, io
from rotated_ops.cli import _shared, main

LINE = "10 20 50 20 50 30 10 30"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("labelTxt", "results", "images", "bad"):
        (tmp_path / folder).mkdir()
    (tmp_path / "labelTxt/a.txt").write_text(
        f"{LINE} $\\ship$ 0\n60 0 70 0 70 9 60 9 $\\ship$ 0\n0 0 5 0 5 5 0 5 car 1"
    )
    (tmp_path / "results/Task1_$\\ship$.txt").write_text(f"a 0.9 {LINE}")
    (tmp_path / "bad/a.txt").write_text(f"{LINE} ship 0\n1 2 3")
    Image.new("L", (80, 40)).save(tmp_path / "images/a.png")


@pytest.fixture
def run(capsys):
    def run(command):
        main(command.split())
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "command", ["", *(name for _, name, _ in pkgutil.iter_modules(cli.__path__) if name[0] != "_")]
)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert capsys.readouterr().out.startswith(f"usage: rotated-ops {command}")


def test_convert_there_and_back(run):
    assert (
        "hold no ignore flags"
        in run("convert labelTxt labels --from dota --to yolo-obb --class-names car $\\ship$").err
    )
    assert json.loads(run("convert labels back.zip --from yolo-obb --to dota --json").out)["objects"] == 3
    before, after = (io.read_labels(path, "dota")["a"] for path in ("labelTxt", "back.zip"))
    np.testing.assert_allclose(after.quads, before.quads)
    assert after.classes.tolist() == before.classes.tolist()
    command = "evaluate labels results --protocol dota --format yolo-obb --results-format dota --json"
    assert json.loads(run(command).out)["precision"] == 1


def test_convert_reports_each_change(run):
    summary = json.loads(run("convert labelTxt out --from dota --to icdar2013 --json").out)
    assert (summary["left_out"], summary["notes"]) == (["classes"], ["icdar2013 labels hold no classes (3 objects)"])


def test_convert_may_write_beside_a_source_that_stays_readable(run):
    run("convert . labels --no-results --from dota --to yolo-obb --class-names car $\\ship$")
    run("convert labels labels --from yolo-obb --to labelme")
    run("draw labels images pictures --format yolo-obb")
    assert [len(io.read_labels(".", format, results=False)["a"]) for format in ("dota", "yolo-obb", "labelme")] == [
        3
    ] * 3


def test_class_names_reorder_a_yolo_set_and_do_not_rename_its_classes(run):
    run("convert labelTxt labels --from dota --to yolo-obb --class-names car $\\ship$")
    run("convert labels new --from yolo-obb --to yolo-obb --class-names $\\ship$ car")
    before, after = (io.read_labels(path, "yolo-obb", images="images") for path in ("labels", "new"))
    assert after["a"].classes.tolist() == before["a"].classes.tolist()
    assert after.class_names == before.class_names[::-1]


def test_results_become_labels_only_on_request(run, tmp_path):
    (tmp_path / "res_b.txt").write_text(LINE.replace(" ", ","))
    with pytest.raises(SystemExit, match="give --as-labels"):
        run("convert res_b.txt out --from icdar2015 --to dota")
    run("convert res_b.txt out --from icdar2015 --to dota --as-labels")
    assert (tmp_path / "out/b.txt").read_text() == f"{LINE} text 0\n"


def test_draw(run):
    assert run("draw labelTxt images pictures --format dota --no-text").out == "Drew 1 picture in pictures\n"
    picture = io.read_image("pictures/a.png")
    assert (picture[:, 20, 30].any(), picture[:, 25, 30].any(), picture[:, 5, 3].tolist()) == (True, False, [192] * 3)
    run("draw results images/a.png pictures --format dota --overwrite --min-score 0.95")
    assert not io.read_image("pictures/a.png").any()


ERRORS = {
    "convert nowhere out --from dota --to dota": "nowhere: No such file or directory",
    "convert bad out --from dota --to dota": "a.txt, line 2: expected",
    "convert labelTxt bad --from dota --to dota": "a.txt exists; give --overwrite",
    "convert images out --from hrsc --to dota": "holds no .xml file",
    "draw labelTxt images images --format dota --overwrite": "would be mixed with the input",
    "convert labelTxt labelTxt --from dota --to dota --overwrite": "is also an input",
    "convert labelTxt labelTxt --from dota --to icdar2015": "would be mixed with the input",
    "convert labelTxt labelTxt/new --from dota --to dota": "would be mixed with the input",
    "convert labelTxt/a.txt labelTxt --from dota --to dota --overwrite": "is also an input",
    "convert labelTxt out --from dota --to yolo-obb": "with --class-names '$\\ship$' car",
    "convert results out --from dota --to coco --class-names $\\ship$": "give --images",
    "convert labelTxt out --from dota --to dota --images nowhere": "nowhere: No such file",
    "convert labelTxt out --from dota --to dota --decimals -1": "--decimals: expected at least 0",
    "convert . out --from dota --to dota --class-names a --results": "cannot be part of a file's name",
    "draw labelTxt images images/drawn --format dota": "would be mixed with the input",
    "draw labelTxt images/a.png images --format dota --overwrite": "is also an input",
    "draw labelTxt bad out --format dota": "no image in bad has labels",
}


@pytest.mark.parametrize("command", ERRORS)
def test_bad_input_gives_one_line_and_changes_nothing(command, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    (message,) = stop.value.code.splitlines()  # Python prints it, and exits with 1
    assert ERRORS[command] in message
    assert contents() == before


def test_progress_is_for_terminals_only(monkeypatch):
    assert _shared.progress([1, 2]) == [1, 2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bar = _shared.progress([1, 2])
    assert (bar.total, list(bar)) == (2, [1, 2])
