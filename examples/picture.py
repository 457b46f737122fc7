"""Lays out the examples' pictures."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image


def to_features(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)[None].float()


def save_side_by_side(path: Path, images: list[Image.Image], crops: torch.Tensor) -> None:
    """Saves the images in a row, followed by the (K, 3, h, w) crops in columns."""
    step_y, step_x = crops.shape[2] + 4, crops.shape[3] + 4
    rows, left = images[0].height // step_y, 0
    width = sum(image.width + 4 for image in images) + -(-len(crops) // rows) * step_x
    sheet = Image.new("RGB", (width, images[0].height), "white")
    for image in images:
        sheet.paste(image, (left, 0))
        left += image.width + 4
    for index, crop in enumerate(crops.permute(0, 2, 3, 1).byte().numpy()):
        sheet.paste(Image.fromarray(crop), (left + index // rows * step_x, index % rows * step_y))
    sheet.save(path)
    print(f"Saved {path}")
