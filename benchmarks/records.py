"""Times a row, and judges the numbers. A record is plain JSON."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .rows import MakeRows, Row
from .scenes import Variant
from .timing import duration, hardware_limit, measure, peak_megabytes

Record = dict[str, Any]
MAX_LAG = 15e-6
# Calls that take longer have more branches than a predictor can learn.
MAX_LEARNABLE_SECONDS = 5e-3
VARIANTS = 8


def record_table(make_rows: MakeRows, match: str, peers: list[str], device: str) -> list[Record]:
    """Times the rows whose names hold `match`. A quick row goes round its twins in other variants of the table."""
    others, records = [enumerate(make_rows(device)) for _ in range(VARIANTS - 1)], []

    def twins(place: int) -> Iterator[Row]:
        for number, rows in enumerate(others if Variant.was_asked else [], 1):
            Variant.number = number
            yield next(row for own_place, row in rows if own_place == place)
        Variant.number = 0

    Variant.was_asked = False
    for place, row in enumerate(make_rows(device)):
        if match in row.name:
            records.append(record(row, partial(twins, place), peers, device))
    return records


def record(row: Row, twins: Callable[[], Iterator[Row]], peers: list[str], device: str) -> Record:
    seconds, result = measure(row.ours.call, device)
    rows = [row, *(twins() if seconds < MAX_LEARNABLE_SECONDS else [])]
    ours, baselines = [twin.ours.call for twin in rows], [twin.baseline.call for twin in rows if twin.baseline]
    if len(rows) > 1:
        seconds = measure(ours, device)[0]
    baseline = row.baseline and measure(baselines, device)[0]
    if baseline and row.min_speedup and baseline < 1:
        # In turns, so that a busy spell of the machine does not fall on one side only.
        rounds = [[measure(calls, device)[0] for calls in (ours, baselines)] for _ in range(2)]
        seconds, baseline = map(statistics.median, zip(*rounds, (seconds, baseline), strict=True))
    others = {}
    for name in peers:
        if (contender := row.peer(name)) is None:
            continue
        try:
            peer_seconds, theirs = measure(contender.call, device)
            if len(rows) > 1 and peer_seconds < MAX_LEARNABLE_SECONDS:
                peer_seconds = measure([twin.peer(name).call for twin in rows], device)[0]
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            others[name] = None
            continue
        differ = row.disagreement(row.ours.read(result), contender.read(theirs)) if row.disagreement else 0
        others[name] = {"seconds": peer_seconds, "differ": float(differ)}

    moved = row.moved_bytes
    if moved is None and (arguments := getattr(row.ours.call, "args", None)):
        moved = sum(leaf.nbytes for leaf in tree_leaves([arguments, result]) if isinstance(leaf, (Tensor, np.ndarray)))
    return {
        **{
            name: getattr(row, name)
            for name in ("name", "boxes", "min_speedup", "max_seconds", "max_megabytes", "near_limit")
        },
        "seconds": seconds,
        "megabytes": peak_megabytes(row.ours.call, device),
        "peers": others,
        "baseline": row.baseline and {"name": row.baseline.name, "seconds": baseline},
        "limit": hardware_limit(moved, row.multiplies, device) if moved else None,
    }


def ratio(value: float) -> str:
    return f"1/{1 / value:,.0f}" if value < 0.1 else f"{value:.2g}×" if value < 9.95 else f"{value:,.0f}×"


def fastest_peer(record: Record, among: tuple[str, ...] | None = None) -> tuple[float, str] | None:
    ran = [(peer["seconds"], name) for name, peer in record["peers"].items() if peer and name in (among or (name,))]
    return min(ran, default=None)


def speedup(record: Record) -> float | None:
    """Over the fastest peer or, failing that, the baseline. None if a peer raised, as it may be the fastest."""
    if None in record["peers"].values():
        return None
    if peer := fastest_peer(record):
        return peer[0] / record["seconds"]
    return record["baseline"] and record["baseline"]["seconds"] / record["seconds"]


def targets(record: Record) -> dict[str, bool]:
    """Whether each was met."""
    verdicts, least = {}, record["min_speedup"]
    if least is None and record["boxes"] >= 1000 and fastest_peer(record):
        least = 2
    if least:
        verdicts |= {ratio(least): gain >= least} if (gain := speedup(record)) else {}
    elif peer := fastest_peer(record, ("mmcv", "torchvision")):
        verdicts[f"+{duration(MAX_LAG)}"] = record["seconds"] <= peer[0] + MAX_LAG
    if record["max_seconds"]:
        verdicts[duration(record["max_seconds"])] = record["seconds"] <= record["max_seconds"]
    if record["near_limit"]:
        verdicts["twice the limit"] = record["seconds"] <= 2 * record["limit"]
    if record["max_megabytes"]:
        verdicts[f"{record['max_megabytes']} MB"] = record["megabytes"] <= record["max_megabytes"]
    return verdicts
