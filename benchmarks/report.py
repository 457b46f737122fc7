"""Rewrites the manual's tables and chart, and the README's headline, from the JSON in benchmarks/results."""

import json
import re
from pathlib import Path
from typing import Any

from .records import Record, fastest_peer, ratio, speedup, targets
from .tables import cells, markdown
from .timing import duration

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"

# The table, the start of the row's name, and its name out of context.
HEADLINES = [
    ("iou", "1,000 × 1,000, scattered", "IoU, 1,000 × 1,000, scattered"),
    ("iou", "1,000 × 1,000, all overlapping", "IoU, 1,000 × 1,000, all overlapping"),
    ("nms", "2,000 on 50 objects", "NMS, 2,000 boxes"),
    ("nms", "12,000 on 200 objects", "NMS, 12,000 boxes"),
    ("quads", "`quad_iou`, 1,000 × 1,000", "Quadrilateral IoU, 1,000 × 1,000"),
    ("align", "1,000 RoIs, 2 × 256 × 256 × 256, channels-last", "RRoIAlign and its gradient, 1,000 RoIs"),
    ("pool", "1,000 RoIs, 2 × 256 × 256 × 256, channels-last", "RRoIPool and its gradient, 1,000 RoIs"),
    ("loss", "`probiou_loss`, 1,000", "ProbIoU loss and its gradient, 1,000 pairs"),
    ("match", "129,600", "Matching 129,600 anchors to 50 objects"),
    ("fit", "100,000", "Smallest boxes of 100,000 quadrilaterals"),
]


def fill(page: str, name: str, text: str) -> None:
    """Replaces what stands between a page's two comments of this name."""
    path = ROOT / page
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)", re.DOTALL)
    filled, count = pattern.subn(lambda _: f"\n{text}\n\n", path.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page}: expected one place for {name}")
    path.write_text(filled, "utf-8")


def comparison(name: str, record: Record) -> dict[str, str]:
    seconds, other = fastest_peer(record) or (record["baseline"]["seconds"], record["baseline"]["name"])
    times = {"Ours": duration(record["seconds"]), "Fastest other": f"{other}: {duration(seconds)}"}
    return {"Work": name, **times, "Speed-up": ratio(speedup(record))}


def draw_chart(headlines: dict[str, Record], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(headlines), list(map(speedup, headlines.values())), 0.65, color="#2a6fb0", log=True)
    axes.bar_label(bars, [f"{ratio(speedup(r))} {fastest_peer(r)[1]}" for r in headlines.values()], padding=4)
    axes.set(xlim=(1, 6 * max(bars.datavalues)), xlabel="Times as fast as the fastest peer, on the CPU")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    def load(name: str) -> Any:
        return json.loads((RESULTS / f"{name}.json").read_text("utf-8"))

    tables = load("cpu")
    headlines = {
        name: next(record for record in tables[key]["records"] if record["name"].startswith(start))
        for key, start, name in HEADLINES
    }
    fill("README.md", "headline", markdown([comparison(*item) for item in headlines.items()]))
    draw_chart(headlines, ROOT / "docs/figures/speedups.svg")
    fill("docs/benchmarks.md", "machine", "\n\n".join({f"{table['machine']}.": 0 for table in tables.values()}))

    narrow = load("avx2")
    everything = [*tables.values(), *({**table, "title": f"AVX2 only: {table['title']}"} for table in narrow.values())]
    missed = [
        {"Table": table["title"].partition(" (")[0], **comparison(record["name"], record), "Target": target}
        for table in everything
        for record in table["records"]
        for target, met in targets(record).items()
        if not met
    ]
    fill("docs/benchmarks.md", "misses", markdown(missed) if missed else "None.")
    sections = [f"## {table['title']}\n\n{markdown(list(map(cells, table['records'])))}" for table in everything]
    fill("docs/timings.md", "tables", "\n\n".join(sections))
    fill("docs/algorithms.md", "accuracy", markdown(load("accuracy")))


if __name__ == "__main__":
    main()
