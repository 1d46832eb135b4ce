"""`HistoryService`."""

import asyncio
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import count, pairwise
from typing import Any

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.schedules.plan import Plan
from tradewind.v1 import history_service_pb2 as pb
from tradewind.wire import RUN_STATE_TO_PB, TASK_STATE_TO_PB, set_timestamp, to_datetime
from tradewind_services.api.backend import Backend
from tradewind_services.common.guard import Context
from tradewind_services.engine.planning import last_scheduled_run
from tradewind_services.refusal import Refusal
from tradewind_services.store import charts, reads

_MOST_SPANS = 10_000
_MOST_BOUNDARIES = 1000
_MOST_PLANNED = 1000


class HistoryServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def GetGrid(self, request: pb.GetGridRequest, _: Context) -> pb.GetGridResponse:
        return grid_message(*await self._backend.query(charts.states_in_runs, request))

    async def GetTaskDurations(
        self, request: pb.GetTaskDurationsRequest, _: Context
    ) -> pb.GetTaskDurationsResponse:
        keys, rows = await self._backend.query(charts.slowest_tasks, request)
        response = pb.GetTaskDurationsResponse(total_size=rows[0].total if rows else 0)
        for row in rows:
            took = dict(zip(row.run_keys, row.seconds, strict=True))
            seconds = [took.get(keys.get(run_id), -1) for run_id in request.run_ids]
            response.tasks.add(task_id=row.task_id, seconds=seconds)
        return response

    async def GetTimeline(
        self, request: pb.GetTimelineRequest, _: Context
    ) -> pb.GetTimelineResponse:
        spans = await self._backend.query(charts.first_attempts, request, _MOST_SPANS + 1)
        response = pb.GetTimelineResponse(truncated=len(spans) > _MOST_SPANS)
        for span in spans[:_MOST_SPANS]:
            response.spans.add(**span)
        return response

    async def GetCalendar(
        self, request: pb.GetCalendarRequest, _: Context
    ) -> pb.GetCalendarResponse:
        backend, boundaries = self._backend, _checked_boundaries(request)
        dag = await backend.query(
            reads.find_dag, request.dag_id, with_tasks=False, even_if_gone=True
        )
        response = pb.GetCalendarResponse()
        response.periods.extend(response.Period() for _ in boundaries[1:])
        for row in await backend.query(charts.runs_by_period, request.dag_id, boundaries):
            response.periods[row.period - 1].counts[RUN_STATE_TO_PB[row.state]] = row.total
        if dag.active and dag.next_logical_date:
            await asyncio.to_thread(_add_planned, response, dag, boundaries)
        return response


def grid_message(run_keys: Mapping[str, int], rows: list[Any]) -> pb.GetGridResponse:
    places: dict[str, int] = defaultdict(count().__next__)
    plain: dict[int, list[tuple[Any, list[int]]]] = defaultdict(list)
    tallies: dict[int, dict[int, pb.GetGridResponse.Tally]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: -row.iteration):
        state = TASK_STATE_TO_PB[row.state]
        if row.plain_ids:
            tasks = [places[task_id] for task_id in row.plain_ids.split(charts.SEPARATOR)]
            plain[row.run_key].append((state, tasks))
            continue
        task = places[row.tallied_id]
        new = pb.GetGridResponse.Tally(task=task, iteration=row.iteration)
        tally = tallies[row.run_key].setdefault(task, new)
        if tally.iteration == row.iteration:
            tally.counts[state] += row.total
            tally.is_expanded |= row.is_expanded

    response = pb.GetGridResponse(task_ids=places)
    for run_id, key in run_keys.items():
        states = bytearray(len(places))
        for state, tasks in plain[key]:
            for task in tasks:
                states[task] = state
        # A task that an edit has mapped, or unmapped, has instances of both kinds.
        for task, tally in tallies[key].items():
            if states[task] and not tally.iteration:
                tally.counts[states[task]] += 1
            states[task] = 0
        response.columns.add(run_id=run_id, states=bytes(states), tallies=tallies[key].values())
    return response


def _checked_boundaries(request: pb.GetCalendarRequest) -> list[datetime]:
    message = f"Give from 2 to {_MOST_BOUNDARIES:,} rising times in the years 1 to 9999."
    refusal = Refusal("INVALID_ARGUMENT", message, field="boundaries")
    if not 2 <= len(request.boundaries) <= _MOST_BOUNDARIES:
        raise refusal
    try:
        boundaries = [to_datetime(each) for each in request.boundaries]
    except OverflowError:
        raise refusal from None
    if any(earlier >= later for earlier, later in pairwise(boundaries)):
        raise refusal
    return boundaries


def _add_planned(response: pb.GetCalendarResponse, dag: Any, boundaries: list[datetime]) -> None:
    spec = DagSpec.FromString(dag.spec)
    plan = Plan(spec.schedule, spec.airflow_version)
    if plan.is_custom or plan.is_continuous:
        dates, most = iter([dag.next_logical_date]), 1
    else:
        dates, most = _coming_dates(plan, dag), _MOST_PLANNED
    for number, date in enumerate(dates, 1):
        if date >= boundaries[-1]:
            return
        if period := bisect(boundaries, date):
            response.periods[period - 1].planned += 1
        if number == most:
            set_timestamp(response.planned_until, date)
            return


def _coming_dates(plan: Plan, dag: Any) -> Iterator[datetime]:
    run, now = last_scheduled_run(dag), datetime.now(UTC)
    while run := plan.next_run(run, now):
        yield run.logical_date
