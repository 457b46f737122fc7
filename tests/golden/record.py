"""Records a peer's outputs for its cases. Run it in the `tests` folder, with a Python that has the peer:

micromamba create -p ENV -c conda-forge "mmcv=2.2.0=*cpu*" opencv     # and a C++ compiler
ENV/bin/python -m golden.record mmcv
micromamba create -p ENV -c conda-forge "detectron2=0.6=*cpu*"
ENV/bin/python -m golden.record detectron2
python -m golden.record mmrotate                                      # installed as docs/mmrotate.md says
"""

import argparse
import importlib
import inspect
import json
from types import SimpleNamespace

import numpy as np

from . import FOLDER, as_list


def load_mmcv():
    from mmcv import ops

    from . import mmcv_cuda_on_host

    mmcv_cuda_on_host.supply()
    layers = [ops.RoIAlignRotated, ops.RiRoIAlignRotated]
    functions = [value for value in vars(ops).values() if inspect.isfunction(value)]
    lines = [f"{json.dumps(f.__name__)}: {json.dumps(parameters(f))}" for f in functions + layers]
    (FOLDER / "mmcv_signatures.json").write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")
    return ops


def load_detectron2():
    from detectron2 import layers

    return SimpleNamespace(**vars(layers), pairwise_iou_rotated=layers.rotated_boxes.pairwise_iou_rotated)


def load_mmrotate():
    from rotated_ops.compat.mmcv import install

    install()  # the cases call no op of mmcv, but mmrotate imports some
    return importlib.import_module("mmrotate.models")


def parameters(function):
    """Each parameter that a caller can give by position, with its default if it has one."""
    positional = [p for p in inspect.signature(function).parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
    return [p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in positional]


def main():
    loaders = {"mmcv": load_mmcv, "detectron2": load_detectron2, "mmrotate": load_mmrotate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=loaders)
    peer = parser.parse_args().peer
    ops, cases = loaders[peer](), importlib.import_module(f"golden.{peer}_cases").CASES
    results = {name: as_list(case(ops)) for name, case in cases.items()}
    arrays = {f"{name}/{i}": tensor.numpy() for name, tensors in results.items() for i, tensor in enumerate(tensors)}
    np.savez_compressed(FOLDER / f"{peer}.npz", **arrays)


if __name__ == "__main__":
    main()
