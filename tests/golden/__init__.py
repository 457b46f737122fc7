"""Outputs of mmcv, detectron2 and mmrotate, recorded so that the tests need none of them. See `record.py`."""

import functools
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parent


@functools.cache
def _archive(peer):
    return dict(np.load(FOLDER / f"{peer}.npz"))


def recorded(peer, case):
    """What the peer returned for a case, as a list of tensors."""
    found = [torch.from_numpy(value) for key, value in _archive(peer).items() if key.rpartition("/")[0] == case]
    assert found, f"{case} is not recorded: see tests/golden/record.py"
    return found


def as_list(result):
    return [tensor.detach() for tensor in ([result] if isinstance(result, torch.Tensor) else result)]
