"""Slow, plain versions of the ops. They share no code with the product."""

import math
from fractions import Fraction
from functools import cmp_to_key
from itertools import combinations, product

import numpy as np
import shapely
import torch


def corners(box, origin=(0.0, 0.0), number=float):
    x, y, w, h = map(number, box[:4])
    c, s = number(math.cos(box[4])), number(math.sin(box[4]))
    x, y = x - number(origin[0]), y - number(origin[1])
    halves = [(-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)]
    return [(x + u * c - v * s, y + u * s + v * c) for u, v in halves]


def ratio(shared, area_a, area_b, mode):
    return shared / {"iou": area_a + area_b - shared, "iof": area_a, "ios": min(area_a, area_b)}[mode]


def shapely_iou(a, b, mode="iou"):
    first, second = (shapely.Polygon(corners(box, origin=a)) for box in (a, b))
    # Without a grid, shapely finds no overlap for some pairs that share an edge.
    shared = shapely.intersection(first, second, grid_size=1e-9 * min(*a[2:4], *b[2:4])).area
    return ratio(shared, a[2] * a[3], b[2] * b[3], mode)


def _cross(origin, p, q):
    return (p[0] - origin[0]) * (q[1] - origin[1]) - (p[1] - origin[1]) * (q[0] - origin[0])


def _edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _triangulated_area(polygon):
    return abs(sum(_cross(polygon[0], p, q) for p, q in _edges(polygon))) / 2


def algorithm_1(a, b, mode="iou"):
    """The RRPN paper's IoU. In fractions, its in-or-out decisions are exact."""
    first, second = (corners(box, origin=a, number=Fraction) for box in (a, b))
    points = set()
    for (p, q), (r, s) in product(_edges(first), _edges(second)):  # line 5: where edges cross
        side_p, side_q = _cross(r, s, p), _cross(r, s, q)
        if side_p * side_q < 0 and _cross(p, q, r) * _cross(p, q, s) < 0:
            t = side_p / (side_p - side_q)
            points.add((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))
    for inner, outer in ((first, second), (second, first)):  # lines 6 and 7: vertices inside
        points.update(v for v in inner if all(_cross(p, q, v) >= 0 for p, q in _edges(outer)))
    if len(points) < 3:
        return 0.0
    start = min(points)  # line 8: sort by direction, as seen from the leftmost point
    polygon = [start, *sorted(points - {start}, key=cmp_to_key(lambda p, q: _cross(start, q, p)))]
    areas = map(_triangulated_area, (polygon, first, second))  # line 9
    return float(ratio(*areas, mode))  # line 10


def simple_outline(quad):
    """The corners in fractions, put in order if two sides cross."""
    a, b, c, d = ((Fraction(x), Fraction(y)) for x, y in quad)

    def cross(p, q, r, s):
        return _cross(p, q, r) * _cross(p, q, s) < 0 and _cross(r, s, p) * _cross(r, s, q) < 0

    return [a, c, b, d] if cross(a, b, c, d) else [a, b, d, c] if cross(b, c, d, a) else [a, b, c, d]


def exact_quad_iou(first, second, mode="iou"):
    """Cuts both into two signed triangles, and clips each pair of those, in fractions."""

    def clipped_area(polygon, triangle):
        turn = _cross(*triangle)
        for r, s in _edges(triangle):
            sides = [(p, q, turn * _cross(r, s, p), turn * _cross(r, s, q)) for p, q in _edges(polygon)]
            polygon = []
            for p, q, u, v in sides:
                polygon += [p] * (u >= 0)
                if u * v < 0:
                    polygon.append(tuple(m + (n - m) * u / (u - v) for m, n in zip(p, q, strict=True)))
        return sum(_cross(polygon[0], p, q) for p, q in _edges(polygon)) * ((turn > 0) - (turn < 0))

    a, b = simple_outline(first), simple_outline(second)
    shared = sum(clipped_area([a[0], *a[i : i + 2]], [b[0], *b[j : j + 2]]) for i, j in product((1, 2), repeat=2))
    return float(ratio(abs(shared) / 2, _triangulated_area(a), _triangulated_area(b), mode)) if shared else 0.0


def shapely_quad(quad):
    return shapely.Polygon([(float(x), float(y)) for x, y in simple_outline(quad)])


def shapely_quad_iou(first, second, mode="iou"):
    a, b = shapely_quad(first), shapely_quad(second)
    if not (a.area and b.area):
        return 0.0
    a, b = (shapely.make_valid(polygon, method="structure", keep_collapsed=False) for polygon in (a, b))
    return ratio(
        shapely.intersection(a, b, grid_size=1e-10 * math.sqrt(min(a.area, b.area))).area, a.area, b.area, mode
    )


def greedy(scores, suppresses):
    """`suppresses[i][j]` says whether box i, if kept, suppresses box j."""
    scores = np.asarray(scores, dtype=float)
    gone, keep = np.zeros(len(scores), dtype=bool), []
    for index in np.argsort(-scores, kind="stable"):
        if not gone[index]:
            keep.append(int(index))
            gone |= np.asarray(suppresses[index])
    return keep


def shapely_nms(boxes, scores, threshold, labels):
    polygons = np.array([shapely.Polygon(corners(box)) for box in boxes])
    tree, gone, keep = shapely.STRtree(polygons), np.zeros(len(boxes), dtype=bool), []
    for index in np.argsort(-scores, kind="stable"):
        if not gone[index]:
            keep.append(int(index))
            near = tree.query(polygons[index])
            for other in near[(labels[near] == labels[index]) & ~gone[near] & (near != index)]:
                solid = min(*boxes[index][2:4], *boxes[other][2:4]) > 0
                gone[other] = solid and shapely_iou(boxes[index], boxes[other]) > threshold
    return keep


def long_side_gap(a, b):
    def directions(box):
        return [box[4]] * (box[2] >= box[3]) + [box[4] + math.pi / 2] * (box[3] >= box[2])

    return min(abs(math.remainder(p - q, math.pi)) for p in directions(a) for q in directions(b))


def algorithm_2(features, proposal, pooled_size, spatial_scale):
    """The RRPN paper's RRoI pooling of one (H, W) map, for a proposal (x, y, h, w, theta)."""
    x, y, h, w, theta = proposal
    cos, sin = math.cos(theta), math.sin(theta)
    grid_w, grid_h = w / pooled_size[1], h / pooled_size[0]
    out = []
    for i, j in product(range(pooled_size[0]), range(pooled_size[1])):
        left, top = x - w / 2 + j * grid_w, y - h / 2 + i * grid_h
        left_rotated = (left - x) * cos + (top - y) * sin + x
        top_rotated = (top - y) * cos - (left - x) * sin + y
        value = features.new_zeros(())
        rows, columns = math.floor(grid_h * spatial_scale - 1), math.floor(grid_w * spatial_scale - 1)
        for k, m in product(range(rows + 1), range(columns + 1)):
            px = math.floor(left_rotated * spatial_scale + m * cos + k * sin + 1 / 2)
            py = math.floor(top_rotated * spatial_scale - m * sin + k * cos + 1 / 2)
            if 0 <= py < features.shape[0] and 0 <= px < features.shape[1] and features[py, px] > value:
                value = features[py, px]
        out.append(value)
    return torch.stack(out).reshape(pooled_size)


def cover_pool(features, box, pooled_size, spatial_scale):
    """The "cover" method on one (C, H, W) map: every cell is tested against every bin."""
    x, y, w, h = (value * spatial_scale for value in box[:4])
    cos, sin = math.cos(box[4]), math.sin(box[4])
    height, width = features.shape[1:]
    dy, dx = np.mgrid[:height, :width] + 0.5 - np.array([y, x])[:, None, None]
    column = np.floor((dx * cos + dy * sin + w / 2) / w * pooled_size[1])
    row = np.floor((dy * cos - dx * sin + h / 2) / h * pooled_size[0])
    out = []
    for i, j in product(range(pooled_size[0]), range(pooled_size[1])):
        cells = np.flatnonzero((row == i) & (column == j)).tolist()
        u, v = ((j + 0.5) / pooled_size[1] - 0.5) * w, ((i + 0.5) / pooled_size[0] - 0.5) * h
        px, py = math.floor(x + u * cos - v * sin), math.floor(y + u * sin + v * cos)
        if not cells and 0 <= px < width and 0 <= py < height:
            cells = [py * width + px]
        out.append(features.flatten(1)[:, cells].max(dim=1).values if cells else features.new_zeros(len(features)))
    return torch.stack(out, dim=1).reshape(-1, *pooled_size)


def rroi_pool(input, rois, pooled_size, spatial_scale=1.0, method="cover"):
    def pool(image, x, y, w, h, angle):
        if method == "cover":
            return cover_pool(input[int(image)], (x, y, w, h, angle), pooled_size, spatial_scale)
        proposal = (x, y, h, w, -angle)
        return torch.stack([algorithm_2(plane, proposal, pooled_size, spatial_scale) for plane in input[int(image)]])

    return torch.stack([pool(*roi) for roi in rois.tolist()])


def bilinear(features, x, y):
    """A (C, H, W) map at a point, with cell i centred on i."""
    height, width = features.shape[1:]
    if not (-1 <= x <= width and -1 <= y <= height):
        return features.new_zeros(len(features))
    x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    tent_x, tent_y = (
        (1 - (torch.arange(n, dtype=torch.float64) - at).abs()).clamp(min=0) for n, at in ((width, x), (height, y))
    )
    return features @ tent_x @ tent_y


def rroi_align(input, rois, pooled_size, spatial_scale=1.0, sampling_ratio=0):
    out = []
    for image, *box, angle in rois.tolist():
        x, y, w, h = (value * spatial_scale for value in box)
        rows, columns = (
            sampling_ratio or math.ceil(side / bins) for side, bins in zip((h, w), pooled_size, strict=True)
        )
        samples = []
        for i, j in product(range(pooled_size[0] * rows), range(pooled_size[1] * columns)):
            u, v = ((j + 0.5) / columns / pooled_size[1] - 0.5) * w, ((i + 0.5) / rows / pooled_size[0] - 0.5) * h
            dx, dy = u * math.cos(angle) - v * math.sin(angle), u * math.sin(angle) + v * math.cos(angle)
            samples.append(bilinear(input[int(image)], x + dx - 0.5, y + dy - 0.5))
        out.append(torch.stack(samples, 1).reshape(-1, pooled_size[0], rows, pooled_size[1], columns).mean((2, 4)))
    return torch.stack(out)


def match_anchors(anchors, gt, iou, high=0.7, low=0.3, max_angle=math.pi / 12):
    """Section IV-C, on the whole matrix."""
    aligned = np.array([[long_side_gap(anchor, truth) <= max_angle + 1e-5 for truth in gt] for anchor in anchors])
    aligned_iou = np.where(aligned, iou, 0)
    positive = aligned_iou.max(1) > high
    positive[aligned_iou.argmax(0)[aligned_iou.max(0) > 0]] = True
    negative = (iou.max(1) < low) | (iou.max(1) > high)
    indices = np.where(positive, aligned_iou.argmax(1), np.where(iou.max(1) > 0, iou.argmax(1), -1))
    return np.where(positive, 1, np.where(negative, 0, -1)).tolist(), indices.tolist()


def algorithm_3(proposals):
    """The RRPN paper's text linking, on proposals (x, y, h, w, theta)."""
    proposals, valid = [list(proposal) for proposal in proposals], [True] * len(proposals)
    for i, j in combinations(range(len(proposals)), 2):
        if not (valid[i] and valid[j]):
            continue
        (xi, yi, hi, wi, ti), (xj, yj, hj, wj, tj) = proposals[i], proposals[j]
        grad = math.atan2(abs(yj - yi), abs(xj - xi))
        if math.hypot(xi - xj, yi - yj) < (wi + wj) / 2 and abs(grad - ti) < math.radians(10):
            proposals[i], valid[j] = [(xi + xj) / 2, (yi + yj) / 2, (hi + hj) / 2, wi + wj, (ti + tj) / 2], False
    return [proposal for proposal, kept in zip(proposals, valid, strict=True) if kept]
