"""`BackfillService`. The API lists the dates, so that a long range never holds the leader up."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.schedule_pb2 import BackfillPlan, TimetableQuestion
from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.limits import MAX_BACKFILL_RUNS
from tradewind.states import BackfillState, DagRunState
from tradewind.v1 import backfill_service_pb2 as pb
from tradewind.v1.run_service_pb2 import TriggerRunRequest
from tradewind.wire import RUN_STATE_TO_PB, timestamp, to_datetime
from tradewind_services.api.backend import Backend
from tradewind_services.api.backfill_plans import Planner
from tradewind_services.api.once import once, request_key
from tradewind_services.common.guard import Context
from tradewind_services.engine.backfills import reruns
from tradewind_services.refusal import Refusal
from tradewind_services.store import operations
from tradewind_services.triggering import check_trigger

# Of a preview, between which other calls get their turn.
_DATES_AT_ONCE = 500


class BackfillServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._planner = Planner()

    async def CreateBackfill(
        self, request: pb.CreateBackfillRequest, _: Context
    ) -> pb.CreateBackfillResponse:
        # The id follows from the request's, so one that is sent again finds its backfill.
        backfill_id = request_key(request.request_id, self._backend.team, request.dag_id)[:20]
        if not request.dry_run:
            with suppress(Refusal):
                return pb.CreateBackfillResponse(backfill=await self._get(backfill_id))
        plan = await self._plan(request)
        if request.dry_run:
            return await self._preview(request, plan)
        command = ExecuteRequest.CreateBackfill(backfill_id=backfill_id, request=request, plan=plan)
        await self._backend.command(ExecuteRequest(create_backfill=command))
        return pb.CreateBackfillResponse(backfill=await self._get(backfill_id))

    async def GetBackfill(
        self, request: pb.GetBackfillRequest, _: Context
    ) -> pb.GetBackfillResponse:
        return pb.GetBackfillResponse(backfill=await self._get(request.backfill_id))

    async def ListBackfills(
        self, request: pb.ListBackfillsRequest, _: Context
    ) -> pb.ListBackfillsResponse:
        page = await self._backend.query_in_reach(operations.page_of_backfills, request)
        backfills = map(_backfill_message, page.rows)
        return pb.ListBackfillsResponse(backfills=backfills, **page.fields)

    @once
    async def PauseBackfill(
        self, request: pb.PauseBackfillRequest, _: Context
    ) -> pb.PauseBackfillResponse:
        backfill = await self._set_state(request.backfill_id, BackfillState.PAUSED)
        return pb.PauseBackfillResponse(backfill=backfill)

    @once
    async def UnpauseBackfill(
        self, request: pb.UnpauseBackfillRequest, _: Context
    ) -> pb.UnpauseBackfillResponse:
        backfill = await self._set_state(request.backfill_id, BackfillState.RUNNING)
        return pb.UnpauseBackfillResponse(backfill=backfill)

    @once
    async def CancelBackfill(
        self, request: pb.CancelBackfillRequest, _: Context
    ) -> pb.CancelBackfillResponse:
        backfill = await self._set_state(request.backfill_id, BackfillState.CANCELLED)
        return pb.CancelBackfillResponse(backfill=backfill)

    async def _get(self, backfill_id: str) -> pb.Backfill:
        return _backfill_message(await self._backend.query(operations.find_backfill, backfill_id))

    async def _set_state(self, backfill_id: str, state: BackfillState) -> pb.Backfill:
        before = await self._get(backfill_id)
        if before.state in (BackfillState.COMPLETED, BackfillState.CANCELLED):
            if before.state == state:
                return before
            raise Refusal("FAILED_PRECONDITION", f"The backfill is already {before.state}.")
        command = ExecuteRequest.SetBackfillState(
            dag_id=before.dag_id, backfill_id=backfill_id, state=state
        )
        await self._backend.command(ExecuteRequest(set_backfill_state=command))
        return await self._get(backfill_id)

    async def _plan(self, request: pb.CreateBackfillRequest) -> BackfillPlan:
        spec, now = await self._backend.get_spec(request.dag_id), datetime.now(UTC)
        first, last = await asyncio.to_thread(_checked_range, request, spec)
        await check_trigger(TriggerRunRequest(conf_json=request.conf_json), spec)
        if spec.schedule.timetable.HasField("custom"):
            between = TimetableQuestion.Between(
                first=request.from_date, last=request.to_date, now=timestamp(now)
            )
            question = TimetableQuestion(dag_id=spec.dag_id, between=between)
            if (answer := await self._backend.ask_parser(question)).error:
                raise Refusal("FAILED_PRECONDITION", f"The DAG's timetable failed: {answer.error}")
            plan: BackfillPlan | None = answer.plan
        else:
            plan = await self._planner.plan(spec.schedule, spec.airflow_version, first, last, now)
        span = f"from {first.isoformat()} to {last.isoformat()}"
        if plan is None or len(plan.entries) > MAX_BACKFILL_RUNS:
            message = f"There are more than {MAX_BACKFILL_RUNS:,} runs {span}. Split the range."
            raise Refusal("INVALID_ARGUMENT", message)
        if not plan.entries:
            raise Refusal(
                "INVALID_ARGUMENT",
                f"The schedule of {spec.dag_id} ({spec.schedule.summary}) has no run {span} that "
                "is due by now. A date without a time means midnight, UTC.",
            )
        return BackfillPlan(entries=reversed(plan.entries)) if request.run_backwards else plan

    async def _preview(
        self, request: pb.CreateBackfillRequest, plan: BackfillPlan
    ) -> pb.CreateBackfillResponse:
        ends = sorted(to_datetime(plan.entries[at].dates.logical_date) for at in (0, -1))
        states = await self._backend.query(operations.run_states, request.dag_id, ends[0], ends[1])
        dates = (to_datetime(entry.dates.logical_date) for entry in plan.entries)
        response = pb.CreateBackfillResponse()
        for count, date in enumerate(dates):
            if count % _DATES_AT_ONCE == 0:
                await asyncio.sleep(0)
            entry = response.dates.add(logical_date=timestamp(date), action="create")
            if existing := states.get(date):
                entry.existing_state = RUN_STATE_TO_PB[DagRunState(existing)]
                entry.action = "rerun" if reruns(request.reprocess, existing) else "pass over"
        return response


def _checked_range(request: pb.CreateBackfillRequest, spec: DagSpec) -> tuple[datetime, datetime]:
    try:
        first, last = to_datetime(request.from_date), to_datetime(request.to_date)
    except OverflowError:
        raise Refusal("INVALID_ARGUMENT", "A date is outside the years 1 to 9999.") from None
    has_both = request.HasField("from_date") and request.HasField("to_date")
    has_dates = spec.schedule.timetable.WhichOneof("kind") not in (None, "once", "continuous")
    for is_wrong, message in (
        (not has_both, "A backfill needs its first and its last date."),
        (first > last, "The first date is after the last."),
        (request.max_active_runs < 0, "max_active_runs must not be negative."),
        (request.reprocess not in pb.Reprocess.values(), "There is no such way to reprocess."),
        (
            not has_dates,
            f"DAG {spec.dag_id} has no schedule that repeats, so it has no dates to fill. "
            "Trigger it with a logical date instead.",
        ),
        (
            request.run_backwards and any(task.depends_on_past for task in spec.tasks),
            f"DAG {spec.dag_id} has tasks that depend on the past, so it cannot run backwards.",
        ),
    ):
        if is_wrong:
            raise Refusal("INVALID_ARGUMENT", message)
    if spec.schedule.held_because and spec.airflow_version == 0:
        raise Refusal("FAILED_PRECONDITION", spec.schedule.held_because)
    return first, last


def _backfill_message(row: Any) -> pb.Backfill:
    return pb.Backfill(
        backfill_id=row.backfill_id,
        number=row.number,
        dag_id=row.dag_id,
        conf_json=row.conf_json,
        state=row.state,
        from_date=timestamp(row.from_date),
        to_date=timestamp(row.to_date),
        reprocess=row.reprocess,
        max_active_runs=row.max_active_runs,
        run_backwards=row.run_backwards,
        total=row.total,
        succeeded=row.succeeded,
        failed=row.failed,
        passed_over=row.passed_over,
        created_at=timestamp(row.created_at),
        ended_at=timestamp(row.ended_at),
        dag_paused=row.paused and row.ended_at is None,
    )
