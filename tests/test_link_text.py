import math

import numpy as np
import pytest
import references
import torch
from samples import random_boxes

import rotated_ops as ops
from benchmarks.pages import lines_right, render_page


def cut(lines):
    """Overlapping, jittered segments of lines in "le90" form, and each one's line."""
    segments, owners = [], []
    for index, (x, y, w, h, angle) in enumerate(lines.tolist()):
        length = min(w, 3 * h)
        for u in np.linspace(length - w, w - length, math.ceil((w - length) / (0.7 * length)) + 1) / 2:
            du, dv, dw, dh, turn = (
                torch.randn(5) * torch.tensor([0.05 * h, 0.03 * h, 0.05, 0.05, math.radians(2)])
            ).tolist()
            c, s = math.cos(angle), math.sin(angle)
            segments.append(
                [x + (u + du) * c - dv * s, y + (u + du) * s + dv * c, length * (1 + dw), h * (1 + dh), angle + turn]
            )
            owners.append(index)
    return torch.tensor(segments, dtype=torch.float64).reshape(-1, 5), torch.tensor(owners)


def scene(count=9):
    """Lines at every slope, among them the vertical one, where angles wrap."""
    return torch.tensor([[500 * (i % 3), 500 * (i // 3), 300, 20, math.pi * (i / count - 0.5)] for i in range(count)])


def partition(groups):
    return {frozenset(np.flatnonzero(groups.cpu() == group).tolist()) for group in groups.tolist()}


def test_lines_are_recovered_and_enclose_their_members(backend, dtype):
    segments, owners = cut(scene())
    segments, scores = backend.tensor(segments, dtype), backend.tensor(owners + 1)
    lines = ops.link_text(segments, scores)
    assert lines.groups.tolist() == owners.tolist()
    assert lines.scores.tolist() == list(range(1, 10))
    assert lines.order.tolist() == [place for size in owners.bincount().tolist() for place in range(size)]
    assert ops.box_iou(lines.boxes, backend.tensor(scene()), aligned=True).min() > 0.7
    assert ops.box_iou(segments, lines.boxes[lines.groups], mode="iof", aligned=True).min() > 1 - 1e-4


@pytest.mark.parametrize("angle", [0, 0.7, math.pi / 2, 3])
def test_order_rotation_and_spelling_do_not_matter(backend, angle):
    crowd = random_boxes(backend.size(900, 150), field=backend.size(300, 120), sides=(8, 30)).double()
    segments = backend.tensor(torch.cat([cut(scene())[0], crowd]), torch.float64)
    shuffle = torch.randperm(len(segments)).to(backend.device)
    changed = ops.rotate(ops.canonicalize(segments, "oc"), angle, (30, 40))[shuffle]
    before, after = ops.link_text(segments), ops.link_text(changed)
    assert partition(before.groups[shuffle]) == partition(after.groups)
    expected = ops.rotate(before.boxes, angle, (30, 40))[before.groups[shuffle]]
    assert ops.box_iou(after.boxes[after.groups], expected, aligned=True).min() > 1 - 1e-9


@pytest.mark.parametrize("options", [{}, {"max_angle": 0.9, "max_gap": 2, "max_offset": 1, "max_height_ratio": 3}])
def test_groups_are_the_components_of_all_linked_pairs(backend, options):
    rule = {"max_angle": math.radians(10), "max_gap": 0.5, "max_offset": 0.5, "max_height_ratio": 1.5} | options
    segments = random_boxes(backend.size(600, 200), field=backend.size(300, 170), sides=(3, 9)).double()
    segments[:, 2] *= 10 ** (1.3 * torch.rand(len(segments)))
    centre, w, h, angle = segments[:, :2], *segments[:, 2:].T
    axis = torch.stack([angle.cos(), angle.sin()], 1)
    line = (axis * w[:, None] ** 2)[:, None] + (axis @ axis.T).sign()[..., None] * axis * w[:, None] ** 2
    line, offset, lower = line / line.norm(dim=-1, keepdim=True), centre - centre[:, None], h.minimum(h[:, None])
    linked = (angle - angle[:, None]).sin().abs() <= math.sin(rule["max_angle"])
    linked &= h.maximum(h[:, None]) <= rule["max_height_ratio"] * lower
    linked &= (line[..., 0] * offset[..., 1] - line[..., 1] * offset[..., 0]).abs() <= rule["max_offset"] * lower
    linked &= (line * offset).sum(-1).abs() <= (w + w[:, None]) / 2 + rule["max_gap"] * lower
    for _ in range(10):
        linked = linked.float() @ linked.float() > 0
    groups = ops.link_text(backend.tensor(segments, torch.float64), along="w", **options).groups
    assert groups.max() < len(segments) - 10
    assert partition(groups) == partition(linked.int().argmax(1))


def test_stacked_crossing_distant_and_unlike_lines_stay_apart(backend):
    lines = [
        [0, 0, 300, 20, 0],
        [0, 20, 300, 20, 0],
        [0, 10, 300, 20, 0.6],
        [330, 0, 300, 20, 0],
        [-300, 0, 300, 44, 0],
    ]
    segments, owners = cut(torch.tensor(lines))
    assert ops.link_text(backend.tensor(segments)).groups.tolist() == owners.tolist()


def test_narrow_slices_link_along_w(device):
    slices = torch.tensor([[8 + 16 * i, 50, 16, 40, 0] for i in range(5)], device=device)
    assert ops.link_text(slices, along="w").boxes.tolist() == [[40, 50, 80, 40, 0]]


@pytest.mark.parametrize("turns", [(0, 0, 0), (0, 1, 0), (3, 2, 1)])
@pytest.mark.parametrize("angle", [0, 0.4, math.pi / 2])
def test_a_narrow_word_joins_its_own_line_and_not_the_one_below(backend, turns, angle):
    words = [[30, 20, 60, 20], [72, 20, 8, 20], [110, 20, 52, 20]]
    spelt = [
        [x, y, *((h, w) if k % 2 else (w, h)), k * math.pi / 2] for (x, y, w, h), k in zip(words, turns, strict=True)
    ]
    boxes = torch.tensor(spelt + [[x, y + 22, *rest] for x, y, *rest in spelt])
    lines = ops.link_text(backend.tensor(ops.rotate(boxes, angle, (0, 0))))
    expected = ops.rotate(torch.tensor([[68, 20, 136, 20, 0.0], [68, 42, 136, 20, 0]]), angle, (0, 0))
    assert lines.groups.tolist() == [0, 0, 0, 1, 1, 1]
    assert ops.box_iou(lines.boxes.cpu(), expected, aligned=True).min() > 1 - 1e-4


@pytest.mark.parametrize("count", [2, 3, 12])
@pytest.mark.parametrize("gap", [0, 2, 14])
@pytest.mark.parametrize("vertical", [False, True])
def test_a_row_or_column_of_characters_links(count, gap, vertical):
    boxes = [[0, i * (40 + gap), 38, 40, 0] if vertical else [i * (38 + gap), 0, 38, 40, 0] for i in range(count)]
    lines = ops.link_text(boxes)
    assert (lines.groups.tolist(), lines.order.tolist()) == ([0] * count, list(range(count)))


@pytest.mark.parametrize("vertical", [False, True])
def test_a_grid_of_characters_links_where_it_is_tighter(backend, vertical):
    places = torch.cartesian_prod(torch.arange(9.0), torch.arange(5.0))
    centres = places * torch.tensor([52, 42])
    boxes = torch.cat([centres if vertical else centres.flip(1), torch.tensor([38, 40, 0]).expand(45, 3)], 1)
    assert ops.link_text(backend.tensor(boxes)).groups.tolist() == places[:, 0].tolist()


@pytest.mark.parametrize(("width", "pitch"), [(30, 30), (44, 26), (60, 20), (900, 20)])
def test_a_column_of_equal_words_stays_apart(width, pitch):
    boxes = np.array([[0, pitch * row, width, 20, 0.0] for row in range(30)])
    np.testing.assert_array_equal(ops.link_text(boxes).boxes, boxes)


@pytest.mark.parametrize("kind", ["words", "ink", "letters", "squares"])
def test_lines_of_rendered_pages(kind):
    pages = [render_page(kind, seed) for seed in range(1000, 1030)]
    assert np.mean([lines_right(page, ops.link_text(page.boxes).groups) for page in pages]) >= 0.98


@pytest.mark.parametrize("length", [30, 45, 90])
@pytest.mark.parametrize("count", [2, 7])
def test_long_sides_within_the_limits_link_however_unlike(length, count):
    words = [[(length + 4) * i, 0, length, 20 if i % 2 else 29, 0] for i in range(count)]
    assert ops.link_text(words).groups.tolist() == [0] * count


def test_given_limits_hold_among_words_too():
    words = [[70 * i, 0, 54, 20 if i % 2 else 34, 0] for i in range(5)]
    assert ops.link_text(words).groups.tolist() == [0] * 5
    for options in ({"max_gap": 0.5}, {"max_height_ratio": 1.5}, {"along": "long"}):
        assert ops.link_text(words, **options).groups.tolist() == list(range(5))


def test_a_page_links_alike_on_every_backend_and_thread_count(backend, set_threads):
    page = render_page("squares", 0, columns=backend.size(6, 1), rows=backend.size(100, 4))
    set_threads(1)
    expected = ops.link_text(backend.tensor(page.boxes))
    set_threads(3)
    torch.testing.assert_close(ops.link_text(backend.tensor(page.boxes)), expected, rtol=0, atol=0)
    assert np.mean(lines_right(page, expected.groups.cpu().numpy())) >= 0.98


def test_one_long_line_across_threads(backend, set_threads):
    set_threads(4)
    count = backend.size(30_000, 100)
    places = torch.randperm(count)
    lines = ops.link_text(backend.tensor([[10 * place, 7, 12, 4, 0] for place in places.tolist()]))
    assert lines.boxes.tolist() == [[5 * (count - 1), 7, 10 * count + 2, 4, 0]]
    assert lines.order.tolist() == places.tolist()


@pytest.mark.parametrize("method", ["line", "paper"])
def test_empty_and_broken_boxes_stay_alone(backend, method):
    boxes = [[0, 0, 30, 8, 0], [9, 0, 30, 0, 0], [math.nan, 0, 30, 8, 0], [9, 0, 30, 8, math.inf], [20, 0, 30, 8, 0]]
    lines = ops.link_text(backend.tensor(boxes), method=method)
    assert (lines.groups.tolist(), lines.order.tolist(), lines.scores) == ([0, 1, 2, 3, 0], [0, 0, 0, 0, 1], None)
    assert lines.boxes.isfinite().all(1).tolist() == [True, True, False, False]


def test_the_paper_method_is_algorithm_3(backend):
    boxes = torch.cat([cut(scene())[0], random_boxes(backend.size(500, 120), field=400, sides=(8, 60))])
    boxes = boxes[torch.randperm(len(boxes))]
    expected = references.algorithm_3(ops.convert(boxes, "xywha", "rrpn").tolist())
    lines = ops.link_text(backend.tensor(boxes, torch.float64), method="paper")
    assert len(expected) < len(boxes) - 20
    own = lines.boxes[lines.groups].cpu()
    along = boxes[:, 0].double() * own[:, 4].cos() + boxes[:, 1].double() * own[:, 4].sin()
    before = (lines.groups[:, None] == lines.groups).cpu() & (along < along[:, None])
    assert lines.order.tolist() == before.sum(1).tolist()
    torch.testing.assert_close(lines.boxes, ops.convert(backend.tensor(expected, torch.float64), "rrpn", "xywha"))


def test_real_lines_are_recovered(data, device):
    """Run it with -s to see each method's share."""
    options = {"auto": {}, "long": {"along": "long"}, "paper": {"method": "paper"}}
    recovered = {method: [] for method in options}
    for path in sorted(data.glob("msra-td500/*/*.gt")) * 5:
        rows = [[float(field) for field in line.split()[2:]] for line in path.read_text().splitlines()]
        lines = torch.tensor(rows).reshape(-1, 5)
        lines[:, :2] += lines[:, 2:4] / 2
        lines = ops.canonicalize(lines, "le90")
        segments = cut(lines)[0].float()
        segments = segments[torch.randperm(len(segments))].to(device)
        for method, found in recovered.items():
            linked = ops.link_text(segments, **options[method]).boxes.cpu()
            found += (ops.box_iou(lines, linked) >= 0.7).any(1).tolist()
    print({method: f"{np.mean(found):.1%} of {len(found)}" for method, found in recovered.items()})
    assert len(recovered["auto"]) > 5 * 1700
    assert np.mean(recovered["auto"]) >= max(0.98, np.mean(recovered["long"]))
