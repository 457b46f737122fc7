"""mmrotate's coders and losses. `models` is `mmrotate.models`, or None for our call that equals it."""

import torch

from rotated_ops import DistanceCoder, MidpointCoder, from_xyxy, losses

from .inputs import Cases, bounds

CASES = Cases()

# Every setting of these losses in mmrotate's configs, and the two classes' defaults. docs/mmrotate.md has the table.
GAUSSIAN_LOSSES = {
    "kld": ("GDLoss_v1", {"loss_type": "kld", "fun": "log1p", "tau": 1}, losses.kld_loss, {"factor": 2}),
    "kld_stable": (
        "GDLoss",
        {"loss_type": "kld", "fun": "log1p", "tau": 1, "sqrt": False},
        losses.kld_loss,
        {"reverse": True},
    ),
    "gwd": ("GDLoss", {"loss_type": "gwd"}, losses.gwd_loss, {"normalize": True, "sqrt": True, "tau": None}),
    "kld_default": ("GDLoss", {"loss_type": "kld"}, losses.kld_loss, {"reverse": True, "sqrt": True, "tau": None}),
    "gwd_v1": ("GDLoss_v1", {"loss_type": "gwd", "tau": 2}, losses.gwd_loss, {"sqrt": True, "log": False, "tau": 2}),
}


@CASES.add(*[(name,) for name in GAUSSIAN_LOSSES], dtype=torch.float64)
def gaussian_loss(models, make, name):
    kind, config, function, options = GAUSSIAN_LOSSES[name]
    target = make.boxes(12)

    def loss(pred):
        if models:
            return getattr(models, kind)(**config, reduction="none")(pred, target).flatten()
        return function(pred, target, **options)

    return make.with_gradients(loss, torch.cat([make.near(target[:6]), make.boxes(6)]))


@CASES.add(("none", "linear"), ("ln", "log"), ("exp", "exp"), dtype=torch.float64)
def kfiou_loss(models, make, fun, form):
    target, target_deltas = make.boxes(12, sides=(8, 40)), 0.1 * make.normal(12, 5)

    def loss(pred, deltas):
        if models:
            return models.KFLoss(fun, "none")(deltas, target_deltas, pred_decode=pred, targets_decode=target)
        return losses.kfiou_loss(pred, target, form=form, offsets=(deltas - target_deltas)[:, :2])

    return make.with_gradients(loss, make.near(target), 0.1 * make.normal(12, 5))


@CASES.add((None,), (16,))
def distance_coder(models, make, most):
    boxes, points, distances = make.boxes(12), make.uniform(0, 30, 12, 2), make.uniform(0, 20, 12, 5)
    if models:
        coder = models.DistanceAnglePointCoder()
        return coder.encode(points, boxes, most, eps=0.1), coder.decode(points, distances)
    coder = DistanceCoder(most and most - 0.1)
    return coder.encode(boxes, points), coder.decode(distances, points)


@CASES.add()
def midpoint_coder(models, make):
    boxes, anchors, deltas = make.boxes(24, sides=(12, 40)), bounds(make.boxes(24)), 0.6 * make.normal(24, 6)
    boxes[:6, 4] = torch.tensor([0, torch.pi / 2, -torch.pi / 2, 1e-3, -1e-3, torch.pi / 2 + 1e-3])
    if models:
        from mmrotate.structures import RotatedBoxes

        coder = models.MidpointOffsetCoder(target_stds=[1, 1, 1, 1, 0.5, 0.5], angle_version="le90")
        return coder.encode(anchors, RotatedBoxes(boxes)), coder.decode(anchors, deltas).tensor
    coder = MidpointCoder([1, 1, 1, 1, 2, 2])
    return coder.encode(boxes, from_xyxy(anchors)), coder.decode(deltas, from_xyxy(anchors))
