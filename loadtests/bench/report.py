"""Medians and ratios, as data and as a table."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from loadtests.bench.trace import Measurement
from loadtests.bench.workloads import WORKLOADS
from tradewind.cli.output import Format, print_records, say

_UNITS = {"gap_p50_ms": "ms", "tasks_per_s": "tasks/s"}


@dataclass(frozen=True)
class Results:
    engine: str
    isolated: bool
    # Of each workload, one for each repeat.
    runs: Mapping[str, Sequence[Measurement]]


def summarize(ours: Sequence[Results], peers: Sequence[Results]) -> dict[str, Any]:
    """`ratios[one of ours][a peer]` says how many times faster the first is."""
    summary = {}
    for name in ours[0].runs:
        figure = WORKLOADS[name].figure
        runs = {each.engine: each.runs[name] for each in (*ours, *peers)}
        medians = {
            engine: round(statistics.median(getattr(each, figure) for each in repeats), 2)
            for engine, repeats in runs.items()
        }
        power = -1 if figure == "gap_p50_ms" else 1
        ratios = {
            one.engine: {
                peer.engine: round((medians[one.engine] / medians[peer.engine]) ** power, 2)
                for peer in peers
            }
            for one in ours
        }
        summary[name] = {
            "figure": figure,
            "medians": medians,
            "ratio": next(iter(ratios[ours[0].engine].values()), None),
            "ratios": ratios,
            "runs": {engine: list(map(asdict, repeats)) for engine, repeats in runs.items()},
        }
    return summary


def print_summary(ours: Sequence[Results], peers: Sequence[Results], forks_per_s: int) -> None:
    summary = summarize(ours, peers)
    rows = []
    for each in (*ours, *peers):
        row: dict[str, object] = {"engine": each.engine, "process per task": each.isolated}
        for name, entry in summary.items():
            cut_off = "" if all(run.complete for run in each.runs[name]) else " (cut off)"
            row[f"{name}, {_UNITS[entry['figure']]}"] = (
                f"{entry['medians'][each.engine]:,}{cut_off}"
            )
        rows.append(row)
    print_records(rows, list(rows[0]), Format.TABLE, "")
    for one in ours if peers else ():
        say(f"\n{one.engine}: times as fast as")
        rows = [
            {"engine": peer.engine}
            | {name: entry["ratios"][one.engine][peer.engine] for name, entry in summary.items()}
            for peer in peers
        ]
        print_records(rows, list(rows[0]), Format.TABLE, "")
    if any(not run.complete for each in peers for runs in each.runs.values() for run in runs):
        say("\nWhat was cut off is rated on the tasks that had run.")
    say(f"\nThis machine forks {forks_per_s:,} processes a second on two cores.")
