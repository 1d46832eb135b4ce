"""Which runs a DAG gets, and when each starts."""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import partial

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.schedule_pb2 import RunDates, TimetableAnswer, TimetableQuestion
from tradewind.reasons import Reason
from tradewind.schedules.plan import PlannedRun, scheduled_run_id
from tradewind.states import DagRunType
from tradewind.v1.run_service_pb2 import TriggerRunRequest, TriggerRunResponse
from tradewind.wire import read_datetime, timestamp, to_datetime
from tradewind_services.engine import assets, backfills, pins, runs
from tradewind_services.engine.definition import checked_id
from tradewind_services.engine.events import QueuedRunsFound, RunCreated
from tradewind_services.engine.records import DagRecord, RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import dates_message, run_message
from tradewind_services.refusal import Refusal

# A planned run that is this late is planned afresh: without catchup, a later one may be due.
_PLAN_KEEPS_FOR = timedelta(seconds=5)
_RETRY_TIMETABLE_AFTER = timedelta(seconds=30)
# In one commit, so that no DAG's catchup keeps the leader from all other work.
_RUNS_AT_ONCE = 500


class Hold(Enum):
    PAUSED = auto()
    # Its runs were imported, and no file has defined it yet.
    NOT_PARSED = auto()
    MAX_ACTIVE_RUNS = auto()


def start_hold(dag: Dag) -> Hold | None:
    """Why no queued run may start."""
    if dag.record.paused:
        return Hold.PAUSED
    if not dag.record.bundle:
        return Hold.NOT_PARSED
    return None if dag.room > 0 else Hold.MAX_ACTIVE_RUNS


def creation_hold(dag: Dag) -> Hold | None:
    """Why the schedule and the assets may create no run."""
    is_full = dag.room <= dag.queued + dag.creating
    return start_hold(dag) or (Hold.MAX_ACTIVE_RUNS if is_full else None)


def plan(state: State, dag: Dag) -> None:
    """Start the queued runs that there is room for, and create those that are due."""
    record = dag.record
    if dag.earlier:
        pins.drop_unused(dag)
    if dag.queued and not start_hold(dag) and not dag.finding_queued:
        dag.finding_queued = True
        state.effects.find_queued_runs[record.dag_id] = dag.room
    if dag.backfill:
        backfills.advance(state, dag, dag.backfill)
    if not record.active or state.options.offline:
        return
    try:
        _create_scheduled_runs(state, dag)
    except Exception as error:
        state.effects.faults.append(error)
        _give_up_for_now(state, dag, repr(error))
    if not dag.definition.spec.schedule.assets_gate_runs:
        while not creation_hold(dag) and assets.is_due(dag):
            _create_asset_run(state, dag)


def replan(state: State, dag: Dag) -> None:
    """What was known of the DAG's next run no longer holds."""
    dag.next_run_known = dag.asking_timetable = False
    dag.schedule_edition += 1
    state.to_plan[dag] = None


def next_run_now(state: State, dag: Dag) -> PlannedRun | None:
    """The next scheduled run, planned afresh where that needs no parser."""
    if not dag.definition.plan.is_custom:
        replan(state, dag)
        _know_next_run(state, dag)
    return dag.next_run


def foreseen_run(state: State, dag: Dag) -> PlannedRun | None:
    """The scheduled run that the DAG would get if nothing held it. This changes nothing."""
    if not dag.next_run_known:
        return None
    if _is_plan_stale(state, dag) and not dag.definition.plan.is_custom:
        return dag.definition.plan.next_run(last_scheduled_run(dag.record), state.now)
    return dag.next_run


def _is_plan_stale(state: State, dag: Dag) -> bool:
    if dag.next_run is None:
        return False
    return state.now - max(dag.next_run.run_after, dag.planned_at) > _PLAN_KEEPS_FOR


def _create_scheduled_runs(state: State, dag: Dag) -> None:
    if _is_plan_stale(state, dag) and not creation_hold(dag):
        dag.next_run_known = False
    while _know_next_run(state, dag) and (planned := dag.next_run):
        if planned.run_after > state.now or creation_hold(dag) or dag.creating >= _RUNS_AT_ONCE:
            return
        is_gated = dag.definition.spec.schedule.assets_gate_runs
        if is_gated and not assets.is_due(dag):
            return
        run_id = dag.next_run_id or scheduled_run_id(planned, dag.definition.spec.airflow_version)
        dates = (planned.logical_date, planned.data_interval_start, planned.data_interval_end)
        run = _create(state, dag, run_id, DagRunType.SCHEDULED, *dates, planned.run_after)
        if is_gated:
            assets.consume(state, assets.take_updates(dag, one_event=False), run)
        record = dag.record
        record.last_logical_date, record.last_interval_start, record.last_interval_end = dates
        record.last_run_after = planned.run_after
        state.effects.dags[record] = None
        dag.next_run_known = False


def last_scheduled_run(record: DagRecord) -> PlannedRun | None:
    if not (record.last_logical_date and record.last_run_after):
        return None
    assert record.last_interval_start and record.last_interval_end
    return PlannedRun(
        record.last_logical_date,
        record.last_interval_start,
        record.last_interval_end,
        record.last_run_after,
    )


def _know_next_run(state: State, dag: Dag) -> bool:
    plan_ = dag.definition.plan
    if dag.next_run_known or dag.asking_timetable:
        return dag.next_run_known
    if plan_.is_continuous and (dag.running or dag.queued or dag.creating):
        _set_next_run(state, dag, None)
    elif not plan_.is_custom or dag.definition.spec.schedule.held_because:
        _set_next_run(state, dag, plan_.next_run(last_scheduled_run(dag.record), state.now))
    else:
        last = last_scheduled_run(dag.record)
        question = TimetableQuestion(
            next=TimetableQuestion.Next(last=dates_message(last) if last else None)
        )
        on_answer = partial(_on_next_run, state, dag, dag.schedule_edition)
        # With no parser, this is asked again when one reports the DAG.
        dag.asking_timetable = ask_parser(state, dag, question, on_answer)
    return dag.next_run_known


def _set_next_run(state: State, dag: Dag, planned: PlannedRun | None, error: str = "") -> None:
    record = dag.record
    dag.next_run, dag.next_run_id, dag.next_run_known = planned, "", True
    dag.planned_at = state.now
    shown = (planned.logical_date, planned.run_after, error) if planned else (None, None, error)
    if shown != (record.next_logical_date, record.next_run_after, record.schedule_error):
        record.next_logical_date, record.next_run_after, record.schedule_error = shown
        state.effects.dags[record] = None
    state.timers.cancel(dag.timer)
    if planned and planned.run_after > state.now:
        dag.timer = state.timers.at(planned.run_after, lambda: state.to_plan.setdefault(dag))


def _give_up_for_now(state: State, dag: Dag, error: str) -> None:
    _set_next_run(state, dag, None, f"Its timetable failed: {error[:1000]}")
    dag.timer = state.timers.at(state.now + _RETRY_TIMETABLE_AFTER, partial(replan, state, dag))


def ask_parser(
    state: State, dag: Dag, question: TimetableQuestion, then: Callable[[TimetableAnswer], None]
) -> bool:
    bundle = state.bundle_of(dag)
    if bundle is None or bundle.session is None:
        return False
    number = state.new_number()
    bundle.questions[number] = then
    question.dag_id = dag.record.dag_id
    message = pb.ConnectParserResponse(
        question_id=number, question=question, question_source=dag.source
    )
    state.effects.to_parsers.append((bundle.session, message))
    return True


def read_answer(answer: TimetableAnswer) -> PlannedRun | None:
    if answer.error:
        raise ValueError(answer.error)
    if not answer.HasField("dates"):
        return None
    dates: RunDates = answer.dates
    moments = (dates.logical_date, dates.data_interval_start, dates.data_interval_end)
    return PlannedRun(*map(to_datetime, (*moments, dates.run_after)))


def _on_next_run(state: State, dag: Dag, edition: int, answer: TimetableAnswer) -> None:
    if edition != dag.schedule_edition:
        return
    dag.asking_timetable = False
    try:
        planned, last = read_answer(answer), dag.record.last_logical_date
        if planned and last and planned.logical_date <= last:
            raise ValueError(f"its next run, {planned.logical_date}, is not after its last")
        _set_next_run(state, dag, planned)
        dag.next_run_id = answer.run_id and checked_id("run id", answer.run_id)
    except (ValueError, OverflowError) as error:
        _give_up_for_now(state, dag, str(error))
    state.to_plan[dag] = None


def _create_asset_run(state: State, dag: Dag) -> None:
    one_event = dag.definition.spec.schedule.run_per_asset_event
    updates = assets.take_updates(dag, one_event=one_event)
    if dag.definition.is_airflow_3:
        kind, due = DagRunType.ASSET_TRIGGERED, max(update.timestamp for update in updates)
        run_id = f"{kind.generate_run_id(due)}_{state.new_id()[-8:]}"
        run = _create(state, dag, run_id, kind, None, None, None, due)
    else:
        kind, now = DagRunType.DATASET_TRIGGERED, state.new_instant()
        start = min(update.interval_start for update in updates)
        end = max(update.interval_end for update in updates)
        run = _create(state, dag, kind.generate_run_id(now), kind, now, start, end, now)
    assets.consume(state, updates, run)


def trigger(state: State, dag: Dag, request: TriggerRunRequest, ticket: int) -> None:
    now = state.new_instant()
    date = read_datetime(request, "logical_date")
    # Airflow 2 names a manual run by its logical date, and Airflow 3 by when it was asked for.
    run_after = now
    if not dag.definition.is_airflow_3:
        run_after = date = date or now

    def create(start: datetime | None, end: datetime | None, own_id: str = "") -> None:
        kind = DagRunType.BACKFILL_JOB if _is_in_backfill(state, dag, date) else DagRunType.MANUAL
        run_id = checked_id("run id", request.run_id or own_id or kind.generate_run_id(run_after))
        run = _create(state, dag, run_id, kind, date, start, end, run_after)
        run.conf_json, run.request_id = request.conf_json or "{}", request.request_id or None
        state.trigger_tickets[run] = ticket

    def on_interval(answer: TimetableAnswer) -> None:
        try:
            if (planned := read_answer(answer)) is None:
                raise ValueError("it gave no interval")
            create(planned.data_interval_start, planned.data_interval_end, answer.run_id)
        except (ValueError, OverflowError) as error:
            refusal = Refusal("FAILED_PRECONDITION", f"The DAG's timetable failed: {error}")
            state.effects.replies[ticket] = refusal

    if date is None:
        create(None, None)
    elif request.HasField("data_interval_end"):
        create(to_datetime(request.data_interval_start), to_datetime(request.data_interval_end))
    elif not dag.definition.plan.is_custom:
        create(*dag.definition.plan.manual_interval(date))
    elif not ask_parser(state, dag, TimetableQuestion(manual_at=timestamp(date)), on_interval):
        raise Refusal("UNAVAILABLE", "The DAG has a custom timetable, and no parser is connected.")


def _is_in_backfill(state: State, dag: Dag, date: datetime | None) -> bool:
    """A sub-DAG takes part in its parent's backfill, or its start_date could leave it empty."""
    parent = state.dags.get(dag.definition.spec.parent_dag_id)
    if parent is None or parent.record.team != dag.record.team:
        return False
    return any(
        run.record.logical_date == date and run.record.run_type == DagRunType.BACKFILL_JOB
        for run in parent.running.values()
    )


def _create(
    state: State,
    dag: Dag,
    run_id: str,
    kind: DagRunType,
    logical_date: datetime | None,
    start: datetime | None,
    end: datetime | None,
    run_after: datetime,
) -> RunRecord:
    owner = dag.record
    run = RunRecord(
        owner.dag_id, run_id, owner.team, kind.value, logical_date, start, end, run_after, state.now
    )
    dag.creating += 1
    state.effects.new_runs.append(run)
    return run


def on_run_created(state: State, event: RunCreated) -> None:
    run, conflict = event.run, event.conflict
    dag = state.dags[run.dag_id]
    dag.creating -= 1
    state.to_plan[dag] = None
    if conflict is None:
        if start_hold(dag) or dag.queued:
            runs.queue(state, dag, run)
        else:
            runs.start(state, dag, run)
    elif dag.definition.plan.is_continuous:
        dag.next_run_known = False
    if (ticket := state.trigger_tickets.pop(run, None)) is None:
        return
    if conflict and (run.request_id is None or conflict.request_id != run.request_id):
        taken = "id" if conflict.run_id == run.run_id else "logical date"
        message = f"DAG {run.dag_id} already has a run with that {taken}: {conflict.run_id}."
        state.effects.replies[ticket] = Refusal("ALREADY_EXISTS", message, reason=Reason.RUN_EXISTS)
    else:
        answer = TriggerRunResponse(run=run_message(conflict or run), dag_paused=dag.record.paused)
        state.effects.replies[ticket] = pb.ExecuteResponse(triggered=answer)


def on_queued_runs(state: State, event: QueuedRunsFound) -> None:
    dag = state.dags[event.dag_id]
    dag.finding_queued = False
    state.to_plan[dag] = None
    pins.hold(state, event.specs)
    if not event.runs:
        dag.queued = 0
    for run in event.runs:
        if not start_hold(dag):
            dag.queued -= 1
            runs.start(state, dag, run, event.instances.get(run.run_key, ()))
