"""`DependencyService`."""

from tradewind.v1 import dependency_service_pb2 as pb
from tradewind_services.api.backend import Backend
from tradewind_services.common.access import current_caller
from tradewind_services.common.guard import Context
from tradewind_services.store.dependencies import dependency_graph


class DependencyServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def GetDependencyGraph(
        self, request: pb.GetDependencyGraphRequest, _: Context
    ) -> pb.GetDependencyGraphResponse:
        return await self._backend.query_in_reach(dependency_graph, current_caller.get())
