"""How a route is made: who is asking, whether the rule table lets them, and their cookies."""

import base64
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tradewind.settings import Settings
from tradewind_services.api.backend import Backend
from tradewind_services.api.login.logins import Logins
from tradewind_services.api.web.pages import refusal_page
from tradewind_services.api.web.protection import is_forged, is_https
from tradewind_services.common.addresses import client_address, is_trusted
from tradewind_services.common.audit import Event
from tradewind_services.common.guard import Call, Credential, Guard
from tradewind_services.common.interceptor import bearer_token
from tradewind_services.common.permissions import Kind
from tradewind_services.refusal import Refusal
from tradewind_services.store.database import DatabaseError

SESSION_COOKIE = "tradewind_session"
_FORM_BYTES = 16_384

Handler = Callable[[Request, Call], Awaitable[Response]]
Refuse = Callable[[Request, Refusal], Response]


class Accepts(Enum):
    NOTHING = auto()
    # A trusted proxy's header, a bearer token or the session's cookie.
    USUAL = auto()
    BASIC_AUTH_TOO = auto()


def basic_auth_of(request: Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        name, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        raise Refusal("UNAUTHENTICATED", "Basic authentication takes UTF-8 in base64.") from None
    return name, password


async def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def accepts_gzip(request: Request) -> bool:
    return "gzip" in request.headers.get("accept-encoding", "").replace(",", " ").split()


async def bounded_body(request: Request, most: int, too_large: Refusal) -> bytes:
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise Refusal("INVALID_ARGUMENT", "The request was cut off.") from None
    return bytes(body)


class Site:
    def __init__(self, settings: Settings, backend: Backend, guard: Guard, logins: Logins) -> None:
        self.settings = settings
        self.backend = backend
        self.guard = guard
        self.logins = logins
        self._is_https = is_https(settings)
        # With this prefix, a browser lets no other host and no plain HTTP page set the cookie.
        self._cookie_prefix = "__Host-" if self._is_https else ""

    def route(
        self,
        name: str,
        handler: Handler,
        *,
        accepts: Accepts = Accepts.USUAL,
        refuse: Refuse = refusal_page,
        max_body_bytes: int | None = _FORM_BYTES,
    ) -> Route:
        """`name` is as in the rule table: "GET /login/{provider}".

        With no `max_body_bytes`, the handler reads and bounds the body, once its caller is known.
        """
        method, path = name.split()

        async def endpoint(request: Request) -> Response:
            try:
                credential = await self._credential_of(name, request, accepts)
                if max_body_bytes:
                    # Read here, where a body that is too long is the client's fault and not ours.
                    await request.body()
                async with self.guard.admit(name, None, credential) as call:
                    return await handler(request, call)
            except DatabaseError:
                return refuse(request, Refusal("UNAVAILABLE", "The database is not available."))
            except Refusal as refusal:
                return refuse(request, refusal)

        return Route(path, endpoint, methods=[method], name=name, max_body_size=max_body_bytes)

    def url(self, request: Request, path: str = "") -> str:
        scheme, host = "https" if self._is_https else "http", request.url.netloc
        return (self.settings.public_url or f"{scheme}://{host}") + path

    def cookie(self, request: Request, name: str) -> str:
        return request.cookies.get(self._cookie_prefix + name, "")

    def set_cookie(self, response: Response, name: str, value: str, seconds: float) -> None:
        """Zero seconds deletes it. Strict would withhold it on the way back from a provider."""
        response.set_cookie(
            self._cookie_prefix + name,
            value,
            max_age=int(seconds),
            secure=self._is_https,
            httponly=True,
            samesite="lax",
        )

    def proxy_user(self, request: Request) -> str:
        """Whom a trusted proxy says that this is, if one does."""
        proxy, peer = self.logins.proxy, _peer_of(request)
        if not (proxy and is_trusted(peer, self.settings.trusted_proxies)):
            return ""
        return _only_header(request, proxy.user_header)

    async def _credential_of(self, name: str, request: Request, accepts: Accepts) -> Credential:
        headers, logins, proxies = request.headers, self.logins, self.settings.trusted_proxies
        address = client_address(_peer_of(request), headers.getlist("x-forwarded-for"), proxies)
        bearer = bearer_token(headers.get("authorization", ""))
        cookie = "" if bearer else self.cookie(request, SESSION_COOKIE)
        if is_forged(request.method, headers, self.settings.public_url, bool(cookie)):
            event = Event(name, "anonymous", Kind.ANONYMOUS, address, "PERMISSION_DENIED", True)
            await self.backend.audit.record(event)
            raise Refusal("PERMISSION_DENIED", "This request did not come from Tradewind's pages.")
        if accepts is Accepts.NOTHING:
            token = ""
        elif logins.proxy and (user := self.proxy_user(request)):
            listed = _only_header(request, logins.proxy.groups_header or "").split(",")
            groups = sorted({group.strip() for group in listed} - {""})
            token = await logins.token_for_proxy_user(user, groups, address)
        elif accepts is Accepts.BASIC_AUTH_TOO and (basic := basic_auth_of(request)):
            token = await logins.token_for_basic_auth(*basic, address)
        else:
            token = bearer or cookie
        return Credential(token, address)


def _peer_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _only_header(request: Request, name: str) -> str:
    values = request.headers.getlist(name)
    if len(values) > 1:
        raise Refusal("INVALID_ARGUMENT", f"The proxy must replace {name}, and has added to it.")
    try:
        return "".join(values).encode("latin-1").decode().strip()
    except UnicodeError:
        raise Refusal("INVALID_ARGUMENT", f"The header {name} is not UTF-8.") from None
