"""What the leader reads: its state when it starts, and the answers to the engine's questions."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import fields
from itertools import groupby, starmap
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import (
    Connection,
    Select,
    Table,
    bindparam,
    exists,
    func,
    or_,
    select,
    true,
    tuple_,
)

from tradewind.states import SUCCESS_STATES, DagRunState, DagRunType, TaskInstanceState
from tradewind_services.engine import events, records
from tradewind_services.engine.assets import REQUESTS_KNOWN_FOR
from tradewind_services.engine.effects import Effects
from tradewind_services.store import bundles, tables
from tradewind_services.store.tables import attempts, dag_versions, dags, runs, task_instances

Record = TypeVar("Record")

CURRENT_VERSION = (dag_versions.c.dag_id == dags.c.dag_id) & (
    dag_versions.c.version == dags.c.version
)
_ROWS_AT_ONCE = 5000
_TASK_STATES: dict[Any, TaskInstanceState | None] = {None: None} | {s: s for s in TaskInstanceState}
# `ended_at` is there for the index of unfinished runs.
_QUEUED = (runs.c.state == DagRunState.QUEUED) & runs.c.ended_at.is_(None)
_RUNNING = (runs.c.state == DagRunState.RUNNING) & runs.c.ended_at.is_(None)


def _select(table: Table, record: Any) -> Select[Any]:
    return select(*(table.c[field.name] for field in fields(record)))


def _load(
    connection: Connection, table: Table, record: Callable[..., Record], *where: Any
) -> list[Record]:
    query = _select(table, record).where(*where).order_by(*table.primary_key)
    return [record(*row) for row in connection.execute(query)]


def _runs(rows: Iterable[Any]) -> list[records.RunRecord]:
    found = [records.RunRecord(*row) for row in rows]
    for run in found:
        run.state = DagRunState(run.state)
    return found


def _instances(
    connection: Connection, run_keys: Any, **options: Any
) -> list[records.InstanceRecord]:
    keys: dict[int, int] = {}
    of_runs = task_instances.c.run_key.in_(run_keys)
    query = _INSTANCES.where(of_runs)
    found = []
    for rows in connection.execute(query, execution_options=options).partitions(_ROWS_AT_ONCE):
        found += (part := list(starmap(records.InstanceRecord, rows)))
        # A backlog has a million of these, and few different values.
        for each in part:
            each.state, each.task_id = _TASK_STATES[each.state], sys.intern(each.task_id)
            each.reason = sys.intern(each.reason)
            each.run_key = keys.setdefault(each.run_key, each.run_key)
    return found


def _instances_by_run(
    connection: Connection, of: Iterable[records.RunRecord]
) -> dict[int, list[records.InstanceRecord]]:
    """A running run's are left out: the engine has them."""
    keys = [run.run_key for run in of if run.state is not DagRunState.RUNNING]
    found = _instances(connection, keys) if keys else []
    return {key: list(group) for key, group in groupby(found, attrgetter("run_key"))}


def _pinned_specs(connection: Connection, of: Iterable[records.RunRecord]) -> events.PinnedSpecs:
    if not (keys := {(run.dag_id, run.dag_version) for run in of if run.commit}):
        return {}
    key = dag_versions.c["dag_id", "version"]
    query = select(*key, dag_versions.c.spec).where(tuple_(*key).in_(sorted(keys)))
    return {(row.dag_id, row.version): row.spec for row in connection.execute(query)}


def _first_queued() -> Select[Any]:
    """So many of each of these DAGs."""
    arrays = bindparam("dag_ids"), bindparam("counts")  # type: ignore[var-annotated]
    wanted = func.unnest(*arrays).table_valued("dag_id", "most").render_derived("wanted")
    query = _RUNS.where(_QUEUED, runs.c.dag_id == wanted.c.dag_id)
    first = query.order_by(runs.c.sort_date, runs.c.run_key).limit(wanted.c.most).lateral()
    return select(first).select_from(wanted.join(first, true()))


_RUNS = _select(runs, records.RunRecord)
_INSTANCES = _select(task_instances, records.InstanceRecord).order_by(*task_instances.primary_key)
_FIRST_QUEUED = _first_queued()


def load(connection: Connection) -> events.Loaded:
    is_open = attempts.c.ended_at.is_(None)
    running = select(runs.c.run_key).where(_RUNNING)
    needed = running.union(select(attempts.c.run_key).where(is_open))
    with_specs = _select(dags, records.DagRecord).add_columns(dag_versions.c.spec)
    queued = select(runs.c.dag_id, func.count()).where(_QUEUED).group_by(runs.c.dag_id)
    executors, updates, backfills = tables.executors, tables.asset_updates, tables.backfills
    sent = tables.asset_events.c
    of_late = select(sent.request_key).where(
        sent.timestamp > func.now() - REQUESTS_KNOWN_FOR, sent.request_key.is_not(None)
    )
    held = _runs(connection.execute(_RUNS.where(runs.c.run_key.in_(needed))))
    return events.Loaded(
        declarations=bundles.declared(connection),
        bundles=_load(connection, tables.bundle_states, records.BundleRecord),
        asset_requests=list(connection.scalars(of_late)),
        import_errors=_load(connection, tables.import_errors, records.ImportErrorRecord),
        dags=[
            (records.DagRecord(*row[:-1]), row.spec)
            for row in connection.execute(with_specs.join_from(dags, dag_versions, CURRENT_VERSION))
        ],
        pools=_load(connection, tables.pools, records.PoolRecord),
        queued_run_counts=dict(connection.execute(queued).all()),
        runs=held,
        specs=_pinned_specs(connection, held),
        instances=_instances(connection, running, stream_results=True),
        attempts=_load(connection, attempts, records.AttemptRecord, is_open),
        launches=_load(connection, tables.launches, records.LaunchRecord),
        executors=_load(connection, executors, records.ExecutorRecord),
        backfills=_load(
            connection, backfills, records.BackfillRecord, backfills.c.ended_at.is_(None)
        ),
        asset_updates=_load(
            connection, updates, records.AssetUpdateRecord, updates.c.run_id.is_(None)
        ),
    )


def needs_reading(effects: Effects) -> bool:
    conflicts = any(not run.run_key for run in effects.new_runs)
    asks = effects.find_queued_runs or effects.find_previous_runs or effects.look_ups
    return conflicts or bool(asks)


def answer(connection: Connection, effects: Effects) -> list[events.Event]:
    """Answer what a committed batch asked, but for the runs that it created."""
    conflicts = {run: _conflict(connection, run) for run in effects.new_runs if not run.run_key}
    stored = _instances_by_run(connection, (conflicts[run] for run in conflicts if run.backfill_id))
    answers: list[events.Event] = [
        events.RunCreated(run, other, stored.get(other.run_key, []))
        for run, other in conflicts.items()
    ]
    if effects.find_queued_runs:
        answers += _queued_runs(connection, effects.find_queued_runs)
    for run, skip_manual in effects.find_previous_runs.items():
        previous = _previous_run(connection, run, skip_manual)
        answers.append(events.PreviousRunFound(run.run_key, previous))
    return answers + [_look_up(connection, look_up) for look_up in effects.look_ups]


def _queued_runs(connection: Connection, wanted: dict[str, int]) -> list[events.QueuedRunsFound]:
    arrays = {"dag_ids": list(wanted), "counts": list(wanted.values())}
    queued = _runs(connection.execute(_FIRST_QUEUED, arrays))
    instances, specs = _instances_by_run(connection, queued), _pinned_specs(connection, queued)
    found = {dag_id: events.QueuedRunsFound(dag_id, [], instances) for dag_id in wanted}
    for run in queued:
        found[run.dag_id].runs.append(run)
        if spec := specs.get(key := (run.dag_id, run.dag_version)):
            found[run.dag_id].specs[key] = spec
    return list(found.values())


def _look_up(connection: Connection, look_up: events.LookUp) -> events.RunsFound:
    found = _runs(connection.execute(_RUNS.where(runs.c.run_key.in_(look_up.run_keys))))
    receipts = _load(
        connection,
        tables.receipts,
        records.ReceiptRecord,
        tables.receipts.c.run_key.in_(look_up.run_keys),
        tables.receipts.c.receipt_id.in_(look_up.receipt_ids),
    )
    instances, specs = _instances_by_run(connection, found), _pinned_specs(connection, found)
    return events.RunsFound(look_up, found, instances, receipts, specs)


def _conflict(connection: Connection, run: records.RunRecord) -> records.RunRecord:
    same = [runs.c.run_id == run.run_id]
    if run.logical_date:
        same.append(runs.c.logical_date == run.logical_date)
    if run.request_id:
        same.append(runs.c.request_id == run.request_id)
    found = _runs(connection.execute(_RUNS.where(runs.c.dag_id == run.dag_id, or_(*same))))
    # What was in its way may have been deleted since.
    return max(found, key=lambda other: other.request_id == run.request_id, default=run)


def _previous_run(
    connection: Connection, run: records.RunRecord, skip_manual: bool
) -> events.PreviousRun | None:
    earlier = (runs.c.dag_id == run.dag_id) & (runs.c.sort_date < run.logical_date)
    any_queued = exists().where(_QUEUED, earlier).correlate(None).label("any_queued")
    query = select(runs.c.run_key, runs.c.logical_date, runs.c.state, any_queued).where(
        runs.c.dag_id == run.dag_id, runs.c.logical_date < run.logical_date
    )
    if skip_manual:
        query = query.where(runs.c.run_type != DagRunType.MANUAL)
    row = connection.execute(query.order_by(runs.c.logical_date.desc()).limit(1)).first()
    if row is None:
        return None
    state = task_instances.c.state
    went_well = (
        select(task_instances.c.task_id, func.bool_and(state.in_(SUCCESS_STATES).is_(True)))
        .where(task_instances.c.run_key == row.run_key)
        .where(state.is_distinct_from(TaskInstanceState.REMOVED))
        .group_by(task_instances.c.task_id)
    )
    by_task = dict(connection.execute(went_well).all())
    return events.PreviousRun(
        row.run_key, row.logical_date, row.state != DagRunState.QUEUED, by_task, row.any_queued
    )
