"""`OverviewService`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from tradewind.limits import MAX_ROWS_EXAMINED
from tradewind.reasons import Reason
from tradewind.states import DagRunState
from tradewind.v1 import overview_service_pb2 as pb
from tradewind.v1.resources_pb2 import Run
from tradewind.wire import TASK_STATE_TO_PB, timestamp
from tradewind_services.api.backend import Backend
from tradewind_services.common.guard import Context
from tradewind_services.messages import instance_message, run_message
from tradewind_services.refusal import Refusal
from tradewind_services.store import overview
from tradewind_services.store.paging import page_of_names

_HOURS = 24
_MOST_COUNTED = 20_000
_MOST_DAGS = 100
_RUNS_PER_DAG = 10
_MOST_RUNS_PER_DAG = 25


class OverviewServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def GetOverview(
        self, request: pb.GetOverviewRequest, _: Context
    ) -> pb.GetOverviewResponse:
        found = await self._backend.query_in_reach(overview.overview)
        response = pb.GetOverviewResponse(
            failure_count=min(found.failed[0].total, MAX_ROWS_EXAMINED) if found.failed else 0,
            running_count=found.running_count,
            queued=map(_brief, found.queued),
            queued_count=found.queued_count,
        )
        for run in found.failed:
            instance = found.first_failures.get(run.run_key)
            response.failures.add(
                run=_brief(run),
                task_instance=instance and instance_message(instance, run),
                failed_task_count=instance.total if instance else 0,
                consecutive_failures=run.consecutive_failures,
                dag_paused=run.paused,
            )
        running = {run.run_key: response.running.add(run=_brief(run)) for run in found.running}
        for tally in found.tallies:
            running[tally.run_key].task_counts[TASK_STATE_TO_PB[tally.state]] = tally.total
        return response

    async def GetActivity(
        self, request: pb.GetActivityRequest, _: Context
    ) -> pb.GetActivityResponse:
        present = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        starts = [present - timedelta(hours=ago) for ago in reversed(range(_HOURS))]
        rows = await self._backend.query_in_reach(overview.ended_by_hour, starts[0], _MOST_COUNTED)
        totals = {(row.hour, row.state): row.total for row in rows}
        response = pb.GetActivityResponse(capped=sum(totals.values()) == _MOST_COUNTED)
        for start in starts:
            response.hours.add(
                start=timestamp(start),
                succeeded=totals.get((start, DagRunState.SUCCESS), 0),
                failed=totals.get((start, DagRunState.FAILED), 0),
            )
        return response

    async def GetRecentRuns(
        self, request: pb.GetRecentRunsRequest, _: Context
    ) -> pb.GetRecentRunsResponse:
        if len(request.dag_ids) > _MOST_DAGS:
            message = f"dag_ids takes at most {_MOST_DAGS} DAGs."
            raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE, field="dag_ids")
        if not 0 <= request.runs_per_dag <= _MOST_RUNS_PER_DAG:
            message = f"runs_per_dag must be from 0 to {_MOST_RUNS_PER_DAG}."
            raise Refusal("INVALID_ARGUMENT", message, field="runs_per_dag")
        dag_ids, each = list(request.dag_ids), request.runs_per_dag or _RUNS_PER_DAG
        rows = await self._backend.query_in_reach(overview.recent_runs, dag_ids, each)
        return pb.GetRecentRunsResponse(runs=map(_brief, rows))

    async def ListTags(self, request: pb.ListTagsRequest, _: Context) -> pb.ListTagsResponse:
        page = page_of_names(await self._backend.query_in_reach(overview.tags), request)
        return pb.ListTagsResponse(tags=page.rows, next_page_token=page.next_token)


def _brief(row: Any) -> Run:
    return run_message(row, with_conf=False)
