"""Runs a script after install(), so that mmrotate's tools need no edit."""

import argparse
import runpy
import sys
from pathlib import Path

from . import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rotated_ops.compat.mmcv", description=__doc__)
    parser.add_argument("script", type=Path, help="a Python file, such as tools/train.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own arguments")
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"{options.script} is not a file")
    sys.argv = [str(options.script), *options.arguments]
    sys.path.insert(0, str(options.script.resolve().parent))  # as `python script` does
    install()
    runpy.run_path(str(options.script), run_name="__main__")


if __name__ == "__main__":
    main()
