"""Medians and ratios, as data and as a table."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from loadtests.bench.trace import Measurement
from loadtests.bench.workloads import WORKLOADS
from tradewind.cli.output import Format, print_records, say

# An engine's measurements of each workload, one for each repeat.
Results = Mapping[str, Sequence[Measurement]]

_UNITS = {"gap_p50_ms": "ms between tasks", "tasks_per_s": "tasks/s"}


def summarize(engines: Mapping[str, Results]) -> dict[str, Any]:
    """The first engine is Tradewind. A ratio says how many times faster it is than the second."""
    summary = {}
    for name in next(iter(engines.values())):
        figure = WORKLOADS[name].figure
        medians = {
            engine: round(statistics.median(getattr(each, figure) for each in results[name]), 2)
            for engine, results in engines.items()
        }
        ours, *others = medians.values()
        ratios = (theirs / ours if figure == "gap_p50_ms" else ours / theirs for theirs in others)
        summary[name] = {
            "figure": figure,
            "medians": medians,
            "ratio": next((round(ratio, 1) for ratio in ratios), None),
            "runs": {
                engine: list(map(asdict, results[name])) for engine, results in engines.items()
            },
        }
    return summary


def print_summary(summary: Mapping[str, Any], forks_per_s: int) -> None:
    rows = []
    for name, entry in summary.items():
        row = {"workload": name, "figure": _UNITS[entry["figure"]]}
        for engine, median in entry["medians"].items():
            cut_off = not all(run["complete"] for run in entry["runs"][engine])
            row[engine] = f"{median:,}{' (cut off)' if cut_off else ''}"
        rows.append(row | {"times faster": entry["ratio"]})
    print_records(rows, list(rows[0]), Format.TABLE, "")
    say(f"\nThis machine forks {forks_per_s:,} processes a second on two cores.")
