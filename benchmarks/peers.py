"""Other libraries' calls. Inputs are put in each one's own form before the clock starts."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rotated_ops as ops

NAMES = ["mmcv", "detectron2", "torchvision", "powerboxes", "cv2", "shapely", "supervision"]
ON_GPU = {"mmcv", "detectron2", "torchvision"}


@dataclass
class Contender:
    call: Callable[[], Any]
    read: Callable[[Any], Any] = lambda result: result  # into the form of our result


def installed() -> list[str]:
    return [name for name in NAMES if importlib.util.find_spec(name)]


def _module(peer: str) -> Any:
    parts = {"mmcv": ".ops", "detectron2": ".layers", "torchvision": ".ops"}
    return importlib.import_module(peer + parts.get(peer, ""))


def _own_form(peer: str, boxes: Tensor) -> Any:
    if peer in ("detectron2", "torchvision"):
        return ops.convert(boxes, "xywha", peer)
    if peer in ("powerboxes", "cv2"):
        array = ops.convert(boxes.double(), "xywha", "opencv").numpy()
        return array if peer == "powerboxes" else [((x, y), (w, h), a) for x, y, w, h, a in array.tolist()]
    if peer in ("shapely", "supervision"):
        corners = ops.to_corners(boxes.double()).numpy()
        return _module(peer).polygons(corners) if peer == "shapely" else corners
    return boxes


def iou_matrix(peer: str, first: Tensor, second: Tensor) -> Contender | None:
    lib, a, b = _module(peer), _own_form(peer, first), _own_form(peer, second)

    def with_tree() -> Any:
        out = np.zeros((len(a), len(b)))
        i, j = lib.STRtree(b).query(a)
        shared = lib.area(lib.intersection(a[i], b[j]))
        out[i, j] = shared / (lib.area(a)[i] + lib.area(b)[j] - shared)
        return out

    return {
        "mmcv": Contender(lambda: lib.box_iou_rotated(a, b)),
        "detectron2": Contender(lambda: lib.rotated_boxes.pairwise_iou_rotated(a, b)),
        "torchvision": Contender(lambda: lib.box_iou(a, b, fmt="cxcywhr")),
        "powerboxes": Contender(lambda: lib.rotated_iou_distance(a, b), lambda distance: 1 - distance),
        "shapely": Contender(with_tree),
        "supervision": Contender(lambda: lib.oriented_box_iou_batch(a, b)),
    }.get(peer)


def best_overlaps(peer: str, anchors: Tensor, gt: Tensor) -> Contender | None:
    """The matrix and its row maxima. On a CPU, the larger case would take the other peers ten minutes or more."""
    if peer not in (ON_GPU if anchors.is_cuda else ("torchvision", "powerboxes")):
        return None
    matrix = iou_matrix(peer, anchors, gt)
    return Contender(lambda: matrix.call().argmin(1) if peer == "powerboxes" else matrix.call().max(1))


def iou_aligned(peer: str, a: Tensor, b: Tensor) -> Contender | None:
    lib = _module(peer)
    return Contender(lambda: lib.box_iou_rotated(a, b, aligned=True)) if peer == "mmcv" else None


def nms(peer: str, boxes: Tensor, scores: Tensor, threshold: float) -> Contender | None:
    lib, own, numbers = _module(peer), _own_form(peer, boxes), scores.double().cpu().numpy()
    listed = numbers.tolist()
    if peer == "supervision":
        data = {"xyxyxyxy": own, "index": np.arange(len(own))}
        found = lib.Detections(np.hstack([own.min(1), own.max(1)]), confidence=numbers, data=data)
        return Contender(lambda: found.with_nms(threshold, class_agnostic=True), lambda kept: kept.data["index"])
    return {
        "mmcv": Contender(lambda: lib.nms_rotated(own, scores, threshold), lambda result: result[1]),
        "detectron2": Contender(lambda: lib.nms_rotated(own, scores, threshold)),
        "powerboxes": Contender(lambda: lib.rtree_rotated_nms(own, numbers, threshold, 0.0)),
        "cv2": Contender(lambda: lib.dnn.NMSBoxesRotated(own, listed, 0.0, threshold)),
    }.get(peer)


def iou_loss(peer: str, step: Callable[..., Tensor]) -> Contender | None:
    lib = _module(peer)
    call = partial(step, lambda pred, target: 1 - lib.diff_iou_rotated_2d(pred[None], target[None])[0])
    return Contender(call) if peer == "mmcv" else None


def upright_pool(peer: str, rois: Tensor, size: tuple[int, int]) -> Callable[[Tensor], Tensor] | None:
    """No peer pools rotated regions by their maximum, so this pools the same regions, unturned."""
    # roi_pool counts both end cells, so these corners give it regions of the same area.
    centre, half = rois[:, 1:3] - 0.5, (rois[:, 3:5] - 1) / 2
    lib, upright = _module(peer), torch.cat([rois[:, :1], centre - half, centre + half], dim=1)
    return {"torchvision": lambda features: lib.roi_pool(features, upright, size)}.get(peer)


def rotated_align(peer: str, rois: Tensor, size: tuple[int, int], ratio: int) -> Callable[[Tensor], Tensor] | None:
    lib, in_degrees = _module(peer), torch.cat([rois[:, :1], _own_form("detectron2", rois[:, 1:]).to(rois)], dim=1)
    return {
        "mmcv": lambda features: lib.roi_align_rotated(features, rois, size, 1.0, ratio, True, True),
        "detectron2": lambda features: lib.roi_align_rotated(features, in_degrees, size, 1.0, ratio),
    }.get(peer)


def crops(peer: str, image: Tensor, boxes: Tensor, size: tuple[int, int]) -> Contender | None:
    if peer != "cv2":
        return None
    lib, (height, width), pixels = _module(peer), size, image.permute(1, 2, 0).contiguous().numpy()
    quads, upright = (
        ops.to_corners(boxes).numpy() - 0.5,
        ops.to_corners([width / 2, height / 2, width, height, 0]) - 0.5,
    )
    upright = upright.astype(np.float32)
    return Contender(
        lambda: [lib.warpPerspective(pixels, lib.getPerspectiveTransform(quad, upright), size[::-1]) for quad in quads],
        lambda results: np.stack(results).transpose(0, 3, 1, 2),
    )


def box_areas(peer: str, points: Tensor) -> Contender | None:
    lib, array = _module(peer), points.cpu().numpy()
    if peer == "cv2":
        return Contender(
            lambda: [lib.minAreaRect(members) for members in array], lambda boxes: [w * h for _, (w, h), _ in boxes]
        )
    if peer == "shapely":
        sets = lib.multipoints(array)
        return Contender(lambda: lib.oriented_envelope(sets), lib.area)
    return None
