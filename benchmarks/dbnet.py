"""Scores and times the post-processing of examples/dbnet.py beside RapidOCR's own, on the same probability maps."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from examples.dbnet import TEXT_THRESHOLD, find_lines, probability_map, read_lines
from rotated_ops import io, metrics


def rapidocr_lines(engine: Any, probability: NDArray[np.float32], photo_size: tuple[int, int]) -> NDArray[np.float32]:
    """What RapidOCR does between its two networks, but for the crops."""
    quads, _ = engine.text_det.postprocess_op(probability[None, None], photo_size)
    quads = engine.text_det.filter_tag_det_res(quads, photo_size)
    return np.reshape(engine.sorted_boxes(quads), (-1, 4, 2))


def rapidocr_read(engine: Any, photo: NDArray[np.uint8], quads: NDArray[np.float32]) -> list[tuple[str, float]]:
    return engine.text_rec(engine.text_cls(engine.get_crop_img_list(photo, quads.astype(np.float32)))[0])[0]


def main() -> None:
    from rapidocr_onnxruntime import RapidOCR

    parser = argparse.ArgumentParser(prog="python -m benchmarks.dbnet", description=__doc__)
    parser.add_argument("folder", type=Path, help="MSRA-TD500's test photos, with their labels")
    folder = parser.parse_args().folder
    cv2.setNumThreads(1)
    engine, labels, paths = RapidOCR(), io.read_labels(folder, "msra-td500"), io.find_images(folder)
    methods = {
        "rotated-ops": (find_lines, read_lines, io.Labels.from_boxes),
        "RapidOCR": (lambda *arguments: rapidocr_lines(engine, *arguments), rapidocr_read, io.Labels),
    }
    found, legible, seconds = ({method: {} for method in methods} for _ in range(3))
    for name in labels:
        photo = np.ascontiguousarray(io.read_image(paths[name], "msra-td500").flip(0).permute(1, 2, 0))
        probability = probability_map(engine, photo)
        for method, (find, read, to_labels) in methods.items():
            times = []
            for _ in range(3):
                start = time.thread_time()
                lines = find(probability, photo.shape[:2])
                times.append(time.thread_time() - start)
            found[method][name], seconds[method][name] = to_labels(lines), min(times)
            confidences = np.array([confidence for _, confidence in read(engine, photo, lines)])
            legible[method][name] = to_labels(lines[confidences >= TEXT_THRESHOLD])
    for method in methods:
        print(f"{method}: {1000 * statistics.mean(seconds[method].values()):.2f} ms a photo")
        for title, results in (("all lines", found), ("lines that the recogniser reads", legible)):
            print(f"  {title}:", *(metrics.evaluate(labels, results[method], name) for name in ("msra-td500", "iou")))


if __name__ == "__main__":
    main()
