"""Prints Markdown tables of our times beside those of each installed peer."""

import argparse
import importlib
import json
from pathlib import Path

import torch

from . import peers
from .records import record_table
from .rows import every_table
from .tables import cells, markdown
from .timing import describe_machine


def main() -> None:
    tables = every_table()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--peers", nargs="*", choices=peers.installed(), default=peers.installed())
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, help="for torch, OpenCV and us (default: each table's own)")
    parser.add_argument("--match", default="", metavar="TEXT", help="time only the rows whose names hold this")
    parser.add_argument(
        "--save", type=Path, metavar="JSON", help="put these tables into this file, and keep its others"
    )
    args = parser.parse_args()
    if args.save and args.match:
        parser.error("--save takes whole tables, so it cannot go with --match")

    on_cpu = args.device == "cpu"
    names = [name for name in args.peers if on_cpu or name in peers.ON_GPU]
    saved = json.loads(args.save.read_text("utf-8")) if args.save and args.save.exists() else {}
    print(machine := f"{describe_machine(args.device)}. Peers: {', '.join(map(peers.describe, names)) or 'none'}")
    for key in args.tables:
        title, make_rows, threads, cpu_only = tables[key]
        if cpu_only and not on_cpu:
            continue
        threads = args.threads or threads
        torch.set_num_threads(threads)
        if "cv2" in names:
            importlib.import_module("cv2").setNumThreads(threads)
        title += f" ({threads} thread{'s' * (threads > 1)})" if on_cpu else ""
        records = record_table(make_rows, args.match, names, args.device)
        if records:
            print(f"\n## {title}\n\n{markdown(list(map(cells, records)))}", flush=True)
            saved[key] = {"title": title, "machine": machine, "records": records}
        if args.save:
            ordered = {name: saved[name] for name in tables if name in saved}
            args.save.write_text(json.dumps(ordered, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
