"""A check's report, for people and for programs."""

import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from tradewind.cli.output import Format, count, print_records, printable, say
from tradewind.cli.views import describe_error
from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.phrases import name_some
from tradewind_services.checking.judging import NEED_KINDS, URGENCY, merged
from tradewind_services.checking.report import FileReport, Kind, Needed, Report, Status

_INDENT = "    "
_DAGS_NAMED = 3
_COLOURS = dict.fromkeys(Status, "red") | {
    Status.READY: "green",
    Status.NEEDS_VALUES: "yellow",
    Status.NEEDS_PACKAGES: "yellow",
}


@contextmanager
def progress_bar(files: int) -> Iterator[Callable[[], None]]:
    """Drawn only on a terminal, so a CI job's log has just the report."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Checking", BarColumn(), MofNCompleteColumn(), "files", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=files)
        yield lambda: progress.advance(bar)


def as_data(report: Report) -> dict[str, Any]:
    dags = [(dag, each.file) for each in report.files for dag in each.dags]
    return {
        "dags": [
            {
                "dag_id": dag.dag_id,
                "file": file,
                "tasks": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
            }
            for dag, file in sorted(dags, key=lambda pair: pair[0].dag_id)
        ],
        "errors": [
            {"file": error.file, "line": error.line, "message": error.message}
            for each in report.files
            for error in each.errors
        ],
        "files": [_file_as_data(each) for each in report.files],
        "install": report.install_command,
        "airflow_version": report.airflow_version or None,
    }


def _file_as_data(report: FileReport) -> dict[str, Any]:
    return {
        "file": report.file,
        "status": report.status.value,
        "dag_ids": [dag.dag_id for dag in report.dags or report.dags_with_placeholders],
        **{f"{kind}s": [n._asdict() for n in report.needs.get(kind, ())] for kind in NEED_KINDS},
        "findings": [each._asdict() | {"kind": each.kind.value} for each in report.findings],
    }


def print_rows(report: Report) -> None:
    columns = ("file", "status", "dag_ids")
    print_records([_file_as_data(f) for f in report.files], columns, Format.PLAIN, "No DAG file.")


def print_report(report: Report) -> None:
    """What needs attention comes last, where it is still on the screen."""
    told: set[str] = set()
    for each in sorted(report.files, key=lambda each: list(Status).index(each.status)):
        status = typer.style(f"{each.status:<14}", fg=_COLOURS[each.status], bold=True)
        dags = f": {_describe_dags(each.dags)}" if each.dags else ""
        heading = f"{status}  {printable((each.file or 'The whole folder') + dags)}"
        details = textwrap.indent(printable("\n".join(_details(each, told))), _INDENT)
        typer.echo(f"{heading}\n{details}".rstrip())
    say("\n".join(_summary(report)))


def _describe_dags(dags: list[DagSpec]) -> str:
    described = [
        f"{dag.dag_id} ({count(len(dag.tasks), 'task')}, {dag.schedule.summary or 'manual'})"
        for dag in dags
    ]
    return name_some(described, _DAGS_NAMED)


def _details(report: FileReport, told: set[str]) -> Iterator[str]:
    explained = {(each.file, each.line) for each in report.findings if each.kind != Kind.WARNING}
    for error in report.errors:
        if (error.file, error.line) not in explained:
            yield describe_error(error, with_traceback=report.status is Status.BROKEN)
    if report.dags_with_placeholders:
        yield f"With placeholders it defines {_describe_dags(report.dags_with_placeholders)}."
    for error in report.errors_with_placeholders:
        if (error.file, error.line) not in explained:
            yield f"With placeholders it gets as far as {describe_error(error)}"
    for finding in report.findings:
        label = "warning: " if finding.kind is Kind.WARNING else ""
        yield f"{finding.file}:{finding.line}: {label}{_shortened(finding.message, told)}"
    for kind, needs in report.needs.items():
        yield from _describe_needs(kind, needs)


def _shortened(message: str, told: set[str]) -> str:
    """A long remedy is given once."""
    problem, _, remedy = message.partition(". ")
    if len(remedy) > 100 and remedy in told:
        return f"{problem}. The remedy is above."
    told.add(remedy)
    return message


def _describe_needs(kind: str, needs: list[Needed]) -> Iterator[str]:
    for when in URGENCY:
        if names := [need.name for need in needs if need.when == when]:
            label = f"Optional {kind}s" if when == "optional" else f"{kind.title()}s {when}"
            yield f"{label}: {', '.join(names)}"


def _summary(report: Report) -> Iterator[str]:
    files = report.files
    yield ""
    if len(files) > 1:
        for kind in NEED_KINDS:
            needs = merged(need for each in files for need in each.needs.get(kind, ()))
            yield from _describe_needs(kind, [need for need in needs if need.when != "optional"])
    if command := report.install_command:
        yield f"To install what is missing, run: {command}"
    if any(each.status is Status.NEEDS_VALUES for each in files):
        yield (
            "No server is asked for values. Give them as AIRFLOW_VAR_* and AIRFLOW_CONN_*, or "
            "accept made-up ones with --placeholders."
        )
    tally = Counter(each.status for each in files)
    statuses = ", ".join(f"{tally[status]:,} {status}" for status in Status if tally[status])
    dags = count(sum(len(each.dags) for each in files), "DAG")
    rules = f", by Airflow {report.airflow_version}'s rules" if report.airflow_version else ""
    yield f"{dags} in {count(len(files), 'file')}{rules}: {statuses or 'no DAG file was found'}."
