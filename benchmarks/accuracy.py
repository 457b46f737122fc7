"""Compares our IoU, and each installed peer's, with a precise reference on seeded adversarial pairs."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

import rotated_ops as ops

from . import peers
from .hard_pairs import hard_pairs, precise_iou
from .tables import markdown

# The dtype, the highest ratio of sides, whether scales and angles are extreme, and our tolerance.
CLASSES = {
    "float32, to 50:1": (np.float32, 50, False, 5e-6),
    "float32, to 1000:1": (np.float32, 1000, False, 1e-4),
    "float64, to 1000:1": (np.float64, 1000, False, 1e-11),
    "float32, to 50:1, extreme": (np.float32, 50, True, 5e-6),
    "float64, to 1000:1, extreme": (np.float64, 1000, True, 1e-11),
}
PAIRS_A_CHUNK = 20_000
GROSS = 0.01


def peer_errors(peer: str, a: torch.Tensor, b: torch.Tensor, exact: Any) -> Any:
    """Most peers have only a matrix, and some fail as a whole for one pair, so each pair is a call."""

    def iou(first: torch.Tensor, second: torch.Tensor) -> float:
        contender = peers.iou_matrix(peer, first[None], second[None])
        try:
            return float(contender.read(contender.call())[0, 0])
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is no Exception
            return math.nan

    return np.abs(np.array(list(map(iou, a, b))) - exact)


def summary(name: str, library: str, errors: Any) -> dict[str, str]:
    wrong, raised = int((errors > GROSS).sum()), int(np.isnan(errors).sum())
    counts = {"Worst error": f"{np.nanmax(errors, initial=0):.2g}", "Wrong": f"{wrong:,}", "Raised": f"{raised:,}"}
    return {"Kind of pair": name, "Library": library, "Pairs": f"{len(errors):,}", **counts}


def compare(name: str, count: int, names: list[str], device: str) -> tuple[list[dict[str, str]], bool]:
    """Our row of the table and each peer's, and whether we are within tolerance."""
    dtype, max_aspect, extreme, tolerance = CLASSES[name]
    errors, rows = [], []
    for start in range(0, count, PAIRS_A_CHUNK):
        seed = [list(CLASSES).index(name), start]
        a, b = (
            boxes.astype(dtype) for boxes in hard_pairs(min(PAIRS_A_CHUNK, count - start), max_aspect, seed, extreme)
        )
        exact, a, b = precise_iou(a, b), torch.from_numpy(a), torch.from_numpy(b)
        both_ways = ops.box_iou(torch.stack([a, b]).to(device), torch.stack([b, a]).to(device), aligned=True)
        errors.append(np.abs(both_ways.cpu().numpy() - exact).max(0))
        for peer in names if start == 0 and not extreme else []:
            if dtype == np.float32 or peer not in peers.FLOAT32_ONLY:
                rows.append(summary(name, peer, peer_errors(peer, a, b, exact)))
    errors = np.concatenate(errors)
    return [summary(name, "ours", errors), *rows], bool((errors <= tolerance).all())


def main() -> None:
    box = torch.ones(1, 5)
    able = [peer for peer in peers.installed() if peers.iou_matrix(peer, box, box)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--pairs", type=int, default=10_000_000)
    parser.add_argument("--peers", nargs="*", choices=able, default=able, help=f"they get {PAIRS_A_CHUNK:,} a row")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--save", type=Path, metavar="JSON")
    args = parser.parse_args()
    if np.finfo(np.longdouble).eps >= np.finfo(float).eps:
        parser.error("the reference needs a long double that is wider than float64, which this platform lacks")
    groups, verdicts = zip(
        *(compare(name, args.pairs // len(CLASSES), args.peers, args.device) for name in CLASSES), strict=True
    )
    rows = [row for group in groups for row in group]
    print(markdown(rows))
    if args.save:
        args.save.write_text(json.dumps(rows, indent=1) + "\n", "utf-8")
    sys.exit(0 if all(verdicts) else "outside tolerance")


if __name__ == "__main__":
    main()
