"""The public API in gRPC-Web's binary form, which is what a browser can speak."""

import asyncio
import base64
import struct
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from tradewind.error_details import DETAILS_KEY
from tradewind.limits import KIB
from tradewind.tls import is_loopback
from tradewind_services.api.web.pages import retry_headers
from tradewind_services.api.web.site import Site, accepts_gzip, bounded_body
from tradewind_services.common.access import RULES
from tradewind_services.common.guard import Call, Credential
from tradewind_services.common.statuses import status_of
from tradewind_services.common.throttle import UNREADABLE, most_bytes, too_large
from tradewind_services.refusal import Refusal

_MEDIA_TYPES = ("application/grpc-web+proto", "application/grpc-web")
# Each frame begins with its flags and its length.
_PREFIX = struct.Struct(">BI")
_MESSAGE, _TRAILERS = 0, 0x80
_OK = b"grpc-status: 0\r\n"
# Less fits one packet anyway. More would hold up the event loop.
_WORTH_COMPRESSING, _WORTH_A_THREAD = 1400, 64 * KIB
_GOODBYE_SECONDS = 1


def _frame(flags: int, data: bytes) -> bytes:
    return _PREFIX.pack(flags, len(data)) + data


def _trailers(refusal: Refusal | None) -> bytes:
    if refusal is None:
        return _frame(_TRAILERS, _OK)
    status = status_of(refusal)
    fields = {
        "grpc-status": status.code,
        "grpc-message": quote(status.message),
        DETAILS_KEY: base64.b64encode(status.SerializeToString()).decode(),
    }
    return _frame(_TRAILERS, "".join(f"{k}: {v}\r\n" for k, v in fields.items()).encode())


def _is_grpc_web(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower() in _MEDIA_TYPES


def _refuse(request: Request, refusal: Refusal) -> Response:
    if _is_grpc_web(request):
        return Response(_trailers(refusal), media_type=_MEDIA_TYPES[0])
    return PlainTextResponse(f"{refusal}\n", refusal.http_status, retry_headers(refusal))


def _decoded(method: MethodDescriptor, body: bytes) -> Any:
    data = body[_PREFIX.size :]
    if not body.startswith(_PREFIX.pack(_MESSAGE, len(data))):
        return UNREADABLE
    try:
        return message_factory.GetMessageClass(method.input_type).FromString(data)
    except DecodeError:
        return UNREADABLE


class _Body:
    """Sends each piece at once, compressed or not."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._gzip: zlib._Compress | None = None

    async def begin(self, *, compressed: bool) -> None:
        # Or nginx would hold a stream's messages back.
        headers = {"content-type": _MEDIA_TYPES[0], "x-accel-buffering": "no"}
        if compressed:
            headers["content-encoding"] = "gzip"
            self._gzip = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=16 + zlib.MAX_WBITS)
        listed = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": listed})

    async def write(self, data: bytes, *, last: bool = False) -> None:
        if gzip := self._gzip:
            is_long = len(data) > _WORTH_A_THREAD
            data = await asyncio.to_thread(gzip.compress, data) if is_long else gzip.compress(data)
            data += gzip.flush(zlib.Z_FINISH if last else zlib.Z_SYNC_FLUSH)
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})


class _Deferred(Response):
    def __init__(self, answer: Callable[[Receive, Send], Awaitable[None]]) -> None:
        self._answer = answer

    async def __call__(self, _: Scope, receive: Receive, send: Send) -> None:
        await self._answer(receive, send)


class GrpcWeb:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._interruptions: set[asyncio.Timeout] = set()
        self._answering: set[asyncio.Task[Any]] = set()

    def route(self) -> Route:
        name = "POST /rpc/{service}/{method}"
        return self._site.route(name, self._handle, refuse=_refuse, max_body_bytes=None)

    async def end_calls_when_cancelled(self) -> None:
        """So that each is told to call again, and has let go before the server's own end."""
        try:
            await asyncio.Event().wait()
        finally:
            for each in self._interruptions:
                _interrupt(each)
            if self._answering:
                await asyncio.wait(self._answering, timeout=_GOODBYE_SECONDS)

    async def _handle(self, request: Request, call: Call) -> Response:
        if not _is_grpc_web(request):
            return PlainTextResponse(f"Send {_MEDIA_TYPES[0]}.\n", 415)
        path = "/{service}/{method}".format_map(request.path_params)
        if not (path.startswith("/tradewind.v1.") and path in RULES):
            raise Refusal("NOT_FOUND", "The public API has no such method.")
        method = descriptor_pool.Default().FindMethodByName(path[1:].replace("/", "."))
        body = await bounded_body(request, most_bytes(path) + _PREFIX.size, too_large(path))
        message = _decoded(method, body)
        is_near = is_loopback(call.credential.address) and "x-forwarded-for" not in request.headers
        # A compressed length tells an eavesdropper about a secret beside text that they chose.
        # Every call that returns a secret is audited.
        may_compress = (
            accepts_gzip(request)
            and not is_near
            and not (message is UNREADABLE or RULES[path].is_audited(message))
        )
        answer = self._stream if method.server_streaming else self._unary
        # It is made once the route's own admission is over, which would count a denial twice.
        return _Deferred(partial(answer, path, message, call.credential, may_compress))

    async def _unary(
        self,
        path: str,
        message: Any,
        credential: Credential,
        may_compress: bool,
        receive: Receive,
        send: Send,
    ) -> None:
        try:
            async with self._while_wanted(receive):
                response = await self._site.guard.call(path, message, credential, counted=False)
            data = _frame(_MESSAGE, response.SerializeToString()) + _trailers(None)
        except Refusal as refusal:
            data = _trailers(refusal)
        body = _Body(send)
        await body.begin(compressed=may_compress and len(data) > _WORTH_COMPRESSING)
        await body.write(data, last=True)

    async def _stream(
        self,
        path: str,
        message: Any,
        credential: Credential,
        may_compress: bool,
        receive: Receive,
        send: Send,
    ) -> None:
        body, ending = _Body(send), None
        await body.begin(compressed=may_compress)
        try:
            async with (
                self._while_wanted(receive),
                aclosing(self._site.guard.stream(path, message, credential)) as responses,
            ):
                async for response in responses:
                    frame = _frame(_MESSAGE, response.SerializeToString())
                    # Half of a piece would spoil the compressed trailers after it.
                    await _whole(body.write(frame))
        except Refusal as refusal:
            ending = refusal
        await body.write(_trailers(ending), last=True)

    @asynccontextmanager
    async def _while_wanted(self, receive: Receive) -> AsyncIterator[None]:
        """Interrupt the body when the browser leaves or the server stops."""

        async def notice_departure() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            _interrupt(interruption)

        if task := asyncio.current_task():
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        try:
            async with asyncio.timeout(None) as interruption:
                self._interruptions.add(interruption)
                listener = asyncio.create_task(notice_departure())
                try:
                    yield
                finally:
                    self._interruptions.discard(interruption)
                    listener.cancel()
        except TimeoutError:
            raise Refusal("UNAVAILABLE", "This API server is stopping; call again.") from None


def _interrupt(interruption: asyncio.Timeout) -> None:
    if not interruption.expired():
        interruption.reschedule(0)


async def _whole(work: Awaitable[None]) -> None:
    """A cancellation waits until it is done."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    finally:
        await task
