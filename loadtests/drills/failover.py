"""For how long no task starts when the leader is lost."""

import time
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from loadtests.errors import reporting_failures
from loadtests.rig.cluster import Cluster, run_cluster
from loadtests.rig.scratch import scratch_folder, write_dag_file
from tradewind.cli.options import command_group
from tradewind.cli.output import Format, print_data

# One task always waits for the scheduler, so the longest silence in the trace is the outage.
_DAG_FILE = """\
import time
from datetime import datetime
from airflow import DAG
from airflow.operators.python import PythonOperator

def note():
    with open({trace!r}, "a") as trace:
        trace.write(f"{{time.monotonic()}}\\n")
    time.sleep(0.02)

with DAG(
    "endless",
    start_date=datetime(2020, 1, 1),
    schedule="@continuous",
    max_active_runs=1,
    is_paused_upon_creation=False,
):
    PythonOperator(task_id="note", python_callable=note)
"""

app = command_group("Time a change of leader.")


def _outage(cluster: Cluster, trace: Path, signal: str) -> float:
    def starts() -> list[float]:
        return [float(line) for line in trace.read_text().split("\n")[:-1]]

    cluster.wait_until_whole()
    trace.write_text("")
    cluster.programs.require(starts, "tasks")
    leader = cluster.leader()
    (leader.kill if signal == "SIGKILL" else leader.pause)()
    struck = time.monotonic()
    cluster.programs.require(lambda: sum(at > struck for at in starts()) > 3, "the standby")
    (leader.start if signal == "SIGKILL" else leader.resume)()
    return round(max(later - earlier for earlier, later in pairwise(starts())), 2)


@app.command()
def failover(
    repeat: Annotated[int, typer.Option(min=1)] = 3,
    lease: Annotated[float, typer.Option(min=3, help="The leader's lease in seconds.")] = 15,
) -> None:
    """Print the seconds between two tasks across each kill and each pause of the leader."""
    with scratch_folder("failover") as folder, reporting_failures():
        trace = folder / "trace"
        dags = write_dag_file(folder, "endless.py", _DAG_FILE.format(trace=str(trace)))
        with run_cluster(folder, dags, {"leader_lease_seconds": lease}) as cluster:
            outages = {
                signal: [_outage(cluster, trace, signal) for _ in range(repeat)]
                for signal in ("SIGKILL", "SIGSTOP")
            }
    print_data(outages, Format.JSON)


if __name__ == "__main__":
    app()
