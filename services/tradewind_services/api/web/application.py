"""Serving the browser application: its one page at each of its addresses, and its files."""

import asyncio
import gzip
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from http import HTTPStatus
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from tradewind.v1.run_service_pb2 import ListRunsRequest
from tradewind_services.api.web.airflow_links import our_address
from tradewind_services.api.web.pages import NO_SUCH_PAGE, error_page, redirect, refusal_page
from tradewind_services.api.web.site import Accepts, Site, accepts_gzip
from tradewind_services.common.access import UI_PATHS
from tradewind_services.common.guard import Call
from tradewind_services.common.permissions import Kind, Permission
from tradewind_services.common.rules import unauthenticated
from tradewind_services.refusal import Refusal

BUILT = Path(__file__).with_name("built")
# The build puts a hash of their content in these files' names.
_HASHED = re.compile(r"/static/app/.+-[\w-]{8}\.\w+")
_TEXT = (".js", ".css", ".svg", ".json")
_NOT_BUILT = (
    "The web UI is not built in this checkout. Run scripts/build_ui and load this page again. "
    "The API and the command line work without it."
)


def application_routes(site: Site) -> list[Route]:
    """The last takes every path, so they come after all others."""
    return [
        *(site.route(f"GET {path}", partial(_show, site)) for path in UI_PATHS),
        _files_route(site, "GET /static/app/{name:path}", BUILT),
        _files_route(site, "GET /static/{name}", Path(__file__).with_name("static")),
        site.route("GET /{path:path}", partial(_elsewhere, site)),
    ]


def _is_a_stranger(call: Call) -> bool:
    return call.caller.kind is Kind.ANONYMOUS and not call.caller.reach(Permission.DAGS_READ)


async def _elsewhere(site: Site, request: Request, call: Call) -> Response:
    return await _if_airflows(site, request, call) or error_page(HTTPStatus.NOT_FOUND, NO_SUCH_PAGE)


async def _if_airflows(site: Site, request: Request, call: Call) -> Response | None:
    path, query = request.scope["raw_path"].decode("latin-1"), dict(request.query_params)
    if not (address := our_address(path, query)):
        return None
    if _is_a_stranger(call):
        return refusal_page(request, unauthenticated())
    if {"dag_id", "execution_date"} <= query.keys() and "dag_run_id" not in query:
        # If the date is no run's, the DAG's page is the nearest thing.
        with suppress(ValueError, OverflowError, Refusal):
            # A `+` that nobody encoded has become a space.
            date = datetime.fromisoformat(re.sub(r" (?=\d\d:\d\d$)", "+", query["execution_date"]))
            wanted = ListRunsRequest(dag_id=query["dag_id"])
            wanted.logical_date.earliest.FromDatetime(date)
            wanted.logical_date.latest.FromDatetime(date)
            method = "/tradewind.v1.RunService/ListRuns"
            for run in (await site.guard.call(method, wanted, call.credential)).runs:
                return redirect(our_address(path, query | {"dag_run_id": run.run_id}))
    return redirect(address)


async def _show(site: Site, request: Request, call: Call) -> Response:
    if _is_a_stranger(call):
        return refusal_page(request, unauthenticated())
    if moved := await _if_airflows(site, request, call):
        return moved
    try:
        return HTMLResponse((BUILT / "index.html").read_bytes())
    except FileNotFoundError:
        return error_page(HTTPStatus.NOT_FOUND, _NOT_BUILT)


def _files_route(site: Site, name: str, folder: Path) -> Route:
    files = StaticFiles(directory=folder, check_dir=False)

    async def serve(request: Request, _: Call) -> Response:
        try:
            response = await files.get_response(request.path_params["name"], request.scope)
        except HTTPException:
            raise Refusal("NOT_FOUND", NO_SUCH_PAGE) from None
        if not _HASHED.fullmatch(request.scope["path"]):
            response.headers["Cache-Control"] = "no-cache"
            return response
        is_text = isinstance(response, FileResponse) and str(response.path).endswith(_TEXT)
        if isinstance(response, FileResponse) and is_text and accepts_gzip(request):
            packed = await asyncio.to_thread(_compressed, str(response.path))
            response = Response(packed, 200, {"Content-Encoding": "gzip"}, response.media_type)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        response.headers["Vary"] = "Accept-Encoding"
        return response

    return site.route(name, serve, accepts=Accepts.NOTHING)


@lru_cache(256)
def _compressed(hashed_file: str) -> bytes:
    return gzip.compress(Path(hashed_file).read_bytes(), 6, mtime=0)
