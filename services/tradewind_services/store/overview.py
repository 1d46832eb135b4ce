"""Summaries across DAGs. Each costs the same however long the history is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, true

from tradewind.limits import MAX_ROWS_EXAMINED
from tradewind.states import DagRunState, TaskInstanceState
from tradewind_services.common.permissions import Reach
from tradewind_services.store.paging import Query, plain_rows
from tradewind_services.store.recall import CURRENT_VERSION
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import (
    ACROSS_DAGS,
    dag_versions,
    dags,
    or_last,
    runs,
    task_instances,
)

_MOST_LISTED = 50
_RUN = [column for column in runs.c if column.name != "conf_json"]
_LATEST_FIRST = (runs.c.sort_date.desc(), runs.c.run_key.desc())
_OF_THE_DAG = (runs.c.dag_id == dags.c.dag_id, runs.c.team == dags.c.team)

_LATEST_FAILED = (
    select(*_RUN)
    .where(*_OF_THE_DAG, runs.c.state == DagRunState.FAILED)
    .order_by(*_LATEST_FIRST)
    .limit(1)
    .correlate(dags)
)
_DUE = func.greatest(runs.c.sort_date, runs.c.run_after)
# The DAG's row says so until a run succeeds, also once the failed one is cleared or deleted.
IS_FAILING = dags.c.failed_run_after.is_not(None) & (
    _LATEST_FAILED.with_only_columns(_DUE).scalar_subquery() >= dags.c.failed_run_after
)


def _unfinished(state: DagRunState) -> ColumnElement[bool]:
    return runs.c.ended_at.is_(None) & (runs.c.state == state)


IS_RUNNING = dags.c.dag_id.in_(select(runs.c.dag_id).where(_unfinished(DagRunState.RUNNING)))


@dataclass(frozen=True, slots=True)
class Overview:
    # Runs, each with its DAG's `paused` and `consecutive_failures`, and the `total` of all.
    failed: list[Any]
    # By run key: the first instance to fail, with the `total` of those that did.
    first_failures: dict[int, Any]
    running: list[Any]
    running_count: int
    # Of the running runs: `run_key`, `state` and `total`.
    tallies: list[Any]
    queued: list[Any]
    queued_count: int


def overview(connection: Connection, reach: Reach) -> Overview:
    in_reach = within(reach, runs.c.team, runs.c.dag_id)
    running, queued = (
        select(*_RUN).where(in_reach, _unfinished(state))
        for state in (DagRunState.RUNNING, DagRunState.QUEUED)
    )
    failed = _failed_runs(connection, reach)
    oldest = plain_rows(connection, running.order_by(runs.c.started_at).limit(_MOST_LISTED))
    queued_count = _count(connection, queued)
    return Overview(
        failed,
        _first_failures(connection, [run.run_key for run in failed]),
        oldest,
        len(oldest) if len(oldest) < _MOST_LISTED else _count(connection, running),
        _tallies(connection, [run.run_key for run in oldest]),
        _first_in_line(connection, reach) if queued_count else [],
        queued_count,
    )


def _count(connection: Connection, query: Query) -> int:
    some = query.with_only_columns(runs.c.run_key).limit(MAX_ROWS_EXAMINED).subquery()
    return connection.scalar(select(func.count()).select_from(some)) or 0


def _failed_runs(connection: Connection, reach: Reach) -> list[Any]:
    run = _LATEST_FAILED.lateral()
    query = (
        select(run, *dags.c["paused", "consecutive_failures"], func.count().over().label("total"))
        .join_from(dags, run, true())
        .where(within(reach, dags.c.team, dags.c.dag_id), dags.c.active, IS_FAILING)
        .order_by(dags.c.paused, run.c.ended_at.desc())
    )
    return plain_rows(connection, query.limit(_MOST_LISTED))


def _first_failures(connection: Connection, run_keys: list[int]) -> dict[int, Any]:
    columns = task_instances.c
    query = (
        select(task_instances, func.count().over(partition_by=columns.run_key).label("total"))
        .where(columns.run_key.in_(run_keys), columns.state == TaskInstanceState.FAILED)
        .distinct(columns.run_key)
        .order_by(columns.run_key, columns.ended_at)
    )
    return {row.run_key: row for row in plain_rows(connection, query)} if run_keys else {}


def _tallies(connection: Connection, run_keys: list[int]) -> list[Any]:
    group = task_instances.c["run_key", "state"]
    query = select(*group, func.count().label("total")).group_by(*group)
    query = query.where(task_instances.c.run_key.in_(run_keys))
    return plain_rows(connection, query) if run_keys else []


def _first_in_line(connection: Connection, reach: Reach) -> list[Any]:
    """One look-up for each DAG, since one DAG's queue may be a million long."""
    queued = select(*_RUN).where(*_OF_THE_DAG, _unfinished(DagRunState.QUEUED))
    run = queued.order_by(runs.c.sort_date, runs.c.run_key).limit(1).lateral()
    query = select(run).join_from(dags, run, true())
    query = query.where(within(reach, dags.c.team, dags.c.dag_id))
    return plain_rows(connection, query.order_by(run.c.queued_at).limit(_MOST_LISTED))


def ended_by_hour(connection: Connection, reach: Reach, since: datetime, most: int) -> list[Any]:
    """`hour`, `state` and `total` of the latest `most` runs that ended."""
    end = or_last(runs.c.ended_at)
    latest = (
        select(func.date_trunc("hour", runs.c.ended_at, "UTC").label("hour"), runs.c.state)
        .where(ACROSS_DAGS, within(reach, runs.c.team, runs.c.dag_id))
        # Those that have not ended sort last, and the bound keeps the index from visiting them.
        .where(end >= since, end < datetime(9000, 1, 1, tzinfo=since.tzinfo))
        .order_by(end.desc())
        .limit(most)
        .subquery()
    )
    return plain_rows(connection, select(latest, func.count().label("total")).group_by(*latest.c))


def recent_runs(
    connection: Connection, reach: Reach, dag_ids: Sequence[str], each: int
) -> list[Any]:
    run = select(*_RUN).where(*_OF_THE_DAG).order_by(*_LATEST_FIRST).limit(each).lateral()
    query = (
        select(run)
        .join_from(dags, run, true())
        .where(within(reach, dags.c.team, dags.c.dag_id), dags.c.dag_id.in_(dag_ids))
    )
    return plain_rows(connection, query.order_by(*run.c["dag_id", "sort_date", "run_key"]))


def tags(connection: Connection, reach: Reach) -> set[str]:
    query = select(dag_versions.c.labels).join_from(dags, dag_versions, CURRENT_VERSION)
    query = query.where(within(reach, dags.c.team, dags.c.dag_id), dags.c.active).distinct()
    return {
        label[1]
        for labels in connection.scalars(query)
        for label in json.loads(labels)
        if label[0] == "tag"
    }
