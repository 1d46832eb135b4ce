"""A trigger and a page of runs, through each language's client."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from loadtests.features.api import long_history
from loadtests.rig.client_drivers import LANGUAGES, Driver, build, drive
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data
from tradewind.client import Client
from tradewind.private_files import read_secret
from tradewind.settings import load_settings
from tradewind.standalone_state import ADMIN_TOKEN_FILE
from tradewind.v1.run_service_pb2 import ListRunsRequest
from tradewind.v1.run_service_pb2_grpc import RunServiceStub

# Makes so many calls of one kind, and returns each one's nanoseconds.
Timer = Callable[[str, int], list[int]]

app = command_group("Time single calls in each language, one after another.")


def _time_python(client: Client, kind: str, calls: int) -> list[int]:
    method, request = RunServiceStub(client.channel).ListRuns, ListRunsRequest(dag_id="called")
    times = []
    for _ in range(calls):
        began = time.perf_counter_ns()
        if kind == "trigger":
            client.trigger("called", conf={"n": 1})
        else:
            client.call(method, request)
        times.append(time.perf_counter_ns() - began)
    return times


def _time_driver(driver: Driver, kind: str, calls: int) -> list[int]:
    return list(map(int, driver.ask("time", kind, "called", calls)))


def _medians(timer: Timer, client: Client, calls: int) -> dict[str, float]:
    # Pages go first, and each language waits for its runs, so that none is timed beside a backlog.
    times = {kind: timer(kind, calls) for kind in ("page", "trigger")}
    for run in list(client.list_runs("called", states=["RUN_STATE_QUEUED", "RUN_STATE_RUNNING"])):
        client.wait(run.dag_id, run.run_id)
    return {kind: round(statistics.median(each) / 1e6, 2) for kind, each in times.items()}


@app.command()
def main(
    runs: Annotated[int, typer.Option(min=200, help="Runs in the history.")] = 100_000,
    calls: Annotated[int, typer.Option(help="Calls of each kind. None is a warm-up.")] = 300,
) -> None:
    """Print the medians, in milliseconds, of a trigger and of a page of 100 runs."""
    folders = {language: build(language) for language in LANGUAGES}
    with long_history(runs) as home, Client.connect(load_settings(home=home)) as client:
        figures = {"python": _medians(partial(_time_python, client), client, calls)}
        for language, folder in folders.items():
            with drive(folder) as driver:
                driver.connect(client.address, read_secret(home / ADMIN_TOKEN_FILE))
                figures[language] = _medians(partial(_time_driver, driver), client, calls)
    print_data(figures, Format.JSON)


if __name__ == "__main__":
    app()
