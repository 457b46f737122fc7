"""Under portable(), torch's own exporters write files that load without this package."""

import os
import subprocess
import sys

import pytest
import torch
from exported import Detector

import rotated_ops as ro

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")

LOAD = """
import sys, torch
sys.modules["rotated_ops"] = None
images, expected = torch.load("case.pt")
torch.testing.assert_close(tuple({}(images)), expected, atol=1e-4, rtol=1e-5)
"""


def save_program(model, example, folder):
    torch.export.save(torch.export.export(model, (example,)), folder / "model.pt2")
    return 'torch.export.load("model.pt2").module()'


def save_trace(model, example, folder):
    torch.jit.trace(model, example, check_trace=False).save(folder / "model.pt")
    return 'torch.jit.load("model.pt")'


def save_compiled(model, example, folder):
    program = torch.export.export(model, (example,))
    torch._inductor.aoti_compile_and_package(program, package_path=str(folder / "model.pt2"))
    return 'torch._inductor.aoti_load_package("model.pt2")'


slow = pytest.mark.skipif(
    "ROTATED_OPS_AOTI" not in os.environ, reason="compiling takes minutes: set ROTATED_OPS_AOTI=1"
)


@pytest.mark.parametrize("save", [save_program, save_trace, pytest.param(save_compiled, marks=slow)])
def test_a_detector_loads_without_the_package(tmp_path, save):
    model, images = Detector().requires_grad_(False), torch.randn(2, 3, 64, 96)
    torch.save((images, model(images)), tmp_path / "case.pt")
    with ro.portable():
        loader = save(model, torch.zeros_like(images), tmp_path)  # on which no loop takes a turn
    subprocess.run([sys.executable, "-c", LOAD.format(loader)], cwd=tmp_path, check=True)


def test_a_program_keeps_the_kernels_unless_asked():
    program = torch.export.export(Detector(), (torch.randn(1, 3, 64, 96),))
    assert torch.ops.rotated_ops.nms_padded.default in {node.target for node in program.graph.nodes}
