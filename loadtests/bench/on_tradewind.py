"""Tradewind with default settings: a fresh standalone, or one of each service."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from loadtests.bench.engine import Engine
from loadtests.bench.workloads import Workload
from loadtests.errors import LoadTestError
from loadtests.rig.cluster import run_cluster
from loadtests.rig.programs import Programs
from loadtests.rig.standalone import standalone
from tradewind.client import Client
from tradewind.client.transports import concurrently
from tradewind.client.watch import has_ended
from tradewind.isolation import Isolation
from tradewind.v1 import resources_pb2 as pb


@contextmanager
def run_tradewind(
    isolation: Isolation, folder: Path, dags: Path, dag_count: int
) -> Iterator[Engine]:
    with standalone(folder, dags, dag_count, TRADEWIND_ISOLATION=isolation) as (client, programs):
        engine = Tradewind(client, programs)
        if isolation is Isolation.REUSE:
            engine.name, engine.isolated = f"{engine.name}, reuse", False
        yield engine


@contextmanager
def run_apart(folder: Path, dags: Path, dag_count: int, *, tls: bool) -> Iterator[Engine]:
    with run_cluster(folder, dags, {}, copies=1, proxied=False, tls=tls) as cluster:
        cluster.wait_for_dags(dag_count)
        engine = Tradewind(cluster.client, cluster.programs)
        engine.name = "With TLS" if tls else "Without"
        yield engine


class Tradewind:
    def __init__(self, client: Client, programs: Programs) -> None:
        self.name = f"Tradewind {version('tradewind')}"
        self.isolated = True
        self.client = client
        self._programs = programs
        self._runs: list[pb.Run] = []

    def trigger(self, workload: Workload) -> None:
        answers = concurrently(self.client.trigger, workload.dag_ids)
        self._runs = [answer.run for answer in answers]

    def settle(self, complete: bool) -> None:
        if not complete:
            raise LoadTestError("Tradewind did not run every task in time.")
        for run in self._runs:
            self._require_success(run.dag_id, run.run_id)

    def _require_success(self, dag_id: str, run_id: str) -> None:
        self._programs.require(lambda: has_ended(self.client.get_run(dag_id, run_id)), dag_id)
        if self.client.get_run(dag_id, run_id).state != pb.RUN_STATE_SUCCESS:
            raise LoadTestError(f"The run of {dag_id} failed.")
