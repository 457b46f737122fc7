"""Prints Markdown tables of our times beside those of each installed peer."""

import argparse
import importlib

import torch
from tabulate import tabulate

from rotated_ops.cli.info import describe_build

from . import box_rows, peers, pooling_rows, scaling
from .rows import Row
from .timing import duration, measure, peak_megabytes

# Title, rows, and CPU threads.
TABLES = {
    "iou": ("`box_iou`", box_rows.overlap, 1),
    "nms": ("`nms`", box_rows.suppression, 1),
    "pool": ("`RRoIPool`, forward and backward", pooling_rows.max_pooling, 1),
    "align": ("`RRoIAlign`, forward and backward", pooling_rows.aligning, 2),
    "loss": ("Losses, forward and backward", box_rows.losses, 2),
    "crop": ("`crop`", pooling_rows.cropping, 1),
    "match": ("`match_anchors`, beside an IoU matrix and its maxima", box_rows.matching, 1),
    "fit": ("`min_area_box`", box_rows.fitting, 1),
}


def compare(row: Row, names: list[str], device: str) -> dict[str, str]:
    megabytes = peak_megabytes(row.ours.call, device) if row.max_megabytes else 0
    seconds, result = measure(row.ours.call, device)
    cells, times = {"Work": row.name, "Ours": duration(seconds)}, []
    if row.max_megabytes:
        cells["Peak memory"] = f"{megabytes:.0f} MB" + (
            f", MISSED {row.max_megabytes}" if megabytes > row.max_megabytes else ""
        )
    for name in [*names, "Our baseline"]:
        if (contender := row.peer(name) if name in names else row.own_baseline) is None:
            continue
        try:
            peer_seconds, peer_result = measure(contender.call, device)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            cells[name] = "failed"
            continue
        share = row.disagreement(row.ours.read(result), contender.read(peer_result)) if row.disagreement else 0
        cells[name] = duration(peer_seconds) + (f" ({100 * share:.2g}% differ)" if share else "")
        times.append(peer_seconds)
    if times:
        speedup = min(times) / seconds
        cells["Speed-up"] = f"{speedup:.2g}×" if speedup < 9.95 else f"{speedup:,.0f}×"
        if row.floor:
            cells["Floor"] = f"{row.floor}× {'met' if speedup >= row.floor else 'MISSED'}"
        elif row.max_lag:
            cells["Floor"] = f"+{duration(row.max_lag)} {'met' if seconds <= min(times) + row.max_lag else 'MISSED'}"
    return cells


def show(title: str, table: list[dict[str, str]]) -> None:
    last = [*peers.NAMES, "Our baseline", "Speed-up", "Floor"]
    columns = sorted(
        dict.fromkeys(key for row in table for key in row), key=lambda c: last.index(c) if c in last else -1
    )
    body = [[row.get(column, "") for column in columns] for row in table]
    print(f"\n### {title}\n\n{tabulate(body, columns, tablefmt='github', disable_numparse=True)}", flush=True)


def use_threads(count: int, names: list[str]) -> str:
    torch.set_num_threads(count)
    if "cv2" in names:
        importlib.import_module("cv2").setNumThreads(count)
    return f"CPU, {count} thread{'s' * (count > 1)}"


def main() -> None:
    tables = [*TABLES, "growth", "threads"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--peers", nargs="*", choices=peers.installed(), default=peers.installed())
    parser.add_argument(
        "--devices", nargs="+", choices=["cpu", "cuda"], default=["cpu", "cuda"][: 1 + torch.cuda.is_available()]
    )
    parser.add_argument("--threads", type=int, help="for torch, OpenCV and us (default: each table's own)")
    args = parser.parse_args()

    versions = [f"{name} {getattr(importlib.import_module(name), '__version__', '')}".strip() for name in args.peers]
    print(f"{describe_build()}\nPeers         {', '.join(versions) or 'none'}")
    for device in args.devices:
        names = [name for name in args.peers if device == "cpu" or name in peers.ON_GPU]
        for key, (title, make_rows, threads) in TABLES.items():
            if key in args.tables:
                place = use_threads(args.threads or threads, names) if device == "cpu" else "CUDA"
                show(f"{title}: {place}", [compare(row, names, device) for row in make_rows(device)])
        if "growth" in args.tables:
            place = use_threads(args.threads or 1, names) if device == "cpu" else "CUDA"
            show(f"`nms` at equal density: {place}", scaling.nms_growth(device))
            show(f"`nms` on hard scenes: {place}", scaling.nms_worst_cases(device))
            show(f"`link_text`: {place}", scaling.link_growth(device))
        if "threads" in args.tables and device == "cpu":
            show("A second thread", scaling.second_thread())


if __name__ == "__main__":
    main()
