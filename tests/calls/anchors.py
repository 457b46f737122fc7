from samples import random_boxes

import rotated_ops as ops

from .inputs import Call, anchor_maps, two_sets

CALLS = {
    "match_anchors": Call(lambda a, gt: ops.match_anchors(a, gt)[1], two_sets),
    "selection_targets": Call(
        lambda gt: ops.selection_targets(gt, [(9, 9)], [8])[0].shape, lambda n: [random_boxes(n, 3)]
    ),
    "select_anchors": Call(
        lambda *maps: ops.select_anchors(*maps, 8, max_anchors=5).boxes, anchor_maps, fixed_size=False
    ),
}
