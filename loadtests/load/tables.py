"""A report as tables of text, for the terminal and for the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from loadtests.load.report import Report
from tradewind.cli.output import Format, count, print_records, say

FIGURES = {
    "tasks_per_s": "tasks a second",
    "offered_tasks_per_s": "offered, tasks a second",
    "saturation_tasks_per_s": "saturation, tasks a second",
    "all_runs_created_s": "seconds until all runs existed",
    "tasks": "tasks",
    "seconds": "seconds",
    "cpu_ms_per_task": "CPU ms a task",
    "peak_megabytes": "peak memory, MB",
    "commits_per_task": "commits a task",
    "statements_per_task": "statements a task",
    "wal_bytes_per_task": "bytes of WAL a task",
    "runs_deleted": "runs that retention deleted",
    "runs_kept": "runs that it kept",
}


class Table(NamedTuple):
    title: str
    rows: Sequence[Mapping[str, str]]


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}".replace("1e+03", "1,000")


def title(report: Report) -> str:
    settings = report.settings
    executors = (
        f"{settings['simulated']} simulated executors"
        if "simulated" in settings
        else "real executors"
    )
    kind = ", ".join(dict.fromkeys(str(settings.get(each)) for each in ("shape", "arrival")))
    if "isolation" in settings:
        executors += f" ({settings['isolation']})"
    return f"{kind}: {settings.get('dags')} x {settings.get('tasks')} tasks, {executors}"


def verdict(report: Report) -> str:
    if report.fault_count:
        return f"Failed, with {count(report.fault_count, 'fault')}."
    flat = " No trend of growth was found." if report.trends else ""
    return f"Passed: each task ran once and in order.{flat}"


def headline(report: Report) -> dict[str, str]:
    figures = report.figures
    return {label: number(figures[name]) for name, label in FIGURES.items() if name in figures}


def tables(report: Report) -> list[Table]:
    return [table for table in _tables(report) if table.rows]


def _tables(report: Report) -> Iterator[Table]:
    yield Table(
        "Latency",
        [
            {"latency, ms": name.replace("_", " ")}
            | {column: number(value) for column, value in each.model_dump().items()}
            for name, each in report.latencies.items()
        ],
    )
    yield Table(
        "Processes",
        [
            {
                "processes": name,
                "% of a core": number(each.cpu_percent),
                "CPU ms a task": number(each.cpu_ms_per_task),
                "peak MB": number(each.peak_megabytes),
                "peak descriptors": number(each.peak_descriptors),
            }
            for name, each in report.services.items()
        ],
    )
    yield Table(
        "Ramp",
        [
            {
                "offered, tasks/s": number(each.offered),
                "ran": number(each.ran),
                "whole run p50, ms": number(each.whole_run_p50_ms),
                "p99": number(each.whole_run_p99_ms),
            }
            for each in report.steps
        ],
    )
    yield Table(
        "Trends",
        [
            {
                "trend": each.name,
                "from": number(each.first),
                "to": number(each.last),
                "unit": each.unit,
                "verdict": "flat" if each.is_flat else "grows",
            }
            for each in report.trends
        ],
    )


def print_table(rows: Sequence[Mapping[str, str]]) -> None:
    print_records(rows, list(rows[0]), Format.TABLE, "")
    say("")


def print_report(report: Report) -> None:
    say(f"\n{title(report)}\n")
    if figures := headline(report):
        print_table([{"figure": label, "value": value} for label, value in figures.items()])
    for table in tables(report):
        print_table(table.rows)
    for line in [*(f"Warning: {each}" for each in report.warnings), *report.faults]:
        say(line)
    say(verdict(report))
