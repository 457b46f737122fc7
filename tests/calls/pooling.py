import rotated_ops as ops

from .inputs import Call, channels_last, features_and_rois, on_pyramid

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
    "crop": Call(lambda x, r: ops.crop(x[0], r[:, 1:], 3, 5), features_and_rois, pools=True),
    "crop to own widths": Call(
        lambda x, r: ops.crop(x[0], ops.to_corners(r[:, 1:]), 3, readable=True)[0],
        features_and_rois,
        pools=True,
        fixed_size=False,
    ),
}
