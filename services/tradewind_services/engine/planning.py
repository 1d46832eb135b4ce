"""Which runs a DAG gets from its schedule and its assets, and when."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.schedule_pb2 import RunDates, TimetableAnswer, TimetableQuestion
from tradewind.schedules.plan import PlannedRun, scheduled_run_id
from tradewind.states import DagRunType
from tradewind.wire import to_datetime
from tradewind_services.engine import assets, backfills, pins, starting
from tradewind_services.engine.definition import checked_id
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import DagRecord
from tradewind_services.engine.starting import creation_hold
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import dates_message

# A planned run that is this late is planned afresh: without catchup, a later one may be due.
_PLAN_KEEPS_FOR = timedelta(seconds=5)
_RETRY_TIMETABLE_AFTER = timedelta(seconds=30)
# In one commit, so that no DAG's catchup keeps the leader from all other work.
_RUNS_AT_ONCE = 500


def plan(state: State, dag: Dag) -> None:
    """Start the queued runs that there is room for, and create those that are due."""
    record = dag.record
    if dag.earlier:
        pins.drop_unused(dag)
    if dag.queued:
        state.to_start[dag] = None
    if state.quarantine_of(Kind.DAG, record.dag_id):
        return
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
        run = starting.create(state, dag, run_id, DagRunType.SCHEDULED, *dates, planned.run_after)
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
        run = starting.create(state, dag, run_id, kind, None, None, None, due)
    else:
        kind, now = DagRunType.DATASET_TRIGGERED, state.new_instant()
        start = min(update.interval_start for update in updates)
        end = max(update.interval_end for update in updates)
        run = starting.create(state, dag, kind.generate_run_id(now), kind, now, start, end, now)
    assets.consume(state, updates, run)
