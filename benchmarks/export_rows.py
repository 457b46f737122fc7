"""Exported graphs in ONNX Runtime and OpenVINO, beside the function that calls the kernel."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops

from . import scenes
from .rows import Contender, Row, table


class _Model(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, a: Tensor, b: Tensor) -> Any:
        return self.function(a, b)


def _onnxruntime(model: bytes) -> Callable[[dict[str, Any]], Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return partial(onnxruntime.InferenceSession(model, options).run, None)


def _openvino(model: bytes) -> Callable[[dict[str, Any]], Any]:
    import openvino

    core = openvino.Core()
    options = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(core.read_model(model), "CPU", options).create_infer_request()
    return partial(request.infer, share_inputs=True, share_outputs=True)


_RUNTIMES = {"ONNX Runtime": ("onnxruntime", _onnxruntime), "OpenVINO": ("openvino", _openvino)}
# A table may be made several times in a run, and an export takes seconds.
_graphs: dict[str, bytes] = {}


def _rows(name: str, count: int, function: Callable[..., Any], a: Tensor, b: Tensor, limit: Any) -> Iterator[Row]:
    """`limit` is the most seconds that ONNX Runtime should take."""
    name = f"`{name}`, {count:,}"
    for runtime, (module, load) in _RUNTIMES.items():
        if not importlib.util.find_spec(module):
            continue
        if name not in _graphs:
            _graphs[name] = ops.onnx.export(_Model(function).eval(), (a, b)).model_proto.SerializeToString()
        yield Row(
            f"{name}: {runtime}",
            Contender(partial(load(_graphs[name]), {"a": a.numpy(), "b": b.numpy()})),
            baseline=Contender(partial(function, a, b), name="Function"),
            boxes=count,
            max_seconds=limit if module == "onnxruntime" else None,
        )


@table("exports", "Exported graphs of fixed input sizes", cpu_only=True)
def exports(device: str) -> Iterator[Row]:
    for count, limits in ((10, (110e-6, 156e-6, 1.53e-3)), (1000, (3.3e-3, 0.9e-3, 36.5e-3))):
        a, b = (scenes.scattered(count, seed, field=32 * count**0.5) for seed in (0, 1))
        yield from _rows("box_iou", count, ops.box_iou, a, b, limits[0])
        boxes, scores = scenes.detections(count, count // 20 + 2)
        yield from _rows("nms", count, partial(ops.nms, iou_threshold=0.5), boxes, scores, limits[1])
        features, rois = torch.randn(1, 256, 50, 76), scenes.regions(count, 1, 50, 76, 40)
        align = partial(ops.rroi_align, output_size=7, sampling_ratio=2)
        yield from _rows("rroi_align", count, align, features, rois, limits[2])
    boxes, scores = scenes.detections(20_000, 100)
    padded = partial(ops.nms_padded, iou_threshold=0.5, max_output=300, max_candidates=1000)
    yield from _rows("nms_padded", 20_000, padded, boxes[None], scores[None], None)
