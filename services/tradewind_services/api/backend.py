"""What every handler of the API works with."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.schedule_pb2 import TimetableAnswer, TimetableQuestion
from tradewind.internal.v1.scheduler_service_pb2 import (
    ExecuteRequest,
    ExecuteResponse,
    WatchRequest,
)
from tradewind.v1 import resources_pb2
from tradewind.v1.run_service_pb2 import (
    TriggerRunRequest,
    TriggerRunResponse,
    WatchChangesRequest,
    WatchChangesResponse,
)
from tradewind_services.api.leader import Leader
from tradewind_services.api.log_store import LogStore
from tradewind_services.api.once import request_key
from tradewind_services.common.guard import current_call
from tradewind_services.common.permissions import Permission, Reach
from tradewind_services.dag_messages import dag_message
from tradewind_services.messages import reach_message
from tradewind_services.store import reads
from tradewind_services.store.audit import AuditLog
from tradewind_services.store.database import Database
from tradewind_services.store.directory.callers import Callers
from tradewind_services.store.filters import bounded
from tradewind_services.store.scoping import Owners
from tradewind_services.store.vault import Vault
from tradewind_services.triggering import check_trigger

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Backend:
    """Each method acts within what the guard has allowed the current call."""

    database: Database
    leader: Leader
    vault: Vault
    logs: LogStore
    owners: Owners
    audit: AuditLog
    callers: Callers

    @property
    def team(self) -> str:
        """The stored owner of what the request names."""
        return current_call.get().scope.team

    @property
    def reach(self) -> Reach:
        """What a list may show."""
        return current_call.get().scope.reach

    def may(self, permission: Permission, dag_id: str = "") -> bool:
        """For what a handler needs beyond its rule, on the same target or on a DAG of its team."""
        call = current_call.get()
        return call.caller.may(permission, self.team, dag_id or call.scope.dag_id)

    async def query(
        self, query: Callable[Concatenate[Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.database.run(query, self.team, *args, **kwargs)

    async def query_in_reach(
        self,
        query: Callable[Concatenate[Connection, Reach, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return await self.database.run(query, self.reach, *args, **kwargs)

    async def command(self, request: ExecuteRequest) -> ExecuteResponse:
        request.team = self.team
        return await self.leader.execute(request)

    def watch(self, request: WatchChangesRequest) -> AsyncGenerator[WatchChangesResponse, None]:
        bounded(request.dag_ids)
        bounded(request.run_ids)
        return self.leader.watch(WatchRequest(reach=reach_message(self.reach), filter=request))

    async def get_dag(
        self, dag_id: str, *, with_tasks: bool, even_if_gone: bool = False
    ) -> resources_pb2.Dag:
        row = await self.query(
            reads.find_dag, dag_id, with_tasks=with_tasks, even_if_gone=even_if_gone
        )
        return dag_message(row, DagSpec.FromString(row.spec), brief=not with_tasks)

    async def get_spec(self, dag_id: str) -> DagSpec:
        return DagSpec.FromString((await self.query(reads.find_dag, dag_id, with_tasks=True)).spec)

    async def ask_parser(self, question: TimetableQuestion) -> TimetableAnswer:
        return (await self.command(ExecuteRequest(ask_parser=question))).parser_answer

    async def trigger(self, request: TriggerRunRequest) -> TriggerRunResponse:
        await check_trigger(request, DagSpec())
        # The command may be sent twice, and must make one run.
        command = ExecuteRequest(trigger_run=request, params_unchecked=True)
        command.trigger_run.request_id = request_key(request.request_id)
        # Most DAGs have no params, and so cost no query.
        if (reply := await self.command(command)).HasField("triggered"):
            return reply.triggered
        row = await self.query(reads.find_dag, request.dag_id, with_tasks=False)
        await check_trigger(request, DagSpec.FromString(row.spec))
        command.params_unchecked = False
        return (await self.command(command)).triggered
