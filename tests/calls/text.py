import rotated_ops as ops

from .inputs import Call, detections, one_set


def _quads(count):
    boxes, scores = detections(count)
    return [ops.to_corners(boxes), scores]


CALLS = {
    "fuse_boxes": Call(lambda b, s: ops.fuse_boxes(b, s, 0.4).boxes, detections, True, fixed_size=False),
    "fuse_boxes quads": Call(lambda q, s: ops.fuse_boxes(q, s, 0.4).boxes, _quads, True, fixed_size=False),
    "reading_order": Call(lambda b: ops.reading_order(b), one_set, fixed_size=False),
    "link_text": Call(lambda b, s: ops.link_text(b, s, max_gap=3).boxes, detections, fixed_size=False),
    "link_text order": Call(lambda b, s: ops.link_text(b, s, max_gap=3).order, detections, fixed_size=False),
    "link_text paper": Call(lambda b, s: ops.link_text(b, s, method="paper").boxes, detections, fixed_size=False),
}
