"""`DagService`."""

from importlib.util import decode_source

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.v1 import dag_service_pb2 as pb
from tradewind.v1 import resources_pb2
from tradewind.wire import timestamp
from tradewind_services.api import repairs
from tradewind_services.api.backend import Backend
from tradewind_services.api.once import once
from tradewind_services.api.unpausing import explain_unpause
from tradewind_services.common.access import current_caller
from tradewind_services.common.guard import Context
from tradewind_services.common.permissions import Permission
from tradewind_services.common.rules import Owner, lacking
from tradewind_services.dag_messages import dag_message
from tradewind_services.messages import reach_message
from tradewind_services.refusal import Refusal
from tradewind_services.store import operations, reads, snapshots, sources


class DagServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def ListDags(self, request: pb.ListDagsRequest, _: Context) -> pb.ListDagsResponse:
        page = await self._backend.query_in_reach(reads.page_of_dags, request)
        dags = [dag_message(row, DagSpec.FromString(row.spec), brief=True) for row in page.rows]
        return pb.ListDagsResponse(dags=dags, **page.fields)

    async def GetDag(self, request: pb.GetDagRequest, _: Context) -> pb.GetDagResponse:
        if request.version:
            return pb.GetDagResponse(dag=await self._get_version(request))
        dag = await self._backend.get_dag(
            request.dag_id, with_tasks=not request.brief, even_if_gone=request.include_inactive
        )
        return pb.GetDagResponse(dag=dag)

    async def GetDagSource(
        self, request: pb.GetDagSourceRequest, _: Context
    ) -> pb.GetDagSourceResponse:
        if request.digest:
            return await self._get_earlier_source(request)
        backend, caller = self._backend, current_caller.get()
        dag = await backend.query(reads.find_dag, request.dag_id, with_tasks=False)
        if not caller.may(Permission.SOURCE_READ, dag.team):
            others = await backend.query(reads.dags_in_file, dag)
            if not all(caller.may(Permission.SOURCE_READ, dag.team, each) for each in others):
                where, owner = " on every DAG in this file", Owner(dag.team, dag.dag_id)
                raise lacking(caller, Permission.SOURCE_READ, where, owner)
        content = await backend.query(reads.source_of, dag)
        return pb.GetDagSourceResponse(file=dag.file, source=_as_python_reads(content))

    async def ListDagSources(
        self, request: pb.ListDagSourcesRequest, _: Context
    ) -> pb.ListDagSourcesResponse:
        page = await self._backend.query(sources.page_of_sources, request)
        response = pb.ListDagSourcesResponse(next_page_token=page.next_token)
        for row in page.rows:
            response.sources.add(
                digest=row.digest,
                file=row.file,
                found_at=timestamp(row.found_at),
                commit=row.commit,
            )
        return response

    @once
    async def PauseDag(self, request: pb.PauseDagRequest, _: Context) -> pb.PauseDagResponse:
        return pb.PauseDagResponse(dag=await self._set_paused(request.dag_id, paused=True))

    @once
    async def UnpauseDag(self, request: pb.UnpauseDagRequest, _: Context) -> pb.UnpauseDagResponse:
        return pb.UnpauseDagResponse(dag=await self._set_paused(request.dag_id, paused=False))

    async def ExplainUnpause(
        self, request: pb.ExplainUnpauseRequest, _: Context
    ) -> pb.ExplainUnpauseResponse:
        return await explain_unpause(self._backend, request.dag_id)

    async def ListImportErrors(
        self, request: pb.ListImportErrorsRequest, _: Context
    ) -> pb.ListImportErrorsResponse:
        page = await self._backend.query_in_reach(reads.page_of_import_errors, request)
        response = pb.ListImportErrorsResponse(**page.fields)
        for row in page.rows:
            response.import_errors.add(
                number=row.number,
                team=row.team,
                found_at=timestamp(row.found_at),
                bundle=row.bundle,
                file=row.file,
                line=row.line,
                message=row.message,
                traceback=row.traceback,
            )
        return response

    @once
    async def DeleteDag(self, request: pb.DeleteDagRequest, _: Context) -> pb.DeleteDagResponse:
        return await repairs.delete_dag(self._backend, request)

    async def Explain(self, request: pb.ExplainRequest, _: Context) -> pb.ExplainResponse:
        backend, command = self._backend, ExecuteRequest.Explain(request=request)
        command.reach.CopyFrom(reach_message(current_caller.get().reach(Permission.RUNS_READ)))
        if request.run_id:
            run = await backend.query(reads.find_run, request.dag_id, request.run_id)
            command.run_key = run.run_key
            command.queued_ahead = await backend.query(operations.queued_ahead, run)
        elif request.task_id:
            raise Refusal("INVALID_ARGUMENT", "A task needs a run.", field="run_id")
        reply = await backend.command(ExecuteRequest(explain=command))
        return pb.ExplainResponse(findings=reply.findings)

    async def _get_version(self, request: pb.GetDagRequest) -> resources_pb2.Dag:
        row, spec = await self._backend.query(sources.find_version, request)
        dag = dag_message(row, DagSpec.FromString(spec), brief=request.brief)
        dag.version = request.version
        return dag

    async def _get_earlier_source(self, request: pb.GetDagSourceRequest) -> pb.GetDagSourceResponse:
        backend, caller = self._backend, current_caller.get()
        row = await backend.query(sources.find_source, request.dag_id, request.digest)
        # The other DAGs that it defined may be gone, and with them all record of who may read them.
        if not (row.is_alone or caller.may(Permission.SOURCE_READ, row.team)):
            where = " in the whole team, and this version of the file defined other DAGs too"
            raise lacking(caller, Permission.SOURCE_READ, where, Owner(row.team, row.dag_id))
        (content,) = await backend.query(snapshots.get_blobs, [row.digest], 0)
        return pb.GetDagSourceResponse(file=row.file, source=_as_python_reads(content))

    async def _set_paused(self, dag_id: str, *, paused: bool) -> resources_pb2.Dag:
        command = ExecuteRequest.SetPaused(dag_id=dag_id, paused=paused)
        reply = await self._backend.command(ExecuteRequest(set_paused=command))
        dag = await self._backend.get_dag(dag_id, with_tasks=False)
        # By now the scheduler may have created that run, and stored the one after it.
        if reply.HasField("next_run"):
            dag.next_run_after.CopyFrom(reply.next_run.run_after)
            dag.next_logical_date.CopyFrom(reply.next_run.logical_date)
        return dag


def _as_python_reads(content: bytes) -> str:
    try:
        return decode_source(content)
    except (SyntaxError, ValueError):
        raise Refusal("FAILED_PRECONDITION", "The DAG's file is not text.") from None
