"""What holds for every request and response, whichever route it has."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tradewind.settings import Settings

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# Browsers read `\` as `/` and drop tabs and newlines, so `/\host` and `/<tab>/host` lead outside.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,4000}")


def local_path(wanted: object) -> str:
    """Where to send a browser that asked for `wanted`: there if it is ours, or else home."""
    return wanted if isinstance(wanted, str) and _LOCAL_PATH.fullmatch(wanted) else "/"


def is_forged(method: str, headers: Headers, public_url: str | None, has_cookie: bool) -> bool:
    """Whether another site may have made a browser send this change.

    Browsers say where a request comes from, in headers that no page can set. One that says nothing
    is a program's, and is believed unless it has a browser's cookie.
    """
    if method in _SAFE_METHODS:
        return False
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    if origin := headers.get("origin"):
        return origin != public_url and origin.partition("://")[2] != headers.get("host")
    return has_cookie


def is_https(settings: Settings) -> bool:
    has_tls = settings.tls_folder or settings.public_tls_folder or settings.tls_proxy
    return urlsplit(settings.public_url).scheme == "https" if settings.public_url else bool(has_tls)


class SecurityHeaders:
    """A route that sets one of these itself keeps its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        ancestors = " ".join(settings.frame_ancestors) or "'none'"
        self._headers = {
            "Content-Security-Policy": (
                "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
                f"frame-ancestors {ancestors}"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cache-Control": "no-store",
        }
        if not settings.frame_ancestors:
            self._headers["X-Frame-Options"] = "DENY"
        if is_https(settings):
            self._headers["Strict-Transport-Security"] = "max-age=31536000"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)
