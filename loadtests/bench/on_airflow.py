"""Airflow 2.11 or 3 from a virtual environment: LocalExecutor, a private Postgres, and tuned."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2

from loadtests.bench.venvs import version_in
from loadtests.bench.workloads import Workload
from loadtests.rig.programs import Programs, is_listening
from loadtests.rig.standalone import clean_environment
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.standalone.processes import LOOPBACK, Reservation

# With its defaults Airflow sleeps a second between looks and parses every file twice a minute.
_TUNING = {
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.02",
    "SCHEDULER__MAX_DAGRUNS_PER_LOOP_TO_SCHEDULE": "100",
    "SCHEDULER__MIN_FILE_PROCESS_INTERVAL": "3600",
    "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "CORE__PARALLELISM": "16",
}
# Its services go on starting workers after they first answer, which must not count against it.
_WARM_UP_SECONDS = 10

# One process for all the DAGs, where Airflow's own command would take seconds for each.
_TRIGGER = """
import inspect, sys
from airflow.api.common.trigger_dag import trigger_dag
from airflow.utils import types

options = {}
if "triggered_by" in inspect.signature(trigger_dag).parameters:
    options["triggered_by"] = types.DagRunTriggeredByType.CLI
for dag_id in sys.argv[1:]:
    trigger_dag(dag_id, **options)
"""


@contextmanager
def run_airflow(
    venv: Path, folder: Path, dags: Path, dag_count: int, **more_settings: str
) -> Iterator["Airflow"]:
    version = version_in(venv, "apache-airflow")
    postgres, api = Postgres(folder / "postgres"), Reservation()
    settings = (
        _TUNING
        | more_settings
        | {
            "CORE__DAGS_FOLDER": str(dags),
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__EXECUTION_API_SERVER_URL": f"http://{api.address}/execution/",
            "DATABASE__SQL_ALCHEMY_CONN": postgres.url.replace(":", "+psycopg2:", 1),
            "API__HOST": LOOPBACK,
            "API__PORT": str(api.port),
            "API_AUTH__JWT_SECRET": secrets.token_hex(),
            "USAGE_DATA_COLLECTION__ENABLED": "False",
        }
    )
    environment = clean_environment() | {f"AIRFLOW__{k}": v for k, v in settings.items()}
    environment |= {
        "AIRFLOW_HOME": str(folder),
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "NO_PROXY": f"{LOOPBACK},localhost",
    }
    with ExitStack() as stack:
        stack.callback(postgres.stop)
        postgres.start()
        programs = stack.enter_context(Programs(folder, environment))
        airflow = Airflow(version, programs, postgres.url, f"http://{api.address}")
        programs.run("airflow", "db", "migrate")
        programs.start("airflow", "scheduler", "--skip-serve-logs")
        if not version.startswith("2."):
            programs.start("airflow", "api-server")
            programs.start("airflow", "dag-processor")
            programs.require(lambda: is_listening(api.port), "Airflow's API server")
        parsed = "select count(distinct dag_id) from serialized_dag"
        programs.require(lambda: airflow.sql(parsed) == dag_count, "Airflow to parse the DAGs")
        time.sleep(_WARM_UP_SECONDS)
        yield airflow


class Airflow:
    def __init__(self, version: str, programs: Programs, database_url: str, url: str) -> None:
        self.name = f"Airflow {version}"
        self.isolated = True
        self.url = url
        self._programs = programs
        self._database_url = database_url

    def sql(self, statement: str, **values: object) -> Any:
        with closing(psycopg2.connect(self._database_url)) as database, database:
            cursor = database.cursor()
            cursor.execute(statement, values or None)
            return cursor.fetchall()[0][0] if cursor.description else None

    def trigger(self, workload: Workload) -> None:
        """Held back until all the runs exist, so that slow triggering is not counted."""
        self.sql("update dag set is_paused = true")
        self._programs.run("python", "-c", _TRIGGER, *workload.dag_ids)
        self.sql("update dag set is_paused = false")

    def settle(self, complete: bool) -> None:
        if not complete:
            self.sql("update dag_run set state = 'failed' where state <> 'success'")
        busy = """
            select exists (select from dag_run where state in ('queued', 'running'))
                or exists (select from task_instance where state in ('queued', 'running'))
        """
        self._programs.require(lambda: not self.sql(busy), "Airflow to be idle")
