"""How fast a backfill goes, and how long a large clear takes."""

import os
import signal
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from loadtests.bench.on_tradewind import Tradewind
from loadtests.bench.trace import measure, read_marks
from loadtests.bench.workloads import LINE, WORKLOADS, Workload
from loadtests.errors import LoadTestError, reporting_failures
from loadtests.rig.programs import wait_for
from loadtests.rig.scratch import scratch_folder
from loadtests.rig.standalone import standalone
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data
from tradewind.client import Client
from tradewind.standalone_state import wait_until_ready
from tradewind.states import DagRunState

_FIRST_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_PATIENCE_SECONDS = 300
# Runs, and tasks in each.
_CLEAR_SHAPES = ((1, 10_000), (100, 100), (1_000, 10))
_DAG_FILE = """\
import os
import time
from datetime import datetime, timedelta

from airflow import DAG
from airflow.operators.python import PythonOperator

# Only a backfill gives it a run.
DAILY = dict(start_date=datetime(2999, 1, 1), schedule="@daily", is_paused_upon_creation=False)


def mark(name):
    date = os.environ["AIRFLOW_CTX_DAG_RUN_ID"].removeprefix("backfill__")[:10]
    day = (datetime.fromisoformat(date) - datetime(2000, 1, 1)).days
    with open({trace!r}, "a") as trace:
        trace.write(f"backfill_{{day}} {{name}} {{os.getpid()}} {{time.time()}}\\n")


def note_delay(data_interval_end):
    with open({delays!r}, "a") as delays:
        delays.write(f"{{time.time() - data_interval_end.timestamp()}}\\n")


with DAG("backfill", max_active_tasks=32, **DAILY):
    a, b, c = (
        PythonOperator(task_id=f"t{{i}}", python_callable=mark, op_args=[f"t{{i}}"])
        for i in range(3)
    )
    a >> b >> c

with DAG("ticker", start_date=datetime(2000, 1, 1), schedule=timedelta(seconds=1), catchup=False):
    PythonOperator(task_id="tick", python_callable=note_delay)
"""
_CLEAR_FILE = """\
from datetime import datetime

from airflow import DAG
from airflow.operators.empty import EmptyOperator

start = datetime(2999, 1, 1)
with DAG("clear_{runs}", start_date=start, schedule="@daily", is_paused_upon_creation=False):
    for i in range({tasks}):
        EmptyOperator(task_id=f"t{{i}}")
"""

app = command_group("Time a backfill and a large clear.")


def _require(condition: Callable[[], object], what: str) -> None:
    if not wait_for(condition, _PATIENCE_SECONDS):
        raise LoadTestError(f"Gave up waiting for {what}.")


def _backfill(
    client: Client, dag_id: str, runs: int, meanwhile: Callable[[], None] = lambda: None
) -> None:
    last = _FIRST_DAY + timedelta(days=runs - 1)
    backfill_id = client.create_backfill(dag_id, _FIRST_DAY, last).backfill.backfill_id
    meanwhile()
    _require(lambda: client.get_backfill(backfill_id).HasField("ended_at"), "the backfill")
    if (succeeded := client.get_backfill(backfill_id).succeeded) != runs:
        raise LoadTestError(f"Only {succeeded} of {runs} runs of {dag_id} succeeded.")


class _Bench:
    def __init__(self, engine: Tradewind, folder: Path, runs: int) -> None:
        self._engine, self._client, self._folder, self._runs = engine, engine.client, folder, runs
        self._trace = folder / "trace.txt"

    def many_rate(self) -> float:
        many = WORKLOADS["many"]
        self._trace.write_text("")
        self._engine.trigger(many)
        self._await_marks(many.total_tasks)
        self._engine.settle(complete=True)
        return self._rate(many)

    def backfill_rate(self, meanwhile: Callable[[], None] = lambda: None) -> float:
        self._client.delete_dag("backfill")
        self._client.unpause("backfill")
        self._trace.write_text("")
        _backfill(self._client, "backfill", self._runs, meanwhile)
        # In the trace, each run stands for a DAG.
        return self._rate(Workload("backfill", self._runs, 3, LINE, "tasks_per_s"))

    def kill_scheduler_midway(self) -> None:
        self._await_marks(self._runs)
        services = wait_until_ready(self._folder / "home").services
        os.kill(next(each.pid for each in services if each.name == "scheduler"), signal.SIGKILL)

    def delays_beside_backfill(self) -> list[float]:
        """From when each run of another DAG was due until its task's code ran."""
        delays = self._folder / "delays.txt"

        def start_ticker() -> None:
            self._client.unpause("ticker")

        self.backfill_rate(start_ticker)
        self._client.pause("ticker")
        if not delays.exists():
            raise LoadTestError("No scheduled run started during the backfill.")
        # The first was due before its DAG was unpaused.
        return [float(line) for line in delays.read_text().split()[1:]]

    def clear_seconds(self, runs: int, tasks: int) -> float:
        """The DAG is not paused, so the first runs go again while the last are being cleared."""
        client, dag_id = self._client, f"clear_{runs}"
        if next(client.list_runs(dag_id), None) is None:
            _backfill(client, dag_id, runs)
        began = time.perf_counter()
        cleared = client.clear(client.select(dag_id)).task_instance_count
        seconds = time.perf_counter() - began
        if cleared != runs * tasks:
            raise LoadTestError(f"{cleared} task instances of {dag_id} were cleared.")
        going = (DagRunState.QUEUED, DagRunState.RUNNING)
        _require(lambda: not any(any(client.list_runs(dag_id, each)) for each in going), "reruns")
        return round(seconds, 2)

    def _await_marks(self, number: int) -> None:
        _require(lambda: self._trace.read_bytes().count(b"\n") >= number, "the tasks")

    def _rate(self, workload: Workload) -> float:
        measurement = measure(workload, read_marks(self._trace))
        if not measurement.complete:
            raise LoadTestError(f"Only {measurement.tasks} tasks of {workload.name} ran.")
        return measurement.tasks_per_s


def _measure(folder: Path, runs: int, repeat: int) -> dict[str, Any]:
    dags, trace, many = folder / "dags", folder / "trace.txt", WORKLOADS["many"]
    many.write(dags, trace)
    source = _DAG_FILE.format(trace=str(trace), delays=str(folder / "delays.txt"))
    (dags / "backfill.py").write_text(source)
    for count, tasks in _CLEAR_SHAPES:
        (dags / f"clear_{count}.py").write_text(_CLEAR_FILE.format(runs=count, tasks=tasks))
    dag_count = many.dags + 2 + len(_CLEAR_SHAPES)
    with standalone(folder, dags, dag_count, TRADEWIND_AIRFLOW_VERSION="2") as (client, programs):
        bench = _Bench(Tradewind(client, programs), folder, runs)
        pairs = [(bench.many_rate(), bench.backfill_rate()) for _ in range(repeat)]
        many_rate, backfill_rate = map(statistics.median, zip(*pairs, strict=True))
        delays = bench.delays_beside_backfill()
        return {
            "many_tasks_per_s": many_rate,
            "backfill_tasks_per_s": backfill_rate,
            "backfill_share": round(backfill_rate / many_rate, 2),
            "scheduled_runs_beside_it": len(delays),
            "their_longest_delay_ms": round(1000 * max(delays, default=0)),
            "backfill_tasks_per_s_with_kill": bench.backfill_rate(bench.kill_scheduler_midway),
            "clear_seconds": {
                f"{count} x {tasks}": [bench.clear_seconds(count, tasks) for _ in range(repeat)]
                for count, tasks in _CLEAR_SHAPES
            },
        }


@app.command()
def main(
    runs: Annotated[int, typer.Option(min=10, max=9000, help="The backfill's runs.")] = 1000,
    repeat: Annotated[int, typer.Option(min=1, help="Take each figure so many times.")] = 1,
) -> None:
    """Time a backfill beside the `many` workload, and clears of 10,000 task instances."""
    with scratch_folder() as folder, reporting_failures():
        print_data(_measure(folder, runs, repeat), Format.JSON)


if __name__ == "__main__":
    app()
