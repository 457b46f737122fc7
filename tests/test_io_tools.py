"""The files of labelling tools. Each case is one box that is turned, in an image that is not square."""

import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import IMAGE, make, notes

from rotated_ops import io, quad_iou
from rotated_ops.io import read_labels

# 65 by 26 about (90, 40), turned clockwise by the angle whose tangent is 5 / 12.
CORNERS = [[65, 15.5], [125, 40.5], [115, 64.5], [55, 39.5]]
FLAT = [value for corner in CORNERS for value in corner]
RADIANS = math.atan2(5, 12)
DEGREES = math.degrees(RADIANS)


def coco(**annotation):
    return {
        "images": [{"id": 0, "file_name": "dock\\a.png", "height": 100, "width": 200}],
        "categories": [{"id": 9, "name": "tug"}, {"id": 4, "name": "buoy"}],
        "annotations": [{"id": 1, "image_id": 0, "category_id": 9, **annotation}],
    }


def labelme(*shapes):
    return {"shapes": [{"label": "tug", **shape} for shape in shapes], "imagePath": "..\\a.png", "imageData": None}


def label_studio(*values, image="/data/upload/3/0a1b2c3d-a.png", **task):
    sizes = {"original_width": 200, "original_height": 100}
    results = [{"id": "r1", "value": value, **sizes} for value in values]
    return [{"data": {"note": "see", "photo": image}, "annotations": [{"result": results}], **task}]


def xml(tag, *children, **leaves):
    return f"<{tag}>{''.join(children)}{''.join(xml(name, str(value)) for name, value in leaves.items())}</{tag}>"


def voc(shape):
    return xml("annotation", xml("object", shape, name="tug", difficult=1), filename="a")


PERCENT = {"x": 32.5, "y": 15.5, "width": 32.5, "height": 26, "rotation": DEGREES}
DIOR_TAGS = [f"{axis}_{at}" for at in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
HRSC_BOX = {"mbox_cx": 90, "mbox_cy": 40, "mbox_w": 65, "mbox_h": 26, "mbox_ang": RADIANS}
TUG = {"classes": "tug"}

# The format, the file, the fields of its object, and any options.
CASES = {
    "coco polygon": ("coco", coco(segmentation=[FLAT], bbox=[55, 15.5, 70, 49], iscrowd=1), TUG | {"ignore": True}),
    "coco parts": ("coco", coco(segmentation=[FLAT[:6], FLAT[2:]], bbox=[0, 0, 0, 0]), TUG),
    "coco from cvat": ("coco", coco(bbox=[57.5, 27, 65, 26], segmentation=[], attributes={"rotation": DEGREES}), TUG),
    "coco from detectron2": ("coco", coco(bbox=[90, 40, 65, 26, -DEGREES], bbox_mode=4), TUG),
    "coco in radians": ("coco", coco(bbox=[90, 40, 65, 26, RADIANS]), TUG, {"convention": "mmrotate"}),
    "coco in degrees": ("coco", coco(bbox=[90, 40, 65, 26, -DEGREES]), TUG, {"convention": "detectron2"}),
    "coco from ultralytics": (
        "coco",
        [{"image_id": 7, "file_name": "a.png", "category_id": 2, "score": 0.5, "rbox": [], "poly": FLAT}],
        TUG | {"scores": 0.5},
        {"class_names": ["buoy", "tug"]},
    ),
    "labelme": ("labelme", labelme({"points": CORNERS, "description": None}), TUG),
    "labelme flags": ("labelme", labelme({"points": CORNERS, "flags": {"difficult": True}}), TUG | {"ignore": True}),
    "x-anylabeling": (
        "labelme",
        labelme({"points": CORNERS, "shape_type": "rotation", "direction": RADIANS, "description": "港", "score": 0.5}),
        TUG | {"texts": "港", "scores": 0.5},
    ),
    "label studio": ("label-studio", label_studio(PERCENT | {"rectanglelabels": ["tug"]}), TUG),
    "label studio ocr": (
        "label-studio",
        label_studio(
            PERCENT,
            PERCENT | {"labels": ["tug"]},
            PERCENT | {"text": ["BAY 2"]},
            image="/data/local-files/?d=my%20dock/a.png",
        ),
        TUG | {"texts": "BAY 2"},
    ),
    "label studio polygon": (
        "label-studio",
        label_studio({"points": [[x / 2, y] for x, y in CORNERS], "polygonlabels": ["tug"]}, image="s3://b/a.png?s=1"),
        TUG,
    ),
    "label studio ellipse": (
        "label-studio",
        label_studio({"x": 45, "y": 40, "radiusX": 16.25, "radiusY": 13, "rotation": DEGREES}),
        {},
    ),
    "paddleocr": (
        "paddleocr",
        "my dock/a.png\t" + json.dumps([{"transcription": "BAY\t2", "points": CORNERS, "key_cls": "None"}]),
        {"texts": "BAY\t2"},
    ),
    "paddleocr ignored": (
        "paddleocr",
        "a.png\t" + json.dumps([{"transcription": "###", "points": CORNERS}]),
        {"texts": "###", "ignore": True},
    ),
    "paddleocr detections": ("paddleocr", "a.png\t" + json.dumps([CORNERS]), {}),
    "rolabelimg": ("rolabelimg", voc(xml("robndbox", cx=90, cy=40, w=65, h=26, angle=RADIANS)), TUG | {"ignore": True}),
    "dior-r": ("dior-r", voc(xml("robndbox", **dict(zip(DIOR_TAGS, FLAT, strict=True)))), TUG | {"ignore": True}),
    "hrsc": (
        "hrsc",
        xml("HRSC_Image", xml("HRSC_Objects", xml("HRSC_Object", Class_ID=100000007, **HRSC_BOX)), Img_FileName="a"),
        {"classes": "100000007"},
    ),
}


def saved(folder, format, content):
    path = folder / f"export{io.formats.format_named(format).suffixes[0]}"
    make({path: content})
    return path


@pytest.mark.filterwarnings("ignore:polygons that are not")
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_tools_pivot_unit_and_sign(tmp_path, case):
    format, content, fields, *options = case
    path = saved(tmp_path, format, content)
    for data in (path.read_bytes(), b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n"):
        path.write_bytes(data)
        ((name, own),) = read_labels(path, format, **dict(*options)).items()
        np.testing.assert_allclose(quad_iou(own.quads, [CORNERS]), [[1]])
        expected = io.Labels([CORNERS], **{field: [value] for field, value in fields.items()})
        for field in ("classes", "texts", "scores", "ignore"):
            assert np.array_equal(getattr(own, field), getattr(expected, field)), field
        assert name == "a"


def test_labelmes_other_shapes(tmp_path):
    shapes = [
        {"shape_type": "rectangle", "points": [[9, 8], [1, 2]], "score": 0.5},
        {"shape_type": "circle", "points": [[5, 5], [8, 9]]},
        {"shape_type": "polygon", "points": [[1, 2], [5, 2], [9, 2], [9, 8], [1, 8]]},
        {"shape_type": "point", "points": [[1, 1]]},
    ]
    with notes() as said:
        own = read_labels(saved(tmp_path, "labelme", labelme(*shapes)), "labelme")["a"]
    np.testing.assert_allclose(own.boxes, [[5, 5, 8, 6, 0], [5, 5, 10, 10, 0], [5, 5, 8, 6, 0]], atol=1e-9)
    assert (own.scores, [message.split()[0] for message in said]) == (None, ["circles", "points", "these", "polygons"])


def test_a_stale_name_inside_a_file_does_not_rename_its_image(tmp_path):
    make({"Annotations/1.xml": CASES["dior-r"][1]}, tmp_path)
    make({"JPEGImages/1.jpg": IMAGE}, tmp_path)
    assert list(read_labels(tmp_path / "Annotations", "dior-r")) == ["1"]
    make({"1.xml": CASES["dior-r"][1], "2.xml": CASES["dior-r"][1]}, tmp_path / "alone")
    assert list(read_labels(tmp_path / "alone", "dior-r")) == ["1", "2"]


def test_an_upload_keeps_label_studios_name_if_the_image_has_it(tmp_path):
    make({"images/0a1b2c3d-a.png": IMAGE}, tmp_path)
    assert list(read_labels(saved(tmp_path, "label-studio", label_studio(PERCENT)), "label-studio")) == ["0a1b2c3d-a"]


def test_label_studio_reads_finished_annotations_or_predictions(tmp_path):
    (task,) = label_studio(PERCENT)
    task["predictions"] = [task["annotations"][0] | {"score": 0.25}]
    task["annotations"].append({"result": [], "was_cancelled": True})
    path = saved(tmp_path, "label-studio", [task, {"data": {"image": "b.png"}, "annotations": []}])
    for results, scores in ((None, None), (True, [0.25])):
        with pytest.warns(io.LabelWarning, match=r"were left out \(1 task\)"):
            ((_, own),) = read_labels(path, "label-studio", results=results).items()
        assert (len(own), own.scores) == (1, scores)


def test_coco_results_get_their_names_from_the_labels(tmp_path):
    crowd = coco(segmentation={"counts": [1, 2], "size": [100, 200]}, bbox=[1, 2, 3, 4], iscrowd=1)
    make(
        {"set.json": crowd, "found.json": [{"image_id": 0, "category_id": 4, "bbox": [1, 2, 3, 4], "score": 1}]},
        tmp_path,
    )
    labels = read_labels(tmp_path / "set.json", "coco")
    assert (labels.class_names, labels["a"].boxes.tolist()) == (["buoy", "tug"], [[2.5, 4, 4, 3, -math.pi / 2]])
    for options in ({"like": labels}, {"images": tmp_path / "set.json"}):
        assert read_labels(tmp_path / "found.json", "coco", **options)["a"].classes.tolist() == ["buoy"]


BAD = {
    ", line 2, column 1: not valid JSON": ("coco", '{"images":\n'),
    ": 'images' is missing": ("coco", labelme()),
    ", annotation 1: tools differ on the angle": ("coco", coco(bbox=[90, 40, 65, 26, 1])),
    ", annotation 1: its category_id, 5, is not listed": ("coco", coco(category_id=5)),
    ", annotation 1: expected finite numbers for bbox": ("coco", coco(bbox=[1, 2, math.nan, 4])),
    ", result 1: nothing says which image has the id 3": ("coco", [{"image_id": 3, "category_id": 1}]),
    ", shape 2: expected at least three points": ("labelme", labelme({"points": CORNERS}, {"points": CORNERS[:2]})),
    ", shape 1: expected true or false": ("labelme", labelme({"points": CORNERS, "difficult": "maybe"})),
    ", task 1: 'data' is missing; export as JSON, not": ("label-studio", [{"image": "a.png", "label": []}]),
    ", task 1, region 1: 'x' is missing": ("label-studio", label_studio({"height": 1})),
    ", line 2: expected an image's path, a tab": ("paddleocr", "a.png\t[]\nb.png []"),
    ", line 1: a.png, object 1: 'points' is missing": ("paddleocr", "a.png\t[{}]"),
    ": not valid XML (mismatched tag: line 2": ("dior-r", "<annotation>\n</object>"),
    ", object 1: expected a number in <cx>, got '9,5'": ("rolabelimg", voc(xml("robndbox", cx="9,5"))),
    ": expected <HRSC_Image>, got <annotation>": ("hrsc", voc("")),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_gets_one_error_with_its_name_and_place(tmp_path, message):
    format, content = BAD[message]
    path = saved(tmp_path, format, content)
    with pytest.raises(ValueError, match=re.escape(f"{path}{message}")):
        read_labels(path, format)


@pytest.mark.filterwarnings("ignore::rotated_ops.io.LabelWarning")
@settings(max_examples=400)
@given(
    case=st.sampled_from(list(CASES.values())),
    place=st.integers(0, 200),
    value=st.sampled_from(["null", "[]", "{}", '"x"', "-1", "1e308", "true", "[[]]", "[1]", "9" * 400, ""]),
)
def test_a_file_with_any_value_changed_reads_as_finite_shapes_or_is_named(tmp_path, case, place, value):
    format, content, _, *options = case
    content = content if isinstance(content, str) else json.dumps(content)
    spots = list(re.finditer(r'"[^"]*"|-?[\d.]+|\[[^][]*\]', content))
    spot = spots[place % len(spots)]
    path = saved(tmp_path, format, content[: spot.start()] + value + content[spot.end() :])
    try:
        outcome = all(np.isfinite(own.quads).all() for own in read_labels(path, format, **dict(*options)).values())
    except ValueError as error:
        outcome = str(path) in str(error)
    assert outcome
