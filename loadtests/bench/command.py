"""`python -m loadtests bench [--airflow VENV] [WORKLOAD...]`."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loadtests.bench.on_airflow import airflow_version, run_airflow
from loadtests.bench.report import print_summary, summarize
from loadtests.bench.timing import RunEngine, time_engine
from loadtests.bench.workloads import WORKLOADS
from loadtests.errors import LoadTestError
from loadtests.rig.cluster import run_apart
from loadtests.rig.standalone import run_tradewind
from tradewind.cli.output import WRONG_USAGE, Format, fail, notice, print_data
from tradewind.client import ClientError
from tradewind.standalone_state import NotRunningError
from tradewind_services.standalone.errors import StartError


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="WORKLOAD", help=f"Any of {', '.join(WORKLOADS)}; all but heavy by default."
        ),
    ] = None,
    airflow: Annotated[
        Path | None, typer.Option(metavar="VENV", help="A virtual environment that holds Airflow.")
    ] = None,
    tls: Annotated[
        bool, typer.Option("--tls", help="Run the services apart, with TLS and then without.")
    ] = False,
    repeat: Annotated[int, typer.Option(min=1, help="Report the median of this many runs.")] = 1,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds allowed for one run.")] = 300,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Time Tradewind, and Airflow beside it, on the same DAG files."""
    if unknown := set(names or ()) - WORKLOADS.keys():
        fail(
            f"No workload is named {min(unknown)}. Choose from {', '.join(WORKLOADS)}.", WRONG_USAGE
        )
    workloads = [
        each for name, each in WORKLOADS.items() if (name in names if names else not each.imports)
    ]
    engines: list[RunEngine] = [run_tradewind]
    if tls and airflow:
        fail("Choose one comparison: --tls or --airflow.", WRONG_USAGE)
    if tls:
        engines = [partial(run_apart, tls=True), partial(run_apart, tls=False)]
    try:
        if airflow:
            notice(f"Comparing with Airflow {airflow_version(airflow)}, which takes minutes.")
            engines.append(partial(run_airflow, airflow.absolute()))
        floor = [sys.executable, "-P", str(Path(__file__).with_name("floor.py"))]
        forks_per_s = int(subprocess.check_output(floor))
        summary = summarize(dict(time_engine(each, workloads, repeat, timeout) for each in engines))
    except (LoadTestError, ClientError, NotRunningError, StartError) as error:
        fail(error)
    if as_json:
        print_data({"forks_per_s": forks_per_s, "workloads": summary}, Format.JSON)
    else:
        print_summary(summary, forks_per_s)
