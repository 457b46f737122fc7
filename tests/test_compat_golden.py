"""The drop-ins against what mmcv and detectron2 returned for the same calls."""

import json

import pytest
import torch
from golden import FOLDER, as_list, detectron2_cases, mmcv_cases, recorded
from golden.record import parameters

from rotated_ops.compat import detectron2, mmcv
from rotated_ops.compat.mmcv import upright


def assert_as_recorded(peer, cases, name, ops):
    torch.testing.assert_close(as_list(cases[name](ops)), recorded(peer, name))


@pytest.mark.parametrize("name", mmcv_cases.ROTATED)
def test_equals_mmcv(name):
    if name.startswith("batched_nms-nms-"):
        pytest.importorskip("torchvision")
    assert_as_recorded("mmcv", mmcv_cases.ROTATED, name, mmcv)


@pytest.mark.parametrize("name", mmcv_cases.UPRIGHT)
def test_torchvisions_upright_ops_equal_mmcvs(name):
    pytest.importorskip("torchvision")
    assert_as_recorded("mmcv", mmcv_cases.UPRIGHT, name, upright)


@pytest.mark.parametrize("name", detectron2_cases.CASES)
def test_equals_detectron2(name):
    assert_as_recorded("detectron2", detectron2_cases.CASES, name, detectron2)


def test_signatures_equal_mmcvs():
    theirs = json.loads((FOLDER / "mmcv_signatures.json").read_text())
    # The layer also takes its first two arguments under older names, so they have defaults.
    names = theirs.keys() & set(mmcv.__all__) - {"RoIAlignRotated"}
    assert len(names) >= 9
    assert {name: parameters(getattr(mmcv, name)) for name in names} == {name: theirs[name] for name in names}
