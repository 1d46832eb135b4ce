"""Rendering. Whatever a template is given is escaped."""

import math
from http import HTTPStatus
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tradewind_services.api.web.protection import local_path
from tradewind_services.refusal import Refusal

NO_SUCH_PAGE = "There is no such page."

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def page(template: str, refusal: Refusal | None = None, **values: object) -> Response:
    html = _TEMPLATES.get_template(f"{template}.html").render(problem=refusal, **values)
    if refusal is None:
        return HTMLResponse(html)
    return HTMLResponse(html, refusal.http_status, retry_headers(refusal))


def retry_headers(refusal: Refusal) -> dict[str, str]:
    return {"Retry-After": str(math.ceil(refusal.retry_after))} if refusal.retry_after else {}


def redirect(wanted: object) -> Response:
    return RedirectResponse(local_path(wanted), HTTPStatus.SEE_OTHER)


def error_page(status: int, message: str) -> Response:
    response = page("message", title=HTTPStatus(status).phrase.capitalize(), message=message)
    response.status_code = status
    return response


def refusal_page(request: Request, refusal: Refusal) -> Response:
    if refusal.code != "UNAUTHENTICATED" or request.method != "GET":
        return error_page(refusal.http_status, str(refusal))
    # As it was sent: an encoded slash in a run id must stay one.
    wanted = (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode("latin-1")
    return redirect(
        "/login" if wanted == "/?" else f"/login?{urlencode({'next': wanted.rstrip('?')})}"
    )
