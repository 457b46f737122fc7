"""What ``import mmcv`` finds in a spawned process. It leaves the real mmcv in its place, with our ops installed."""

import sys

if __name__ == "mmcv":
    from rotated_ops.compat.mmcv._installation import supply_ops

    del sys.modules["mmcv"]
    supply_ops()
