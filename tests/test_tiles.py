import math

import numpy as np
import pytest
import shapely
import torch
from samples import random_boxes

from benchmarks import tile_accuracy
from rotated_ops import box_iou, from_xyxy, io, merge_tiles, min_area_box, nms, split_tiles, tile_windows, to_corners


@pytest.mark.parametrize("size", [(1, 1), (64, 65), (112, 300), (113, 47)])
@pytest.mark.parametrize(("tile", "overlap"), [(64, 0), (64, 16), ((20, 50), (19, 3))])
def test_windows_cover_the_image_and_overlap_enough(size, tile, overlap):
    windows = tile_windows(size, tile, overlap)
    (height, width), shared = np.minimum(tile, size), np.broadcast_to(overlap, 2)
    assert (windows[:, 2:] - windows[:, :2] == torch.tensor([width, height])).all()
    assert (windows[0, :2].tolist(), windows[-1, 2:].tolist()) == ([0, 0], list(size[::-1]))
    for starts, side, least in (
        (windows[:, 1].unique(), height, shared[0]),
        (windows[:, 0].unique(), width, shared[1]),
    ):
        assert (starts.diff()[:-1] == side - least).all()
        assert (starts.diff() <= side - least).all()
    assert len(windows) == len(windows[:, 0].unique()) * len(windows[:, 1].unique())


def test_windows_are_those_of_dotas_tools():
    """The tiles of P0706 in a public set of results."""
    windows = tile_windows((1182, 1111), 600, 100)
    assert (windows[:, 0].unique().tolist(), windows[:, 1].unique().tolist()) == ([0, 500, 511], [0, 500, 582])


@pytest.mark.parametrize("as_quads", [False, True])
def test_split_agrees_with_shapely(as_quads):
    boxes, windows = random_boxes(60, field=300, sides=(4, 150)).double(), tile_windows((280, 300), 128, 20)
    boxes[0, 2], boxes[1, 0] = 0, math.nan
    polygons = shapely.polygons(to_corners(boxes.nan_to_num(-999)).numpy())
    shapes = to_corners(boxes) if as_quads else boxes
    for window, tile, uncut in zip(
        windows, split_tiles(shapes, windows), split_tiles(shapes, windows, cut=False), strict=True
    ):
        parts = shapely.intersection(polygons[1:], shapely.box(*window.tolist()))
        assert tile.indices.tolist() == (np.flatnonzero(shapely.area(parts)) + 1).tolist()
        parts = parts[tile.indices - 1]
        np.testing.assert_allclose(tile.visible, shapely.area(parts) / shapely.area(polygons[tile.indices]), atol=1e-9)
        pieces, wholes = ((own if as_quads else to_corners(own)) + window[:2] for own in (tile.shapes, uncut.shapes))
        torch.testing.assert_close(wholes, to_corners(boxes[tile.indices]))
        for piece, part, angle in zip(pieces.numpy(), parts, boxes[tile.indices, 4].tolist(), strict=True):
            axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
            along = shapely.get_coordinates(part) @ axes
            np.testing.assert_allclose((piece @ axes)[[0, 2]], [along.min(0), along.max(0)], atol=1e-7)


def test_split_leaves_out_small_pieces_and_keeps_whole_ones_exactly():
    boxes, windows = np.array([[30, 30, 20, 8, 0.3], [100, 50, 40, 8, 0], [110, 70, 40, 8, 0]]), [[0, 0, 100, 100]]
    assert [split_tiles(boxes, windows, min_visible=share)[0].indices.tolist() for share in (0, 0.5, 1)] == [
        [0, 1, 2],
        [0, 1],
        [0],
    ]
    assert split_tiles(boxes, windows)[0].shapes[0].tolist() == boxes[0].tolist()


def there_and_back(shapes, windows, classes=None):
    tiles = split_tiles(shapes, windows)
    labels = None if classes is None else [classes[tile.indices] for tile in tiles]
    return merge_tiles(
        [tile.shapes for tile in tiles], [torch.rand_like(tile.visible) for tile in tiles], windows, labels=labels
    )


def assert_same_objects(found, boxes, least_iou=0.999):
    assert len(found) == len(boxes)
    assert box_iou(boxes, found).amax(1).min() > least_iou


@pytest.mark.parametrize("overlap", [0, 1, 16, 60])
@pytest.mark.parametrize("angle", [0, 0.02, 0.6, math.pi / 2, -1.1])
def test_an_object_longer_than_the_tiles_becomes_one_box(device, dtype, overlap, angle):
    boxes, windows = (
        torch.tensor([[295, 310, 520, 130, angle]], dtype=dtype, device=device),
        tile_windows((640, 640), 128, overlap),
    )
    merged = there_and_back(boxes, windows)
    assert_same_objects(merged.boxes, boxes)
    torch.testing.assert_close(merged.boxes, boxes, atol=1e-2, rtol=0)  # it also reads in the same direction
    assert_same_objects(min_area_box(there_and_back(to_corners(boxes), windows).boxes), boxes)


@pytest.mark.parametrize("overlap", [8, 32, 64, 96])
@pytest.mark.parametrize("angle", [0, 0.1, 0.8, math.pi / 2])
def test_moored_ships_stay_apart(overlap, angle):
    along, across = torch.cartesian_prod(torch.arange(-2, 3) * 47.0, torch.arange(-8, 9) * 13.0).unbind(1)
    x, y = along * math.cos(angle) - across * math.sin(angle), along * math.sin(angle) + across * math.cos(angle)
    ships = torch.stack([x + 200, y + 200, *(torch.full_like(x, value) for value in (44, 12, angle))], dim=1)
    assert_same_objects(there_and_back(ships, tile_windows((400, 400), 128, overlap)).boxes, ships)


TWO = [[0, 0, 100, 100], [80, 0, 180, 100]]


def test_a_whole_view_beats_a_better_scored_piece():
    merged = merge_tiles([[[95, 50, 10, 8, 0]], [[30, 50.5, 40, 9, 0]]], [[0.99], [0.7]], TWO, labels=[[3], [3]])
    assert [field.tolist() for field in merged] == [[[110, 50.5, 40, 9, 0]], [0.99], [3]]


def test_pieces_of_different_classes_stay_apart():
    pieces = [[[60, 50, 80, 8, 0]], [[35, 50, 70, 8, 0]]]
    assert merge_tiles(pieces, [[0.8], [0.9]], TWO, labels=[[0], [1]]).labels.tolist() == [1, 0]


def test_pieces_may_stop_short_of_the_border_or_reach_past_it():
    for end, start in ((97, 3), (120, -15)):
        pieces = [from_xyxy([[20.0, 46, end, 54]]), from_xyxy([[start, 46.0, 70, 54]])]
        merged = merge_tiles(pieces, [[0.8], [0.9]], [[0, 0, 100, 100], [100, 0, 200, 100]])
        np.testing.assert_allclose(merged.boxes, from_xyxy([[20.0, 46, 170, 54]]), atol=1e-9)


def test_errors_in_the_angles_of_pieces_do_not_widen_a_pier():
    pieces = [[[250, 50, 500, 10, 0.02]], [[250, 50, 500, 10, -0.02]]]
    merged = merge_tiles(pieces, [[0.8], [0.9]], [[0, 0, 500, 100], [500, 0, 1000, 100]])
    assert_same_objects(torch.tensor(merged.boxes), torch.tensor([[500, 50, 1000, 10, 0.0]]), 0.9)


def test_one_window_is_nms_and_odd_values_pass_through():
    boxes, scores = random_boxes(200, field=100), torch.rand(200)
    boxes[0, 0], boxes[1, 2], boxes[2, 3], scores[3] = math.nan, math.inf, -1, math.nan
    merged = merge_tiles([boxes, []], [scores, []], TWO, iou_threshold=0.4)
    keep = nms(boxes, scores, 0.4)
    torch.testing.assert_close(merged[:2], (boxes[keep], scores[keep]), equal_nan=True, atol=0, rtol=0)


def test_nothing_gives_nothing():
    assert [field.shape for field in merge_tiles([[], []], [[], []], TWO, labels=[[], []])] == [(0, 5), (0,), (0,)]
    assert merge_tiles([], [], []).boxes.shape == (0, 5)
    assert [tile.shapes.shape for tile in split_tiles(torch.empty(0, 4, 2), TWO)] == [(0, 4, 2)] * 2
    assert split_tiles([[0, 0, 1, 1, 0]], []) == []


BOX = [[5, 5, 4, 2, 0]]
ERRORS = {
    "overlap: expected less": lambda: tile_windows((99, 99), 32, 32),
    "overlap: expected an integer": lambda: tile_windows((99, 99), 32, 0.2),
    "at most 16,777,216 tiles": lambda: tile_windows((10**6, 10**6), 32, 31),
    "right > left": lambda: split_tiles(BOX, [[50, 50, 32, 32]]),
    "min_visible": lambda: split_tiles(BOX, TWO, min_visible=70),
    r"shapes: expected shape \(N, 5\) or": lambda: split_tiles([[0, 0, 1, 1]], TWO),
    "boxes: expected a list with an entry for each of 2": lambda: merge_tiles([BOX], [[1]], TWO),
    r"scores\[0\]: expected one for each of 1": lambda: merge_tiles([BOX, BOX], [[1, 1], []], TWO),
    "one kind": lambda: merge_tiles([BOX, to_corners(BOX)], [[1], [1]], TWO),
    "iou_threshold": lambda: merge_tiles([BOX, BOX], [[1], [1]], TWO, iou_threshold=30),
}


@pytest.mark.parametrize("message", ERRORS)
def test_errors(message):
    with pytest.raises((TypeError, ValueError), match=message):
        ERRORS[message]()


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("overlap", [0, 128])
def test_real_labels_come_back_from_their_tiles(data, overlap, seed):
    labels = io.read_labels(data / "dota/labels", "dota")
    scenes = tile_accuracy.cut_labels(labels, 512, overlap, seed)
    assert tile_accuracy.score(labels, scenes, tile_accuracy.our_merge).ap_11_point >= 0.98


def test_real_detections_merge_no_worse_than_by_dotas_scripts(data):
    ours, *theirs = tile_accuracy.real_results(data / "dota").values()
    assert ours.ap_11_point >= max(own.ap_11_point for own in theirs)
    assert ours.ap_all_point >= max(own.ap_all_point for own in theirs)
