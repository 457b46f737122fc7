"""Decides whether to build the CUDA kernels, with which nvcc, and for which GPUs. Run, it prints that as JSON."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

# Importing the package would need torch, and kernels that are not built yet.
driver = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "rotated_ops/_core/driver.py")))

# Code for x.0 runs on every x.y, except on Jetson Orin (8.7) and Thor (11.0).
RELEASE = ["7.0", "7.5", "8.0", "8.7", "9.0", "10.0", "11.0", "12.0"]
# The names that torch's TORCH_CUDA_ARCH_LIST takes.
FAMILIES = {
    "Maxwell+Tegra": "5.3",
    "Maxwell": "5.0 5.2+PTX",
    "Pascal": "6.0 6.1+PTX",
    "Volta+Tegra": "7.2",
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere+Tegra": "8.7",
    "Ampere": "8.0 8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell+Tegra": "11.0",
    "Blackwell": "10.0 10.3 12.0 12.1+PTX",
    "Rubin": "10.7+PTX",
}


def _listed() -> list[str]:
    entries = re.findall(r"[^ ;,]+", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    return [part for entry in entries if entry != "native" for part in FAMILIES.get(entry, entry).split()]


def _is_required() -> bool:
    return os.environ.get("ROTATED_OPS_CUDA") == "1"


def _is_wanted() -> bool:
    return os.environ.get("ROTATED_OPS_CUDA") != "0" and bool(_is_required() or _listed() or driver.capabilities())


def _installed_nvcc() -> str | None:
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return os.environ.get("CUDACXX") or shutil.which("nvcc") or shutil.which("nvcc", path=f"{home}/bin")


def _may_fetch() -> bool:
    if sys.platform != "linux" or not _is_wanted() or _installed_nvcc():
        return False
    # With no GPU here, the build is for another machine.
    gpus = driver.capabilities()
    return not gpus or any(driver.pip_compiler_suits(driver.cuda_version(), gpu) for gpu in gpus)


def requirements() -> list[str]:
    """What pip has to fetch for the build."""
    return [f"cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]=={driver.dotted(driver.PIP_CUDA)}.*"] if _may_fetch() else []


def _fetched_nvcc() -> str | None:
    folders = (Path(entry, f"nvidia/cu{driver.PIP_CUDA[0]}/bin") for entry in sys.path)
    return shutil.which("nvcc", path=os.pathsep.join(map(str, folders))) if _may_fetch() else None


def _architectures(nvcc: str, gpus: list[tuple[int, int]]) -> list[str]:
    if listed := _listed():
        return listed
    codes = subprocess.check_output([nvcc, "--list-gpu-code"], text=True)
    known = sorted((int(major), int(minor)) for major, minor in re.findall(r"^sm_(\d+)(\d)$", codes, re.MULTILINE))
    if not gpus or os.environ.get("CIBUILDWHEEL"):
        *older, newest = (entry for entry in RELEASE if entry in map(driver.dotted, known))
        return [*older, f"{newest}+PTX"]
    # A GPU that is newer than nvcc compiles an older one's PTX.
    nearest = {gpu: max(code for code in known if code <= gpu) for gpu in gpus if gpu >= known[0]}
    return sorted({driver.dotted(code) + "+PTX" * (code != gpu) for gpu, code in nearest.items()})


def _without_cuda(reason: str) -> dict[str, str]:
    if _is_required():
        raise ValueError(f"ROTATED_OPS_CUDA=1, but {reason}.")
    return {"nvcc": "", "reason": reason}


def choose() -> dict[str, str]:
    if not _is_wanted():
        return _without_cuda("there is no GPU, or ROTATED_OPS_CUDA is 0")
    if not (nvcc := _installed_nvcc() or _fetched_nvcc()):
        return _without_cuda("no nvcc was found or could be fetched. Put one on PATH, or name it in CUDACXX")
    version = re.findall(r"release (\d+\.\d+)", subprocess.check_output([nvcc, "--version"], text=True))[0]
    gpus = driver.capabilities()
    if gpus and not _listed() and driver.cuda_version()[0] < int(version.split(".")[0]):
        return _without_cuda(f"the driver is too old for nvcc {version}")
    if not (architectures := _architectures(nvcc, gpus)):
        return _without_cuda(f"the GPUs are too old for nvcc {version}")
    targets = [
        f"{major}{minor}{letter}-{kind}"
        for (major, minor), letter, ptx in map(driver.parse_architecture, architectures)
        for kind in ("real", "virtual")[: 1 + ptx]
    ]
    return {"nvcc": nvcc, "version": version, "architectures": " ".join(architectures), "targets": ";".join(targets)}


if __name__ == "__main__":
    try:
        print(json.dumps(choose()))
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
