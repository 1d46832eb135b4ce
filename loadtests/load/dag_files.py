"""A workload as ordinary Airflow DAG files."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from loadtests.load.shapes import Graph
from tradewind.isolation import Isolation

# A sensor succeeds at the poke after these.
POKES, POKE_SECONDS = 2, 1
# Past this, DAGs share files, so that parsing does not take longer than the test.
_MOST_FILES = 500

_DAG_FILE = """\
import time
from datetime import datetime

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG
{imports}
TRACE = {trace!r}
SECONDS = {seconds!r}
UPSTREAM = {upstream!r}
LISTS = {lists!r}
MAPPED = {mapped!r}
SENSORS = {sensors!r}


def work(ti, item=None):
    started = time.time()
    if SECONDS:
        time.sleep(SECONDS)
    if TRACE:
        who = f"{{ti.dag_id}} {{ti.run_id}} {{ti.task_id}} {{ti.map_index}}"
        with open(TRACE, "a") as trace:
            trace.write(f"{{who}} {{started}} {{time.time()}}\\n")
    if ti.task_id in LISTS:
        return [{{"item": number}} for number in range(LISTS[ti.task_id])]


def poke(ti, task_reschedule_count):
    return task_reschedule_count >= {pokes} and not work(ti)


for dag_id in {dag_ids!r}:
    with DAG(
        dag_id,
        schedule={schedule!r},
        start_date=datetime.fromisoformat({start!r}),
        max_active_runs={active_runs},
        max_active_tasks={size},
        default_args={default_args!r},
        tags=["load test"],
        is_paused_upon_creation=False,
    ) as dag:
        tasks = {{}}
        for name, upstream in UPSTREAM.items():
            if name in MAPPED:
                each = PythonOperator.partial(task_id=name, python_callable=work)
                tasks[name] = each.expand(op_kwargs=tasks[upstream[0]].output)
            elif name in SENSORS:
                tasks[name] = PythonSensor(
                    task_id=name, python_callable=poke, mode="reschedule", poke_interval={interval}
                )
            else:
                tasks[name] = PythonOperator(task_id=name, python_callable=work)
            for other in upstream:
                tasks[other] >> tasks[name]
    globals()[dag_id] = dag
"""
_SENSOR_IMPORT = "from airflow.providers.standard.sensors.python import PythonSensor\n"


@dataclass(frozen=True, kw_only=True)
class Workload:
    # Its pool's name, and the beginning of its DAGs' ids.
    name: str
    graph: Graph
    dags: int
    active_runs: int
    queue: str | None = None
    isolation: Isolation | None = None
    task_seconds: float = 0
    # The file to which each task appends a line, where the executors share one with the tool.
    trace: Path | None = None

    @cached_property
    def dag_ids(self) -> list[str]:
        return [f"{self.name}_{number}" for number in range(self.dags)]

    def files(self, due: datetime | None = None) -> dict[str, str]:
        """With `due`, in UTC, each DAG has a daily schedule that begins at that second."""
        graph, step = self.graph, math.ceil(self.dags / _MOST_FILES)
        default_args = {
            "pool": self.name,
            "queue": self.queue,
            "executor_config": self.isolation and {"isolation": self.isolation.value},
        }
        values = {
            "imports": _SENSOR_IMPORT if graph.sensors else "",
            "trace": self.trace and str(self.trace),
            "seconds": self.task_seconds,
            "upstream": graph.upstream,
            "lists": graph.lists,
            "mapped": graph.mapped,
            "sensors": dict.fromkeys(sorted(graph.sensors)),
            "pokes": POKES,
            "interval": POKE_SECONDS,
            "schedule": due and f"{due.minute} {due.hour} * * * {due.second}",
            "start": due.isoformat() if due else "2024-01-01",
            "active_runs": self.active_runs,
            "size": graph.size,
            "default_args": {name: value for name, value in default_args.items() if value},
        }
        shares = (self.dag_ids[first : first + step] for first in range(0, self.dags, step))
        return {f"{ids[0]}.py": _DAG_FILE.format(dag_ids=ids, **values) for ids in shares}
