"""The shapes that are timed. Each is a folder of ordinary Airflow DAG files.

Every task appends `dag task pid time` to a trace, so figures come from what really ran and not
from an engine's own books. A new shape is one more entry in `WORKLOADS`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

Edges = Iterable[tuple[int, int]]

_DAG_FILE = """\
import os
import time
from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
{imports}
TRACE, DAG_ID = {trace!r}, {dag_id!r}


def mark(name):
    with open(TRACE, "a") as trace:
        trace.write(f"{{DAG_ID}} {{name}} {{os.getpid()}} {{time.time()}}\\n")


with DAG(
    DAG_ID,
    start_date=datetime(2024, 1, 1),
    schedule=None,
    max_active_tasks=32,
    default_args={default_args!r},
    is_paused_upon_creation=False,
):
    tasks = [
        {task}
        for i in range({tasks})
    ]
    {wiring}
"""
_HEAVY = """\
import boto3
import pandas
from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.operators.s3 import S3CreateObjectOperator
"""
# Each makes task number `i`.
_PYTHON = 'PythonOperator(task_id=f"t{i}", python_callable=mark, op_args=[f"t{i}"])'
_TASKFLOW = 'task(mark, task_id=f"t{i}")(f"t{i}")'
_BASH = (
    'BashOperator(task_id=f"t{i}", bash_command='
    """f'echo {DAG_ID} t{i} $PPID ${{EPOCHREALTIME/,/.}} >> "{TRACE}"')"""
)


@dataclass(frozen=True)
class Shape:
    """How a DAG's tasks are wired: as code for its file, and as the order to hold the trace to."""

    wiring: str
    edges: Callable[[int], Edges]


def _fan_edges(tasks: int) -> Edges:
    for middle in range(1, tasks - 1):
        yield 0, middle
        yield middle, tasks - 1


LINE = Shape("for a, b in zip(tasks, tasks[1:]):\n        a >> b", lambda n: pairwise(range(n)))
FAN = Shape("tasks[0] >> tasks[1:-1] >> tasks[-1]", _fan_edges)


@dataclass(frozen=True)
class Workload:
    name: str
    dags: int
    tasks: int
    shape: Shape
    figure: Literal["gap_p50_ms", "tasks_per_s"]
    imports: str = ""
    task: str = _PYTHON
    queue: str = ""

    @property
    def dag_ids(self) -> list[str]:
        return [f"{self.name}_{index}" for index in range(self.dags)]

    @property
    def total_tasks(self) -> int:
        return self.dags * self.tasks

    def write(self, folder: Path, trace: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for dag_id in self.dag_ids:
            source = _DAG_FILE.format(
                dag_id=dag_id,
                trace=str(trace),
                tasks=self.tasks,
                wiring=self.shape.wiring,
                imports=self.imports,
                task=self.task,
                default_args={"queue": self.queue} if self.queue else {},
            )
            (folder / f"{dag_id}.py").write_text(source)


_FAN = Workload("fan", dags=1, tasks=302, shape=FAN, figure="tasks_per_s")
# The others run only when named, and only beside Airflow.
ON_EVERY_ENGINE = ("chain", "fan", "many")
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("chain", dags=1, tasks=40, shape=LINE, figure="gap_p50_ms"),
        _FAN,
        Workload("many", dags=100, tasks=10, shape=LINE, figure="tasks_per_s"),
        Workload("heavy", dags=1, tasks=40, shape=LINE, figure="gap_p50_ms", imports=_HEAVY),
        replace(_FAN, name="wide", tasks=1002),
        replace(
            _FAN, name="taskflow", imports="from airflow.decorators import task", task=_TASKFLOW
        ),
        replace(
            _FAN, name="bash", imports="from airflow.operators.bash import BashOperator", task=_BASH
        ),
    )
}
