"""What the API reads to clear, mark, explain and backfill. Every query is bound to a team."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, exists, func, select, tuple_

from tradewind.states import BackfillState, DagRunState
from tradewind.v1.backfill_service_pb2 import ListBackfillsRequest
from tradewind.v1.run_service_pb2 import Selection
from tradewind.wire import read_datetime
from tradewind_services.common.permissions import Reach
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads
from tradewind_services.store.filters import equal
from tradewind_services.store.paging import Page, read_page
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import backfills, dag_versions, dags, runs, task_instances

# One transaction of the scheduler takes so much, or else one run, however large.
_RUNS_AT_ONCE, _INSTANCES_AT_ONCE = 500, 2500
_ORDER = (runs.c.sort_date, runs.c.run_key)


def selected_runs(
    connection: Connection, team: str, selection: Selection, after: Any | None
) -> Sequence[Any]:
    """The next few, oldest first, after the row `after`."""
    size = select(func.count()).where(task_instances.c.run_key == runs.c.run_key)
    query = select(runs, size.scalar_subquery().label("size")).where(
        runs.c.team == team,
        runs.c.dag_id == selection.dag_id,
        *_bounds(connection, team, selection),
    )
    if after:
        query = query.where(tuple_(*_ORDER) > _position(after))
    rows = connection.execute(query.order_by(*_ORDER).limit(_RUNS_AT_ONCE)).all()
    fitting = sum(total <= _INSTANCES_AT_ONCE for total in accumulate(row.size for row in rows))
    return rows[: max(fitting, 1)]


def pinned_specs(connection: Connection, team: str, selection: Selection) -> dict[str, bytes]:
    """By version, of the selected runs that are pinned to a commit."""
    pinned = select(runs.c.dag_version).where(
        runs.c.team == team,
        runs.c.dag_id == selection.dag_id,
        runs.c.commit != "",
        *_bounds(connection, team, selection),
    )
    query = select(dag_versions.c.version, dag_versions.c.spec).where(
        dag_versions.c.dag_id == selection.dag_id, dag_versions.c.version.in_(pinned)
    )
    return {row.version: row.spec for row in connection.execute(query)}


def _position(run: Any) -> ColumnElement[Any]:
    return tuple_(run.sort_date, run.run_key)


def _bounds(connection: Connection, team: str, selection: Selection) -> list[ColumnElement[bool]]:
    bounds: list[ColumnElement[bool]] = []
    if selection.run_id:
        own = _position(reads.find_run(connection, team, selection.dag_id, selection.run_id))
        if not selection.past:
            bounds.append(tuple_(*_ORDER) >= own)
        if not selection.future:
            bounds.append(tuple_(*_ORDER) <= own)
    if start := read_datetime(selection, "start_date"):
        bounds.append(runs.c.sort_date >= start)
    if end := read_datetime(selection, "end_date"):
        bounds.append(runs.c.sort_date <= end)
    return bounds


def runs_on(
    connection: Connection, team: str, dag_id: str, dates: Collection[datetime]
) -> Sequence[Any]:
    query = select(runs).where(runs.c.team == team, runs.c.dag_id == dag_id)
    return connection.execute(query.where(runs.c.logical_date.in_(dates))).all()


def runs_having(
    connection: Connection, team: str, run_keys: list[int], task_id: str, states: Sequence[str]
) -> Sequence[Any]:
    """Those of these runs that have this task, in one of `states` if there are any."""
    having = exists().where(
        task_instances.c.run_key == runs.c.run_key, task_instances.c.task_id == task_id
    )
    if states:
        having = having.where(task_instances.c.state.in_(list(states)))
    query = select(runs).where(runs.c.team == team, runs.c.run_key.in_(run_keys), having)
    return connection.execute(query).all()


def queued_ahead(connection: Connection, team: str, run: Any) -> int:
    queued = (runs.c.state == DagRunState.QUEUED) & runs.c.ended_at.is_(None)
    query = select(func.count()).where(runs.c.team == team, runs.c.dag_id == run.dag_id, queued)
    return connection.scalar(query.where(tuple_(*_ORDER) < _position(run))) or 0


def count_unfinished_runs(connection: Connection, team: str, dag_id: str) -> dict[str, int]:
    """By state."""
    query = select(runs.c.state, func.count()).where(
        runs.c.team == team, runs.c.dag_id == dag_id, runs.c.ended_at.is_(None)
    )
    return dict(connection.execute(query.group_by(runs.c.state)).all())


def has_running_backfill(connection: Connection, team: str, dag_id: str) -> bool:
    of_dag = (backfills.c.team == team) & (backfills.c.dag_id == dag_id)
    is_running = backfills.c.state == BackfillState.RUNNING
    return bool(connection.scalar(select(exists().where(of_dag, is_running))))


def run_states(
    connection: Connection, team: str, dag_id: str, first: datetime, last: datetime
) -> dict[datetime, str]:
    query = select(runs.c.logical_date, runs.c.state).where(
        runs.c.team == team, runs.c.dag_id == dag_id, runs.c.logical_date.between(first, last)
    )
    return dict(connection.execute(query).all())


def _backfills(reach: Reach) -> Select[*tuple[Any, ...]]:
    light = [column for column in backfills.c if column is not backfills.c.plan]
    query = select(*light, dags.c.paused).join(dags, dags.c.dag_id == backfills.c.dag_id)
    return query.where(within(reach, backfills.c.team, backfills.c.dag_id))


def find_backfill(connection: Connection, team: str, backfill_id: str) -> Any:
    query = _backfills(Reach.of_team(team)).where(backfills.c.backfill_id == backfill_id)
    if row := connection.execute(query).first():
        return row
    raise Refusal("NOT_FOUND", f"There is no backfill {backfill_id!r}.")


def page_of_backfills(connection: Connection, reach: Reach, request: ListBackfillsRequest) -> Page:
    query = _backfills(reach).where(*equal(backfills.c.number, request.number))
    order = [backfills.c.created_at, backfills.c.backfill_id]
    return read_page(connection, query, order, request, descending=True)
