"""Times whole steps of mmrotate's detectors on a DOTA tile, with compiled mmcv's ops and with ours.

    python -m benchmarks.mmrotate_step FOLDER

It needs mmrotate and a compiled mmcv. FOLDER holds images/P0706.png and labels/P0706.txt. The weights are untrained.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mmcv
import mmrotate
import torch
from mmdet.structures import DetDataSample
from mmengine import Config, MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from mmrotate.structures import RotatedBoxes
from mmrotate.utils import register_all_modules

import rotated_ops as ops

# mmcv has CPU kernels for all that these call.
CONFIGS = {
    "RetinaNet": "rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py",
    "R3Det": "r3det/r3det-oc_r50_fpn_1x_dota.py",
    "Oriented R-CNN": "oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py",
}


def training_step(config_name: str, folder: Path, size: int) -> Callable[[], Any]:
    torch.manual_seed(0)
    config = Config.fromfile(Path(mmrotate.__file__).parent / ".mim/configs" / config_name)
    config.model.backbone.init_cfg = None
    config.optim_wrapper.optimizer.lr = 0  # so that every step does the same work
    model = MODELS.build(config.model)
    model.init_weights()
    optimizer = build_optim_wrapper(model, config.optim_wrapper)

    left = top = 300  # the harbour
    image = torch.from_numpy(mmcv.imread(folder / "images/P0706.png")).permute(2, 0, 1)[:, top:, left:][:, :size, :size]
    boxes = torch.as_tensor(ops.io.read_labels(folder / "labels/P0706.txt", "dota")["P0706"].boxes).float()
    (tile,) = ops.split_tiles(boxes, [[left, top, left + size, top + size]], min_visible=0.7, cut=False)

    def step() -> Any:
        torch.manual_seed(0)
        objects = InstanceData(bboxes=RotatedBoxes(tile.shapes.clone()), labels=torch.zeros_like(tile.indices))
        sample = DetDataSample(metainfo={"img_shape": (size, size)}, gt_instances=objects)
        return model.train_step({"inputs": [image], "data_samples": [sample]}, optimizer)["loss"].item(), len(objects)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=512, help="of the square tile")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    MMLogger.get_instance("benchmark", log_level="ERROR")
    register_all_modules()

    rows = []
    for name, config_name in CONFIGS.items():
        step, cells = training_step(config_name, args.folder, args.size), []
        for switch in nullcontext, ops.compat.mmcv.patch:
            with switch():
                seconds = []
                for _ in range(args.repeats):
                    start = time.process_time()
                    loss, objects = step()
                    seconds.append(time.process_time() - start)
            cells.append(f"{min(seconds):.2f} s | {loss:.4f}")
        rows.append(f"| {name} | {objects} | {' | '.join(cells)} |")
    print("| Detector | Objects | mmcv | Its loss | Ours | Our loss |", "|---" * 6 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
