"""What makes a UI slow: many DAGs, a wide one, a long history and a large log."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import text

from loadtests.demo.deployment import Demo
from loadtests.rig.history import seed, vacuum
from tradewind.client.watch import has_ended


class Size(NamedTuple):
    dags: int = 5000
    # Of the DAG `wide`.
    tasks: int = 2000
    # Of the DAG `long`.
    runs: int = 10_000
    # Of the task `talk` in the run `once` of the DAG `loud`.
    log_mb: int = 100


class History(NamedTuple):
    dag_ids: list[str]
    task_ids: list[str]
    runs_each: int


# Besides the many.
OWN_DAGS = 4
LOG_LINE = "INFO Copied row %09d of the table orders to the warehouse, and checked it\n"

_DAGS_IN_A_FILE = 100
_STEPS = ["extract", "transform", "load"]
_HEAD = """\
import os, sys, time
from datetime import datetime
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, chain, task

def step(name):
    return BashOperator(task_id=name, bash_command="true")

# So that nothing runs while pages are timed.
LATER = datetime(2100, 1, 1)
"""
_MANY = """
for number, dag_id in enumerate({dag_ids}):
    with DAG(
        dag_id,
        description=f"Loads the table {{dag_id}}",
        schedule=f"{{number % 60}} {{number % 24}} * * *",
        start_date=LATER,
        tags=[f"domain-{{number % 20}}", f"tier-{{number % 3}}"],
    ) as dag:
        chain(*map(step, {steps}))
        # Each table is made from an earlier one, so that all are in one tree of dependencies.
        dag.tasks[0].inlets = [Asset(f"table_{{int(dag_id[-5:]) // 3:05}}")]
        dag.tasks[-1].outlets = [Asset(dag_id)]
    globals()[dag_id] = dag
"""
_WIDE = """
with DAG("wide", schedule="* * * * *", start_date=LATER):
    steps = [step(name) for name in {task_ids}]
    for number in range(50, len(steps)):
        layer_above = number // 50 * 50 - 50
        steps[number] << [steps[number - 50], steps[layer_above + (number * 7 + 1) % 50]]
"""
_OTHERS = """
with DAG("long", schedule="* * * * *", start_date=LATER):
    chain(*map(step, {task_ids}))

with DAG("loud"):
    @task
    def talk():
        line = {line!r}
        for first in range(0, {log_bytes} // len(line % 0), 1000):
            sys.stdout.write("".join(line % number for number in range(first, first + 1000)))
        raise RuntimeError("The warehouse is full")
    talk()

with DAG("gated"):
    @task
    def wait(dag_run):
        while not os.path.exists(dag_run.conf["file"]):
            time.sleep(0.01)
    wait()
"""


def histories(size: Size) -> list[History]:
    return [
        History([f"table_{number:05}" for number in range(size.dags)], _STEPS, 5),
        History(["wide"], [f"step_{number:04}" for number in range(size.tasks)], 25),
        History(["long"], [f"step_{number}" for number in range(10)], size.runs),
    ]


def write_dags(folder: Path, size: Size) -> None:
    many, wide, long = histories(size)
    files = {
        "wide": _WIDE.format(task_ids=wide.task_ids),
        "others": _OTHERS.format(
            task_ids=long.task_ids, line=LOG_LINE, log_bytes=size.log_mb * 10**6
        ),
    }
    for first in range(0, size.dags, _DAGS_IN_A_FILE):
        dag_ids = many.dag_ids[first : first + _DAGS_IN_A_FILE]
        files[f"tables_{first}"] = _MANY.format(dag_ids=dag_ids, steps=_STEPS)
    folder.mkdir()
    for name, body in files.items():
        (folder / f"{name}.py").write_text(_HEAD + body)


def enlarge(demo: Demo, size: Size) -> None:
    """The log is a real task's. The history is written straight to the database."""
    if (folder := demo.dags / "scale").exists():
        return
    write_dags(demo.folder / "scale", size)
    _publish(demo, demo.folder / "scale", folder, size.dags + OWN_DAGS)
    demo.client.trigger("loud", run_id="once")
    for history in histories(size):
        demo.database.call(seed, *history)
    demo.require(lambda: has_ended(demo.client.get_run("loud", "once")), "the large log")
    vacuum(demo.database)


def _publish(demo: Demo, draft: Path, place: Path, new_dags: int) -> None:
    wanted = _count_dags(demo) + new_dags
    draft.rename(place)
    demo.require(lambda: _count_dags(demo) >= wanted, "the DAGs")


def _count_dags(demo: Demo) -> int:
    return int(demo.database.call(lambda each: each.scalar(text("SELECT count(*) FROM dags"))))


def add_busy_dags(demo: Demo, instances: int) -> None:
    """`busy_00` to `busy_99`, with about so many task instances. The last ten are `growth`'s."""
    dag_ids, task_ids = [f"busy_{n:02}" for n in range(100)], [f"step_{n:02}" for n in range(20)]
    runs_each = instances // (len(dag_ids) * len(task_ids))
    for team, own in (("default", dag_ids[:90]), ("growth", dag_ids[90:])):
        if (file := demo.folder / team / "busy.py").exists():
            continue
        (draft := demo.folder / "draft").write_text(
            _HEAD + _MANY.format(dag_ids=own, steps=task_ids)
        )
        _publish(demo, draft, file, len(own))
        demo.database.call(seed, own, task_ids, runs_each, team)
        vacuum(demo.database)
