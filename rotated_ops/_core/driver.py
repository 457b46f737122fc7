"""What NVIDIA's driver reports, and whether it can run a build. The build reads this too, so it imports no torch."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any

Version = tuple[int, int]

# The oldest nvcc that pip can fetch, the driver that it needs, and the oldest GPU that it builds for.
PIP_CUDA, PIP_DRIVER_RELEASE, PIP_OLDEST_GPU = (13, 0), 580, (7, 5)
_CAPABILITY_ATTRIBUTES = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def _library() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def cuda_version() -> Version | None:
    """The newest CUDA that the driver supports, or None without a driver."""
    library, number = _library(), ctypes.c_int()
    if not library or library.cuDriverGetVersion(ctypes.byref(number)):
        return None
    return number.value // 1000, number.value % 1000 // 10


def capabilities() -> list[Version]:
    """The compute capability of each GPU."""
    library, count = _library(), ctypes.c_int()
    if not library or library.cuInit(0) or library.cuDeviceGetCount(ctypes.byref(count)):
        return []
    found = []
    for index in range(count.value):
        device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        library.cuDeviceGet(ctypes.byref(device), index)
        for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
            library.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        found.append((major.value, minor.value))
    return found


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def parse_architecture(entry: str) -> tuple[Version, str, bool]:
    """Splits an entry such as "9.0a+PTX" into its capability, its letter, and whether it has PTX."""
    if not (match := re.fullmatch(r"(\d+)\.(\d)([af]?)(\+PTX)?", entry)):
        raise ValueError(f"TORCH_CUDA_ARCH_LIST: expected entries such as 8.6, 9.0+PTX or Ampere, got {entry!r}")
    return (int(match[1]), int(match[2])), match[3], bool(match[4])


def pip_compiler_suits(driver: Version, gpu: Version) -> bool:
    return driver >= PIP_CUDA and gpu >= PIP_OLDEST_GPU


def _rebuild_advice(gpu: Version, driver: Version) -> str:
    command = f'TORCH_CUDA_ARCH_LIST="{dotted(gpu)}" pip install --force-reinstall --no-deps --no-cache-dir .'
    if pip_compiler_suits(driver, gpu):
        return f"In a clone of rotated-ops, run `{command}`, which fetches nvcc if there is none."
    toolkit = f"Install NVIDIA's CUDA toolkit {dotted(min(driver, (12, 9)))} and put its nvcc on PATH"
    if gpu >= PIP_OLDEST_GPU:
        toolkit += f", or update the driver to release {PIP_DRIVER_RELEASE} or later"
    return f"{toolkit}. Then, in a clone of rotated-ops, run `{command}`."


def obstacle(toolkit: Version | None, architectures: Sequence[str], gpu: Version) -> str | None:
    """Why kernels that this toolkit built cannot run on this GPU, and what to do about it. None if they can."""
    driver = cuda_version() or (0, 0)
    if toolkit is None:
        return f"It was built without CUDA. {_rebuild_advice(gpu, driver)}"
    # Machine code runs on any driver of its toolkit's major version. PTX needs one at least as new as the toolkit.
    too_old = f"It was built with CUDA {dotted(toolkit)}, but the driver supports only {dotted(driver)}."
    if driver[0] < toolkit[0]:
        return f"{too_old} {_rebuild_advice(gpu, driver)}"
    has_ptx = False
    for built, letter, ptx in map(parse_architecture, architectures):
        if built == gpu or (built[0] == gpu[0] and built < gpu and letter != "a"):
            return None
        has_ptx |= ptx and not letter and built < gpu
    if has_ptx:
        return None if driver >= toolkit else f"{too_old} {_rebuild_advice(gpu, driver)}"
    left_out = f"It was built for GPUs of capability {' '.join(architectures)}, and this one has {dotted(gpu)}."
    return f"{left_out} {_rebuild_advice(gpu, driver)}"
