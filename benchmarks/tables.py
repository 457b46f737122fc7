"""Records as Markdown."""

from tabulate import tabulate

from . import peers
from .records import Record, ratio, speedup, targets
from .timing import duration


def cells(record: Record) -> dict[str, str]:
    row = {"Work": record["name"], "Ours": duration(record["seconds"])}
    for name in peers.NAMES:
        if peer := record["peers"].get(name):
            row[name] = duration(peer["seconds"]) + (
                f" ({100 * peer['differ']:.{3 if peer['differ'] > 0.99 else 2}g}% differ)" * (peer["differ"] > 0)
            )
        else:
            row[name] = "failed" * (name in record["peers"])
    baseline, gain = record["baseline"], speedup(record)
    return row | {
        "Baseline": f"{baseline['name']}: {duration(baseline['seconds'])}" if baseline else "",
        "Speed-up": ratio(gain) if gain else "",
        "Target": ", ".join(name if met else f"**{name} missed**" for name, met in targets(record).items()),
        "Limit": duration(record["limit"]) if record["limit"] else "",
        "MB": f"{record['megabytes']:.0f}",
    }


def markdown(rows: list[dict[str, str]]) -> str:
    """Without the columns that are empty."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    body = [[row[column] for column in columns] for row in rows]
    lines = tabulate(body, columns, tablefmt="github", disable_numparse=True).splitlines()
    # Padding would make every changed figure a changed table.
    return "\n".join("|" + "---|" * len(columns) if i == 1 else " ".join(line.split()) for i, line in enumerate(lines))
