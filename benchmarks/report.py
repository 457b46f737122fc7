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

# The table, a pattern in the row's name, and its name out of context. Real data comes first.
HEADLINES = [
    ("real", "ships, `nms`", "NMS of real detections of ships"),
    ("real", "ships, `quad_nms`", "The same, as quadrilaterals"),
    ("real", "ships of the fullest image", "IoU of the ships in one image"),
    ("real", "`match_anchors`", "Matching anchors to a harbour's labels"),
    ("nms", "12,000 on 200 objects", "NMS of 12,000 synthetic boxes"),
    ("nms", "^20 on 4 objects", "NMS of 20 synthetic boxes"),
    ("iou", "1,000 × 1,000, scattered$", "IoU of 1,000 × 1,000 scattered boxes"),
    ("align", "1,000 RoIs, 2 × 256 × 256 × 256, NCHW$", "RRoIAlign and its gradient, 1,000 RoIs, NCHW"),
    ("crop", "1,000 crops.*RGB, interleaved$", "1,000 crops for a text recogniser"),
]
# The tables that most readers look for, in that order. The others follow.
FIRST_TABLES = ["real", "ultralytics", "tiles", "dbnet", "nms", "iou", "quads", "align", "align_forward", "pool"]
# These time whole jobs, for which no peer has one call. Elsewhere, a row without a peer helps nobody to choose.
WHOLE_JOBS = ("ultralytics", "tiles", "dbnet", "evaluate", "exports", "lidar", "text")


def fill(page: str, name: str, text: str) -> None:
    """Replaces what stands between a page's two comments of this name."""
    path = ROOT / page
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)", re.DOTALL)
    filled, count = pattern.subn(lambda _: f"\n{text}\n\n", path.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page}: expected one place for {name}")
    path.write_text(filled, "utf-8")


def comparison(name: str, record: Record) -> dict[str, str]:
    if not speedup(record):
        return {"Work": name, "Ours": duration(record["seconds"]), "Fastest other": "", "Speed-up": ""}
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
        name: next(record for record in tables[key]["records"] if re.search(pattern, record["name"]))
        for key, pattern, name in HEADLINES
    }
    fill("README.md", "headline", markdown([comparison(*item) for item in headlines.items()]))
    draw_chart(headlines, ROOT / "docs/figures/speedups.svg")
    fill("docs/benchmarks.md", "machine", "\n\n".join({f"{table['machine']}.": 0 for table in tables.values()}))

    everything = {key: tables[key] for key in [*FIRST_TABLES, *tables] if key in tables}
    missed = [
        {"Table": table["title"].partition(" (")[0], **comparison(record["name"], record), "Target": target}
        for table in everything.values()
        for record in table["records"]
        for target, met in targets(record).items()
        if not met
    ]
    fill("docs/benchmarks.md", "misses", markdown(missed) if missed else "None.")
    sections = [
        f"## {table['title']}\n\n{markdown(rows)}"
        for key, table in everything.items()
        if (rows := [cells(record) for record in table["records"] if record["peers"] or key in WHOLE_JOBS])
    ]
    fill("docs/timings.md", "tables", "\n\n".join(sections))
    fill("docs/algorithms.md", "accuracy", markdown(load("accuracy")))


if __name__ == "__main__":
    main()
