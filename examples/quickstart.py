"""Draws slanted words, makes noisy detections of them, merges those, and pools each word upright."""

import argparse
import math
from pathlib import Path

import torch
from picture import save_side_by_side, to_features
from PIL import Image, ImageDraw, ImageFont

import rotated_ops as ops

WORDS = ["rotated", "boxes", "skew IoU", "greedy", "pooling", "upright", "corners", "exact", "fast"]


def draw_scene() -> tuple[Image.Image, torch.Tensor]:
    scene, boxes = Image.new("RGB", (540, 540), "#1d2733"), []
    for index, word in enumerate(WORDS):
        x, y, angle = 90 + index % 3 * 180, 90 + index // 3 * 180, 0.33 * (index * 4 % 9 - 4)
        sign = Image.new("RGBA", (160, 52), f"hsl({40 * index}, 55%, 35%)")
        ImageDraw.Draw(sign).text((80, 26), word, "white", ImageFont.load_default(32), anchor="mm")
        sign = sign.rotate(-math.degrees(angle), Image.Resampling.BICUBIC, expand=True)  # Pillow turns the other way
        scene.paste(sign, (x - sign.width // 2, y - sign.height // 2), sign)
        boxes.append([x, y, 160, 52, angle])
    return scene, torch.tensor(boxes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("quickstart.png"))
    output = parser.parse_args().output

    torch.manual_seed(0)
    scene, truth = draw_scene()
    # Stand in for a detector: 20 shaky quadrilaterals a word, scored by how well they fit.
    quads = ops.to_corners(truth).repeat(20, 1, 1)
    boxes = ops.min_area_box(quads + 4 * torch.randn_like(quads))
    scores = ops.box_iou(boxes, truth).amax(dim=1)

    keep = ops.nms(boxes, scores, iou_threshold=0.3)
    crops = ops.nn.RRoIPool(output_size=(52, 160))(to_features(scene), [boxes[keep]])

    print(f"{len(boxes)} detections of {len(truth)} words; NMS kept {len(keep)}, at mean IoU {scores[keep].mean():.2f}")
    before = ops.draw_boxes(scene, boxes, colors="orange", width=1)
    after = ops.draw_boxes(scene, boxes[keep], [f"{score:.2f}" for score in scores[keep]], font_size=16)
    save_side_by_side(output, [before, after], crops)


if __name__ == "__main__":
    main()
