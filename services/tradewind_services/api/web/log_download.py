"""An attempt's log as a file, which a browser saves as it arrives and never holds whole."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tradewind.v1.log_service_pb2 import GetLogRequest
from tradewind.v1.run_service_pb2 import StreamLogRequest
from tradewind_services.api.web.site import Site
from tradewind_services.common.guard import Call


def log_download_route(site: Site) -> Route:
    async def download(request: Request, call: Call) -> Response:
        dag_id, run_id, attempt_id = (
            request.query_params.get(name, "") for name in ("dag_id", "run_id", "attempt_id")
        )
        # First, while a refusal can still be the response's status.
        named = GetLogRequest(dag_id=dag_id, run_id=run_id, attempt_id=attempt_id)
        await site.guard.call("/tradewind.v1.LogService/GetLog", named, call.credential)

        async def content() -> AsyncIterator[bytes]:
            whole = StreamLogRequest(dag_id=dag_id, run_id=run_id, attempt_id=attempt_id)
            pieces = site.guard.stream("/tradewind.v1.RunService/StreamLog", whole, call.credential)
            async with aclosing(pieces):
                async for piece in pieces:
                    yield piece.data

        # The page names the file, so that no id has to be written into a header.
        headers = {"Content-Disposition": "attachment"}
        return StreamingResponse(content(), media_type="text/plain", headers=headers)

    return site.route("GET /download/log", download)
