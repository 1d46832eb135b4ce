"""What a workload's tasks recorded: whether it was right, and how fast it was."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from loadtests.bench.workloads import Workload
from loadtests.errors import LoadTestError


@dataclass(frozen=True)
class Mark:
    dag_id: str
    task_id: str
    pid: int
    at: float


@dataclass(frozen=True)
class Measurement:
    tasks: int
    # False if time ran out; the figures are then those of the tasks that had run.
    complete: bool
    tasks_per_s: float
    gap_p50_ms: float


def read_marks(trace: Path) -> list[Mark]:
    # What follows the last newline is still being written.
    rows = (line.split() for line in trace.read_text().split("\n")[:-1])
    return [Mark(dag_id, task_id, int(pid), float(at)) for dag_id, task_id, pid, at in rows]


def verify(workload: Workload, marks: list[Mark], isolated: bool) -> None:
    """Each task that ran did so once, after all its upstream tasks, and in a fitting process."""
    for (dag_id, task_id), times in Counter((m.dag_id, m.task_id) for m in marks).items():
        if times > 1:
            raise LoadTestError(f"{dag_id}.{task_id} ran {times} times.")
    for pid, tasks in Counter(mark.pid for mark in marks).most_common(1):
        if isolated and tasks > 1:
            raise LoadTestError(f"Process {pid} ran {tasks} tasks.")
        if not isolated and tasks == 1 < len(marks):
            raise LoadTestError("Processes were to be reused, but each task had its own.")
    started = {(mark.dag_id, mark.task_id): mark.at for mark in marks}
    for dag_id in workload.dag_ids:
        for before, after in workload.shape.edges(workload.tasks):
            at = started.get((dag_id, f"t{after}"))
            if at is not None and started.get((dag_id, f"t{before}"), float("inf")) > at:
                raise LoadTestError(f"{dag_id}.t{after} did not wait for t{before}.")


def measure(workload: Workload, marks: list[Mark], *, isolated: bool = True) -> Measurement:
    verify(workload, marks, isolated)
    by_dag = defaultdict(list)
    for mark in marks:
        by_dag[mark.dag_id].append(mark.at)
    gaps = [b - a for times in by_dag.values() for a, b in pairwise(sorted(times))]
    if not gaps:
        raise LoadTestError(f"Only {len(marks)} tasks of {workload.name} ran: too few to time.")
    span = max(mark.at for mark in marks) - min(mark.at for mark in marks)
    return Measurement(
        tasks=len(marks),
        complete=len(marks) == workload.total_tasks,
        tasks_per_s=round((len(marks) - 1) / span, 2),
        gap_p50_ms=round(1000 * statistics.median(gaps), 2),
    )
