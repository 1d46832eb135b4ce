"""The pages by which a browser signs in and out."""

from datetime import timedelta
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tradewind.v1.session_service_pb2 import EndSessionRequest
from tradewind_services.api.login.flow import LIFETIME_SECONDS, Flow
from tradewind_services.api.login.logins import Way
from tradewind_services.api.login.owner import vouch_for_owner
from tradewind_services.api.login.provider import Vouched
from tradewind_services.api.login.sessions import end_session
from tradewind_services.api.web.pages import NO_SUCH_PAGE, page, redirect
from tradewind_services.api.web.protection import local_path
from tradewind_services.api.web.site import SESSION_COOKIE, Accepts, Site, form_of
from tradewind_services.common.guard import Call
from tradewind_services.common.permissions import Kind
from tradewind_services.refusal import Refusal
from tradewind_services.store import logins
from tradewind_services.store.tokens import Issued

if TYPE_CHECKING:
    from tradewind_services.api.login.oauth import OAuthProvider

# A flow may be dated a little ahead by a server whose clock is fast.
_SPENT_FOR = timedelta(seconds=2 * LIFETIME_SECONDS)


def _flow_cookie(state: str) -> str:
    """Each tab has its own. The state is anyone's text, and this goes into a header."""
    return f"tradewind_flow_{state.encode(errors='replace')[:6].hex()}"


class SignInPages:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._logins = site.logins

    def routes(self) -> list[Route]:
        route, nothing = self._site.route, Accepts.NOTHING
        return [
            route("GET /login", self._show, accepts=nothing),
            route("POST /login", self._with_password, accepts=nothing),
            route("GET /login/{provider}", self._leave_for_provider, accepts=nothing),
            route("GET /login/{provider}/callback", self._come_back, accepts=nothing),
            route("GET /enter", self._with_link),
            route("POST /logout", self._sign_out),
        ]

    def _page(
        self, request: Request, wanted: object, refusal: Refusal | None = None, username: str = ""
    ) -> Response:
        query = urlencode({"next": local_path(wanted)})
        # At the public address, since that is where the provider sends the browser back.
        providers = [
            (provider.label, self._site.url(request, f"/login/{name}?{query}"))
            for name, provider in self._logins.redirecting.items()
        ]
        return page(
            "sign_in",
            refusal,
            providers=providers,
            is_standalone=self._site.settings.owner_link_key is not None,
            has_passwords=self._logins.passwords.is_offered,
            destination=local_path(wanted),
            username=username,
        )

    async def _show(self, request: Request, _: Call) -> Response:
        return self._page(request, request.query_params.get("next"))

    async def _with_password(self, request: Request, call: Call) -> Response:
        form = await form_of(request)
        username, password = form.get("username", ""), form.get("password", "")
        try:
            address = call.credential.address
            issued = await self._logins.with_password(username, password, address, Way.BROWSER)
        except Refusal as refusal:
            return self._page(request, form.get("next"), refusal, username)
        return await self._enter(request, issued, form.get("next"))

    async def _with_link(self, request: Request, call: Call) -> Response:
        if (key := self._site.settings.owner_link_key) is None:
            raise Refusal("NOT_FOUND", NO_SUCH_PAGE)
        code, run = request.query_params.get("code", ""), self._site.backend.database.run
        proving = run(vouch_for_owner, code, key.get_secret_value())
        try:
            issued = await self._logins.sign_in(proving, Way.BROWSER, call.credential.address)
        except Refusal as refusal:
            # As when the link in the terminal is clicked a second time.
            is_signed_in = call.caller.kind is Kind.USER
            return redirect("/") if is_signed_in else self._page(request, "/", refusal)
        return await self._enter(request, issued, "/")

    def _provider_of(self, request: Request) -> tuple["OAuthProvider", str]:
        """With its redirect URI."""
        name = request.path_params["provider"]
        if name not in self._logins.redirecting:
            raise Refusal("NOT_FOUND", "There is no such way to sign in.")
        return self._logins.redirecting[name], self._site.url(request, f"/login/{name}/callback")

    async def _leave_for_provider(self, request: Request, _: Call) -> Response:
        provider, redirect_uri = self._provider_of(request)
        flow = Flow.begin(redirect_uri, local_path(request.query_params.get("next")))
        try:
            url = await provider.authorization_url(flow)
        except Refusal as refusal:
            return self._page(request, flow.destination, refusal)
        response = RedirectResponse(url, HTTPStatus.SEE_OTHER)
        self._site.set_cookie(response, _flow_cookie(flow.state), flow.cookie, LIFETIME_SECONDS)
        return response

    async def _come_back(self, request: Request, call: Call) -> Response:
        provider, redirect_uri = self._provider_of(request)
        state, code = request.query_params.get("state", ""), request.query_params.get("code")
        flow = Flow(self._site.cookie(request, _flow_cookie(state)), redirect_uri)

        async def prove() -> Vouched:
            if not (flow.answers_to(state) and await self._spend(state)):
                message = "That sign-in has expired, was used, or began elsewhere. Try again."
                raise Refusal("UNAUTHENTICATED", message)
            if not code:
                error = request.query_params.get("error", "no code")[:60]
                raise Refusal("UNAUTHENTICATED", f"{provider.label} did not sign you in: {error}.")
            return await provider.redeem(flow, code)

        try:
            issued = await self._logins.sign_in(prove(), Way.BROWSER, call.credential.address)
            response = await self._enter(request, issued, flow.destination)
        except Refusal as refusal:
            response = self._page(request, flow.destination, refusal)
        self._site.set_cookie(response, _flow_cookie(state), "", 0)
        return response

    async def _spend(self, state: str) -> bool:
        uses, _ = await self._site.backend.database.run(logins.count, f"state {state}", _SPENT_FOR)
        return uses == 1

    async def _enter(self, request: Request, issued: Issued, wanted: object) -> Response:
        """The session that the browser came with ends, so one that was planted is of no use."""
        if earlier := self._site.cookie(request, SESSION_COOKIE):
            await end_session(self._site.backend, earlier)
        response = redirect(wanted)
        seconds = self._logins.session_lifetime.total_seconds()
        self._site.set_cookie(response, SESSION_COOKIE, issued.secret, seconds)
        return response

    async def _sign_out(self, _: Request, call: Call) -> Response:
        if call.caller.kind is Kind.USER:
            method = "/tradewind.v1.SessionService/EndSession"
            await self._site.guard.call(method, EndSessionRequest(), call.credential)
        response = redirect("/login")
        self._site.set_cookie(response, SESSION_COOKIE, "", 0)
        return response
