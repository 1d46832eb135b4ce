"""Runs that a user asks for."""

from datetime import datetime

from tradewind.internal.v1.schedule_pb2 import TimetableAnswer, TimetableQuestion
from tradewind.states import DagRunType
from tradewind.v1.run_service_pb2 import TriggerRunRequest
from tradewind.wire import read_datetime, timestamp, to_datetime
from tradewind_services.engine import starting
from tradewind_services.engine.definition import checked_id
from tradewind_services.engine.planning import ask_parser, read_answer
from tradewind_services.engine.state import Dag, State
from tradewind_services.refusal import Refusal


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
        run = starting.create(state, dag, run_id, kind, date, start, end, run_after)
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
