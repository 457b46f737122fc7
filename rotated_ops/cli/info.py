"""Print the build, instruction set and CUDA architectures."""

import argparse
import platform
from pathlib import Path

import torch

from .. import __version__
from .._core import backends


def describe_build() -> str:
    cuda = backends.load_cuda()
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    rows = {
        "rotated-ops": f"{__version__} in {Path(__file__).parents[1]}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": f"{torch.__version__}, {torch.get_num_threads()} threads",
        "Compiler": backends.cpu.compiler,
        "CPU kernels": f"{backends.cpu.target} (usable: {', '.join(backends.usable_instruction_sets())})",
        "CUDA kernels": cuda.target if cuda else "none; CUDA tensors go through the CPU",
        "GPUs": ", ".join(f"{gpu.name} ({gpu.major}.{gpu.minor})" for gpu in gpus) or "none",
    }
    for index in range(len(gpus)):
        if obstacle := backends.cuda_obstacle(index):
            rows[f"GPU {index}"] = f"This rotated-ops has no kernels for it. {obstacle}"
    return "\n".join(f"{name:<14}{value}" for name, value in rows.items())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> None:
    print(describe_build())
