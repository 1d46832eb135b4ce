"""What unpausing a DAG would start, worked out from what is stored."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.schedule_pb2 import TimetableQuestion
from tradewind.schedules.plan import Plan, PlannedRun
from tradewind.states import DagRunState
from tradewind.v1.dag_service_pb2 import ExplainUnpauseResponse
from tradewind_services.api.backend import Backend
from tradewind_services.engine.planning import last_scheduled_run, read_answer
from tradewind_services.messages import dates_message
from tradewind_services.refusal import Refusal
from tradewind_services.store import operations, reads

_MOST_COUNTED = 1000
# Each date of a custom timetable takes a process of the parser's.
_MOST_ASKED = 10


async def explain_unpause(backend: Backend, dag_id: str) -> ExplainUnpauseResponse:
    row, now = await backend.query(reads.find_dag, dag_id, with_tasks=False), datetime.now(UTC)
    spec = DagSpec.FromString(row.spec)
    plan = Plan(spec.schedule, spec.airflow_version)
    if plan.is_custom and not spec.schedule.held_because:
        most, planned = _MOST_ASKED, await _asked_runs(backend, row, now)
    else:
        most, planned = _MOST_COUNTED, await asyncio.to_thread(_planned_runs, plan, row, now)
    unfinished = await backend.query(operations.count_unfinished_runs, dag_id)
    response = ExplainUnpauseResponse(
        queued_run_count=unfinished.get(DagRunState.QUEUED, 0),
        running_run_count=unfinished.get(DagRunState.RUNNING, 0),
        resumes_backfill=await backend.query(operations.has_running_backfill, dag_id),
        needs_asset_events=spec.schedule.assets_gate_runs,
    )
    if planned and planned[-1].run_after > now:
        response.next_run_after.FromDatetime(planned.pop().run_after)
    response.more_are_due = len(planned) > most
    if dates := [run.logical_date for run in planned[:most]]:
        taken = await backend.query(operations.run_states, dag_id, dates[0], dates[-1])
        for date in dates:
            if date not in taken:
                response.due_dates.add().FromDatetime(date)
    return response


def _planned_runs(plan: Plan, row: Any, now: datetime) -> list[PlannedRun]:
    """Those that are due, and then the first that is not."""
    runs: list[PlannedRun] = []
    run = last_scheduled_run(row)
    while len(runs) <= _MOST_COUNTED and (run := plan.next_run(run, now)):
        runs.append(run)
        if run.run_after > now or plan.is_continuous:
            break
    return runs


async def _asked_runs(backend: Backend, row: Any, now: datetime) -> list[PlannedRun]:
    runs: list[PlannedRun] = []
    run = last_scheduled_run(row)
    while len(runs) <= _MOST_ASKED and not (runs and runs[-1].run_after > now):
        after = TimetableQuestion.Next(last=dates_message(run) if run else None)
        answer = await backend.ask_parser(TimetableQuestion(dag_id=row.dag_id, next=after))
        try:
            if (run := read_answer(answer)) is None:
                break
        except (ValueError, OverflowError) as error:
            raise Refusal("FAILED_PRECONDITION", f"The DAG's timetable failed: {error}") from None
        runs.append(run)
    return runs
