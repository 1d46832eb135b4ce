"""The commands `bench` and `peers`."""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loadtests.bench import venvs
from loadtests.bench.engine import RunEngine
from loadtests.bench.on_airflow import run_airflow
from loadtests.bench.on_libraries import run_dagster, run_dbos, run_prefect
from loadtests.bench.on_tradewind import run_apart, run_tradewind
from loadtests.bench.report import print_summary, summarize
from loadtests.bench.timing import Allowance, time_engine
from loadtests.bench.workloads import ON_EVERY_ENGINE, WORKLOADS, Workload
from loadtests.errors import reporting_failures
from tradewind.cli.output import WRONG_USAGE, Format, fail, print_data
from tradewind.isolation import Isolation

_OUR_TIMEOUT_SECONDS = 300
_ENOUGH_SECONDS = 10

Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="WORKLOAD", help=f"Any of {', '.join(WORKLOADS)}; the first three by default."
    ),
]
Repeat = Annotated[int, typer.Option(min=1, help="Report the median of this many runs.")]
Timeout = Annotated[float, typer.Option(min=1, help="Seconds after which a peer's run is cut off.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]


def _workloads(names: Sequence[str] | None) -> list[Workload]:
    if unknown := set(names or ()) - WORKLOADS.keys():
        choices = ", ".join(WORKLOADS)
        fail(f"No workload is named {min(unknown)}. Choose from {choices}.", WRONG_USAGE)
    return [each for name, each in WORKLOADS.items() if name in (names or ON_EVERY_ENGINE)]


def _compare(
    ours: Sequence[RunEngine],
    others: Sequence[RunEngine],
    workloads: Sequence[Workload],
    allowance: Allowance,
    as_json: bool,
) -> None:
    floor = [sys.executable, "-P", str(Path(__file__).with_name("floor.py"))]
    forks_per_s = int(subprocess.check_output(floor))
    uncut = Allowance(
        allowance.repeat, max(allowance.timeout, _OUR_TIMEOUT_SECONDS), allowance.enough_seconds
    )
    first = [time_engine(each, workloads, uncut) for each in ours]
    second = [time_engine(each, workloads, allowance) for each in others]
    if as_json:
        print_data({"forks_per_s": forks_per_s, "workloads": summarize(first, second)}, Format.JSON)
    else:
        print_summary(first, second, forks_per_s)


def bench(
    names: Names = None,
    isolation: Annotated[
        list[Isolation] | None,
        typer.Option(case_sensitive=False, help="How tasks get processes; may be given twice."),
    ] = None,
    airflow: Annotated[
        Path | None, typer.Option(metavar="VENV", help="A virtual environment that holds Airflow.")
    ] = None,
    tls: Annotated[
        bool, typer.Option("--tls", help="Run the services apart, with TLS and then without.")
    ] = False,
    repeat: Repeat = 1,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Time the fixed workloads chain, fan and many."""
    workloads = _workloads(names)
    if tls and (airflow or isolation):
        fail("--tls is a comparison of its own: leave out --airflow and --isolation.", WRONG_USAGE)
    modes = dict.fromkeys(isolation or [Isolation.FRESH])
    ours: list[RunEngine] = [partial(run_tradewind, each) for each in modes]
    others: list[RunEngine] = []
    if tls:
        ours, others = [partial(run_apart, tls=True)], [partial(run_apart, tls=False)]
    with reporting_failures():
        if airflow:
            venvs.version_in(airflow, "apache-airflow")
            others = _engines_of("airflow", airflow.absolute())
        _compare(ours, others, workloads, Allowance(repeat, timeout), as_json)


def _engines_of(peer: str, venv: Path) -> list[RunEngine]:
    if peer == "dagster":
        return [partial(run_dagster, venv, in_process=each) for each in (False, True)]
    if peer == "airflow":
        return [partial(run_airflow, venv)]
    return [partial(run_dbos if peer == "dbos" else run_prefect, venv)]


def peers(
    folder: Annotated[
        Path,
        typer.Argument(
            file_okay=False, help="Holds an environment for each peer, or gets it from PyPI."
        ),
    ],
    names: Names = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PEER", help=f"Any of {', '.join(venvs.REQUIREMENTS)}."),
    ] = None,
    repeat: Repeat = 5,
    timeout: Timeout = 30,
    as_json: AsJson = False,
) -> None:
    """Time them beside Airflow, Dagster, DBOS and Prefect."""
    workloads = _workloads(names)
    chosen = dict.fromkeys(each.lower() for each in only or venvs.REQUIREMENTS)
    if unknown := chosen.keys() - venvs.REQUIREMENTS.keys():
        choices = ", ".join(venvs.REQUIREMENTS)
        fail(f"No peer is named {min(unknown)}. Choose from {choices}.", WRONG_USAGE)
    if any(each.name not in ON_EVERY_ENGINE for each in workloads):
        fail("Only Airflow can run that workload: use `bench --airflow`.", WRONG_USAGE)
    with reporting_failures():
        others = [
            each for peer in chosen for each in _engines_of(peer, venvs.provide(folder, peer))
        ]
        ours = [partial(run_tradewind, each) for each in Isolation]
        _compare(ours, others, workloads, Allowance(repeat, timeout, _ENOUGH_SECONDS), as_json)
