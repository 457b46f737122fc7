"""How our own times grow with the input, and fall with a second thread."""

import itertools
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import rotated_ops as ops

from . import pooling_rows, scenes
from .timing import duration, measure, peak_megabytes


def nms_growth(device: str) -> list[dict[str, str]]:
    table, previous = [], None
    for count in (1000, 10_000, 100_000, 1_000_000):
        # Small sizes take turns among scenes. A CPU learns every branch of one that it sees again and again.
        inputs = [scenes.detections(count, count // 50, seed) for seed in range(max(1, 100_000 // count))]
        turns = itertools.cycle([[tensor.to(device) for tensor in scene] for scene in inputs])
        call = partial(lambda scene: ops.nms(*next(scene), 0.7), turns)
        megabytes, (seconds, _) = peak_megabytes(call, device), measure(call, device)
        growth = seconds / previous if previous else 0
        table.append(
            {
                "Boxes": f"{count:,}",
                "Time": duration(seconds),
                "Growth": f"{growth:.1f}×" if previous else "",
                "Peak memory": f"{megabytes:.0f} MB",
                "Floor: 15×, 200 MB": "MISSED" if growth > 15 or megabytes > 200 else "met",
            }
        )
        previous = seconds
    return table


def nms_worst_cases(device: str) -> list[dict[str, str]]:
    count = 1_000_000
    sparse, scores = scenes.scattered(count, field=50_000), scenes.uniform(count, [0], [1], 9)[:, 0]
    chain, broken, huge = torch.tensor([0.0, 0, 4, 2, 0]).repeat(count, 1), sparse.clone(), sparse.clone()
    chain[:, 0], broken[::2, 4], huge[0, 2:4] = scores.argsort(stable=True).argsort(), torch.nan, 1e5
    cases = {
        "One pile": (scenes.overlapping(count), None),
        "A chain, in which each suppresses the next": (chain, None),
        "One huge box among small ones": (huge, None),
        "Half of them NaN": (broken, None),
        "100,000 labels": (sparse, torch.arange(count, device=device) % 100_000),
    }
    return [
        {
            "1,000,000 boxes, at 0.5": name,
            "Time": duration(
                measure(partial(ops.nms, boxes.to(device), scores.to(device), 0.5, labels=labels), device)[0]
            ),
        }
        for name, (boxes, labels) in cases.items()
    ]


def link_growth(device: str) -> list[dict[str, str]]:
    table = []
    for method in ("line", "paper"):
        calls = (
            partial(ops.link_text, *(t.to(device) for t in scenes.text_segments(n)), method=method)
            for n in (100, 10_000, 100_000)
        )
        small, medium, large = (measure(call, device)[0] for call in calls)
        cells = f'`"{method}"`', *map(duration, (small, medium, large)), f"{large / medium:.1f}×"
        verdict = "met" if medium < 0.02 and large <= 15 * medium else "MISSED"
        table.append(
            dict(
                zip(
                    ["Method", "100 segments", "10,000", "100,000", "Growth", "Floor: 20 ms, 15×"],
                    [*cells, verdict],
                    strict=True,
                )
            )
        )
    return table


def with_threads(count: int, call: Callable[[], Any]) -> float:
    torch.set_num_threads(count)
    return measure(call, "cpu")[0]


def second_thread() -> list[dict[str, str]]:
    calls = {
        "`box_iou`, 4,000², scattered": partial(ops.box_iou, scenes.scattered(4000), scenes.scattered(4000, 1)),
        "`box_iou`, 4,000², all overlapping": partial(
            ops.box_iou, scenes.overlapping(4000), scenes.overlapping(4000, 1)
        ),
        "`nms`, 100,000": partial(ops.nms, *scenes.detections(100_000, 2000), 0.7),
        "`nms`, 1,000,000": partial(ops.nms, *scenes.detections(1_000_000, 20_000), 0.7),
        "`min_area_box`, 100,000 sets": partial(ops.min_area_box, ops.to_corners(scenes.scattered(100_000))),
        **{f"`RRoIPool`, {row.name}": row.ours.call for row in pooling_rows.max_pooling("cpu") if row.floor},
        **{f"`RRoIAlign`, {row.name}": row.ours.call for row in itertools.islice(pooling_rows.aligning("cpu"), 2)},
    }
    table, before = [], torch.get_num_threads()
    for name, call in calls.items():
        # In turns, so that a busy spell of the machine does not fall on one side only.
        rounds = [[with_threads(threads, call) for threads in (1, 2)] for _ in range(5)]
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        gain = times[0] / times[1]
        cells = name, *map(duration, times), f"{gain:.2f}×", "met" if gain >= 1.7 else "MISSED"
        table.append(dict(zip(["Work", "One thread", "Two", "Gain", "Floor: 1.7×"], cells, strict=True)))
    torch.set_num_threads(before)
    return table
