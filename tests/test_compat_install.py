"""install() on a small stand-in for mmcv-lite. tests/test_mmrotate.py has the real one."""

import os
import subprocess
import sys

import pytest

from rotated_ops.compat import mmcv

# As in mmcv-lite, the Python code is all there, and asks for the compiled module when it is imported.
OPS = """
import importlib
ext = importlib.import_module("mmcv._ext")
assert hasattr(ext, "carafe_forward")
def carafe(): return ext.carafe_forward()
def nms_rotated(): ...
def roi_align(): ...
"""
SCRIPT = """
import multiprocessing, sys

def report():
    from mmcv.ops import carafe, nms_rotated, roi_align
    try:
        carafe()
    except NotImplementedError as error:
        print(error)
    print(nms_rotated.__module__, roi_align.__module__, flush=True)

if __name__ == "__main__":
    print(*sys.argv[1:])
    report()
    if "--spawn" in sys.argv:
        worker = multiprocessing.get_context("spawn").Process(target=report)
        worker.start()
        worker.join()
"""
OURS = "rotated_ops.compat.mmcv"
WITHOUT_COMPILED = [
    "mmcv's op carafe_forward needs a compiled mmcv: rotated_ops does not supply it",
    f"{OURS}.suppression {OURS}.upright",
]


def run_script(folder, compiled, *arguments):
    (folder / "site/mmcv").mkdir(parents=True)
    files = {"site/mmcv/__init__.py": "", "site/mmcv/ops.py": OPS, "site/mmcv/_ext.py": compiled, "train.py": SCRIPT}
    for name, text in files.items():
        if text is not None:
            (folder / name).write_text(text)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder / "site"), *sys.path])}
    command = [sys.executable, "-m", OURS, folder / "train.py", *arguments]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_a_script_and_its_spawned_worker_get_the_ops(tmp_path):
    assert run_script(tmp_path, None, "--spawn", "-h") == ["--spawn -h", *WITHOUT_COMPILED * 2]


def test_a_module_compiled_for_another_torch_is_replaced(tmp_path):
    assert run_script(tmp_path, "raise ImportError('undefined symbol')")[1:] == WITHOUT_COMPILED


def test_a_compiled_module_that_loads_keeps_the_other_ops(tmp_path):
    assert run_script(tmp_path, "def carafe_forward(): ...")[1:] == [f"{OURS}.suppression mmcv.ops"]


def test_installing_too_late_is_an_error(monkeypatch):
    monkeypatch.delitem(sys.modules, "mmcv.ops", raising=False)
    monkeypatch.setitem(sys.modules, "mmdet.structures", sys)
    with pytest.raises(RuntimeError, match=r"call install\(\) before importing mmrotate or mmdet"):
        mmcv.install()
