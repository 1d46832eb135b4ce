"""What the charts of a DAG are drawn from. Postgres sums up, so that few rows reach Python."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Double, case, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from tradewind.reasons import Reason
from tradewind.v1 import history_service_pb2 as pb
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads
from tradewind_services.store.filters import among, containing
from tradewind_services.store.paging import plain_rows
from tradewind_services.store.tables import Time, attempts, runs, task_instances

_MOST_RUNS = 100
_MOST_SERIES = 50
# No id holds this, since ids are printable.
SEPARATOR = "\n"

_INSTANCE = task_instances.c


def _run_keys(
    connection: Connection, team: str, dag_id: str, run_ids: Sequence[str]
) -> dict[str, int]:
    if len(run_ids) > _MOST_RUNS:
        message = f"Name at most {_MOST_RUNS} runs."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE, field="run_ids")
    named = select(runs.c.run_id, runs.c.run_key).where(runs.c.run_id.in_(list(run_ids)))
    found = dict(connection.execute(named.filter_by(team=team, dag_id=dag_id)).all())
    # Starting workers, or compiling the query, would take longer than answering it.
    connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off")
    # Or the sums of a DAG with thousands of tasks would spill to disk.
    connection.exec_driver_sql("SET LOCAL work_mem = '32MB'")
    return {run_id: found[run_id] for run_id in run_ids if run_id in found}


def states_in_runs(
    connection: Connection, team: str, request: pb.GetGridRequest
) -> tuple[dict[str, int], list[Any]]:
    """The runs' keys by id, and a row for each run and state.

    Such a row lists its tasks in `plain_ids`. A task that is expanded or in a loop has rows of its
    own instead, one for each iteration and state, which name it in `tallied_id`.
    """
    keys = _run_keys(connection, team, request.dag_id, request.run_ids)
    is_expanded = (_INSTANCE.map_index >= 0).label("is_expanded")
    is_plain = (_INSTANCE.map_index < 0) & (_INSTANCE.iteration == 0)
    tallied = case((~is_plain, _INSTANCE.task_id)).label("tallied_id")
    group = (_INSTANCE.run_key, _INSTANCE.state, _INSTANCE.iteration, is_expanded, tallied)
    plain_ids = func.string_agg(_INSTANCE.task_id, SEPARATOR).filter(is_plain)
    query = select(*group, func.count().label("total"), plain_ids.label("plain_ids")).where(
        _INSTANCE.run_key.in_(list(keys.values())), *among(_INSTANCE.task_id, request.task_ids)
    )
    return keys, plain_rows(connection, query.group_by(*group))


def slowest_tasks(
    connection: Connection, team: str, request: pb.GetTaskDurationsRequest
) -> tuple[dict[str, int], list[Any]]:
    """The runs' keys by id, and a row for each task with its `run_keys` and their `seconds`."""
    keys = _run_keys(connection, team, request.dag_id, request.run_ids)
    took = func.date_part("epoch", func.max(_INSTANCE.ended_at) - func.min(_INSTANCE.started_at))
    spans = (
        select(_INSTANCE.run_key, _INSTANCE.task_id, took.label("seconds"))
        .where(
            _INSTANCE.run_key.in_(list(keys.values())),
            _INSTANCE.ended_at >= _INSTANCE.started_at,
            *containing(_INSTANCE.task_id, request.task_id_contains),
        )
        .group_by(_INSTANCE.run_key, _INSTANCE.task_id)
        .subquery()
    )
    query = select(
        spans.c.task_id,
        func.array_agg(spans.c.run_key).label("run_keys"),
        func.array_agg(spans.c.seconds).label("seconds"),
        func.count().over().label("total"),
    ).group_by(spans.c.task_id)
    slowest_first = query.order_by(func.avg(spans.c.seconds).desc(), spans.c.task_id)
    return keys, plain_rows(connection, slowest_first.limit(_MOST_SERIES))


def first_attempts(
    connection: Connection, team: str, request: pb.GetTimelineRequest, most: int
) -> list[dict[str, Any]]:
    """Each with the fields of a `Span`."""
    run, columns = reads.find_run(connection, team, request.dag_id, request.run_id), attempts.c
    times = [
        func.date_part("epoch", columns[name], type_=Double).label(name)
        for name in ("queued_at", "started_at", "ended_at")
    ]
    query = select(*columns["task_id", "iteration", "map_index", "try_number", "outcome"], *times)
    query = query.where(
        columns.run_key == run.run_key,
        columns.callback.is_(None),
        *among(columns.task_id, request.task_ids),
    )
    # The time comes first, or Postgres might walk all attempts in the order of their ids.
    oldest_first = query.order_by(columns.queued_at, columns.attempt_id).limit(most)
    return [row._asdict() for row in plain_rows(connection, oldest_first)]


def runs_by_period(
    connection: Connection, team: str, dag_id: str, boundaries: list[datetime]
) -> list[Any]:
    """A row for each `period`, counted from 1, and `state`."""
    period = func.width_bucket(runs.c.sort_date, literal(boundaries, ARRAY(Time))).label("period")
    query = select(period, runs.c.state, func.count().label("total")).where(
        runs.c.team == team,
        runs.c.dag_id == dag_id,
        runs.c.sort_date >= boundaries[0],
        runs.c.sort_date < boundaries[-1],
    )
    return plain_rows(connection, query.group_by(period, runs.c.state))
