"""Runs detectron2's rotated Faster R-CNN with its own ops and then with ours, and compares detections and times.

    python examples/detectron2_swap.py

Needs detectron2. The weights are seeded random numbers: every op runs at its usual size, but the boxes mean nothing.
"""

import argparse
import statistics
import time

import torch
from detectron2 import model_zoo
from detectron2.modeling import build_model
from detectron2.structures import Instances

import rotated_ops.compat

# What turns the ResNet-50 FPN model into a rotated one.
SETTINGS = {
    "MODEL.PROPOSAL_GENERATOR.NAME": "RRPN",
    "MODEL.ANCHOR_GENERATOR.NAME": "RotatedAnchorGenerator",
    "MODEL.ANCHOR_GENERATOR.ANGLES": [[-60, 0, 60]],
    "MODEL.RPN.BBOX_REG_WEIGHTS": (1, 1, 1, 1, 1),
    "MODEL.ROI_HEADS.NAME": "RROIHeads",
    "MODEL.ROI_HEADS.NUM_CLASSES": 15,
    "MODEL.ROI_BOX_HEAD.POOLER_TYPE": "ROIAlignRotated",
    "MODEL.ROI_BOX_HEAD.BBOX_REG_WEIGHTS": (10, 10, 5, 5, 1),
}


def rotated_faster_rcnn(device: str) -> torch.nn.Module:
    config = model_zoo.get_config("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml")
    config.merge_from_list([item for setting in SETTINGS.items() for item in setting])
    config.MODEL.DEVICE = device
    # Untrained layers would blow up pixels of the usual range, and all scores would tie at 1.
    config.MODEL.PIXEL_STD = [2000.0] * 3
    return build_model(config).eval()


@torch.no_grad()
def detect(model: torch.nn.Module, image: torch.Tensor, repeats: int) -> tuple[Instances, float]:
    """The detections, and the median time after one run to warm up."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        found = model([{"image": image}])[0]["instances"].to("cpu")
        seconds.append(time.perf_counter() - start)
    return found, statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=800, help="of the square image")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    torch.manual_seed(0)
    model, image = rotated_faster_rcnn(options.device), torch.rand(3, options.size, options.size) * 255
    before, seconds_before = detect(model, image, options.repeats)
    rotated_ops.compat.detectron2.patch()  # the whole switch
    after, seconds_after = detect(model, image, options.repeats)

    torch.testing.assert_close(after.pred_classes, before.pred_classes)
    torch.testing.assert_close(after.scores, before.scores)
    torch.testing.assert_close(after.pred_boxes.tensor, before.pred_boxes.tensor, atol=1e-3, rtol=0)
    print(f"The same {len(after)} detections, in the same order.")
    print(f"Boxes differ by at most {(after.pred_boxes.tensor - before.pred_boxes.tensor).abs().max():.1g}, ", end="")
    print(f"and scores by {(after.scores - before.scores).abs().max():.1g}.")
    print(f"detectron2's ops: {seconds_before:.2f} s an image. Ours: {seconds_after:.2f} s.")


if __name__ == "__main__":
    main()
