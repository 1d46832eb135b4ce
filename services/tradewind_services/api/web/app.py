"""Every route of the API's HTTP port but `/metrics` and `/health`."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tradewind_services.api.login.devices import Devices
from tradewind_services.api.rest.app import RestApi
from tradewind_services.api.web.application import application_routes
from tradewind_services.api.web.grpc_web import GrpcWeb
from tradewind_services.api.web.log_download import log_download_route
from tradewind_services.api.web.pages import NO_SUCH_PAGE, error_page
from tradewind_services.api.web.protection import SecurityHeaders
from tradewind_services.api.web.sign_in import SignInPages
from tradewind_services.api.web.site import Site
from tradewind_services.api.web.terminals import TerminalPages
from tradewind_services.api.web.token_endpoint import TokenEndpoint

_MESSAGES = {404: NO_SUCH_PAGE, 405: "This page cannot be asked for in that way."}


def routes_of(site: Site, grpc_web: GrpcWeb, grpc_port: int) -> list[Route]:
    """Each is made by `Site.route`, and so is closed until the rule table names it."""
    devices = Devices(site.backend, site.logins.session_lifetime)
    return [
        grpc_web.route(),
        *RestApi(site).routes(),
        log_download_route(site),
        *SignInPages(site).routes(),
        *TerminalPages(site, devices).routes(),
        *TokenEndpoint(site, devices, grpc_port).routes(),
        *application_routes(site),
    ]


def build_app(site: Site, grpc_web: GrpcWeb, grpc_port: int) -> ASGIApp:
    async def on_http_error(_: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        response = error_page(error.status_code, _MESSAGES.get(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    async def on_disconnect(*_: object) -> Response:
        return Response(status_code=400)

    app = Starlette(routes=routes_of(site, grpc_web, grpc_port))
    app.add_exception_handler(HTTPException, on_http_error)
    app.add_exception_handler(ClientDisconnect, on_disconnect)
    # That redirect would be built from the Host header, and lose the scheme behind a proxy.
    app.router.redirect_slashes = False
    return SecurityHeaders(app, site.settings)
