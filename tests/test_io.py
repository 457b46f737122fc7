import math
import os
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import assert_same
from PIL import Image

from rotated_ops import io, quad_iou
from rotated_ops.io import Labels, read_labels, write_labels
from rotated_ops.io.formats import format_named

pytestmark = pytest.mark.filterwarnings("ignore::rotated_ops.io.LabelWarning")

QUAD = [[10, 20], [50, 20], [50, 30], [10, 30]]
SIZES = {"a": (100, 200), "b.1": (64, 32), "empty": (8, 8)}

# A file's name and text, and the fields of its one object.
SAMPLES = [
    ("icdar2015", "gt_a.txt", '10,20,50,20,50,30,10,30,$1,000 "é"', {"texts": '$1,000 "é"'}),
    ("icdar2015", "gt_a.txt", "10,20,50,20,50,30,10,30,###", {"texts": "###", "ignore": True}),
    ("icdar2015", "gt_a.txt", '10,20,50,20,50,30,10,30,Latin,"###",', {"texts": 'Latin,"###",', "ignore": True}),
    ("icdar2015", "gt_a.txt", "10,20,50,20,50,30,10,30,0.5", {"texts": "0.5"}),
    ("icdar2015", "res_a.txt", "10, 20, 50, 20, 50, 30, 10, 30, 0.5", {"scores": 0.5}),
    ("icdar2015", "res_a.txt", "10,20,50,20,50,30,10,30,", {}),
    ("icdar2015", "gt_a.txt", r'10,20,50,20,50,30,10,30,"6\" PIPE"', {"texts": '6" PIPE'}),
    ("icdar2015", "gt_a.txt", '10,20,50,20,50,30,10,30,"a, ""b"""', {"texts": 'a, "b"'}),
    ("icdar2015", "gt_a.txt", "10,20,50,20,50,30,10,30,1,250,500", {"texts": "1,250,500"}),
    ("icdar2015", "gt_a.txt", "10,20,50,20,50,30,10,30,2,5", {"texts": "2,5"}),
    ("icdar2015", "res_a.txt", "10,20,50,20,50,30,10,30,0.5,7", {"scores": 0.5, "texts": "7"}),
    ("icdar2013", "gt_a.txt", "10,20,49,29,1,5", {"texts": "1,5"}),
    ("icdar2013", "gt_a.txt", r'10, 20, 49, 29, "6\", tall"', {"texts": '6", tall'}),
    ("icdar2013", "a.jpg.gt", '10 20 49 29 "1,5"', {"texts": "1,5"}),
    ("icdar2013", "res_a.txt", "10,20,49,29,0.25", {"scores": 0.25}),
    ("msra-td500", "a.gt", "0 1 10 20 40 10 0.000000", {"ignore": True}),
    ("hust-tr400", "a.gt", "3 0 10 20 40 10 0 OPEN", {"texts": "OPEN"}),
    (
        "dota",
        "a.txt",
        "imagesource:GoogleEarth\ngsd:null\n10 20 50 20 50 30 10 30 ship 2",
        {"classes": "ship", "ignore": True},
    ),
    ("dota", "a.txt", "10 20 50 20 50 30 10 30 ship", {"classes": "ship"}),
    ("dota", "Task1_ship.txt", "a 0.5 10 20 50 20 50 30 10 30", {"classes": "ship", "scores": 0.5}),
    ("yolo-obb", "a.txt", "3 0.05 0.2 0.25 0.2 0.25 0.3 0.05 0.3", {"classes": 3}),
    ("yolo-obb", "a.txt", "3 0.05 0.2 0.25 0.2 0.25 0.3 0.05 0.3 0.5", {"classes": 3, "scores": 0.5}),
]
each_sample = pytest.mark.parametrize(("format", "name", "text", "fields"), SAMPLES, ids=[s[2][-24:] for s in SAMPLES])

SAVED_AS = {
    "plain": lambda text: text + "\n",
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF and blank lines": lambda text: f"\n \n{text}\n\n".replace("\n", "\r\n"),
    "CR": lambda text: f"\n{text}\n".replace("\n", "\r"),
    "CRCRLF": lambda text: f"{text}\n".replace("\n", "\r\r\n"),
    "spaces": lambda text: "  " + re.sub(r"(?<=\d)([, ])(?=\d\d[, ])", r" \1\t", text) + " \t",
}


@each_sample
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_reads_a_file_however_it_was_saved(tmp_path, format, name, text, fields, save):
    path = tmp_path / name
    path = path.with_suffix(path.suffix.upper())
    path.write_bytes(save(text).encode())
    with zipfile.ZipFile(tmp_path / "all.ZIP", "w") as archive:
        archive.write(path, f"inner/{path.name}")
        archive.writestr(f"__MACOSX/inner/._{path.name}", b"\0\5\x16\7\xff")
    for source in (path, tmp_path, str(tmp_path / "all.ZIP")):
        ((image, own),) = read_labels(source, format, images=SIZES).items()
        assert image == "a"
        assert_same(own, Labels([QUAD], **{field: [value] for field, value in fields.items()}))


@each_sample
def test_a_long_file_reads_as_its_lines_do(tmp_path, format, name, text, fields):
    (tmp_path / name).write_text(text + f"\n\n{text.splitlines()[-1]}" * 39)
    own = read_labels(tmp_path, format, images=SIZES)["a"]
    fields = fields | {"texts": fields.get("texts", "").rstrip(",")}  # a comma that ends every line is padding
    assert_same(own, Labels([QUAD] * 40, **{field: [value] * 40 for field, value in fields.items()}))


@pytest.mark.parametrize(
    ("name", "tail", "fields"),
    [
        ("gt_a.txt", ",BAY, 2", {"texts": ["BAY, 2"]}),
        ("gt_a.txt", ",7", {"texts": ["7"]}),
        ("gt_a.txt", ",###", {"texts": ["###"], "ignore": [True]}),
        ("res_a.txt", "", {}),
        ("res_a.txt", ",0.5", {"scores": [0.5]}),
    ],
)
def test_an_icdar_polygon_becomes_its_smallest_box(tmp_path, name, tail, fields):
    (tmp_path / name).write_text(f"10,20,30,22,50,20,50,30,30,28,10,30{tail}")
    with pytest.warns(io.LabelWarning, match="smallest boxes"):
        assert_same(read_labels(tmp_path, "icdar2015")["a"], Labels([QUAD], **fields))


@pytest.mark.parametrize("format", ["icdar2013", "icdar2015"])
def test_icdar_texts_that_look_like_something_else_read_back(tmp_path, format):
    texts = ['"', '""', '"a"', 'a""b', " a", "1,2,3,4", "11,29,x", "\\", '\\"', ",", ""]
    write_labels(tmp_path, {"a": Labels([QUAD] * len(texts), texts=texts)}, format)
    assert read_labels(tmp_path, format)["a"].texts.tolist() == texts


@pytest.mark.parametrize("row", ["{},,", '"{}"', "{};", "{}\t"])
@pytest.mark.parametrize(("format", "shape"), [("icdar2015", "10,20,50,20,50,30,10,30"), ("icdar2013", "10,20,49,29")])
def test_icdar_files_as_a_spreadsheet_saves_them(tmp_path, format, shape, row):
    separator = '","' if row[0] == '"' else row[-1]
    lines = [row.format(f"{shape},{text}".replace(",", separator)) for text in ("BAY 2", "###")]
    (tmp_path / "gt_a.txt").write_text("\n".join(lines))
    assert_same(read_labels(tmp_path, format)["a"], Labels([QUAD] * 2, texts=["BAY 2", "###"], ignore=[0, 1]))


def test_msra_turns_clockwise_about_the_centre(tmp_path):
    (tmp_path / "a.gt").write_text("0 0 10 20 6 40 0.5 TWO WORDS")
    own = read_labels(tmp_path, "msra-td500")["a"]
    assert (own.boxes.tolist(), own.texts.tolist()) == ([[13, 40, 6, 40, 0.5]], ["TWO WORDS"])


BAD_LINES = [
    ("icdar2015", "gt_a.txt", "1,2,3,4,5,6,7", "got 7 fields"),
    ("icdar2015", "gt_a.txt", "1,2,3,4,5,6,7,word", "expected a number, got 'word'"),
    ("icdar2015", "gt_a.txt", "1,2,3,nan,5,6,7,8,a", "expected a number, got 'nan'"),
    ("icdar2015", "gt_a.txt", "1;2;3;4;5;6;7;8,5;a", "got 2 fields"),
    ("icdar2015", "gt_a.txt", '"1,010",2,3,4,5,6,7,8,a', "expected a number"),
    ("icdar2015", "gt_a.txt", "1,2,3,4,5,6,7,8,9,10,up", "cannot tell more points from a text"),
    ("icdar2015", "gt_a.txt", "1,2,3,4,5,6,7,8,90,91,92,93", "cannot tell more points from a text"),
    ("dota", "Task1_ship.txt", "a 0.5 1 2 3 4 5 6 7 8 9", "got 11 fields"),
    ("icdar2015", "res_a.txt", "1,2,3,4,5,6,7,8,high", "expected a score, got 'high'"),
    ("icdar2013", "gt_a.txt", "1,2,3,4,5,6,7,8,a", "as in ICDAR2015"),
    ("icdar2013", "gt_a.txt", "10,20,5,3,a", "no less than left and top"),
    ("msra-td500", "a.gt", "0 10 20 40 10 0.1", "got 6 fields"),
    ("msra-td500", "a.gt", "10 20 50 20 50 30 10 30 ship 0", "expected 0 or 1 for difficult"),
    ("msra-td500", "a.gt", "0 0 1 2 3 4 0,5", "expected a number, got '0,5'"),
    ("dota", "a.txt", "1 2 3 4 5 6 7 8 small vehicle", "for difficult, got 'vehicle'"),
    ("dota", "a.txt", "3 0.05 0.2 0.25 0.2 0.25 0.3 0.05 0.3", "expected a class"),
    ("dota", "a.txt", "note:see below", "got 2 fields"),
    ("dota", "Task1_ship.txt", "a 0.5 1 2 3 4", "got 6 fields"),
    ("yolo-obb", "a.txt", "0 0.5 0.5 0.1 0.1", "got 5 fields"),
    ("yolo-obb", "a.txt", "0 10 20 50 20 50 30 10 30", "got pixels"),
    ("dota", "a.txt", "1 2 3 4 5 6 7 8 0.5 0", "expected a class, got the number"),
    ("dota", "a.txt", "1 2 3 4 5 6 7 1_0 ship 0", "got '1_0'"),
    ("dota", "a.txt", "1 2 3 4 5 6 7 8 ship -1", "for difficult, got '-1'"),
    ("dota", "Task1_ship.txt", "a inf 1 2 3 4 5 6 7 8", "expected a score, got 'inf'"),
    ("yolo-obb", "a.txt", "0.5 0 0 1 0 1 1 0 1", "a class index, got '0.5'"),
    ("yolo-obb", "a.txt", "-1 0 0 1 0 1 1 0 1", "expected a class index"),
]


@pytest.mark.parametrize(("format", "name", "line", "cause"), BAD_LINES, ids=[case[3] for case in BAD_LINES])
@pytest.mark.parametrize("copies", [1, 40])
def test_a_bad_line_names_its_file_number_and_cause(tmp_path, format, name, line, cause, copies):
    (tmp_path / name).write_bytes(f"\r\r\n\n{f'{line}{chr(10)}' * copies}".encode())
    with pytest.raises(ValueError, match=f"{re.escape(str(tmp_path / name))}, line 3: .*{re.escape(cause)}"):
        read_labels(tmp_path, format, images=SIZES)


BAD_FOLDERS = {
    "gt_a.txt, line 2: not UTF-8": {"gt_a.txt": "\n1,2,3,4,5,6,7,8,é".encode("latin-1")},
    "are both for 'a'": {"gt_a.txt": b"", "a.gt": b""},
    "holds both labels": {"gt_a.txt": b"", "res_a.txt": b""},
    "holds no .txt or .gt file": {"a.xml": b""},
    "line 2: some lines have a score": {"res_a.txt": b"1,2,3,4,5,6,7,8,0.5\n1,2,3,4,5,6,7,8"},
    "those of 'b' have none": {"res_a.txt": b"1,2,3,4,5,6,7,8,0.5", "res_b.txt": b"1,2,3,4,5,6,7,8"},
}


@pytest.mark.parametrize("cause", BAD_FOLDERS)
def test_bad_folders(tmp_path, cause):
    for name, content in BAD_FOLDERS[cause].items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_labels(tmp_path, "icdar2015")


def test_a_zip_over_the_limit_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("gt_a.txt", "bad line")
        archive.getinfo("gt_a.txt").file_size = io.MAX_ZIP_BYTES + 1
    with pytest.raises(ValueError, match="over the limit"):
        read_labels(tmp_path / "a.zip", "icdar2015")


def test_linked_folders_are_followed_once(tmp_path):
    for folder in ("set", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/a.gt").touch()
    (tmp_path / "set/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert list(read_labels(tmp_path / "set", "msra-td500")) == ["a"]


edits = st.lists(
    st.tuples(
        st.integers(0, 400),
        st.integers(0, 3),
        st.binary(max_size=3) | st.sampled_from([b",", b" ", b"-", b"e999", b"\n", b'"', b"e308"]),
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=600)
@given(sample=st.sampled_from(SAMPLES), edits=edits, zipped=st.booleans())
def test_damaged_files_read_as_finite_shapes_or_name_the_file(tmp_path, sample, edits, zipped):
    format, name, text, _ = sample
    path, content = tmp_path / ("a.zip" if zipped else name), text.encode()
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        content = path.read_bytes()
    for place, length, patch in edits:
        place %= len(content) + 1
        content = content[:place] + patch + content[place + length :]
    path.write_bytes(content)
    try:
        outcome = all(np.isfinite(own.quads).all() for own in read_labels(path, format, images=SIZES).values())
    except ValueError as error:
        outcome = str(path) in str(error)
    assert outcome


def scene(format, scored):
    rng = np.random.default_rng(0)
    boxes = rng.uniform([5, 5, 1, 1, -0.78], [30, 60, 20, 20, 0.78], (4, 5)) * [1, 1, 1, 1, format != "icdar2013"]
    fields = {
        "classes": ["ship", "car", "ship", "é"],
        "texts": ['a, "b" \\', "12", "0.5", "###"],
        "ignore": [0, 0, 0, 1],
    }
    own = Labels.from_boxes(boxes, scores=rng.random(4) if scored else None, **fields)
    return {"a": own, "b.1": own[:1], "empty": own[:0]}


@pytest.mark.parametrize("format", io.WRITABLE_FORMATS)
@pytest.mark.parametrize("scored", [False, True], ids=["labels", "results"])
@pytest.mark.parametrize("target", ["new/folder", "out.zip", "."])
def test_writing_round_trips(tmp_path, format, scored, target):
    labels, layout = scene(format, scored), format_named(format)
    options = {"class_names": ["ship", "car", "é"], "decimals": 12, "scores": True}
    write_labels(tmp_path / target, labels, format, images=SIZES, **options)
    back = read_labels(tmp_path / target, format, images=SIZES)
    if scored and format == "dota":
        del labels["empty"]
    assert set(back) == set(labels)
    for name, own in labels.items():
        first, second = (side[np.argsort(side.quads[:, 0, 0])] for side in (back[name], own))
        assert_same(first, second, layout.result_fields if scored else layout.label_fields)
    assert not list(tmp_path.rglob(".*"))


def test_msra_is_written_within_an_eighth_of_a_turn(tmp_path):
    own = Labels.from_boxes([[50, 50, 40, 10, angle] for angle in (1.2, -2.9, 7)])
    write_labels(tmp_path / "a.gt", {"a": own}, "msra-td500")
    back = read_labels(tmp_path, "msra-td500")["a"]
    assert np.abs(back.boxes[:, 4]).max() <= math.pi / 4
    np.testing.assert_allclose(quad_iou(own.quads, back.quads, aligned=True), 1)


def test_a_submission_has_whole_pixels(tmp_path):
    write_labels(tmp_path, {"img_1": Labels([np.add(QUAD, 0.4)])}, "icdar2015", results=True)
    assert (tmp_path / "res_img_1.txt").read_text() == "10,20,50,20,50,30,10,30\n"


UNWRITABLE = {
    "cannot be part of a file's name": ("icdar2015", {"../up": Labels()}),
    "cannot hold a line break": ("icdar2015", {"b": Labels([QUAD], texts=["x\n1,2,3,4,5,6,7,8,y"])}),
    "cannot be told from": ("dota", {"b": Labels([QUAD] * 2, classes=["small vehicle", "small-vehicle"])}),
    "finite": ("msra-td500", {"b": Labels([np.multiply(QUAD, math.nan)])}),
    "differ only in case": ("icdar2015", {"A": Labels()}),
    "some images have scores": ("icdar2015", {"b": Labels([QUAD], scores=[1])}),
    "needs each image's size": ("yolo-obb", {"c": Labels([QUAD])}),
}


@pytest.mark.parametrize("cause", UNWRITABLE)
def test_nothing_is_written_unless_all_can_be(tmp_path, cause):
    format, labels = UNWRITABLE[cause]
    with pytest.raises(ValueError, match=cause):
        write_labels(tmp_path / "out", {"a": Labels([QUAD]), **labels}, format, images=SIZES)
    assert not list(tmp_path.iterdir())


def test_files_are_replaced_only_on_request(tmp_path):
    (tmp_path / "gt_b.txt").write_text("mine")
    (tmp_path / "notes.md").write_text("mine")
    labels = {"a": Labels([QUAD]), "b": Labels()}
    with pytest.raises(FileExistsError, match=r"gt_b\.txt"):
        write_labels(tmp_path, labels, "icdar2015")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"] * 2
    write_labels(tmp_path, labels, "icdar2015", overwrite=True)
    assert (len(read_labels(tmp_path, "icdar2015")), (tmp_path / "notes.md").read_text()) == (2, "mine")


@pytest.mark.parametrize("target", ["old.zip", "new"])
def test_a_failed_write_leaves_everything_as_it_was(tmp_path, monkeypatch, target):
    def fail(*_):
        raise OSError("disk full")

    (tmp_path / "old.zip").write_text("mine")
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="disk full"):
        write_labels(tmp_path / target, {"a": Labels([QUAD])}, "icdar2015", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.zip", "mine")]


def turned_photo(path):
    """Stored 4 wide and 2 high, and shown 2 wide and 4 high."""
    exif = Image.Exif()
    exif[0x0112] = 6
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 2)).save(path, exif=exif)


def test_yolo_finds_its_images_and_class_names(tmp_path):
    turned_photo(tmp_path / "images/val/a.JPG")
    (folder := tmp_path / "labels/val").mkdir(parents=True)
    (folder / "a.txt").write_text("1 0 0 1 0 1 1 0 1")
    (folder / "classes.txt").write_text("plane\nstorage tank\n")
    for source in (tmp_path, folder, folder / "a.txt"):
        assert_same(
            read_labels(source, "yolo-obb")["a"], Labels([[[0, 0], [2, 0], [2, 4], [0, 4]]], classes=["storage tank"])
        )
    with pytest.raises(ValueError, match="line 1: expected a class index below 1"):
        read_labels(folder, "yolo-obb", class_names=["plane"])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_permissions_follow_the_umask_or_the_replaced_file(tmp_path):
    def write_privately():
        with io.atomic_write(tmp_path / "a") as draft:
            draft.touch(0o600)
        return (tmp_path / "a").stat().st_mode & 0o777

    usual = os.umask(0o027)
    try:
        assert write_privately() == 0o640
        (tmp_path / "a").chmod(0o660)
        assert write_privately() == 0o660
    finally:
        os.umask(usual)


def test_a_source_is_protected_under_any_name(tmp_path):
    (source := tmp_path / "set").mkdir()
    (source / "a.txt").touch()
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "b.txt").hardlink_to(source / "a.txt")
    for target, protected in [("link", source), ("link/new/deep", source), ("b.txt", source / "a.txt")]:
        with pytest.raises(ValueError, match="input"):
            io.check_targets([tmp_path / target], sources=[protected], overwrite=True)
    io.check_targets([tmp_path / "set2", tmp_path / "set/../other"], sources=[source])


REAL_SETS = {
    "msra-td500": ("msra-td500", "msra-td500/*"),
    "icdar2015": ("icdar2015", "icdar2015/**/*.zip"),
    "icdar2013": ("icdar2013", "icdar2013/**/*.zip"),
    "dota labels": ("dota", "dota/**/*labels"),
    "dota results": ("dota", "dota/**/Task1_*.txt"),
    "yolo-obb": ("yolo-obb", "yolo-obb/labels/*"),
}


@pytest.mark.parametrize(("format", "pattern"), REAL_SETS.values(), ids=REAL_SETS)
def test_every_line_of_the_real_data_reads_and_round_trips(data, tmp_path, format, pattern):
    sources = sorted(data.glob(pattern))
    assert sources
    for index, source in enumerate(sources):
        if source.suffix == ".zip":
            with zipfile.ZipFile(source) as archive:
                contents = [archive.read(name) for name in archive.namelist()]
        else:
            contents = [path.read_bytes() for path in (source, *source.glob("*")) if path.suffix in (".txt", ".gt")]
        lines = [line for content in contents for line in content.splitlines() if line.strip()]
        labels = read_labels(source, format)
        assert sum(map(len, labels.values())) == sum(not line.startswith((b"imagesource", b"gsd")) for line in lines)
        write_labels(tmp_path / f"{index}.zip", labels, format, images=source)
        back = read_labels(tmp_path / f"{index}.zip", format, images=source)
        assert set(back) == set(labels)
        for name, own in labels.items():
            assert_same(back[name], own)
