"""From an HTTP request to its handler.

Paths are matched here and not by Starlette, which decodes them first: a run id may hold a slash.
"""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import parse_qsl, unquote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tradewind.limits import KIB, MAX_BULK_REQUEST_BYTES, MAX_REQUEST_BYTES
from tradewind_services.api.rest import system
from tradewind_services.api.rest.answers import (
    Json,
    Rejection,
    json_response,
    refusal_response,
)
from tradewind_services.api.rest.exchange import Exchange, RecentLabels
from tradewind_services.api.rest.inputs import Inputs, read_object
from tradewind_services.api.rest.routes import OPERATIONS, Handler, Operation
from tradewind_services.api.rest.versions import V1, V2, Version
from tradewind_services.api.web.site import Accepts, Site, bounded_body
from tradewind_services.common.guard import Call
from tradewind_services.common.permissions import Permission
from tradewind_services.refusal import Refusal

_OPEN: dict[str, tuple[Version, Handler]] = {
    "GET /api/v1/health": (V1, system.get_health),
    "GET /api/v1/version": (V1, system.get_version),
    "GET /api/v2/monitor/health": (V2, system.get_health),
    "GET /api/v2/version": (V2, system.get_version),
    "POST /auth/token": (V2, system.create_token),
}
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_OPEN_BODY_BYTES = 16 * KIB
_PARAMETER = re.compile(r"{(\w+):?(\w*)}")
_PATTERNS = {"": "[^/]+", "int": r"-?[0-9]{1,30}", "path": ".+"}


def _compiled(path: str) -> re.Pattern[str]:
    pattern = _PARAMETER.sub(lambda part: f"(?P<{part[1]}>{_PATTERNS[part[2]]})", path)
    return re.compile(pattern.replace("*", "(?:/.*)?"))


_BY_METHOD: dict[tuple[Version, str], list[tuple[re.Pattern[str], Operation]]] = defaultdict(list)
for _each in OPERATIONS:
    _BY_METHOD[_each.version, _each.method].append((_compiled(_each.path), _each))


def find_operation(version: Version, method: str, path: str) -> tuple[Operation, dict[str, Any]]:
    """`path` is as it was sent, still encoded. Gives its parameters too."""
    for pattern, operation in _BY_METHOD[version, method]:
        if found := pattern.fullmatch(path):
            return operation, {
                name: int(text) if f"{{{name}:int}}" in operation.path else unquote(text)
                for name, text in found.groupdict().items()
            }
    others = (each for other in _METHODS for each in _BY_METHOD[version, other])
    if any(operation.handler and pattern.fullmatch(path) for pattern, operation in others):
        raise Rejection(405, f"This path does not take {method}.")
    raise Refusal("NOT_FOUND", "Airflow's REST API has no such path.")


class RestApi:
    def __init__(self, site: Site) -> None:
        self._site, self._recent = site, RecentLabels()

    def routes(self) -> list[Route]:
        routes = [self._route(name, version, handler) for name, (version, handler) in _OPEN.items()]
        return routes + [
            self._route(f"{method} /api/{version.name}/{{path:path}}", version, None)
            for version in (V1, V2)
            for method in _METHODS
        ]

    def _route(self, name: str, version: Version, open_handler: Handler | None) -> Route:
        async def handle(request: Request, call: Call) -> Response:
            # Answered here, so that the guard does not record an RPC's denial a second time.
            try:
                if open_handler:
                    body = await _read_body(request, _OPEN_BODY_BYTES)
                    return await self._answer(open_handler, version, request, call, {}, body)
                return await self._dispatch(version, request, call)
            except Refusal as refusal:
                return refusal_response(version, refusal)

        return self._site.route(
            name,
            handle,
            accepts=Accepts.NOTHING if open_handler else Accepts.BASIC_AUTH_TOO,
            refuse=lambda _, refusal: refusal_response(version, refusal),
            max_body_bytes=None,
        )

    async def _dispatch(self, version: Version, request: Request, call: Call) -> Response:
        path = request.scope["raw_path"].decode("latin-1").removeprefix(f"/api/{version.name}")
        method = "GET" if request.method == "HEAD" else request.method
        operation, parameters = find_operation(version, method, path.removesuffix("/"))
        if operation.handler is None:
            raise Rejection(501, "Tradewind does not serve this part of Airflow's REST API.")
        is_bulk = path.startswith("/variables") and call.caller.reach(Permission.VARIABLES_EDIT)
        body = await _read_body(request, MAX_BULK_REQUEST_BYTES if is_bulk else MAX_REQUEST_BYTES)
        return await self._answer(operation.handler, version, request, call, parameters, body)

    async def _answer(
        self,
        handler: Handler,
        version: Version,
        request: Request,
        call: Call,
        parameters: dict[str, Any],
        body: Json,
    ) -> Response:
        query = Inputs.of_query(version, request.query_params)
        given = Inputs(version, "body", body)
        answer = await handler(
            Exchange(self._site, self._recent, version, request, call, parameters, query, given)
        )
        if answer is None:
            return Response(status_code=204)
        return answer if isinstance(answer, Response) else json_response(answer)


async def _read_body(request: Request, most: int) -> Json:
    if request.method in ("GET", "HEAD"):
        return {}
    too_large = Rejection(413, f"The body of this request is at most {most // KIB:,} KiB.")
    body = await bounded_body(request, most, too_large)
    # Airflow takes a form for a token. curl calls JSON one too, unless it is told otherwise.
    if request.scope["path"] == "/auth/token" and not body.lstrip().startswith(b"{"):
        return dict(parse_qsl(body.decode(errors="replace")))
    return read_object(body) if body.strip() else {}
