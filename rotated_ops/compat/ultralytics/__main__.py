"""Runs ultralytics' `yolo` command after patch(): python -m rotated_ops.compat.ultralytics [--exact] obb val ..."""

import sys

from ._patching import patch

if __name__ == "__main__":
    exact = "--exact" in sys.argv
    sys.argv[:] = [argument for argument in sys.argv if argument != "--exact"]  # ultralytics refuses unknown options
    patch(exact)

    from ultralytics.cfg import entrypoint

    entrypoint()
