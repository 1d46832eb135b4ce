"""How long calls take through Python and REST, on a long history."""

import asyncio
import http.client
import json
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from sqlalchemy import text

from loadtests.rig.scratch import scratch_folder, write_dag_file
from loadtests.rig.standalone import standalone
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data
from tradewind.client import AsyncClient, Client
from tradewind.settings import load_settings
from tradewind.standalone_state import ADMIN_TOKEN_FILE, wait_until_ready
from tradewind.v1.resources_pb2 import RUN_STATE_FAILED, TASK_STATE_FAILED
from tradewind.v1.run_service_pb2 import ListRunsRequest, ListTaskInstancesRequest
from tradewind.v1.run_service_pb2_grpc import RunServiceStub
from tradewind_services.store.database import Database

_DAG_FILE = """\
from airflow import DAG
from airflow.operators.empty import EmptyOperator

with DAG("called", schedule=None, is_paused_upon_creation=False):
    EmptyOperator(task_id="nothing")
"""
# Half are of the DAG above. One in a thousand has failed.
_HISTORY = """
INSERT INTO runs (dag_id, run_id, team, run_type, logical_date, data_interval_start,
    data_interval_end, run_after, queued_at, started_at, ended_at, conf_json, state, dag_version,
    reason, marked_as, commit, snapshot, file)
SELECT CASE WHEN n % 2 = 0 THEN 'called' ELSE 'other' || n % 100 END, 'old' || n, 'default',
    'scheduled', at, at, at, at, at, at, at, '{"region": "emea"}',
    CASE WHEN n % 1000 = 0 THEN 'failed' ELSE 'success' END, '', '', '', '', '', ''
FROM generate_series(1, :runs) n,
    LATERAL (SELECT timestamptz '2020-01-01 00:00Z' + n * interval '1 minute' AS at) dated;
INSERT INTO task_instances (run_key, task_id, iteration, map_index, max_tries, state, try_number,
    reschedule_count, result_length, skipped_task_ids, reason)
SELECT run_key, 'nothing', 0, -1, 0, state, 1, 0, 0, '', '' FROM runs;
"""
_PAGES: dict[str, Any] = {
    "page of 100 runs": ListRunsRequest(dag_id="called"),
    "the same, counted": ListRunsRequest(dag_id="called", include_total_size=True),
    "of all DAGs, by end": ListRunsRequest(order_by="ended_at desc"),
    "of failed runs": ListRunsRequest(states=[RUN_STATE_FAILED]),
    "search that finds nothing": ListRunsRequest(run_id_contains="absent"),
    "page of 100 task instances": ListTaskInstancesRequest(order_by="logical_date desc"),
    "search for failed instances": ListTaskInstancesRequest(states=[TASK_STATE_FAILED]),
}

app = command_group("Time single calls, one after another.")


async def _median_ms(call: Callable[[], Any], calls: int) -> float:
    times = []
    for _ in range(calls):
        began = time.perf_counter()
        if isinstance(outcome := call(), Awaitable):
            await outcome
        times.append(time.perf_counter() - began)
    return round(statistics.median(times) * 1000, 2)


async def _time(client: Client | AsyncClient, calls: int) -> dict[str, float]:
    stub = RunServiceStub(client.channel)
    figures = {"trigger": await _median_ms(lambda: client.trigger("called", conf={"n": 1}), calls)}
    for name, request in _PAGES.items():
        method = getattr(stub, type(request).__name__.removesuffix("Request"))
        figures[name] = await _median_ms(partial(client.call, method, request), calls)
    return figures


async def time_rest(home: Path, version: str, calls: int) -> dict[str, float]:
    headers = {"Authorization": f"Bearer {(home / ADMIN_TOKEN_FILE).read_text().strip()}"}
    server = http.client.HTTPConnection(wait_until_ready(home).http_url.removeprefix("http://"))

    def call(method: str, path: str, body: bytes | None = None) -> None:
        server.request(method, f"/api/{version}/dags/called/dagRuns{path}", body, headers)
        response = server.getresponse()
        json.loads(answer := response.read())
        if response.status != http.client.OK:
            raise RuntimeError(answer)

    requests: dict[str, tuple[Any, ...]] = {
        "trigger": ("POST", "", b'{"logical_date": null, "conf": {"n": 1}}'),
        "page of 100 runs, counted": ("GET", "?limit=100"),
        "the latest 100, counted": ("GET", "?limit=100&order_by=-id"),
        "page of 100 task instances, counted": ("GET", "/~/taskInstances?limit=100"),
    }
    with closing(server):
        return {
            name: await _median_ms(partial(call, *sent), calls) for name, sent in requests.items()
        }


async def _time_all(home: Path, calls: int) -> dict[str, dict[str, float]]:
    settings = load_settings(home=home)
    with Client.connect(settings) as blocking:
        figures = {"blocking": await _time(blocking, calls)}
    figures |= {f"REST {each}": await time_rest(home, each, calls) for each in ("v1", "v2")}
    async with AsyncClient.connect(settings) as client:
        return figures | {"asyncio": await _time(client, calls)}


@contextmanager
def long_history(runs: int) -> Iterator[Path]:
    """The home of a standalone that has so many old runs, and the DAG `called`."""
    with scratch_folder("api") as folder:
        dags = write_dag_file(folder, "called.py", _DAG_FILE)
        with standalone(folder, dags, 1, TRADEWIND_AIRFLOW_VERSION="2"):
            database = Database(wait_until_ready(folder / "home").database_url)
            database.call(lambda connection: connection.execute(text(_HISTORY), {"runs": runs}))
            # As autovacuum would have, long before a history had grown so long.
            with database.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as idle:
                idle.execute(text("VACUUM ANALYZE"))
            yield folder / "home"


@app.command()
def main(
    runs: Annotated[int, typer.Option(help="Runs in the history.")] = 100_000,
    calls: Annotated[int, typer.Option(help="Calls of each kind.")] = 60,
) -> None:
    """Print each call's median in milliseconds."""
    with long_history(runs) as home:
        print_data(asyncio.run(_time_all(home, calls)), Format.JSON)


if __name__ == "__main__":
    app()
