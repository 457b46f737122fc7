"""What the build chooses and what a GPU user is told, with a stand-in for NVIDIA's driver and for nvcc."""

import ctypes
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rotated_ops._core import backends, driver

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the build looks for a driver on Linux only")

DRIVER = """
#include <cstdlib>
static int setting(const char* name) { return atoi(getenv(name)); }
extern "C" {
int cuInit(unsigned) { return setting("GPU") ? 0 : 100; }
int cuDriverGetVersion(int* version) { return *version = setting("DRIVER"), 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetAttribute(int* value, int which, int) {
  return *value = which == 75 ? setting("GPU") / 10 : which == 76 ? setting("GPU") % 10 : -1, 0;
}
}
"""
CODES = {"12.4": "50 60 70 75 80 86 87 89 90", "13.0": "75 80 86 87 89 90 100 103 110 120 121"}


@pytest.fixture(scope="module")
def stand_in_driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "stand_in.so"
    command = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return ctypes.CDLL(library)


@pytest.fixture
def machine(stand_in_driver, monkeypatch, tmp_path):
    """Sets up a machine, and returns the build's script."""

    def install_nvcc(folder, version):
        folder.mkdir(parents=True)
        codes = "".join(f"sm_{code}\\n" for code in CODES[version].split())
        script = f'#!/bin/sh\n[ "$1" = --version ] && echo "tools, release {version}, V" || printf "{codes}"\n'
        (folder / "nvcc").write_text(script)
        (folder / "nvcc").chmod(0o755)

    def set_up(version, gpu, nvcc=None, **variables):
        for name in ("CUDACXX", "ROTATED_OPS_CUDA", "TORCH_CUDA_ARCH_LIST", "CIBUILDWHEEL"):
            monkeypatch.delenv(name, raising=False)
        variables |= {"DRIVER": version, "GPU": gpu, "PATH": tmp_path / "bin", "CUDA_HOME": tmp_path}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(ctypes, "CDLL", lambda name: stand_in_driver)
        if nvcc:
            install_nvcc(tmp_path / "bin", nvcc)
        build = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "cmake/choose_cuda.py"))
        if build.requirements():  # pip's part
            install_nvcc(tmp_path / "site/nvidia/cu13/bin", "13.0")
            monkeypatch.syspath_prepend(tmp_path / "site")
        return build

    return set_up


@pytest.mark.parametrize(
    ("version", "gpu", "nvcc", "variables", "fetches", "architectures"),
    [
        (13000, 86, None, {}, True, "8.6"),
        (13000, 86, None, {"ROTATED_OPS_CUDA": 0}, False, None),
        (12040, 86, None, {}, False, None),  # the driver could not run what pip's nvcc builds
        (13000, 61, None, {}, False, None),
        (12040, 86, "12.4", {}, False, "8.6"),
        (12040, 86, "13.0", {}, False, None),
        (13000, 120, "12.4", {}, False, "9.0+PTX"),
        (13000, 61, "13.0", {}, False, None),
        (13000, 0, "13.0", {}, False, None),
        (13000, 0, None, {"ROTATED_OPS_CUDA": 1}, True, "7.5 8.0 8.7 9.0 10.0 11.0 12.0+PTX"),
        (13000, 86, "12.4", {"CIBUILDWHEEL": 1}, False, "7.0 7.5 8.0 8.7 9.0+PTX"),
        (13000, 0, "13.0", {"TORCH_CUDA_ARCH_LIST": "Ampere;9.0a"}, False, "8.0 8.6+PTX 9.0a"),
    ],
)
def test_what_is_built(machine, version, gpu, nvcc, variables, fetches, architectures):
    build = machine(version, gpu, nvcc, **variables)
    assert bool(build.requirements()) == fetches
    assert build.choose().get("architectures") == architectures


def test_targets_and_refusals(machine, monkeypatch):
    build = machine(12040, 86, "13.0", ROTATED_OPS_CUDA=1)
    with pytest.raises(ValueError, match="driver is too old"):
        build.choose()
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "Ampere")
    assert build.choose()["targets"] == "80-real;86-real;86-virtual"
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "Amper")
    with pytest.raises(ValueError, match="got 'Amper'"):
        build.choose()


@pytest.mark.parametrize(
    ("version", "gpu", "target", "words"),
    [
        (13000, 86, None, ["without CUDA", 'TORCH_CUDA_ARCH_LIST="8.6" pip install', "fetches nvcc"]),
        (12040, 86, None, ["toolkit 12.4", "release 580"]),
        (13000, 61, None, ["toolkit 12.9"]),
        (12040, 86, "nvcc 13.0, for 8.0", ["CUDA 13.0", "only 12.4", "release 580"]),
        (13000, 90, "nvcc 13.0, for 8.6 12.0+PTX", ["8.6 12.0+PTX", "this one has 9.0"]),
        (13000, 80, "nvcc 13.0, for 8.6", ["this one has 8.0"]),
        (13000, 103, "nvcc 13.0, for 10.0a", ["this one has 10.3"]),
        (12040, 90, "nvcc 12.8, for 8.0+PTX", ["only 12.4"]),
        (12040, 89, "nvcc 12.8, for 8.0", []),
        (13000, 120, "nvcc 12.8, for 9.0+PTX", []),
    ],
)
def test_what_a_gpu_user_is_told(machine, monkeypatch, version, gpu, target, words):
    machine(version, gpu)
    monkeypatch.setattr(backends, "load_cuda", lambda: target and SimpleNamespace(target=target))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: driver.capabilities()[index])
    obstacle = backends.cuda_obstacle.__wrapped__(0)
    assert all(word in obstacle for word in words) if words else obstacle is None
