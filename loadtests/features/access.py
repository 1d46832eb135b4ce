"""What authorization and the audit log cost among many teams."""

import asyncio
import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer
from sqlalchemy import Connection, insert, select, text

from loadtests.errors import LoadTestError
from loadtests.rig.scratch import scratch_folder, write_dag_file
from loadtests.rig.standalone import standalone
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data
from tradewind.client import Client
from tradewind.standalone_state import wait_until_ready
from tradewind.v1.dag_service_pb2 import GetDagRequest
from tradewind_services.common.audit import Event
from tradewind_services.common.guard import Credential, Guard
from tradewind_services.common.permissions import Kind
from tradewind_services.store import tables
from tradewind_services.store.audit import AuditLog
from tradewind_services.store.database import Database
from tradewind_services.store.directory import grants, sessions, teams, users
from tradewind_services.store.directory.authority import DATABASE_OWNER
from tradewind_services.store.directory.callers import Callers
from tradewind_services.store.directory.resolving import Grant
from tradewind_services.store.scoping import Owners

_DAG_FILE = """\
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator

with DAG("model", description="What every other DAG is a copy of", tags=["one", "two"]):
    EmptyOperator(task_id="only")
"""
# Longer than callers and owners are remembered, so that reading them again is counted.
_GUARD_SECONDS = 4

app = command_group("Time authorization.")


def _populate(connection: Connection, dag_count: int, team_count: int) -> str:
    """Deal out copies of the parsed DAG to the teams. Returns one team's Viewer's token."""
    for number in range(team_count):
        teams.create(connection, DATABASE_OWNER, f"team-{number}")
    dag, version = (
        connection.execute(select(table)).one()._asdict()
        for table in (tables.dags, tables.dag_versions)
    )
    owners = {f"dag_{number}": f"team-{number % team_count}" for number in range(dag_count)}
    copies = [dag | {"dag_id": dag_id, "team": team} for dag_id, team in owners.items()]
    connection.execute(insert(tables.dags), copies)
    connection.execute(insert(tables.dag_versions), [version | {"dag_id": each} for each in owners])
    connection.execute(text("ANALYZE"))
    users.create(connection, DATABASE_OWNER, "viewer")
    grants.add(connection, DATABASE_OWNER, Grant("user:viewer", "Viewer", "team-0", ""))
    return sessions.open_session(connection, "viewer", timedelta(hours=1)).secret


async def _time_guard(database: Database, token: str, dag_ids: list[str]) -> dict[str, float]:
    audit = AuditLog(database)
    guard = Guard(Callers(database), None, Owners(database), audit)

    async def admit(dag_id: str) -> float:
        request, began = GetDagRequest(dag_id=dag_id), time.perf_counter()
        async with guard.admit("/tradewind.v1.DagService/GetDag", request, Credential(token)):
            return (time.perf_counter() - began) * 1000

    first = [await admit(dag_id) for dag_id in dag_ids]
    calls, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < _GUARD_SECONDS:
        await admit(dag_ids[calls % len(dag_ids)])
        await asyncio.sleep(0)
        calls += 1
    rows = []
    for _ in range(100):
        began = time.perf_counter()
        await audit.record(Event("PauseDag", "viewer", Kind.USER))
        rows.append((time.perf_counter() - began) * 1000)
    return {
        "authorization_mean_ms": elapsed * 1000 / calls,
        "first_call_on_a_dag_ms": statistics.median(first),
        "audit_row_ms": statistics.median(rows),
    }


def _median_ms(action: Callable[[], object], repeat: int) -> float:
    spans = []
    for _ in range(repeat):
        began = time.perf_counter()
        action()
        spans.append((time.perf_counter() - began) * 1000)
    return statistics.median(spans)


def _dag_ids(client: Client) -> list[str]:
    return [dag.dag_id for dag in client.list_dags()]


@app.command()
def access(
    dags: Annotated[int, typer.Option(min=1)] = 10_000,
    team_count: Annotated[int, typer.Option("--teams", min=1)] = 50,
) -> None:
    """Print what the guard adds to a call, and how long one team's whole list of DAGs takes."""
    with scratch_folder("access") as folder:
        dag_folder = write_dag_file(folder, "model.py", _DAG_FILE)
        with standalone(folder, dag_folder, 1):
            state = wait_until_ready(folder / "home")
            database = Database(state.database_url)
            token = database.call(_populate, dags, team_count)
            with Client(state.grpc_address, token) as client:
                own = _dag_ids(client)
                if len(own) != len(range(0, dags, team_count)):
                    raise LoadTestError(f"The team's Viewer was shown {len(own)} DAGs.")
                listing = _median_ms(partial(_dag_ids, client), 30)
            figures = asyncio.run(_time_guard(database, token, own))
            database.engine.dispose()
    figures |= {"dags_listed": len(own), "list_ms": listing}
    print_data({name: round(value, 3) for name, value in figures.items()}, Format.JSON)


if __name__ == "__main__":
    app()
