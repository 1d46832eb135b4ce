"""Runs under kills, pauses, cut connections and Postgres restarts."""

import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from loadtests.drills import chaos_trace
from loadtests.drills.chaos_trace import DAG_IDS, POOL, POOL_SLOTS, TASKS_PER_RUN
from loadtests.errors import reporting_failures
from loadtests.rig.cluster import Cluster, Member, run_cluster
from loadtests.rig.programs import wait_for
from loadtests.rig.scratch import scratch_folder
from tradewind.cli.options import command_group
from tradewind.cli.output import FAILURE, Format, notice, print_data
from tradewind.client import Client, ClientError
from tradewind.states import DagRunState
from tradewind.v1 import resources_pb2 as pb
from tradewind_services.store.database import DatabaseError

_SETTINGS = {"attempt_lease_seconds": 5, "leader_lease_seconds": 4, "drain_seconds": 0}
# Longer than either lease, and than the grace that follows an attempt's.
_LONG_SECONDS = 10
_PATIENCE_SECONDS = 120
_MOST_FAULTS_AT_ONCE = 2
_VIOLATIONS_SHOWN = 20
# The first few are those that a short run must have.
_FAULTS = [
    ("cut", "leader"),
    ("pause", "leader"),
    ("cut", "executor"),
    ("kill", "executor"),
    ("kill", "postgres"),
    ("kill", "leader"),
    ("pause", "executor"),
    ("restart", "postgres"),
    ("kill", "scheduler"),
    *((action, kind) for kind in ("api", "parser") for action in ("kill", "pause", "cut")),
]

app = command_group("Check the guarantees under faults.")


@contextmanager
def _fault(cluster: Cluster, action: str, victim: Member | None, breaks: bool) -> Iterator[None]:
    if victim is None:
        (cluster.postgres.kill if action == "kill" else cluster.postgres.stop)()
        yield
        cluster.postgres.start()
    elif action == "kill":
        victim.kill()
        yield
        victim.start()
    elif action == "pause":
        victim.pause()
        try:
            yield
        finally:
            victim.resume()
    else:
        for proxy in victim.proxies:
            proxy.stall()
        yield
        for proxy in victim.proxies:
            if breaks:
                proxy.break_connections()
            proxy.resume()


@dataclass
class _Ongoing:
    undo: ExitStack
    until: float


class _Storm:
    def __init__(self, cluster: Cluster, trace: Path, seed: int) -> None:
        self._cluster, self._trace = cluster, trace
        self._chance = random.Random(seed)
        self._ongoing: dict[Member | None, _Ongoing] = {}
        self.counts: Counter[str] = Counter()

    def strike(self, number: int) -> None:
        action, kind = _FAULTS[number] if number < len(_FAULTS) else self._chance.choice(_FAULTS)
        self._await_work()
        while (victim := self._choose(kind)) in self._ongoing:
            self.heal(down_to=len(self._ongoing) - 1)
        is_long = action in ("pause", "cut") and self._chance.random() < 0.4
        breaks = self._chance.random() < 0.5
        if number < 3:
            # A commit that is lost on its way, a leader that is replaced, and a lease that lapses.
            is_long, breaks = number > 0, True
        seconds = _LONG_SECONDS if is_long else self._chance.uniform(0.2, 2)
        notice(f"Fault {number + 1}: {action} {kind} for {seconds:.1f} s")
        self.counts[f"{action} {kind}"] += 1
        self.counts["longer than the leases"] += is_long
        undo = ExitStack()
        undo.enter_context(_fault(self._cluster, action, victim, breaks))
        self._ongoing[victim] = _Ongoing(undo, time.monotonic() + seconds)

    def heal(self, down_to: int) -> bool:
        """End the faults whose time is up, and wait until no more than so many are left."""
        while True:
            for victim, fault in list(self._ongoing.items()):
                if fault.until <= time.monotonic():
                    self._ongoing.pop(victim).undo.close()
            if len(self._ongoing) <= down_to:
                return True
            time.sleep(0.02)

    def _await_work(self) -> None:
        """A fault should meet tasks that are running."""
        size = self._trace.stat().st_size + self._chance.randrange(200, 2000)
        wait_for(
            lambda: self.heal(_MOST_FAULTS_AT_ONCE) and self._trace.stat().st_size > size,
            _LONG_SECONDS,
        )

    def _choose(self, kind: str) -> Member | None:
        if kind == "postgres":
            return None
        if kind == "leader":
            with suppress(DatabaseError):
                return self._cluster.leader()
        return self._chance.choice(self._cluster.members[kind.replace("leader", "scheduler")])


def _trigger(client: Client, number: int) -> str:
    run_id, give_up_at = f"run{number}", time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            client.trigger(DAG_IDS[number % len(DAG_IDS)], run_id=run_id, request_id=run_id)
            return run_id
        except ClientError as error:
            if error.code != "UNAVAILABLE" or time.monotonic() > give_up_at:
                raise


def _states(client: Client) -> dict[str, "pb.RunState.ValueType"]:
    return {run.run_id: run.state for dag_id in DAG_IDS for run in client.list_runs(dag_id)}


def _overwritten(client: Client) -> list[str]:
    """What a deposed leader wrote would show in runs that its successor had finished."""
    return [
        f"a task of a successful run is not stored as a success: {run.run_id} {each.task_id}"
        for dag_id in DAG_IDS
        for run in client.list_runs(dag_id, DagRunState.SUCCESS)
        for each in client.list_task_instances(dag_id, run.run_id)
        if each.state != pb.TASK_STATE_SUCCESS
    ]


def run_chaos(folder: Path, tasks: int, faults: int, seed: int) -> dict[str, object]:
    dags, trace = chaos_trace.write_dags(folder), folder / "trace"
    runs = -(-tasks // TASKS_PER_RUN)
    with run_cluster(folder, dags, _SETTINGS) as cluster, ThreadPoolExecutor(4) as callers:
        client, storm, began = cluster.client, _Storm(cluster, trace, seed), time.monotonic()
        cluster.wait_for_dags(len(DAG_IDS))
        client.set_pools([pb.Pool(name=POOL, slots=POOL_SLOTS)])
        triggers = []
        for number in range(faults):
            storm.heal(down_to=_MOST_FAULTS_AT_ONCE - 1)
            share = range(runs * number // faults, runs * (number + 1) // faults)
            triggers += [callers.submit(_trigger, client, each) for each in share]
            storm.strike(number)
        storm.heal(down_to=0)
        run_ids = [trigger.result() for trigger in triggers]
        cluster.wait_until_whole()

        def have_ended() -> bool:
            return set(_states(client).values()) <= {pb.RUN_STATE_SUCCESS, pb.RUN_STATE_FAILED}

        size = -1
        while size < (size := trace.stat().st_size) and not wait_for(have_ended, 30):
            pass
        states, lines = _states(client), trace.read_text()
        overwritten = _overwritten(client)
    missing = pb.RUN_STATE_UNSPECIFIED
    found = chaos_trace.violations(lines, run_ids) + overwritten
    found += [
        f"an acknowledged run is {pb.RunState.Name(states.get(run_id, missing))}: {run_id}"
        for run_id in run_ids
        if states.get(run_id) != pb.RUN_STATE_SUCCESS
    ]
    return {
        "tasks": runs * TASKS_PER_RUN,
        "attempts": lines.count("begin "),
        "faults": dict(sorted(storm.counts.items())),
        "seconds": round(time.monotonic() - began),
        "violation_count": len(found),
        "violations": found[:_VIOLATIONS_SHOWN],
    }


@app.command()
def chaos(
    tasks: Annotated[int, typer.Option(min=1)] = 20_000,
    faults: Annotated[int, typer.Option(min=1)] = 100,
    seed: Annotated[int, typer.Option(help="Decides the faults, though not their timing.")] = 0,
    keep: Annotated[bool, typer.Option(help="Keep the trace and the services' output.")] = False,
) -> None:
    """Run tasks under faults, and exit with 1 if their trace shows a guarantee broken."""
    with scratch_folder("chaos") as scratch:
        folder = Path(tempfile.mkdtemp(prefix="tradewind-chaos-")) if keep else scratch
        if keep:
            notice(f"Working in {folder}")
        with reporting_failures():
            report = run_chaos(folder, tasks, faults, seed)
    print_data(report, Format.JSON)
    if report["violations"]:
        raise typer.Exit(FAILURE)


if __name__ == "__main__":
    app()
