"""Lists of runs and task instances, at a cost that does not grow with their number."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    exists,
    false,
    or_,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import insert

from tradewind.limits import MAX_NOTE_LENGTH
from tradewind.reasons import Reason
from tradewind.states import DagRunState, TaskInstanceState
from tradewind.v1 import run_service_pb2 as pb
from tradewind.v1.resources_pb2 import TimeRange
from tradewind.v1.xcom_service_pb2 import GetXComRequest, ListXComsRequest
from tradewind.wire import RUN_STATE_FROM_PB, TASK_STATE_FROM_PB
from tradewind_services.common.permissions import Reach
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads
from tradewind_services.store.filters import (
    Conditions,
    among,
    between,
    containing,
    equal,
    if_given,
    one_of,
)
from tradewind_services.store.paging import (
    Order,
    Page,
    Query,
    are_few,
    chosen_order,
    if_few,
    plain_rows,
    read_page,
)
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import (
    ACROSS_DAGS,
    BY_CREATION,
    attempts,
    dags,
    notes,
    or_last,
    runs,
    task_instances,
    xcoms,
)

State = TypeVar("State")

_INSTANCE_KEY = list(task_instances.primary_key)
# A run's own note has this for a task.
OF_THE_RUN = ("", 0, -1)


def _of_instance(table: Any) -> ColumnElement[bool]:
    return and_(*(table.c[column.name] == column for column in _INSTANCE_KEY))


_RUN_NOTE = select(notes.c.note).where(notes.c.run_key == runs.c.run_key, notes.c.task_id == "")
_NOT_SHOWN = ("request_id", "alerted_until", "marked_as", "snapshot", "file")
_RUNS = select(
    *(each for each in runs.c if each.name not in _NOT_SHOWN),
    _RUN_NOTE.scalar_subquery().label("note"),
)
_STARTED, _ENDED = or_last(runs.c.started_at), or_last(runs.c.ended_at)
_RUN_TIMES = {
    "logical_date": runs.c.sort_date,
    "run_after": runs.c.run_after,
    "started_at": _STARTED,
    "ended_at": _ENDED,
}
_RUN_KEYS = select(runs.c.run_key)
_ORDERS: dict[str, Order] = {
    "logical_date": [runs.c.sort_date, runs.c.run_key],
    "creation": [runs.c.run_key],
    "ended_at": [_ENDED.label("end_order"), runs.c.run_key],
}
_ORDERS_IN_A_DAG: dict[str, Order] = {
    **_ORDERS,
    "started_at": [_STARTED.label("start_order"), runs.c.run_key],
    "run_after": [runs.c.run_after, runs.c.run_key],
    "queued_at": [runs.c.queued_at, runs.c.run_key],
}

_INSTANCES = select(
    *(each for each in task_instances.c if each.name not in ("deferral", "skipped_task_ids")),
    *runs.c["dag_id", "run_id", "logical_date", "run_after", "sort_date"],
    runs.c.run_key.label("run_order"),
    select(notes.c.note).where(_of_instance(notes)).scalar_subquery().label("note"),
).select_from(runs.join(task_instances, task_instances.c.run_key == runs.c.run_key))
_RETURN_VALUE = select(xcoms.c.value).where(
    _of_instance(xcoms), xcoms.c.key == "return_value", xcoms.c.is_plain
)
_INSTANCE_ORDER = [runs.c.sort_date, runs.c.run_key.label("run_order"), *_INSTANCE_KEY[1:]]
_EXISTS = exists()
# In these states an instance has an attempt that has not ended, and those do have an index.
_UNDER_WAY = {TaskInstanceState.QUEUED, TaskInstanceState.RUNNING}
_WITH_AN_OPEN_ATTEMPT = select(*(attempts.c[each.name] for each in _INSTANCE_KEY)).where(
    attempts.c.ended_at.is_(None)
)
_BRIEF_ATTEMPTS = select(*(each for each in attempts.c if each.name != "rendered_fields_json"))


def _states(numbers: Sequence[Any], known: Mapping[Any, State]) -> set[State]:
    if unknown := set(numbers) - known.keys():
        raise Refusal("INVALID_ARGUMENT", f"{min(unknown)} is not a state.", field="states")
    return {known[number] for number in numbers}


def _in_range(column: Any, span: TimeRange, indexed_as: Any) -> Conditions:
    """`indexed_as` is the column with something in place of null."""
    bounds = between(indexed_as, span)
    return [*bounds, column.is_not(None)] if bounds else []


def _of_runs(reach: Reach, request: pb.ListRunsRequest | pb.ListTaskInstancesRequest) -> Conditions:
    if request.dag_id:
        # Checked once on the DAG's row, so that the runs can be counted from an index alone.
        is_shown = _EXISTS.where(
            dags.c.dag_id == request.dag_id, within(reach, dags.c.team, dags.c.dag_id)
        )
        shown: Conditions = [is_shown, runs.c.dag_id == request.dag_id]
    else:
        shown = [within(reach, runs.c.team, runs.c.dag_id), and_(ACROSS_DAGS)]
    return [*shown, *among(runs.c.dag_id, request.dag_ids)]


def _read(
    connection: Connection,
    query: Query,
    order: Order,
    request: pb.ListRunsRequest | pb.ListTaskInstancesRequest,
    descending: bool,
    sieve: Conditions,
) -> Page:
    # Rows are stored in order of time, so those of one DAG lie among all the others'.
    apart = bool(request.dag_id or request.dag_ids)
    return read_page(
        connection, query, order, request, descending=descending, sieve=sieve, is_scattered=apart
    )


def find_run(connection: Connection, team: str, dag_id: str, run_id: str) -> Any:
    """With its note."""
    return reads.find_run(connection, team, dag_id, run_id, _RUNS)


def page_of_runs(connection: Connection, reach: Reach, request: pb.ListRunsRequest) -> Page:
    orders = _ORDERS_IN_A_DAG if request.dag_id else _ORDERS
    order, descending = chosen_order(request.order_by, orders, "logical_date desc")
    indexed = _of_runs(reach, request)
    sieve = [
        *among(runs.c.run_type, request.run_types),
        *containing(runs.c.run_id, request.run_id_contains),
        *equal(runs.c.backfill_id, request.backfill_id),
    ]
    in_scope = _RUN_KEYS.where(*indexed)
    for name, indexed_as in _RUN_TIMES.items():
        if in_range := _in_range(runs.c[name], getattr(request, name), indexed_as):
            if name not in orders:
                sieve += in_range
            elif orders[name] is order:
                indexed += in_range
            else:
                candidates = in_scope.where(*in_range).order_by(indexed_as)
                few = if_few(connection, runs.c.run_key, candidates)
                (indexed if few else sieve).extend(few or in_range)
    if order is orders["creation"]:
        indexed.append(and_(BY_CREATION))
    states = _states(request.states, RUN_STATE_FROM_PB)
    in_states = among(runs.c.state, sorted(states))
    if states and states <= {DagRunState.QUEUED, DagRunState.RUNNING}:
        indexed += [*in_states, runs.c.ended_at.is_(None)]
    elif states == {DagRunState.FAILED} and order is orders["logical_date"]:
        indexed += in_states
    elif states == {DagRunState.FAILED}:
        candidates = in_scope.where(*in_states).order_by(runs.c.sort_date)
        few = if_few(connection, runs.c.run_key, candidates)
        (indexed if few else sieve).extend(few or in_states)
    else:
        sieve += in_states
    query = _RUNS.add_columns(*(each for each in order if each.name not in runs.c)).where(*indexed)
    return _read(connection, query, order, request, descending, sieve)


def page_of_instances(
    connection: Connection, reach: Reach, request: pb.ListTaskInstancesRequest
) -> tuple[Page, dict[str, Any]]:
    """With their latest attempts, by id.

    They are found through their runs: an index on their own states or times would tax every task.
    """
    orders = {"logical_date": _INSTANCE_ORDER}
    order, descending = chosen_order(request.order_by, orders, "logical_date")
    columns, indexed = task_instances.c, _of_runs(reach, request)
    indexed += _in_range(runs.c.logical_date, request.logical_date, runs.c.sort_date)
    sieve = [
        *between(runs.c.run_after, request.run_after),
        *among(columns.task_id, request.task_ids),
        *among(columns.map_index, request.map_indexes),
        *between(columns.started_at, request.started_at),
        *between(columns.ended_at, request.ended_at),
    ]
    if states := _states(request.states, TASK_STATE_FROM_PB):
        stateless = [columns.state.is_(None)] * (None in states)
        sieve.append(or_(*stateless, *among(columns.state, sorted(filter(None, states)))))
    named = among(runs.c.run_id, request.run_ids)
    if named and request.dag_id:
        # So that the search begins and ends at them.
        dates = connection.scalars(select(runs.c.sort_date).where(*indexed, *named)).all()
        indexed += [*named, runs.c.sort_date.between(min(dates), max(dates)) if dates else false()]
    else:
        sieve += named
    if request.run_id:
        if not request.dag_id:
            raise Refusal("INVALID_ARGUMENT", "A run_id needs its dag_id.", field="run_id")
        run = reads.find_run(connection, reach.only_team, request.dag_id, request.run_id)
        # A run does not grow with history, and its own index gives the order.
        indexed, sieve = [*indexed, *sieve, columns.run_key == run.run_key], []
        order = _INSTANCE_KEY[1:]
    elif states and states <= _UNDER_WAY and are_few(connection, _WITH_AN_OPEN_ATTEMPT):
        indexed, sieve = [*indexed, *sieve, tuple_(*_INSTANCE_KEY).in_(_WITH_AN_OPEN_ATTEMPT)], []
    query = _INSTANCES.where(*indexed)
    if request.include_return_values:
        query = query.add_columns(_RETURN_VALUE.scalar_subquery().label("value"))
    page = _read(connection, query, order, request, descending, sieve)
    ids = [row.attempt_id for row in page.rows if row.attempt_id]
    wanted = _BRIEF_ATTEMPTS.where(one_of(attempts.c.attempt_id, ids))
    latest = plain_rows(connection, wanted) if ids else ()
    return page, {row.attempt_id: row for row in latest}


def find_instance(
    connection: Connection, team: str, named: pb.GetTaskInstanceRequest | GetXComRequest
) -> Any:
    run = reads.find_run(connection, team, named.dag_id, named.run_id)
    columns, index = task_instances.c, named.map_index if named.HasField("map_index") else -1
    query = _INSTANCES.where(
        columns.run_key == run.run_key,
        columns.task_id == named.task_id,
        columns.map_index == index,
        *equal(columns.iteration, named.iteration),
    )
    if row := connection.execute(query.order_by(columns.iteration.desc()).limit(1)).first():
        return row
    at = f" at map index {index}" if index != -1 else " that is not mapped"
    message = f"Run {named.run_id} has no instance of {named.task_id!r}{at}."
    raise Refusal("NOT_FOUND", message, reason=Reason.TASK_NOT_FOUND)


def check_note(note: str) -> None:
    if len(note) > MAX_NOTE_LENGTH or "\0" in note:
        message = f"A note is at most {MAX_NOTE_LENGTH:,} characters, none of them NUL."
        raise Refusal("INVALID_ARGUMENT", message, field="note")


def put_note(
    connection: Connection, key: tuple[int, str, int, int], note: str, *, keep: bool = False
) -> None:
    check_note(note)
    new = insert(notes).values((*key, note))
    kept = notes.c.note if keep else note
    connection.execute(new.on_conflict_do_update(notes.primary_key, set_={"note": kept}))


def page_of_xcoms(connection: Connection, team: str, request: ListXComsRequest) -> tuple[Any, Page]:
    run = reads.find_run(connection, team, request.dag_id, request.run_id)
    wanted = [each for each in xcoms.c if request.include_values or each is not xcoms.c.value]
    query = select(*wanted).where(
        xcoms.c.run_key == run.run_key,
        *equal(xcoms.c.task_id, request.task_id),
        *if_given(xcoms.c.map_index, request, "map_index"),
        *equal(xcoms.c.key, request.key),
    )
    return run, read_page(connection, query, list(xcoms.primary_key)[1:], request)


def find_xcom(connection: Connection, team: str, request: GetXComRequest) -> tuple[Any, Any]:
    """Its task instance, and it."""
    instance, key = find_instance(connection, team, request), request.key or "return_value"
    owner = {column.name: getattr(instance, column.name) for column in _INSTANCE_KEY}
    if row := connection.execute(select(xcoms).filter_by(**owner, key=key)).first():
        return instance, row
    raise Refusal("NOT_FOUND", f"The task {request.task_id} has no XCom {key!r} in this run.")
