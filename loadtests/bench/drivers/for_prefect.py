"""A DAG is a flow, called in this process, with Prefect's server beside it."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

from order import DAG_IDS, IS_FAN, TASKS, WARM_UP, WARM_UP_TASKS, mark
from prefect import flow, task

_FLOWS_AT_ONCE = 8
# For the server to record the warm-up.
_REST_SECONDS = 2

step = task(mark)


@flow
def line(dag_id: str, tasks: int) -> None:
    for number in range(tasks):
        step(dag_id, number)


@flow
def fan(dag_id: str, tasks: int) -> None:
    step(dag_id, 0)
    branches = [step.submit(dag_id, number) for number in range(1, tasks - 1)]
    for each in branches:
        each.result()
    step(dag_id, tasks - 1)


line(WARM_UP, WARM_UP_TASKS)
time.sleep(_REST_SECONDS)
with ThreadPoolExecutor(_FLOWS_AT_ONCE) as threads:
    list(threads.map(fan if IS_FAN else line, DAG_IDS, repeat(TASKS)))
