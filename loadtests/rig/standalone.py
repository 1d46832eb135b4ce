"""A fresh standalone with default settings."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from loadtests.errors import LoadTestError
from loadtests.rig.programs import Engine, Programs
from tradewind.client import Client
from tradewind.client.transports import concurrently
from tradewind.client.watch import has_ended
from tradewind.private_files import read_secret
from tradewind.standalone_state import ADMIN_TOKEN_FILE, read_state, wait_until_ready
from tradewind.v1 import resources_pb2 as pb


def clean_environment() -> dict[str, str]:
    """Without this shell's deployment, and with bytecode cached, as it is in production."""
    dropped = ("TRADEWIND_", "AIRFLOW", "PYTHONDONTWRITEBYTECODE", "GRPC_ENABLE_FORK_SUPPORT")
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)}


@contextmanager
def run_tradewind(folder: Path, dags: Path, dag_count: int) -> Iterator[Engine]:
    with standalone(folder, dags, dag_count) as (client, programs):
        yield Tradewind(client, programs)


@contextmanager
def standalone(
    folder: Path, dags: Path, dag_count: int, **variables: str
) -> Iterator[tuple[Client, Programs]]:
    """Its home is `home` in the folder."""
    home = folder / "home"
    variables["TRADEWIND_HOME"] = str(home)
    with Programs(folder, clean_environment() | variables) as programs:
        command = [sys.executable, "-m", "tradewind_services.main", "standalone"]
        programs.start(*command, "--dags", str(dags), "--port", "0")
        programs.require(lambda: read_state(home), "standalone to start")
        address = wait_until_ready(home).grpc_address
        with Client(address, read_secret(home / ADMIN_TOKEN_FILE)) as client:
            programs.require(lambda: len(list(client.list_dags())) == dag_count, "the DAGs")
            yield client, programs


class Tradewind:
    def __init__(self, client: Client, programs: Programs) -> None:
        self.name = f"Tradewind {version('tradewind')}"
        self.client = client
        self._programs = programs
        self._runs: list[pb.Run] = []

    def trigger(self, dag_ids: Sequence[str]) -> None:
        self._runs = [answer.run for answer in concurrently(self.client.trigger, dag_ids)]

    def settle(self, complete: bool) -> None:
        if not complete:
            raise LoadTestError("Tradewind did not run every task in time.")
        for run in self._runs:
            self._require_success(run.dag_id, run.run_id)

    def _require_success(self, dag_id: str, run_id: str) -> None:
        self._programs.require(lambda: has_ended(self.client.get_run(dag_id, run_id)), dag_id)
        if self.client.get_run(dag_id, run_id).state != pb.RUN_STATE_SUCCESS:
            raise LoadTestError(f"The run of {dag_id} failed.")
