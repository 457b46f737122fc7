"""The examples run, and their NMS on real detections equals a shapely reference."""

import subprocess
import sys
from pathlib import Path

import pytest
import references
import torch
from PIL import Image

from examples.dota_tiles import read_tiles
from rotated_ops import min_area_box, nms

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(name, folder, *arguments):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    with Image.open(folder / f"{name}.png") as picture:
        assert picture.width > picture.height > 500
    return printed


@pytest.fixture(scope="module")
def ships(data):
    quads, scores, images = map(torch.as_tensor, read_tiles(data / "dota/tiles/Task1_ship.txt")[:3])
    expected = references.shapely_nms(min_area_box(quads).numpy(), scores.numpy(), 0.1, images.numpy())
    return quads, scores, images, expected


def test_quickstart(tmp_path):
    assert "180 detections of 9 words; NMS kept 9," in run_example("quickstart", tmp_path)


def test_dota_ships(tmp_path, data, ships):
    printed = run_example("dota_ships", tmp_path, data.resolve() / "dota")
    assert printed.startswith("34,825 detections")
    assert f"merged into {len(ships[-1]):,} " in printed


def test_merging_real_tiles_equals_shapely(backend, dtype, ships):
    quads, scores, images = (tensor.to(backend.device) for tensor in ships[:3])
    used = (images < backend.size(len(images), 12)).nonzero()[:, 0]
    chosen = set(used.tolist())
    keep = used[nms(min_area_box(quads[used].to(dtype)), scores[used], 0.1, labels=images[used])]
    assert keep.tolist() == [index for index in ships[-1] if index in chosen]
