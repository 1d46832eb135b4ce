"""Which history may be deleted. Nothing that the scheduler would read again is among it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    delete,
    exists,
    func,
    or_,
    select,
    true,
    tuple_,
)

from tradewind.states import DagRunType
from tradewind_services.store import deletion
from tradewind_services.store.tables import (
    asset_events,
    asset_updates,
    backfills,
    dag_sources,
    dag_versions,
    dags,
    runs,
)

Key = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Scope:
    before: datetime
    # Every DAG if empty.
    dag_ids: Sequence[str] = ()
    excluded_dag_ids: Sequence[str] = ()
    batch_size: int = 50

    def covers(self, dag_id: ColumnElement[str]) -> ColumnElement[bool]:
        included = dag_id.in_(self.dag_ids) if self.dag_ids else true()
        return included & dag_id.not_in(self.excluded_dag_ids)


def _is_followed(order: ColumnElement[Any], *where: ColumnElement[bool]) -> ColumnElement[bool]:
    """One step along an index. With EXISTS, Postgres would read the whole table for each batch."""
    return select(order).where(*where).order_by(order).limit(1).scalar_subquery().is_not(None)


def _run_is_expired(scope: Scope) -> ColumnElement[bool]:
    later = runs.alias("later")
    of_dag = later.c.dag_id == runs.c.dag_id
    has_a_later_like_it = _is_followed(
        later.c.sort_date,
        of_dag,
        later.c.sort_date > runs.c.sort_date,
        later.c.run_type == runs.c.run_type,
        later.c.state == runs.c.state,
    )
    next_date = select(dags.c.next_logical_date).where(dags.c.dag_id == later.c.dag_id)

    def is_read_by_no_next(*of_kind: ColumnElement[bool]) -> ColumnElement[bool]:
        """`depends_on_past` reads the run before. Is the one after it, too, over and done with?"""
        is_ahead = func.coalesce(later.c.logical_date >= next_date.scalar_subquery(), False)
        after = select((later.c.ended_at < scope.before) & ~is_ahead)
        after = after.where(of_dag, later.c.logical_date > runs.c.logical_date, *of_kind)
        return after.order_by(later.c.logical_date).limit(1).scalar_subquery().is_(True)

    is_manual = runs.c.run_type == DagRunType.MANUAL
    is_read_by_none = is_read_by_no_next() & (
        is_manual | is_read_by_no_next(later.c.run_type != DagRunType.MANUAL)
    )
    return (
        (runs.c.ended_at < scope.before)
        & scope.covers(runs.c.dag_id)
        & deletion.IS_OVER
        & ~exists().where(backfills.c.dag_id == runs.c.dag_id, backfills.c.ended_at.is_(None))
        & has_a_later_like_it
        & or_(runs.c.logical_date.is_(None), is_read_by_none)
    )


def _version_is_unused(scope: Scope) -> ColumnElement[bool]:
    dag_id, version = dag_versions.c.dag_id, dag_versions.c.version
    return (
        scope.covers(dag_id)
        & ~exists().where(dags.c.dag_id == dag_id, dags.c.version == version)
        & ~exists().where(runs.c.dag_id == dag_id, runs.c.dag_version == version)
    )


def _source_is_expired(scope: Scope) -> ColumnElement[bool]:
    """A version's age counts from the edit that replaced it, if there was one."""
    source, later = dag_sources.c, dag_sources.alias("later").c
    is_replaced = _is_followed(
        later.number,
        later.dag_id == source.dag_id,
        later.number > source.number,
        later.found_at < scope.before,
    )
    is_gone = ~exists().where(dags.c.dag_id == source.dag_id, dags.c.active)
    return scope.covers(source.dag_id) & (source.found_at < scope.before) & (is_replaced | is_gone)


def _event_is_expired(scope: Scope) -> ColumnElement[bool]:
    event, later = asset_events.c, asset_events.alias("later").c
    is_same_asset = (later.team == event.team) & (later.name == event.name)
    return (
        (event.timestamp < scope.before)
        & scope.covers(event.source_dag_id)
        & ~exists().where(asset_updates.c.event_id == event.event_id)
        # Ids sort in the order in which they were made.
        & _is_followed(later.event_id, later.event_id > event.event_id, is_same_asset)
    )


@dataclass(frozen=True, slots=True)
class Kind:
    noun: str
    table: Table
    may_go: Callable[[Scope], ColumnElement[bool]]


# By Airflow's names. Runs come first, since they hold on to the others.
KINDS = {
    "dag_run": Kind("run", runs, _run_is_expired),
    "dag_version": Kind("DAG version", dag_versions, _version_is_unused),
    "dag_code": Kind("earlier source", dag_sources, _source_is_expired),
    "asset_event": Kind("asset event", asset_events, _event_is_expired),
}


def unknown_dag_ids(connection: Connection, dag_ids: Sequence[str]) -> list[str]:
    unknown = set(dag_ids)
    # Asset events outlive a DAG that was deleted.
    for column in (dags.c.dag_id, runs.c.dag_id, asset_events.c.source_dag_id):
        unknown -= set(connection.scalars(select(column).where(column.in_(unknown)).distinct()))
    return sorted(unknown)


def count(connection: Connection, kind: Kind, scope: Scope) -> int:
    query = select(func.count()).select_from(kind.table).where(kind.may_go(scope))
    return connection.scalar(query) or 0


def next_batch(connection: Connection, kind: Kind, scope: Scope, after: Key | None) -> list[Key]:
    key = kind.table.primary_key.c
    query = select(*key).where(kind.may_go(scope), tuple_(*key) > after if after else true())
    return [tuple(row) for row in connection.execute(query.order_by(*key).limit(scope.batch_size))]


def delete_batch(
    connection: Connection, kind: Kind, scope: Scope, keys: Sequence[Key]
) -> tuple[int, list[tuple[str, str]]]:
    """Rows are locked and then judged again, since the leader may just have put one to use.

    Returns how many went, and the team and id of each attempt that went with them.
    """
    key = kind.table.primary_key.c
    listed = select(*key).where(tuple_(*key).in_(keys))
    locked = connection.execute(listed.with_for_update(skip_locked=True)).all()
    still_may_go = tuple_(*key).in_(locked) & kind.may_go(scope)
    if kind.table is not runs:
        return connection.execute(delete(kind.table).where(still_may_go)).rowcount, []
    run_keys = connection.scalars(select(runs.c.run_key).where(still_may_go)).all()
    return len(run_keys), deletion.delete_runs(connection, run_keys)
