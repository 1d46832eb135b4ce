"""The leader's writes: one prepared statement for each kind of change, for any number of rows.

Each takes one array per column and joins them with `unnest`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from functools import partial
from operator import attrgetter, call
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    ClauseElement,
    Connection,
    CursorResult,
    Double,
    LargeBinary,
    Table,
    TableValuedAlias,
    delete,
    func,
    literal_column,
    select,
    update,
)
from sqlalchemy.dialects import postgresql

from tradewind_services.engine import records
from tradewind_services.engine.effects import Effects
from tradewind_services.store import tables

_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]
_Build = Callable[[Table, TableValuedAlias], ClauseElement]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\0": "\ufffd"})


def _text(value: str) -> str:
    # Postgres text cannot hold NUL, and one user's stray byte must not fail everyone's commit.
    return f'"{value.translate(_ESCAPES)}"'


def _one_by_one(write: Callable[[Any], str], values: Sequence[object]) -> str:
    return "{" + ",".join(["NULL" if value is None else write(value) for value in values]) + "}"


def _at_once(values: Sequence[object]) -> str:
    """Between its brackets, JSON is an array literal too, until it escapes something."""
    inside = orjson.dumps(values, default=datetime.isoformat)[1:-1].decode()
    return _one_by_one(_text, values) if "\\" in inside else f"{{{inside}}}"


def _formatter(kind: object) -> Callable[[Sequence[object]], str]:
    """How a column is written as an array literal. Postgres reads those far faster than ARRAY[]."""
    match kind:
        case LargeBinary():
            return partial(_one_by_one, lambda value: f'"\\\\x{value.hex()}"')
        case Double():
            return partial(_one_by_one, str)
    return _at_once


class Statement:
    def __init__(self, name: str, table: Table, columns: Sequence[str], build: _Build) -> None:
        kinds = [table.c[column].type for column in columns]
        arrays: list[Any] = [
            literal_column(f"${number}::{kind.compile(_DIALECT).split(' COLLATE')[0]}[]")
            for number, kind in enumerate(kinds, 1)
        ]
        given = func.unnest(*arrays).table_valued(*columns).render_derived("given")
        self._text = str(build(table, given).compile(dialect=_DIALECT))
        self.prepare = f"PREPARE {name} AS {self._text}"
        self.execute = f"EXECUTE {name}({', '.join(['%s'] * len(columns))})"
        # With one name, `attrgetter` gives no tuple.
        self._read = attrgetter(*columns) if columns[1:] else lambda row: [getattr(row, columns[0])]
        self._formatters = [_formatter(kind) for kind in kinds]
        STATEMENTS.append(self)

    def arrays(self, rows: Sequence[object]) -> list[str]:
        columns = zip(*map(self._read, rows), strict=True)
        return list(map(call, self._formatters, columns))

    def run(self, connection: Connection, rows: Sequence[object]) -> CursorResult[Any]:
        """Unprepared, for a connection other than the leader's."""
        return connection.exec_driver_sql(
            re.sub(r"\$\d+", "%s", self._text), tuple(self.arrays(rows))
        )


STATEMENTS: list[Statement] = []


def _insert(table: Table, given: TableValuedAlias) -> postgresql.Insert:
    return postgresql.insert(table).from_select(given.c.keys(), select(given))


def _insert_or_replace(table: Table, given: TableValuedAlias) -> ClauseElement:
    new = _insert(table, given)
    others = {c.name: new.excluded[c.name] for c in given.c if not table.c[c.name].primary_key}
    return new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)


def _insert_if_new(table: Table, given: TableValuedAlias) -> ClauseElement:
    return _insert(table, given).on_conflict_do_nothing()


def _insert_run_if_new(table: Table, given: TableValuedAlias) -> ClauseElement:
    created = table.c["run_key", "dag_id", "run_id", "logical_date", "request_id"]
    return _insert(table, given).on_conflict_do_nothing().returning(*created)


def _insert_source_if_changed(table: Table, given: TableValuedAlias) -> ClauseElement:
    of_dag = select(table.c.digest).where(table.c.dag_id == given.c.dag_id)
    latest = of_dag.order_by(table.c.number.desc()).limit(literal_column("1")).scalar_subquery()
    changed = select(given).where(given.c.digest.is_distinct_from(latest))
    return postgresql.insert(table).from_select(given.c.keys(), changed)


def _update(table: Table, given: TableValuedAlias) -> ClauseElement:
    key, *others = given.c
    return update(table).where(table.c[key.name] == key).values({c.name: c for c in others})


def _delete(table: Table, given: TableValuedAlias) -> ClauseElement:
    return delete(table).where(*(table.c[column.name] == column for column in given.c))


def _columns(record: Any) -> list[str]:
    return [field.name for field in fields(record)]


def _put(table: Table, record: type) -> Statement:
    return Statement(f"put_{table.name}", table, _columns(record), _insert_or_replace)


def _change(table: Table, columns: str) -> Statement:
    """The first column is the key."""
    return Statement(f"update_{table.name}", table, columns.split(), _update)


def _drop(table: Table, columns: Sequence[str]) -> Statement:
    return Statement(f"drop_{table.name}", table, columns, _delete)


class _Bundle(NamedTuple):
    bundle: str


class _File(NamedTuple):
    bundle: str
    file: str


class _Executor(NamedTuple):
    executor_id: str


class _Launch(NamedTuple):
    attempt_id: str


class _Pool(NamedTuple):
    team: str
    name: str


_INSTANCE_KEY = tables.task_instances.primary_key.c.keys()
_RUN_PROGRESS = (
    "run_key state dag_version started_at ended_at reason alerted_until marked_as"
    " commit snapshot file"
)
_BACKFILL_PROGRESS = "backfill_id state position succeeded failed passed_over ended_at"
_OF_DAG = (
    tables.dags,
    tables.dag_versions,
    tables.dag_sources,
    tables.backfills,
    tables.asset_updates,
)

CREATE_RUNS = Statement(
    "create_runs",
    tables.runs,
    [column for column in _columns(records.RunRecord) if column != "run_key"],
    _insert_run_if_new,
)
ADD_INSTANCES = Statement(
    "add_instances", tables.task_instances, _columns(records.InstanceRecord), _insert_if_new
)
_ADD_SOURCES = Statement(
    "add_sources", tables.dag_sources, _columns(records.DagSourceRecord), _insert_source_if_changed
)
ADD_XCOMS = Statement("add_xcoms", tables.xcoms, _columns(records.XComRecord), _insert_if_new)

# In the order in which they run, each with the rows that it takes from the engine's effects.
_WRITES: list[tuple[Statement, Callable[[Effects], Any]]] = [
    *((_drop(table, ["dag_id"]), lambda e: e.deleted_dags) for table in _OF_DAG),
    (_drop(tables.bundle_states, _Bundle._fields), lambda e: map(_Bundle, e.bundles)),
    (_put(tables.bundle_states, records.BundleRecord), lambda e: filter(None, e.bundles.values())),
    (_drop(tables.import_errors, _File._fields), lambda e: map(_File._make, e.import_errors)),
    (
        _put(tables.import_errors, records.ImportErrorRecord),
        lambda e: [error for errors in e.import_errors.values() for error in errors],
    ),
    (_put(tables.dag_versions, records.DagVersionRecord), lambda e: e.dag_versions.values()),
    (_ADD_SOURCES, lambda e: e.dag_sources.values()),
    (_put(tables.dags, records.DagRecord), lambda e: e.dags),
    (_drop(tables.pools, _Pool._fields), lambda e: map(_Pool._make, e.pools)),
    (_put(tables.pools, records.PoolRecord), lambda e: filter(None, e.pools.values())),
    (_drop(tables.executors, _Executor._fields), lambda e: map(_Executor, e.executors)),
    (_put(tables.executors, records.ExecutorRecord), lambda e: filter(None, e.executors.values())),
    (_put(tables.backfills, records.BackfillRecord), lambda e: e.new_backfills),
    (_change(tables.backfills, _BACKFILL_PROGRESS), lambda e: e.backfills),
    (_put(tables.runs, records.RunRecord), lambda e: e.reopened_runs),
    (_change(tables.runs, _RUN_PROGRESS), lambda e: e.runs),
    (_put(tables.receipts, records.ReceiptRecord), lambda e: e.receipts),
    (_drop(tables.task_instances, _INSTANCE_KEY), lambda e: e.deleted_instances),
    (_put(tables.task_instances, records.InstanceRecord), lambda e: e.instances),
    # Attempts before XComs: the API locks the two in that order as well.
    (_put(tables.attempts, records.AttemptRecord), lambda e: e.attempts),
    (_drop(tables.launches, _Launch._fields), lambda e: map(_Launch, e.launches)),
    (_put(tables.launches, records.LaunchRecord), lambda e: filter(None, e.launches.values())),
    (_put(tables.xcoms, records.XComRecord), lambda e: e.xcoms),
    (_drop(tables.xcoms, _INSTANCE_KEY), lambda e: e.xcoms_cleared),
    (_drop(tables.task_state, _INSTANCE_KEY), lambda e: e.task_state_cleared),
    (_put(tables.assets, records.AssetRecord), lambda e: e.assets.values()),
    (
        Statement("add_assets", tables.assets, _columns(records.AssetRecord), _insert_if_new),
        lambda e: e.awaited_assets,
    ),
    (_put(tables.asset_events, records.AssetEventRecord), lambda e: e.asset_events),
    (_put(tables.asset_updates, records.AssetUpdateRecord), lambda e: e.asset_updates),
    # Last, because only the last statement's result comes back.
    (CREATE_RUNS, lambda e: e.new_runs),
]


def writes(effects: Effects) -> Iterator[tuple[Statement, list[object]]]:
    """Each statement that has rows to write, with those rows."""
    for statement, take in _WRITES:
        if (taken := take(effects)) and (rows := list(taken)):
            yield statement, rows
