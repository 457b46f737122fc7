"""Times a row, and judges the numbers. A record is plain JSON."""

from typing import Any

import numpy as np
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .rows import Row
from .timing import duration, hardware_limit, measure, peak_megabytes

Record = dict[str, Any]
MAX_LAG = 15e-6


def record(row: Row, peers: list[str], device: str) -> Record:
    seconds, result = measure(row.ours.call, device)
    others = {}
    for name in peers:
        if (contender := row.peer(name)) is None:
            continue
        try:
            peer_seconds, theirs = measure(contender.call, device)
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
        "baseline": row.baseline and {"name": row.baseline.name, "seconds": measure(row.baseline.call, device)[0]},
        "limit": hardware_limit(moved, row.multiplies, device) if moved else None,
    }


def fastest_peer(record: Record, among: tuple[str, ...] | None = None) -> tuple[float, str] | None:
    ran = [(peer["seconds"], name) for name, peer in record["peers"].items() if peer and name in (among or (name,))]
    return min(ran, default=None)


def speedup(record: Record) -> float | None:
    """Over the fastest peer or, failing that, the baseline."""
    if peer := fastest_peer(record):
        return peer[0] / record["seconds"]
    return record["baseline"] and record["baseline"]["seconds"] / record["seconds"]


def targets(record: Record) -> dict[str, bool]:
    """Whether each was met."""
    verdicts, least = {}, record["min_speedup"]
    if least is None and record["boxes"] >= 1000 and fastest_peer(record):
        least = 2
    if least and (gain := speedup(record)):
        verdicts[f"{least:.2g}×"] = gain >= least
    elif peer := fastest_peer(record, ("mmcv", "torchvision")):
        verdicts[f"+{duration(MAX_LAG)}"] = record["seconds"] <= peer[0] + MAX_LAG
    if record["max_seconds"]:
        verdicts[duration(record["max_seconds"])] = record["seconds"] <= record["max_seconds"]
    if record["near_limit"]:
        verdicts["twice the limit"] = record["seconds"] <= 2 * record["limit"]
    if record["max_megabytes"]:
        verdicts[f"{record['max_megabytes']} MB"] = record["megabytes"] <= record["max_megabytes"]
    return verdicts
