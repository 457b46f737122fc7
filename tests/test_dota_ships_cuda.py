"""The ships example, on the CUDA kernels under random schedules."""

import os

import emulator
import pytest
import torch
from calls import assert_equal
from PIL import Image

import rotated_ops as ops
from examples.dota_tiles import read_tiles
from examples.picture import to_features


@pytest.mark.parametrize(("seed", "large"), [(0, False), (1, True), (2, True)])
def test_merging_and_pooling_give_the_cpu_result(data, seed, large):
    """Each seed takes other images and objects. With ROTATED_OPS_WHOLE=1, it takes them all, which needs minutes."""
    quads, scores, images = map(torch.as_tensor, read_tiles(data / "dota/tiles/Task1_ship.txt")[:3])
    objects = torch.as_tensor(ops.io.read_labels(data / "dota/labels/P0706.txt", "dota")["P0706"].boxes)
    features = to_features(Image.open(data / "dota/images/P0706.png"))
    if not os.environ.get("ROTATED_OPS_WHOLE"):
        chosen = images.argsort(stable=True)[seed * 10_000 :][:400]
        quads, scores, images, objects = quads[chosen], scores[chosen], images[chosen], objects[seed::100]

    def merge_and_pool():
        keep = ops.nms(ops.min_area_box(quads), scores, 0.1, labels=images)
        return keep, ops.nn.RRoIPool((20, 56))(features, [objects])

    expected = merge_and_pool()
    assert 0 < len(expected[0]) < len(quads)
    with emulator.interleaved(seed, large=large):
        assert_equal(merge_and_pool(), expected)
