"""Other libraries' calls. Inputs are put in each one's own form before the clock starts."""

import importlib
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rotated_ops as ops

from .rows import Contender

NAMES = ("mmcv", "detectron2", "torchvision", "ultralytics", "powerboxes", "cv2", "shapely", "supervision")
ON_GPU = {"mmcv", "detectron2", "torchvision", "ultralytics"}
FLOAT32_ONLY = {"mmcv", "detectron2"}  # in IoU and NMS on the CPU


def installed() -> list[str]:
    return [name for name in NAMES if importlib.util.find_spec(name)]


def describe(peer: str) -> str:
    return f"{peer} {getattr(importlib.import_module(peer), '__version__', '')}".strip()


def _module(peer: str) -> Any:
    parts = {"mmcv": ".ops", "detectron2": ".layers", "torchvision": ".ops", "ultralytics": ".utils.ops"}
    return importlib.import_module(peer + parts.get(peer, ""))


def _own_form(peer: str, boxes: Tensor) -> Any:
    if peer in FLOAT32_ONLY:
        boxes = boxes.float()
    if peer in ("detectron2", "torchvision"):
        return ops.convert(boxes, "xywha", peer)
    if peer in ("powerboxes", "cv2"):
        array = ops.convert(boxes.double(), "xywha", "opencv").numpy()
        return array if peer == "powerboxes" else [((x, y), (w, h), a) for x, y, w, h, a in array.tolist()]
    if peer in ("shapely", "supervision"):
        corners = ops.to_corners(boxes.double()).numpy()
        return _module(peer).polygons(corners) if peer == "shapely" else corners
    return boxes


def _shapely_iou(a: Any, b: Any) -> Any:
    lib, out = _module("shapely"), np.zeros((len(a), len(b)))
    i, j = lib.STRtree(b).query(a)
    shared = lib.area(lib.intersection(a[i], b[j]))
    out[i, j] = shared / (lib.area(a)[i] + lib.area(b)[j] - shared)
    return out


def _shapely_nms(polygons: Any, scores: Any, threshold: float) -> list[int]:
    lib = _module("shapely")
    tree, areas, undecided, keep = lib.STRtree(polygons), lib.area(polygons), np.ones(len(polygons), bool), []
    for index in np.argsort(-scores, kind="stable"):
        if undecided[index]:
            keep.append(index)
            undecided[index], near = False, tree.query(polygons[index])
            near = near[undecided[near]]
            shared = lib.area(lib.intersection(polygons[index], polygons[near]))
            undecided[near] = shared <= threshold * (areas[index] + areas[near] - shared)
    return keep


def iou_matrix(peer: str, first: Tensor, second: Tensor) -> Contender | None:
    lib, a, b = _module(peer), _own_form(peer, first), _own_form(peer, second)

    return {
        "mmcv": Contender(lambda: lib.box_iou_rotated(a, b)),
        "detectron2": Contender(lambda: lib.rotated_boxes.pairwise_iou_rotated(a, b)),
        "torchvision": Contender(lambda: lib.box_iou(a, b, fmt="cxcywhr")),
        "powerboxes": Contender(lambda: lib.rotated_iou_distance(a, b), lambda distance: 1 - distance),
        "shapely": Contender(partial(_shapely_iou, a, b)),
        "supervision": Contender(lambda: lib.oriented_box_iou_batch(a, b)),
    }.get(peer)


def best_overlaps(peer: str, anchors: Tensor, gt: Tensor) -> Contender | None:
    """The matrix and its row maxima. On a CPU, the other peers would take minutes."""
    if not (matrix := (anchors.is_cuda or peer == "powerboxes") and iou_matrix(peer, anchors, gt)):
        return None
    return Contender(lambda: matrix.call().argmin(1) if peer == "powerboxes" else matrix.call().max(1))


def iou_aligned(peer: str, a: Tensor, b: Tensor) -> Contender | None:
    lib = _module(peer)
    return Contender(lambda: lib.box_iou_rotated(a, b, aligned=True)) if peer == "mmcv" else None


def nms(peer: str, boxes: Tensor, scores: Tensor, threshold: float) -> Contender | None:
    lib, own, numbers = _module(peer), _own_form(peer, boxes), scores.double().cpu().numpy()
    scores = scores.float()
    listed = numbers.tolist()
    if peer == "supervision":
        data = {"xyxyxyxy": own, "index": np.arange(len(own))}
        found = lib.Detections(np.hstack([own.min(1), own.max(1)]), confidence=numbers, data=data)
        return Contender(lambda: found.with_nms(threshold, class_agnostic=True), lambda kept: kept.data["index"])
    if peer == "ultralytics":  # by ProbIoU, and not greedy, so it keeps other boxes
        tools = importlib.import_module("ultralytics.utils.nms")
        return Contender(partial(tools.TorchNMS.fast_nms, own, scores, threshold, iou_func=tools.batch_probiou))
    return {
        "mmcv": Contender(lambda: lib.nms_rotated(own, scores, threshold), lambda result: result[1]),
        "detectron2": Contender(lambda: lib.nms_rotated(own, scores, threshold)),
        "powerboxes": Contender(lambda: lib.rtree_rotated_nms(own, numbers, threshold, 0.0)),
        "cv2": Contender(lambda: lib.dnn.NMSBoxesRotated(own, listed, 0.0, threshold)),
        "shapely": Contender(partial(_shapely_nms, own, numbers, threshold)),
    }.get(peer)


def quad_iou(peer: str, first: Tensor, second: Tensor) -> Contender | None:
    lib = _module(peer)
    if peer == "shapely":
        return Contender(partial(_shapely_iou, lib.polygons(first.numpy()), lib.polygons(second.numpy())))
    return Contender(partial(lib.box_iou_quadri, first.flatten(1), second.flatten(1))) if peer == "mmcv" else None


def quad_nms(peer: str, quads: Tensor, scores: Tensor, threshold: float) -> Contender | None:
    lib = _module(peer)
    if peer == "shapely":
        return Contender(partial(_shapely_nms, lib.polygons(quads.numpy()), scores.numpy(), threshold))
    if peer == "mmcv":
        return Contender(partial(lib.nms_quadri, quads.flatten(1), scores, threshold), lambda result: result[1])
    return None


def for_each_label(
    suppress: Callable[..., Contender | None],
    peer: str,
    shapes: Tensor,
    scores: Tensor,
    threshold: float,
    labels: Tensor | None,
) -> Contender | None:
    """A call for each label, which is faster for every peer than one call on shifted boxes."""
    if labels is None:
        return suppress(peer, shapes, scores, threshold)
    groups = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    parts = [suppress(peer, shapes[group], scores[group], threshold) for group in groups]

    def read(results: list[Any]) -> Tensor:
        kept = (torch.as_tensor(part.read(result)).long() for part, result in zip(parts, results, strict=True))
        return torch.cat([group[own] for group, own in zip(groups, kept, strict=True)])

    return parts[0] and Contender(lambda: [part.call() for part in parts], read)


def loss(peer: str, name: str, step: Callable[..., Tensor], device: str) -> Contender | None:
    if (peer, name, device) == ("mmcv", "iou_loss", "cuda"):
        iou = _module(peer).diff_iou_rotated_2d
        return Contender(partial(step, lambda pred, target: 1 - iou(pred[None], target[None])[0]))
    if (peer, name) == ("ultralytics", "probiou_loss"):
        probiou = importlib.import_module("ultralytics.utils.metrics").probiou
        return Contender(partial(step, lambda pred, target: 1 - probiou(pred, target)[:, 0]))
    return None


def same_job(peer: str, name: str, tensors: list[Tensor]) -> Contender | None:
    """For the rows of function_rows. The rules differ in details, so results are not compared."""
    lib, calls = _module(peer), {}
    if peer == "ultralytics":
        functions = {"to_corners": lib.xywhr2xyxyxyxy, "canonicalize": lib.regularize_rboxes}
        calls = {key: partial(function, *tensors) for key, function in functions.items()}
    elif peer == "torchvision" and tensors and tensors[-1].shape[1:] == (5,):
        vision, boxes, size = importlib.import_module("torchvision"), _own_form(peer, tensors[-1]), (1024, 1024)
        transforms = importlib.import_module("torchvision.transforms.v2.functional")
        form = vision.tv_tensors.BoundingBoxFormat.CXCYWHR
        corners = lib.box_convert(boxes, "cxcywhr", "xyxyxyxy")
        calls = {
            "to_corners": partial(lib.box_convert, boxes, "cxcywhr", "xyxyxyxy"),
            "flip": partial(transforms.horizontal_flip_bounding_boxes, boxes, form, size),
            "resize": partial(
                transforms.resize_bounding_boxes, boxes, size, (800, 1333), format=form, clamping_mode=None
            ),
            "rotate": partial(transforms.rotate_bounding_boxes, boxes, form, size, -17.2, clamping_mode=None),
            "clip": partial(transforms.clamp_bounding_boxes, boxes, form, size, "soft"),
            "draw_boxes": partial(vision.utils.draw_bounding_boxes, tensors[0], corners, colors="lime", width=2),
        }
    elif peer == "shapely" and name.startswith("points_in"):
        points, regions = tensors
        polygons = _own_form(peer, regions) if regions.ndim == 2 else lib.polygons(regions.numpy())
        lib.prepare(polygons)
        calls = {name: partial(lib.intersects_xy, polygons, *points.double().numpy().T[..., None])}
    return Contender(calls[name]) if name in calls else None


def upright_pool(peer: str, rois: Tensor, size: tuple[int, int]) -> Callable[[Tensor], Tensor] | None:
    """No peer pools rotated regions by their maximum, so this pools the same regions, unturned."""
    # roi_pool counts both end cells, so these corners give it regions of the same area.
    centre, half = rois[:, 1:3] - 0.5, (rois[:, 3:5] - 1) / 2
    lib, upright = _module(peer), torch.cat([rois[:, :1], centre - half, centre + half], dim=1)
    return {"torchvision": lambda features: lib.roi_pool(features, upright, size)}.get(peer)


def rotated_align(peer: str, rois: Tensor, size: tuple[int, int], ratio: int) -> Callable[[Tensor], Tensor] | None:
    lib, in_degrees = (
        _module(peer),
        torch.cat([rois[:, :1], ops.convert(rois[:, 1:], "xywha", "detectron2").to(rois)], dim=1),
    )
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


def box_areas(peer: str, points: Tensor | list[Any]) -> Contender | None:
    lib, array = _module(peer), points.cpu().numpy() if isinstance(points, Tensor) else points
    if peer == "cv2":
        return Contender(
            lambda: [lib.minAreaRect(members) for members in array], lambda boxes: [w * h for _, (w, h), _ in boxes]
        )
    if peer == "shapely":
        sets = lib.multipoints(array)
        return Contender(lambda: lib.oriented_envelope(sets), lib.area)
    return None
