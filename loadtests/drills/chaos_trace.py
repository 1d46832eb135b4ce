"""The chaos run's DAGs, and the verdict on what their tasks recorded.

Tasks prove limits with file locks, which the kernel frees only when their holder is really dead.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path

DAG_IDS = [f"chaos_{number}" for number in range(8)]
LAYERS, WIDTH = 10, 5
TASKS_PER_RUN = LAYERS * WIDTH
POOL, POOL_SLOTS = "narrow", 3
_MAX_ACTIVE_RUNS, _MAX_ACTIVE_TASKS = 2, 4

HOLD_ONE = """\
def hold_one(locks, name, count):
    with open(f"{folder}/locks/{{name}}", "w") as choosing:
        fcntl.flock(choosing, fcntl.LOCK_EX)
        for slot in range(count):
            file = locks.enter_context(open(f"{folder}/locks/{{name}}.{{slot}}", "w"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                pass
    return False
"""
_DAG_FILE = """\
import fcntl, os, random, time
from contextlib import ExitStack
from datetime import datetime
from airflow import DAG
from airflow.operators.python import PythonOperator

{hold_one}
def work(ti, run_id, task):
    def note(word):
        with open("{folder}/trace", "a") as trace:
            trace.write(f"{{word}} {dag_id} {{run_id}} {{ti.task_id}} {{ti.try_number}}\\n")

    with ExitStack() as locks:
        note("begin")
        if not hold_one(locks, f"{{run_id}}.{{ti.task_id}}", 1):
            note("twin")
        if not hold_one(locks, "{dag_id}", {max_active_tasks}):
            note("max_active_tasks")
        if task.pool == "{pool}" and not hold_one(locks, "pool", {pool_slots}):
            note("pool")
        chance = random.Random(run_id + ti.task_id)
        if chance.random() < 0.02:
            time.sleep(chance.uniform(1, 3))
        if chance.random() < 0.1:
            ti.xcom_pull(key="anything")
        note("end")

with DAG(
    "{dag_id}",
    start_date=datetime(2020, 1, 1),
    schedule=None,
    is_paused_upon_creation=False,
    max_active_runs={max_active_runs},
    max_active_tasks={max_active_tasks},
    default_args=dict(retries=100, retry_delay=0),
):
    for column in range({width}):
        pool = "default_pool" if column else "{pool}"
        line = [
            PythonOperator(task_id=f"t{{column}}_{{layer}}", python_callable=work, pool=pool)
            for layer in range({layers})
        ]
        for before, after in zip(line, line[1:]):
            before >> after
"""
_COMPLAINTS = {
    "twin": "two attempts ran at once",
    "pool": "a pool was exceeded",
    "max_active_tasks": "max_active_tasks was exceeded",
}


def write_dags(folder: Path) -> Path:
    for name in ("dags", "locks"):
        (folder / name).mkdir()
    (folder / "trace").touch()
    for dag_id in DAG_IDS:
        text = _DAG_FILE.format(
            folder=folder,
            hold_one=HOLD_ONE.format(folder=folder),
            dag_id=dag_id,
            layers=LAYERS,
            width=WIDTH,
            pool=POOL,
            pool_slots=POOL_SLOTS,
            max_active_runs=_MAX_ACTIVE_RUNS,
            max_active_tasks=_MAX_ACTIVE_TASKS,
        )
        (folder / "dags" / f"{dag_id}.py").write_text(text)
    return folder / "dags"


def violations(
    trace: str, run_ids: Collection[str], tasks_per_run: int = TASKS_PER_RUN
) -> list[str]:
    """Lines are in the order in which they were written, which is all the clock that is needed."""
    found = []
    tries: Counter[tuple[str, ...]] = Counter()
    ended: defaultdict[str, set[str]] = defaultdict(set)
    begun: set[tuple[str, str]] = set()
    spans: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for position, line in enumerate(trace.splitlines()):
        word, dag_id, run_id, task_id, try_number = line.split()
        spans[dag_id].setdefault(run_id, [position, position])[1] = position
        column, layer = task_id.split("_")
        if word == "end":
            ended[run_id].add(task_id)
        elif word != "begin":
            found.append(f"{_COMPLAINTS[word]}: {line}")
        else:
            begun.add((run_id, task_id))
            tries[run_id, task_id, try_number] += 1
            if tries[run_id, task_id, try_number] > 1:
                found.append(f"a try began twice: {line}")
            if int(layer) and f"{column}_{int(layer) - 1}" not in ended[run_id]:
                found.append(f"a task did not wait for its upstream task: {line}")
            if (run_id, f"{column}_{int(layer) + 1}") in begun:
                found.append(f"a task ran again after its success: {line}")
    for dag_id, by_run in spans.items():
        edges = [edge for first, last in by_run.values() for edge in ((first, 1), (last + 0.5, -1))]
        if max(accumulate(step for _, step in sorted(edges))) > _MAX_ACTIVE_RUNS:
            found.append(f"max_active_runs was exceeded: {dag_id}")
    return found + [
        f"an acknowledged run did not run all its tasks: {run_id}"
        for run_id in run_ids
        if len(ended[run_id]) != tasks_per_run
    ]
