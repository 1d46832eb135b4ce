"""What the public API reads. Every query is bound to a team; hidden and missing answer alike."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, and_, bindparam, func, or_, select

from tradewind.reasons import Reason
from tradewind.v1 import run_service_pb2 as pb
from tradewind.v1.dag_service_pb2 import ListDagsRequest, ListImportErrorsRequest
from tradewind.v1.pool_service_pb2 import ListPoolsRequest
from tradewind_services.common.permissions import Reach
from tradewind_services.common.rules import missing
from tradewind_services.engine.labels import label
from tradewind_services.refusal import Refusal
from tradewind_services.store import snapshots
from tradewind_services.store.filters import Conditions, among, containing, equal, if_given
from tradewind_services.store.overview import IS_FAILING, IS_RUNNING
from tradewind_services.store.paging import Order, Page, Query, chosen_order, read_page
from tradewind_services.store.recall import CURRENT_VERSION
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import (
    attempts,
    dag_versions,
    dags,
    import_errors,
    or_last,
    pools,
    runs,
    task_instances,
)

_MOST_LABELS = 100
_LONGEST_SEARCH = 300
_DAG_ORDERS: dict[str, Order] = {
    "dag_id": [dags.c.dag_id],
    "next_run_after": [or_last(dags.c.next_run_after).label("due_order"), dags.c.dag_id],
}
_OUTLINES, _SPECS = (
    select(dags, dag_versions.c[spec].label("spec")).join(dag_versions, CURRENT_VERSION)
    for spec in ("outline", "spec")
)
_OUTLINE, _SPEC = (each.where(dags.c.dag_id == bindparam("id")) for each in (_OUTLINES, _SPECS))
_RUNS = select(runs)


def find_dag(
    connection: Connection, team: str, dag_id: str, *, with_tasks: bool, even_if_gone: bool = False
) -> Any:
    row = connection.execute(_SPEC if with_tasks else _OUTLINE, {"id": dag_id}).first()
    if row and row.team == team and (row.active or even_if_gone):
        return row
    raise missing("DAG", dag_id)


def page_of_dags(connection: Connection, reach: Reach, request: ListDagsRequest) -> Page:
    order, descending = chosen_order(request.order_by, _DAG_ORDERS, "dag_id")
    query = _OUTLINES.add_columns(*order[:-1]).where(
        within(reach, dags.c.team, dags.c.dag_id),
        *([] if request.include_inactive else [dags.c.active]),
        *containing(dags.c.dag_id, request.dag_id_contains),
        *if_given(dags.c.paused, request, "paused"),
        *if_given(dags.c.stale, request, "stale"),
        *among(dags.c.bundle, request.bundles),
        *_labelled("tag", request.tags, and_ if request.all_tags else or_),
        *_labelled("owner", request.owners, or_),
        *_matching(request.search),
        *([IS_FAILING] if request.failing else []),
        *([IS_RUNNING] if request.running else []),
    )
    return read_page(connection, query, order, request, descending=descending)


def _matching(search: str) -> Conditions:
    if len(search) > _LONGEST_SEARCH:
        message = f"A search takes at most {_LONGEST_SEARCH} characters."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE, field="search")
    return [
        or_(*containing(dags.c.dag_id, word), dag_versions.c.labels.op("~*")(_in_a_label(word)))
        for word in set(search.split())
    ]


def _in_a_label(word: str) -> str:
    """A pattern. Labels are JSON, in which a letter beyond ASCII is an escape that has no case."""

    def spellings(letter: str) -> str:
        cases = {letter} if letter.isascii() else {letter, letter.lower(), letter.upper()}
        return "|".join(re.escape(json.dumps(each)[1:-1]) for each in sorted(cases))

    start = r'\["(?:tag|name)", "(?:[^"\\]|\\[^u]|\\u....)*'
    return start + "".join(f"(?:{spellings(letter)})" for letter in word)


def _labelled(kind: str, words: Sequence[str], join: Any) -> Conditions:
    if len(words) > _MOST_LABELS:
        message = f"A filter takes at most {_MOST_LABELS} {kind}s."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE, field=f"{kind}s")
    has = [func.strpos(dag_versions.c.labels, label(kind, word)) > 0 for word in words]
    return [join(*has)] if has else []


def dags_in_file(connection: Connection, team: str, dag: Any) -> list[str]:
    query = select(dags.c.dag_id).filter_by(team=team, bundle=dag.bundle, file=dag.file)
    # One that the file no longer defines is still in its older snapshots.
    return list(connection.scalars(query.where(dags.c.active | (dags.c.snapshot == dag.snapshot))))


def source_of(connection: Connection, team: str, dag: Any) -> bytes:
    for file in snapshots.get_snapshot(connection, team, dag.snapshot).files:
        if file.path == dag.file:
            return snapshots.get_blobs(connection, team, [file.digest], 0)[0]
    raise Refusal("NOT_FOUND", f"The source of {dag.dag_id} is not stored as a file of its own.")


def page_of_import_errors(
    connection: Connection, reach: Reach, request: ListImportErrorsRequest
) -> Page:
    columns = import_errors.c
    query = select(import_errors).where(
        within(reach, columns.team),
        *among(columns.bundle, request.bundles),
        *containing(columns.file, request.file_contains),
        *equal(columns.number, request.number),
    )
    return read_page(connection, query, list(import_errors.primary_key), request)


def page_of_pools(connection: Connection, team: str, request: ListPoolsRequest) -> Page:
    order, descending = chosen_order(request.order_by, {"name": [pools.c.name]}, "name")
    named = containing(pools.c.name, request.name_contains)
    query = select(pools).where(pools.c.team == team, *named)
    return read_page(connection, query, order, request, descending=descending)


def pool_named(connection: Connection, team: str, name: str) -> Any:
    return connection.execute(select(pools).filter_by(team=team, name=name)).first()


def find_run(connection: Connection, team: str, dag_id: str, run_id: str, of: Query = _RUNS) -> Any:
    query = of.where(runs.c.team == team, runs.c.dag_id == dag_id, runs.c.run_id == run_id)
    if row := connection.execute(query).first():
        return row
    message = f"DAG {dag_id!r} has no run {run_id!r}."
    raise Refusal("NOT_FOUND", message, reason=Reason.RUN_NOT_FOUND)


def is_defined(connection: Connection, team: str, dag_id: str) -> bool:
    """False for a DAG whose file is gone, which still has its history. Refuses an unknown one."""
    known = select(dags.c.active).where(dags.c.team == team, dags.c.dag_id == dag_id)
    if (active := connection.scalar(known)) is None:
        raise missing("DAG", dag_id)
    return bool(active)


def page_of_attempts(connection: Connection, team: str, request: pb.ListAttemptsRequest) -> Page:
    run = find_run(connection, team, request.dag_id, request.run_id)
    query = select(attempts).where(
        attempts.c.run_key == run.run_key,
        *equal(attempts.c.task_id, request.task_id),
        *if_given(attempts.c.map_index, request, "map_index"),
        *equal(attempts.c.try_number, request.try_number),
        *([attempts.c.callback.is_not(None)] if request.only_callbacks else []),
    )
    return read_page(connection, query, [attempts.c.attempt_id], request)


def find_attempt(connection: Connection, run_key: int, attempt_id: str) -> Any:
    query = select(attempts).where(
        attempts.c.run_key == run_key, attempts.c.attempt_id == attempt_id
    )
    if row := connection.execute(query).first():
        return row
    raise Refusal("NOT_FOUND", f"The run has no attempt {attempt_id!r}.")


def instances_of_task(
    connection: Connection, run_key: int, task_id: str, map_index: int | None
) -> list[Any]:
    """Latest iteration first. With no index, only the first few, to say which there are."""
    columns = task_instances.c
    query = select(task_instances).where(columns.run_key == run_key, columns.task_id == task_id)
    query = query.limit(2) if map_index is None else query.where(columns.map_index == map_index)
    return list(connection.execute(query.order_by(columns.iteration.desc())))


def attempts_of_try(connection: Connection, instance: Any, try_number: int) -> list[Any]:
    same = [
        attempts.c[column.name] == getattr(instance, column.name)
        for column in task_instances.primary_key
    ]
    query = select(attempts).where(*same, attempts.c.try_number == try_number)
    query = query.where(attempts.c.callback.is_(None)).order_by(attempts.c.attempt_id)
    return list(connection.execute(query))
