"""The same work through each door: NumPy, the drop-ins, torch.compile and the command line."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops.compat import detectron2, mmcv

from . import peers, scenes
from .real_rows import DATA
from .rows import Contender, Peer, Row, only, table
from .timing import Timed


class _Model(torch.nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return self.function(a, b)


def _doors(
    function: Callable[..., Tensor], a: Tensor, b: Tensor, **drop_ins: Callable[[], Any]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    yield "function", partial(function, a, b)
    yield from drop_ins.items()
    torch.compiler.reset()
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = partial(torch.compile(_Model(function), fullgraph=True), a, b)
        compiled()
        yield "`torch.compile`", compiled


@table("interfaces", "Ways of calling")
def interfaces(device: str) -> Iterator[Row]:
    def rows(
        name: str, count: int, peer: Peer, function: Callable[..., Tensor], *inputs: Tensor, **drop_ins: Any
    ) -> Iterator[Row]:
        if device == "cpu" and inputs[0].ndim == 2:
            drop_ins["NumPy"] = partial(function, *(tensor.numpy() for tensor in inputs))
        for door, call in _doors(function, *inputs, **drop_ins):
            own_peer = only(peer, "mmcv", "detectron2", "torchvision", "powerboxes")
            eager = Contender(partial(function, *inputs), name="Function") if door != "function" else None
            yield Row(f"`{name}`, {count:,}: {door}", Contender(call), own_peer, None, eager, count)

    for count in (10, 1000):
        a, b = (scenes.scattered(count, seed, field=32 * count**0.5).to(device) for seed in (0, 1))
        boxes, scores = (tensor.to(device) for tensor in scenes.detections(count, count // 20 + 2))
        features, rois = torch.randn(1, 256, 50, 76, device=device), scenes.regions(count, 1, 50, 76, 40).to(device)
        turned_a, turned_b, turned_boxes, turned_rois = (
            torch.cat([rows[:, :-1], -rows[:, -1:].rad2deg()], dim=1) for rows in (a, b, boxes, rois)
        )
        yield from rows(
            "box_iou",
            count,
            partial(peers.iou_matrix, first=a, second=b),
            ops.box_iou,
            a,
            b,
            mmcv=partial(mmcv.box_iou_rotated, a, b),
            detectron2=partial(detectron2.pairwise_iou_rotated, turned_a, turned_b),
        )
        yield from rows(
            "nms",
            count,
            partial(peers.nms, boxes=boxes, scores=scores, threshold=0.5),
            partial(ops.nms, iou_threshold=0.5),
            boxes,
            scores,
            mmcv=partial(mmcv.nms_rotated, boxes, scores, 0.5),
            detectron2=partial(detectron2.nms_rotated, turned_boxes, scores, 0.5),
        )

        def align(name: str, features: Tensor = features, rois: Tensor = rois) -> Contender | None:
            pool = peers.rotated_align(name, rois, (7, 7), 2)
            return pool and Contender(partial(pool, features))

        yield from rows(
            "rroi_align",
            count,
            align,
            partial(ops.rroi_align, output_size=7, sampling_ratio=2),
            features,
            rois,
            module=partial(ops.nn.RRoIAlign(7, 1.0, 2), features, rois),
            pyramid=partial(
                ops.nn.MultiScaleRRoIAlign(7, (1, 0.5), 2), [features, features[..., ::2, ::2].contiguous()], rois
            ),
            mmcv=partial(mmcv.RoIAlignRotated(7, 1.0, 2, clockwise=True), features, rois),
            detectron2=partial(detectron2.ROIAlignRotated(7, 1.0, 2), features, turned_rois),
        )


@table("commands", "Commands, from start to exit", threads=2, cpu_only=True)
def commands(device: str) -> Iterator[Row]:
    def python(*arguments: Any) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)

    def row(name: str, *arguments: Any) -> Row:
        torch_alone = Contender(lambda: python("-c", "import torch"), name="`import torch`")
        return Row(
            f"`rotated-ops {arguments[0]}`{name}",
            Contender(lambda: python("-m", "rotated_ops.cli", *arguments)),
            baseline=torch_alone,
        )

    def import_again() -> float:
        code = "import time, torch; t = time.perf_counter(); import rotated_ops; print(time.perf_counter() - t)"
        return Timed(subprocess.check_output([sys.executable, "-c", code]))

    yield Row("`import rotated_ops`, after torch", Contender(import_again), max_seconds=0.1)
    yield row("", "info")
    if DATA:
        labels = DATA / "icdar2015/gt.zip"
        yield row(
            ", 500 ICDAR2015 images",
            "evaluate",
            labels,
            DATA / "icdar2015/submissions/east.zip",
            "--protocol",
            "icdar2015",
        )
        with tempfile.TemporaryDirectory() as folder:
            formats = "--from", "icdar2015", "--to", "dota", "--overwrite"
            yield row(", their labels", "convert", labels, f"{folder}/labels.zip", *formats)
            yield row(
                ", two DOTA images",
                "draw",
                DATA / "dota/labels",
                DATA / "dota/images",
                folder,
                "--format",
                "dota",
                "--overwrite",
            )
