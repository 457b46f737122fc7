"""Reads the text of a photo, line by line. DBNet's probability map goes through our ops to the recogniser.

The networks come with RapidOCR: pip install rapidocr-onnxruntime
"""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

import rotated_ops as ops

# RapidOCR's settings for its DBNet.
PIXEL_THRESHOLD, BOX_THRESHOLD, UNCLIP_RATIO, MIN_SIDE = 0.3, 0.5, 1.6, 3
CROP_HEIGHT, TEXT_THRESHOLD = 48, 0.5


def probability_map(engine: Any, photo: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Runs DBNet on a BGR photo. The map marks a shrunken core of each piece of text."""
    resized = engine.preprocess(photo)[0]
    return engine.text_det.infer(engine.text_det.get_preprocess(max(resized.shape))(resized))[0][0, 0]


def find_lines(probability: NDArray[np.float32], photo_size: tuple[int, int]) -> NDArray[np.float64]:
    """The boxes of the map's lines, in the photo's pixels and in reading order."""
    mask = (probability > PIXEL_THRESHOLD).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # A contour lists pixels' indices, and pixel i covers [i, i + 1).
    cores = ops.enlarge(ops.min_area_box(contours) + np.array([0.5, 0.5, 0, 0, 0]), margin=0.5)
    samples = ops.rroi_align(torch.from_numpy(probability)[None, None], [torch.from_numpy(cores)], (4, 16), 1.0, 2)
    cores = cores[(samples.mean((1, 2, 3)).numpy() >= BOX_THRESHOLD) & (cores[:, 3] >= MIN_SIDE)]
    # DBNet's "unclip" undoes the shrinking, by a distance that follows from the area and the perimeter.
    words = ops.enlarge(cores, margin=UNCLIP_RATIO * ops.area(cores) / (2 * cores[:, 2:4].sum(1)))
    lines = ops.resize(ops.link_text(words).boxes, probability.shape, photo_size)
    return lines[ops.reading_order(lines)]


def read_lines(engine: Any, photo: NDArray[np.uint8], lines: NDArray[np.float64]) -> list[tuple[str, float]]:
    """Each line's text, and the recogniser's confidence in it."""
    crops, widths = ops.crop(photo, lines, CROP_HEIGHT, readable=True)
    # Boxes cannot show that a line is upside down. RapidOCR's small classifier turns such crops over.
    upright = engine.text_cls([crop[:, :width] for crop, width in zip(crops, widths, strict=True)])[0]
    return engine.text_rec(upright)[0]


def main() -> None:
    from rapidocr_onnxruntime import RapidOCR

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    photo = np.ascontiguousarray(ops.io.read_image(parser.parse_args().photo).flip(0).permute(1, 2, 0))
    engine = RapidOCR()
    lines = find_lines(probability_map(engine, photo), photo.shape[:2])
    for text, confidence in read_lines(engine, photo, lines):
        if confidence >= TEXT_THRESHOLD:
            print(text)


if __name__ == "__main__":
    main()
