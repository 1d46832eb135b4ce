"""A task is a step. Those that go side by side are each a child workflow."""

import os

from dbos import DBOS
from order import DAG_IDS, IS_FAN, TASKS, WARM_UP, WARM_UP_TASKS, mark

DBOS(
    config={
        "name": "bench",
        "system_database_url": os.environ["DATABASE_URL"],
        "log_level": "ERROR",
    }
)
step = DBOS.step()(mark)


@DBOS.workflow()
def line(dag_id: str, tasks: int) -> None:
    for number in range(tasks):
        step(dag_id, number)


@DBOS.workflow()
def branch(dag_id: str, number: int) -> None:
    step(dag_id, number)


@DBOS.workflow()
def fan(dag_id: str, tasks: int) -> None:
    step(dag_id, 0)
    branches = [DBOS.start_workflow(branch, dag_id, number) for number in range(1, tasks - 1)]
    for each in branches:
        each.get_result()
    step(dag_id, tasks - 1)


DBOS.launch()
line(WARM_UP, WARM_UP_TASKS)
runs = [DBOS.start_workflow(fan if IS_FAN else line, dag_id, TASKS) for dag_id in DAG_IDS]
for run in runs:
    run.get_result()
DBOS.destroy()
