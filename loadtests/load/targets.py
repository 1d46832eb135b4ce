"""What the load is put on: a standalone made for the test, or a deployment that is given."""

import asyncio
import math
import os
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx2
from pydantic import SecretStr
from sqlalchemy import Connection, text

from loadtests.errors import LoadTestError
from loadtests.load.delivery import Delivery, Folder
from loadtests.load.plan import Plan
from loadtests.load.probes import Metrics, Probe, Processes
from loadtests.rig import history
from loadtests.rig.scratch import scratch_folder
from loadtests.rig.standalone import standalone
from loadtests.standins.simulated import standalone_settings
from tradewind.cli.output import notice
from tradewind.client import AsyncClient
from tradewind.private_files import read_secret
from tradewind.settings import Settings
from tradewind.standalone_state import ADMIN_TOKEN_FILE, wait_until_ready
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.store.database import Database

EXECUTOR_TOKEN_VARIABLE = "LOADTEST_EXECUTOR_TOKEN"
_SECONDS_A_DAY = 86_400


@dataclass(kw_only=True)
class Target:
    connect: Callable[[], AsyncClient]
    delivery: Delivery
    probes: list[Probe] = field(default_factory=list)
    # How simulated executors reach the scheduler.
    executor_settings: Callable[[], Settings]
    # These two only of a standalone that is the test's own, and is thrown away afterwards.
    trace: Path | None = None
    database: Database | None = None


def _variables(plan: Plan) -> dict[str, str]:
    variables = {
        # The generator is one caller that stands for many.
        "TRADEWIND_API_RATE_LIMIT": "1000000",
        "AIRFLOW__CORE__MAX_MAP_LENGTH": str(max(plan.tasks, 1024)),
    }
    if plan.slots and not plan.simulated:
        variables["TRADEWIND_PARALLELISM"] = str(plan.slots)
    if plan.retention_seconds:
        variables["TRADEWIND_RETENTION_DAYS"] = str(plan.retention_seconds / _SECONDS_A_DAY)
    return variables


@contextmanager
def own_standalone(plan: Plan) -> Iterator[Target]:
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        (folder / "dags").mkdir()
        postgres = Postgres(folder / "postgres")
        # Nothing of it is kept, so it need not write its last checkpoint.
        stack.callback(postgres.kill)
        postgres.start(shared_preload_libraries="pg_stat_statements" * plan.count_statements)
        variables = _variables(plan) | {"TRADEWIND_DATABASE_URL": postgres.url}
        stack.enter_context(standalone(folder, folder / "dags", 0, **variables))
        database = Database(postgres.url)
        stack.callback(database.engine.dispose)
        if plan.count_statements:
            database.call(lambda each: each.execute(text("CREATE EXTENSION pg_stat_statements")))
        home = folder / "home"
        state = wait_until_ready(home)
        assert postgres.process
        families = {each.name: each.pid for each in state.services}
        yield Target(
            connect=partial(AsyncClient, state.grpc_address, read_secret(home / ADMIN_TOKEN_FILE)),
            delivery=Folder(folder),
            probes=[Processes(families | {"postgres": postgres.process.pid}, {})],
            executor_settings=partial(standalone_settings, home),
            trace=folder / "trace.txt",
            database=database,
        )


async def seed_history(database: Database, dag_ids: list[str], plan: Plan) -> None:
    task_ids = list(plan.graph.upstream)
    runs = math.ceil(plan.finished / (len(dag_ids) * len(task_ids)))
    notice(f"Writing {runs * len(dag_ids) * len(task_ids):,} finished task instances.")

    def write(connection: Connection) -> None:
        history.seed(connection, dag_ids, task_ids, runs)
        # An old history has long been vacuumed and written out. That work is not the load's.
        connection.execute(text("VACUUM"))
        connection.execute(text("CHECKPOINT"))

    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        writing = asyncio.create_task(asyncio.to_thread(write, connection))
        try:
            await asyncio.shield(writing)
        finally:
            # It may have minutes to go.
            while not writing.done():
                connection.connection.cancel()
                await asyncio.wait([writing], timeout=0.1)
            writing.exception()


@contextmanager
def given_deployment(
    settings: Settings, team: str, delivery: Delivery, metrics: Mapping[str, str]
) -> Iterator[Target]:
    """It is found as the `tradewind` command finds it."""

    def executor_settings() -> Settings:
        if not (
            settings.scheduler_addresses and (token := os.environ.get(EXECUTOR_TOKEN_VARIABLE))
        ):
            raise LoadTestError(
                "Simulated executors need TRADEWIND_SCHEDULER_ADDRESSES, and an executor's token "
                f"in {EXECUTOR_TOKEN_VARIABLE}."
            )
        return settings.model_copy(update={"token": SecretStr(token.strip())})

    token = settings.metrics_token
    headers = {"authorization": f"Bearer {token.get_secret_value().strip()}"} if token else {}
    try:
        trust = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise LoadTestError(f"Cannot read the authority {settings.ca_file}: {error}") from None
    with httpx2.Client(headers=headers, verify=trust, trust_env=False, timeout=30) as http:
        yield Target(
            connect=partial(AsyncClient.connect, settings, team=team),
            delivery=delivery,
            probes=[Metrics(metrics, http)],
            executor_settings=executor_settings,
        )
