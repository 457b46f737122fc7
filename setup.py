import hashlib
import os
import runpy
import sys
import sysconfig
from pathlib import Path

from setuptools import setup

cuda = runpy.run_path("cmake/choose_cuda.py")
options = {"cmake_source_dir": "."}


def fingerprint() -> str:
    """Of everything that the kernels are built from."""
    sources = sorted([Path("CMakeLists.txt"), *Path("cmake").glob("*.*"), *Path("src").rglob("*.*")])
    settings = [os.environ.get(name) for name in ("CXX", "CXXFLAGS", "CMAKE_ARGS", "ROTATED_OPS_CPUS")]
    choice = cuda["choose"]() | {"nvcc": None}  # a fetched one has a new path every time
    inputs = [sysconfig.get_config_var("EXT_SUFFIX"), settings, choice, [(path, path.read_bytes()) for path in sources]]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


# pip builds anew for every install, also for one that only adds an extra. Kernels in the checkout can be kept instead.
if "editable_wheel" in sys.argv:
    core, current = Path("rotated_ops/_core"), fingerprint()
    record = core / "_kernels.sha256"
    if record.exists() and record.read_text() == current and any(core.glob("_cpu_*.*")):
        options = {}
    else:
        for stale in [*core.glob("_cpu_*.*"), *core.glob("_cuda.*")]:
            if stale.name.endswith(sysconfig.get_config_var("EXT_SUFFIX")):
                stale.unlink()
        options["cmake_args"] = [f"-DEDITABLE_FINGERPRINT={current}"]

setup(setup_requires=cuda["requirements"](), **options)
