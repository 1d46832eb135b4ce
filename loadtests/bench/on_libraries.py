"""Prefect, Dagster and DBOS. They read no DAG files, so a driver builds the same shapes in each."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from loadtests.bench.engine import TRACE, Engine
from loadtests.bench.venvs import version_in
from loadtests.bench.workloads import FAN, Workload
from loadtests.rig.programs import Programs, is_listening, wait_for
from loadtests.rig.standalone import clean_environment
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.standalone.processes import LOOPBACK, Process, Reservation

_DRIVERS = Path(__file__).with_name("drivers")
_IDLE_PERCENT = 15
_LONGEST_REST_SECONDS = 10


class _Driven:
    """Each measurement is one process of the driver, which warms up before it starts."""

    def __init__(
        self, name: str, programs: Programs, folder: Path, venv: Path, *driver: str
    ) -> None:
        self.name, self.isolated = name, False
        self.rest: Callable[[], object] = lambda: None
        self._programs, self._trace = programs, folder / TRACE
        self._command = [str(venv / "bin" / "python"), str(_DRIVERS / driver[0]), *driver[1:]]
        self._driver: Process

    def trigger(self, workload: Workload) -> None:
        self.rest()
        order = {
            "trace": str(self._trace),
            "dag_ids": workload.dag_ids,
            "tasks": workload.tasks,
            "is_fan": workload.shape is FAN,
        }
        self._driver = self._programs.start(*self._command, variables={"ORDER": json.dumps(order)})
        while not self._trace.stat().st_size and self._driver.poll() is None:
            time.sleep(0.2)
        if self._driver.returncode:
            self._programs.finish(self._driver)

    def settle(self, complete: bool) -> None:
        if complete or self._driver.poll() is not None:
            self._programs.finish(self._driver)
        else:
            self._programs.kill_tree(self._driver)


@contextmanager
def _with_postgres(
    folder: Path, variables: Callable[[str], Mapping[str, str]]
) -> Iterator[Programs]:
    postgres = Postgres(folder / "postgres")
    environment = clean_environment("PREFECT_", "DAGSTER_", "DBOS_") | {
        "NO_PROXY": f"{LOOPBACK},localhost",
        "DO_NOT_TRACK": "1",
        "TMPDIR": str(folder),
    }
    with ExitStack() as stack:
        stack.callback(postgres.stop)
        postgres.start()
        yield stack.enter_context(Programs(folder, {**environment, **variables(postgres.url)}))


@contextmanager
def run_dbos(venv: Path, folder: Path, *_: object) -> Iterator[Engine]:
    name = f"DBOS {version_in(venv, 'dbos')}"
    with _with_postgres(folder, lambda url: {"DATABASE_URL": url}) as programs:
        yield _Driven(name, programs, folder, venv, "for_dbos.py")


@contextmanager
def run_dagster(venv: Path, folder: Path, *_: object, in_process: bool) -> Iterator[Engine]:
    mode = "in process" if in_process else "forkserver"
    name = f"Dagster {version_in(venv, 'dagster')}, {mode}"
    storage = {"postgres": {"postgres_url": {"env": "DATABASE_URL"}}}
    settings = {"telemetry": {"enabled": False}, "storage": storage}
    (folder / "dagster.yaml").write_text(json.dumps(settings))
    home = {"DAGSTER_HOME": str(folder)}
    with _with_postgres(folder, lambda url: home | {"DATABASE_URL": url}) as programs:
        engine = _Driven(name, programs, folder, venv, "for_dagster.py", mode)
        engine.isolated = not in_process
        yield engine


@contextmanager
def run_prefect(venv: Path, folder: Path, *_: object) -> Iterator[Engine]:
    name, api = f"Prefect {version_in(venv, 'prefect')}", Reservation()

    def variables(url: str) -> dict[str, str]:
        return {
            "PREFECT_HOME": str(folder),
            "PREFECT_API_URL": f"http://{api.address}/api",
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": url.replace(":", "+asyncpg:", 1),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_LOGGING_LEVEL": "ERROR",
        }

    with _with_postgres(folder, variables) as programs:
        command = [str(venv / "bin" / "prefect"), "server", "start"]
        server = programs.start(*command, "--host", LOOPBACK, "--port", str(api.port))
        programs.require(lambda: is_listening(api.port), "Prefect's server")
        engine = _Driven(name, programs, folder, venv, "for_prefect.py")
        # The server records tasks after they ran, and one workload's must not slow the next.
        usage = psutil.Process(server.pid)
        engine.rest = lambda: wait_for(
            lambda: usage.cpu_percent(0.5) < _IDLE_PERCENT, _LONGEST_REST_SECONDS
        )
        yield engine
