import torch

import rotated_ops as ops

from .inputs import Call, channels_last, features_and_rois, on_pyramid


def align_features_by_row(features, rois):
    """Each RoI is the box of a blank row below the map, so that the result has a row for each."""
    rois, (_, _, height, width) = torch.as_tensor(rois), features.shape
    padded = torch.nn.functional.pad(features[:1], (0, 0, 0, rois.shape[0]))
    boxes = torch.nn.functional.pad(rois[None, :, None, 1:], (0, 0, 0, width - 1, height, 0))
    return ops.align_features(padded, boxes, 0.9, 5)[0, :, height:, 0].T


CALLS = {
    "rroi_pool": Call(lambda x, r: ops.rroi_pool(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIPool channels-last": Call(channels_last(ops.nn.RRoIPool(2, method="paper")), features_and_rois, True, True),
    "rroi_align": Call(lambda x, r: ops.rroi_align(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIAlign channels-last": Call(channels_last(ops.nn.RRoIAlign(2, 1.0, 2)), features_and_rois, True, True),
    "MultiScaleRRoIAlign": Call(
        on_pyramid(ops.nn.MultiScaleRRoIAlign(2, (1, 0.5), canonical_size=64)), features_and_rois, True, True
    ),
    "rroi_align with orientations": Call(
        lambda x, r: ops.rroi_align(x, r, 2, orientations=4), features_and_rois, True, True
    ),
    "align_features": Call(align_features_by_row, features_and_rois, True, True),
    "crop": Call(lambda x, r: ops.crop(x[0], r[:, 1:], 3, 5), features_and_rois, pools=True),
    "crop to own widths": Call(
        lambda x, r: ops.crop(x[0], ops.to_corners(r[:, 1:]), 3, readable=True)[0],
        features_and_rois,
        pools=True,
        fixed_size=False,
    ),
}
