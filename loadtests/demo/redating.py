"""The demo's history ran in seconds. This gives each run the times that it might have had."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, select, update

from tradewind.v1.resources_pb2 import Dag
from tradewind_services.store.tables import attempts, runs, task_instances


def redate(connection: Connection, dag: Dag) -> None:
    past = select(runs).where(runs.c.dag_id == dag.dag_id, runs.c.run_type != "manual")
    for run in connection.execute(past.where(runs.c.ended_at.is_not(None))).all():
        began = min(run.run_after, datetime.now(UTC) - timedelta(hours=1))
        ended = _redate_tasks(connection, dag, run.run_key, began, random.Random(run.run_id))
        times = {"queued_at": began, "started_at": began, "ended_at": ended}
        connection.execute(update(runs).filter_by(run_key=run.run_key).values(times))


def _redate_tasks(
    connection: Connection, dag: Dag, run_key: int, began: datetime, chance: random.Random
) -> datetime:
    """Returns when the last one ended."""
    ready: dict[str, datetime] = defaultdict(lambda: began)
    downstream = {task.task_id: task.downstream_task_ids for task in dag.tasks}
    of_run = select(task_instances).filter_by(run_key=run_key).order_by(task_instances.c.ended_at)
    tried = connection.execute(select(attempts).filter_by(run_key=run_key).order_by("attempt_id"))
    tries = defaultdict(list)
    for attempt in tried:
        tries[attempt.task_id, attempt.map_index].append(attempt.attempt_id)
    last = began
    for instance in connection.execute(of_run).all():
        usual = random.Random(instance.task_id).uniform(15, 200)
        start = end = ready[instance.task_id]
        for attempt_id in tries[instance.task_id, instance.map_index]:
            start = end + timedelta(seconds=chance.uniform(1, 6))
            times = {"queued_at": end, "started_at": start}
            end = start + timedelta(seconds=usual * chance.lognormvariate(0, 0.25))
            change = update(attempts).filter_by(attempt_id=attempt_id)
            connection.execute(change.values(**times, ended_at=end))
        key = {"run_key": run_key, "task_id": instance.task_id, "map_index": instance.map_index}
        change = update(task_instances).filter_by(**key)
        connection.execute(change.values(started_at=instance.started_at and start, ended_at=end))
        for task_id in _below(instance.task_id, downstream):
            ready[task_id] = max(ready[task_id], end)
        last = max(last, end)
    return last


def _below(task_id: str, downstream: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for each in downstream.get(task_id, ()):
        yield each
        yield from _below(each, downstream)
