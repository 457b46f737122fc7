import rotated_ops as ops

from .inputs import Call, detections

CALLS = {
    "fuse_boxes": Call(lambda b, s: ops.fuse_boxes(b, s, 0.4).boxes, detections, True, fixed_size=False),
    "link_text": Call(lambda b, s: ops.link_text(b, s, max_gap=3).boxes, detections, fixed_size=False),
    "link_text order": Call(lambda b, s: ops.link_text(b, s, max_gap=3).order, detections, fixed_size=False),
    "link_text paper": Call(lambda b, s: ops.link_text(b, s, method="paper").boxes, detections, fixed_size=False),
}
