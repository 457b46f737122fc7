"""The `rotated-ops` command."""

import argparse
import platform
from collections.abc import Sequence
from pathlib import Path

import torch

from . import __version__
from ._native import backends


def describe_build() -> str:
    cuda = backends.load_cuda()
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    rows = {
        "rotated-ops": f"{__version__} in {Path(__file__).parent}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": f"{torch.__version__}, {torch.get_num_threads()} threads",
        "Compiler": backends.cpu.compiler,
        "CPU kernels": f"{backends.cpu.target} (usable: {', '.join(backends.usable_instruction_sets())})",
        "CUDA kernels": cuda.target if cuda else "none; CUDA tensors go through the CPU",
        "GPUs": ", ".join(f"{gpu.name} ({gpu.major}.{gpu.minor})" for gpu in gpus) or "none",
    }
    return "\n".join(f"{name:<14}{value}" for name, value in rows.items())


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="rotated-ops", description="Operations on rotated boxes.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="print the build, instruction set and CUDA architectures")
    parser.parse_args(argv)
    print(describe_build())
