"""What user code reads and writes through the API, within its team or its reach."""

from collections.abc import Sequence
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    case,
    cast,
    delete,
    exists,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB, insert

from tradewind.internal.v1.attempt_pb2 import XCom
from tradewind.internal.v1.query_pb2 import Query
from tradewind.internal.v1.schedule_pb2 import AssetRef
from tradewind.wire import read_datetime, to_datetime
from tradewind_services.common.permissions import Reach
from tradewind_services.refusal import Refusal
from tradewind_services.store.filters import one_of
from tradewind_services.store.large_rows import LARGE_BYTES, insert_large, select_large
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import (
    asset_events,
    asset_state,
    asset_updates,
    assets,
    attempts,
    runs,
    task_instances,
    task_state,
    teams,
    xcoms,
)

_MOST_RUNS = 100_000
_INSTANCE_KEY = task_instances.primary_key.c.keys()


def open_attempt(connection: Connection, team: str, attempt_id: str) -> Any:
    """The fence for an attempt's writes: it cannot be closed until this transaction has ended."""
    query = select(*attempts.c[*_INSTANCE_KEY]).where(
        attempts.c.attempt_id == attempt_id, attempts.c.team == team, attempts.c.ended_at.is_(None)
    )
    if row := connection.execute(query.with_for_update(read=True)).first():
        return row
    raise not_running()


def not_running() -> Refusal:
    return Refusal("FAILED_PRECONDITION", "Only a task that is still running may do this.")


def teams_of(connection: Connection, attempt_ids: list[str]) -> dict[str, str]:
    named = one_of(attempts.c.attempt_id, attempt_ids)
    return dict(
        connection.execute(select(attempts.c.attempt_id, attempts.c.team).where(named)).all()
    )


def has_other_teams(connection: Connection, team: str) -> bool:
    return bool(connection.scalar(select(exists().where(teams.c.name != team))))


def _among(column: ColumnElement[Any], values: Sequence[Any]) -> list[ColumnElement[bool]]:
    return [column.in_(list(values))] if values else []


def _replace(connection: Connection, table: Table, key: dict[str, Any], **values: Any) -> None:
    new = insert(table).values(**key, **values)
    changes = {name: new.excluded[name] for name in values}
    connection.execute(new.on_conflict_do_update(table.primary_key, set_=changes))


def put_xcom(connection: Connection, team: str, attempt_id: str, xcom: XCom) -> None:
    key = {**open_attempt(connection, team, attempt_id)._asdict(), "key": xcom.key}
    value, rest = xcom.value, {"is_plain": xcom.is_plain, "written_at": datetime.now(UTC)}
    is_large = len(value) >= LARGE_BYTES
    # A large one cannot replace a row, but an empty one can, and then holds the key for it.
    _replace(connection, xcoms, key, value=b"" if is_large else value, **rest)
    if is_large:
        connection.execute(delete(xcoms).filter_by(**key))
        insert_large(connection, xcoms, {**key, "value": value, **rest})


def find_xcoms(connection: Connection, reach: Reach, wanted: Query.GetXComs) -> Sequence[Any]:
    in_run = runs.c.run_id == wanted.run_id
    if wanted.include_prior_dates:
        own = select(runs.c.sort_date).where(runs.c.dag_id == wanted.dag_id, in_run)
        in_run = runs.c.sort_date <= own.correlate(None).scalar_subquery()
    small = case((func.octet_length(xcoms.c.value) < LARGE_BYTES, xcoms.c.value))
    query = (
        select(*xcoms.primary_key, xcoms.c.is_plain, small.label("value"), runs.c.run_id)
        .join(runs, runs.c.run_key == xcoms.c.run_key)
        .where(within(reach, runs.c.team, runs.c.dag_id), runs.c.dag_id == wanted.dag_id, in_run)
        .where(*_among(xcoms.c.task_id, wanted.task_ids))
        .where(*_among(xcoms.c.map_index, wanted.map_indexes))
        .where(*_among(xcoms.c.key, [wanted.key] if wanted.key else []))
    )
    if wanted.HasField("position"):
        query = query.order_by(*xcoms.primary_key).offset(max(wanted.position, 0)).limit(1)
    else:
        query = query.order_by(runs.c.sort_date, xcoms.c.written_at)
    rows = (_with_value(connection, row) for row in connection.execute(query).all())
    # A large one may have been cleared meanwhile.
    return [row for row in rows if row.value is not None]


def _with_value(connection: Connection, row: Any) -> Any:
    if row.value is not None:
        return row
    query = select(xcoms.c.value).where(*(part == row._mapping[part] for part in xcoms.primary_key))
    return SimpleNamespace(**row._asdict() | {"value": select_large(connection, query)})


def _runs(reach: Reach, wanted: Query.FindRuns) -> Select[*tuple[Any, ...]]:
    query = select(runs).where(
        within(reach, runs.c.team, runs.c.dag_id),
        *_among(runs.c.dag_id, wanted.dag_ids),
        *_among(runs.c.run_id, wanted.run_ids),
        *_among(runs.c.state, wanted.states),
        *_among(runs.c.run_type, wanted.run_types),
        *_among(runs.c.logical_date, [to_datetime(date) for date in wanted.logical_dates]),
    )
    # The bounds are on `sort_date`, whose index also gives the order.
    if earliest := read_datetime(wanted, "earliest"):
        query = query.where(runs.c.sort_date >= earliest, runs.c.logical_date.is_not(None))
    if latest := read_datetime(wanted, "latest"):
        query = query.where(runs.c.sort_date <= latest, runs.c.logical_date.is_not(None))
    most = wanted.limit if 0 < wanted.limit < _MOST_RUNS else _MOST_RUNS
    return query.order_by(runs.c.sort_date.desc(), runs.c.run_key.desc()).limit(most)


def find_runs(connection: Connection, reach: Reach, wanted: Query.FindRuns) -> Sequence[Any]:
    return connection.execute(_runs(reach, wanted)).all()


def find_instances(
    connection: Connection, reach: Reach, wanted: Query.FindTaskInstances
) -> Sequence[Any]:
    found = _runs(reach, wanted.runs).subquery()
    query = (
        select(task_instances, *found.c["dag_id", "run_id", "logical_date", "run_after"])
        .join(found, found.c.run_key == task_instances.c.run_key)
        .where(*_among(task_instances.c.task_id, wanted.task_ids))
    )
    order = (found.c.sort_date.desc(), *task_instances.primary_key)
    return connection.execute(query.order_by(*order)).all()


def _is_asset(table: Table, asset: AssetRef) -> ColumnElement[bool]:
    if asset.is_alias:
        return cast(table.c.aliases_json, JSONB).contains([asset.name])
    return table.c.uri == asset.uri if asset.uri else table.c.name == asset.name


def find_asset_events(
    connection: Connection, team: str, attempt_id: str, wanted: Query.FindAssetEvents
) -> Sequence[Any]:
    if wanted.of_own_run:
        consumed = (
            select(asset_updates.c.event_id)
            .where(asset_updates.c.dag_id == runs.c.dag_id, asset_updates.c.run_id == runs.c.run_id)
            .where(runs.c.run_key == attempts.c.run_key, attempts.c.attempt_id == attempt_id)
        )
        which: ColumnElement[bool] = asset_events.c.event_id.in_(consumed)
    else:
        which = _is_asset(asset_events, wanted.asset)
    query = select(asset_events).where(asset_events.c.team == team, which)
    return connection.execute(query.order_by(asset_events.c.event_id)).all()


def find_assets(connection: Connection, team: str, wanted: AssetRef) -> Sequence[Any]:
    table = asset_events if wanted.is_alias else assets
    query = select(*table.c["name", "uri", "asset_group", "asset_extra"]).distinct()
    return connection.execute(query.where(table.c.team == team, _is_asset(table, wanted))).all()


def _state_owner(
    connection: Connection, team: str, attempt_id: str, state: Query.State
) -> tuple[Table, dict[str, Any]]:
    attempt = open_attempt(connection, team, attempt_id)
    if state.asset_name:
        return asset_state, {"team": team, "name": state.asset_name}
    return task_state, attempt._asdict()


def get_state(connection: Connection, team: str, attempt_id: str, state: Query.State) -> Any:
    table, owner = _state_owner(connection, team, attempt_id, state)
    return connection.scalar(select(table.c.value).filter_by(**owner, key=state.key))


def put_state(connection: Connection, team: str, attempt_id: str, state: Query.State) -> None:
    table, owner = _state_owner(connection, team, attempt_id, state)
    if state.HasField("value"):
        _replace(connection, table, {**owner, "key": state.key}, value=state.value)
    else:
        only = _among(table.c.key, [state.key] if state.key else [])
        connection.execute(delete(table).filter_by(**owner).where(*only))
