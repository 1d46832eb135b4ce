"""The leader's writes: one prepared statement for each kind of change, for any number of rows.

Each takes one array per column and joins them with `unnest`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from functools import partial
from itertools import chain, compress
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    ClauseElement,
    Connection,
    CursorResult,
    Subquery,
    Table,
    delete,
    func,
    label,
    literal_column,
    select,
    update,
)
from sqlalchemy.dialects import postgresql

from tradewind_services.engine import records
from tradewind_services.engine.effects import Effects
from tradewind_services.store import tables

_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]
_Build = Callable[[Table, Subquery], ClauseElement]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\0": "\ufffd"})


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case str():
            # Postgres text cannot hold NUL, and one user's stray byte must not fail the commit.
            return f'"{value.translate(_ESCAPES)}"'
        case bytes():
            return f'"\\\\x{value.hex()}"'
        case datetime():
            return datetime.isoformat(value)
    return str(value)


def _as_json(value: object) -> str:
    """For what orjson does not know. Bytes get an escape, which sends them the slow way."""
    return datetime.isoformat(value) if isinstance(value, datetime) else "\\"


def _array_literals(columns: Sequence[Sequence[object]]) -> list[str]:
    """Postgres reads these far faster than ARRAY[].

    Between its brackets a JSON list is one too, unless it escapes something or holds `],[`.
    """
    lists = orjson.dumps(columns, default=_as_json)[2:-2].decode().split("],[")
    is_split_right = len(lists) == len(columns)
    return [
        f"{{{lists[n]}}}"
        if is_split_right and "\\" not in lists[n]
        else f"{{{','.join(map(_literal, column))}}}"
        for n, column in enumerate(columns)
    ]


class Statement:
    def __init__(self, name: str, table: Table, columns: Sequence[str], build: _Build) -> None:
        kinds = [table.c[column].type for column in columns]
        arrays: list[Any] = [
            literal_column(f"${number}::{kind.compile(_DIALECT).split(' COLLATE')[0]}[]")
            for number, kind in enumerate(kinds, 1)
        ]
        # In the select list, since each `unnest` in FROM would first fill a store of its own.
        given = select(*map(label, columns, map(func.unnest, arrays))).subquery("given")
        self._text = str(build(table, given).compile(dialect=_DIALECT))
        self.prepare = f"PREPARE {name} AS {self._text}"
        self.execute = f"EXECUTE {name}({', '.join(['%s'] * len(columns))})"
        # With one name, `attrgetter` gives no tuple.
        self._read = attrgetter(*columns) if columns[1:] else lambda row: [getattr(row, columns[0])]
        STATEMENTS.append(self)

    def arrays(self, rows: Sequence[object]) -> list[str]:
        return _array_literals(list(zip(*map(self._read, rows), strict=True)))

    def run(self, connection: Connection, rows: Sequence[object]) -> CursorResult[Any]:
        """Unprepared, for a connection other than the leader's."""
        return connection.exec_driver_sql(
            re.sub(r"\$\d+", "%s", self._text), tuple(self.arrays(rows))
        )


STATEMENTS: list[Statement] = []


def _insert(table: Table, given: Subquery) -> postgresql.Insert:
    return postgresql.insert(table).from_select(given.c.keys(), select(given))


def _insert_or_replace(table: Table, given: Subquery) -> ClauseElement:
    new = _insert(table, given)
    others = {c.name: new.excluded[c.name] for c in given.c if not table.c[c.name].primary_key}
    return new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)


def _insert_if_new(table: Table, given: Subquery) -> ClauseElement:
    return _insert(table, given).on_conflict_do_nothing()


def _insert_run_if_new(table: Table, given: Subquery) -> ClauseElement:
    created = table.c["run_key", "dag_id", "run_id", "logical_date", "request_id"]
    return _insert(table, given).on_conflict_do_nothing().returning(*created)


def _insert_source_if_changed(table: Table, given: Subquery) -> ClauseElement:
    of_dag = select(table.c.digest).where(table.c.dag_id == given.c.dag_id)
    latest = of_dag.order_by(table.c.number.desc()).limit(literal_column("1")).scalar_subquery()
    changed = select(given).where(given.c.digest.is_distinct_from(latest))
    return postgresql.insert(table).from_select(given.c.keys(), changed)


def _update(table: Table, given: Subquery) -> ClauseElement:
    key, *others = given.c
    return update(table).where(table.c[key.name] == key).values({c.name: c for c in others})


def _delete(table: Table, given: Subquery) -> ClauseElement:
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

_ADD_ASSETS = Statement("add_assets", tables.assets, _columns(records.AssetRecord), _insert_if_new)


def _kept(rows: dict[Any, Any]) -> Iterable[object]:
    return filter(None, rows.values())


def _joined(lists: dict[Any, list[Any]]) -> Iterable[object]:
    return chain.from_iterable(lists.values())


# In the order in which they run, each with the field of the effects that gives its rows, and how.
_WRITES: list[tuple[Statement, str, Callable[[Any], Iterable[object]]]] = [
    *((_drop(table, ["dag_id"]), "deleted_dags", iter) for table in _OF_DAG),
    (_drop(tables.bundle_states, _Bundle._fields), "bundles", partial(map, _Bundle)),
    (_put(tables.bundle_states, records.BundleRecord), "bundles", _kept),
    (_drop(tables.import_errors, _File._fields), "import_errors", partial(map, _File._make)),
    (_put(tables.import_errors, records.ImportErrorRecord), "import_errors", _joined),
    (_put(tables.dag_versions, records.DagVersionRecord), "dag_versions", _kept),
    (_ADD_SOURCES, "dag_sources", _kept),
    (_put(tables.dags, records.DagRecord), "dags", iter),
    (_drop(tables.pools, _Pool._fields), "pools", partial(map, _Pool._make)),
    (_put(tables.pools, records.PoolRecord), "pools", _kept),
    (_drop(tables.executors, _Executor._fields), "executors", partial(map, _Executor)),
    (_put(tables.executors, records.ExecutorRecord), "executors", _kept),
    (_put(tables.backfills, records.BackfillRecord), "new_backfills", iter),
    (_change(tables.backfills, _BACKFILL_PROGRESS), "backfills", iter),
    (_put(tables.runs, records.RunRecord), "reopened_runs", iter),
    (_change(tables.runs, _RUN_PROGRESS), "runs", iter),
    (_put(tables.receipts, records.ReceiptRecord), "receipts", iter),
    (_drop(tables.task_instances, _INSTANCE_KEY), "deleted_instances", iter),
    (_put(tables.task_instances, records.InstanceRecord), "instances", iter),
    # Attempts before XComs: the API locks the two in that order as well.
    (_put(tables.attempts, records.AttemptRecord), "attempts", iter),
    (_drop(tables.launches, _Launch._fields), "launches", partial(map, _Launch)),
    (_put(tables.launches, records.LaunchRecord), "launches", _kept),
    (_put(tables.xcoms, records.XComRecord), "xcoms", iter),
    (_drop(tables.xcoms, _INSTANCE_KEY), "xcoms_cleared", iter),
    (_drop(tables.task_state, _INSTANCE_KEY), "task_state_cleared", iter),
    (_put(tables.assets, records.AssetRecord), "assets", _kept),
    (_ADD_ASSETS, "awaited_assets", iter),
    (_put(tables.asset_events, records.AssetEventRecord), "asset_events", iter),
    (_put(tables.asset_updates, records.AssetUpdateRecord), "asset_updates", iter),
    # Last, because only the last statement's result comes back.
    (CREATE_RUNS, "new_runs", iter),
]
_sources = attrgetter(*(field for _, field, _ in _WRITES))


def writes(effects: Effects) -> Iterator[tuple[Statement, list[object]]]:
    """Each statement that has rows to write, with those rows."""
    for statement, field, take in compress(_WRITES, _sources(effects)):
        if rows := list(take(getattr(effects, field))):
            yield statement, rows
