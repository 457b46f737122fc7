"""Importing, loading kernels, and the command line."""

import os
import shutil
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import pytest
import torch
from samples import random_boxes

import rotated_ops
from rotated_ops._core import backends, items, registration
from rotated_ops.cli import main
from rotated_ops.functional import box_iou

PACKAGE = Path(rotated_ops.__file__).parent


def python(code, folder=PACKAGE.parent, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True)


def test_importing_gives_the_module_class_and_loads_no_extra():
    result = python(
        "import sys, rotated_ops.nn.RRoIPool\n"
        "from rotated_ops.nn import RRoIPool\n"
        "print(rotated_ops.nn.RRoIPool is RRoIPool, isinstance(RRoIPool, type), 'PIL' in sys.modules)\n"
        "print(rotated_ops._core.backends.cpu.target.split(',')[0])",
        ATEN_CPU_CAPABILITY="default",
    )
    assert result.stdout.split() == ["True", "True", "False", "baseline"], result.stderr


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_kernels_that_do_not_load_give_the_cause(tmp_path, damage):
    shutil.copytree(PACKAGE, tmp_path / "rotated_ops", ignore=shutil.ignore_patterns("*.so"))
    if damage == "corrupt":
        (tmp_path / "rotated_ops/_core/_cpu_baseline.so").write_text("not a library")
    error = python("import rotated_ops", tmp_path).stderr.splitlines()[-1]
    assert ("pip install -e ." if damage == "missing" else "_cpu_baseline.so") in error


def test_info(capsys):
    main(["info"])
    rows = {line[:14].strip(): line[14:] for line in capsys.readouterr().out.splitlines()}
    assert rows["rotated-ops"].startswith(rotated_ops.__version__)
    assert rows["CPU kernels"].startswith(backends.usable_instruction_sets()[-1])
    assert rows["CUDA kernels"].startswith("nvcc" if backends.load_cuda() else "none")


def test_a_device_without_kernels_warns_once_and_uses_the_cpu(device, monkeypatch):
    monkeypatch.setattr(registration, "_obstacle", lambda device: "It has none.")
    registration._warn_of_detour.cache_clear()
    boxes = random_boxes(5, field=20)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            result = registration._run_elsewhere(
                partial(box_iou._run, items.BOX), False, boxes.to(device), boxes.to(device), "iou", False
            )
    assert result.device.type == device
    assert torch.equal(result.cpu(), rotated_ops.box_iou(boxes, boxes))
    assert [f"no kernels on {device}" in str(warning.message) for warning in caught] == [True]
