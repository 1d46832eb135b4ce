"""The many workload across hosts, while an executor is cut off."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from loadtests.bench.trace import read_marks
from loadtests.bench.workloads import WORKLOADS, Workload
from loadtests.drills import chaos_trace
from loadtests.errors import reporting_failures
from loadtests.rig.cluster import Cluster, run_cluster
from loadtests.rig.hosts import Network
from loadtests.rig.scratch import scratch_folder
from tradewind.cli.options import command_group
from tradewind.cli.output import FAILURE, Format, print_data
from tradewind.client.transports import concurrently
from tradewind.client.watch import has_ended
from tradewind.v1 import resources_pb2 as pb

_COPIES = {"scheduler": 1, "api": 1, "parser": 1, "executor": 2}
_LEASE_SECONDS, _BRIEF_SECONDS = 6, 1
# Added to each of the workload's files. Its tasks last a millisecond, so a cut would find none to
# run twice. Those of one executor are therefore held, with their locks, for as long as it is told.
_WITNESS = """
import fcntl
from contextlib import ExitStack
from datetime import timedelta

{hold_one}
def witnessed(name, ti, run_id):
    def note(word):
        with open("{folder}/trace", "a") as trace:
            trace.write(f"{{word}} {{ti.dag_id}} {{run_id}} t0_{{name[1:]}} {{ti.try_number}}\\n")

    with ExitStack() as locks:
        note("begin")
        if not hold_one(locks, f"{{run_id}}.{{name}}", 1):
            note("twin")
        mark(name)
        if os.path.exists(hold := os.environ["TRADEWIND_HOME"] + "/hold"):
            open(os.environ["TRADEWIND_HOME"] + "/holding", "w").close()
            while os.path.exists(hold):
                time.sleep(0.02)
        note("end")

for task in tasks:
    task.python_callable, task.retries, task.retry_delay = witnessed, 10, timedelta()
"""

app = command_group("Check the guarantees across a network that fails.")


class _Rounds:
    def __init__(self, cluster: Cluster, workload: Workload, witness: Path) -> None:
        self._cluster, self._workload = cluster, workload
        self._trace, self._marks = witness / "trace", witness / "marks"
        victim = cluster.members["executor"][0]
        assert victim.host
        self._host, home = victim.host, Path(str(victim.settings["home"]))
        self._hold, self._holding = home / "hold", home / "holding"
        self.violations: list[str] = []

    def run(self, name: str, fault: Callable[[], None] | None) -> dict[str, float]:
        client, workload = self._cluster.client, self._workload
        self._cluster.wait_until_whole()
        self._trace.write_text("")
        self._marks.write_text("")
        if fault:
            self._holding.unlink(missing_ok=True)
            self._hold.touch()
        answers = concurrently(
            lambda dag_id: client.trigger(dag_id, run_id=f"{name}.{dag_id}"), workload.dag_ids
        )
        runs = [answer.run for answer in answers]
        if fault:
            self._cluster.programs.require(self._holding.exists, "a task on the executor to cut")
            self._host.cut()
            fault()
            self._host.mend()
        for run in runs:
            self._judge(run)
        trace, times = self._trace.read_text(), [mark.at for mark in read_marks(self._marks)]
        run_ids = [run.run_id for run in runs]
        self.violations += chaos_trace.violations(trace, run_ids, workload.tasks)
        seconds = max(times) - min(times)
        return {
            "attempts": trace.count("begin "),
            "seconds": round(seconds, 1),
            "tasks_per_s": round(workload.total_tasks / seconds),
        }

    def outlast_the_lease(self) -> None:
        """Its tasks would go on for ever, so they must be killed before they are tried again."""
        self._cluster.programs.require(
            lambda: re.search("(?m)^end .* 2$", self._trace.read_text()), "a second try"
        )
        self._hold.unlink()

    def finish_meanwhile(self) -> None:
        """Its tasks end while it cannot say so."""
        self._hold.unlink()
        time.sleep(_BRIEF_SECONDS)

    def _judge(self, run: pb.Run) -> None:
        def stored() -> pb.Run:
            return self._cluster.client.get_run(run.dag_id, run.run_id)

        self._cluster.programs.require(lambda: has_ended(stored()), run.run_id)
        if stored().state != pb.RUN_STATE_SUCCESS:
            self.violations.append(f"an acknowledged run failed: {run.run_id}")


def run_partition(folder: Path, workload: Workload) -> dict[str, object]:
    dags, witness = folder / "dags", folder / "witness"
    (witness / "locks").mkdir(parents=True)
    workload.write(dags, witness / "marks")
    hold_one = chaos_trace.HOLD_ONE.format(folder=witness)
    for file in dags.iterdir():
        file.write_text(file.read_text() + _WITNESS.format(folder=witness, hold_one=hold_one))
    with (
        Network() as network,
        run_cluster(
            folder,
            dags,
            {"attempt_lease_seconds": _LEASE_SECONDS},
            copies=_COPIES,
            proxied=False,
            tls=True,
            network=network,
            for_tasks=[witness],
        ) as cluster,
    ):
        rounds = _Rounds(cluster, workload, witness)
        cluster.wait_for_dags(workload.dags)
        # The last needs the executor, and so shows that it came back.
        faults = {
            "no_cut": None,
            "long_cut": rounds.outlast_the_lease,
            "brief_cut": rounds.finish_meanwhile,
        }
        figures = {name: rounds.run(name, fault) for name, fault in faults.items()}
    return {"tasks": workload.total_tasks, **figures, "violations": rounds.violations}


@app.command()
def partition(dags: Annotated[int, typer.Option(min=4)] = WORKLOADS["many"].dags) -> None:
    """Run the workload with no cut, one longer than the attempts' lease, and a brief one."""
    with scratch_folder("partition") as folder, reporting_failures():
        report = run_partition(folder, replace(WORKLOADS["many"], dags=dags))
    print_data(report, Format.JSON)
    if report["violations"]:
        raise typer.Exit(FAILURE)


if __name__ == "__main__":
    app()
