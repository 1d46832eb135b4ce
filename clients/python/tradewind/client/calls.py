"""How every call is made: with the token, again after a short outage, and page by page."""

import random
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import grpc
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from tradewind.client.errors import ClientError, error_for
from tradewind.client.transports import Asyncio, Transport
from tradewind.error_details import details_of
from tradewind.limits import MAX_MESSAGE_BYTES, MAX_PAGE_SIZE
from tradewind.reasons import Reason
from tradewind.servers import LIVENESS_OPTIONS, Servers
from tradewind.tls import resolve
from tradewind.v1.asset_service_pb2_grpc import AssetServiceStub
from tradewind.v1.backfill_service_pb2_grpc import BackfillServiceStub
from tradewind.v1.connection_service_pb2_grpc import ConnectionServiceStub
from tradewind.v1.dag_service_pb2_grpc import DagServiceStub
from tradewind.v1.pool_service_pb2_grpc import PoolServiceStub
from tradewind.v1.run_service_pb2_grpc import RunServiceStub
from tradewind.v1.system_service_pb2_grpc import SystemServiceStub
from tradewind.v1.variable_service_pb2_grpc import VariableServiceStub
from tradewind.v1.xcom_service_pb2_grpc import XComServiceStub
from tradewind.wire import timestamp

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response")
# A function is asked before each call, for a token that is renewed from time to time.
Token = str | Callable[[], str]

_CALL_TIMEOUT_SECONDS = 60
_CALL_OUTAGE_SECONDS = 10
# Whoever follows a stream has chosen to wait, so a restart may take a while.
_STREAM_OUTAGE_SECONDS = 120
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 0.5
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    *LIVENESS_OPTIONS,
    # A proxy that is set for other programs' sake must not see the token.
    ("grpc.enable_http_proxy", 0),
]
# Not the module's shared generator, whose sequence the caller may have seeded.
_JITTER = random.SystemRandom()


def utc_timestamp(moment: datetime | None) -> Timestamp | None:
    """A naive date is UTC."""
    return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC)) if moment else None


class Calls:
    _transport: Transport = Asyncio()

    def __init__(
        self,
        address: str,
        token: Token,
        *,
        team: str = "",
        ca_file: Path | str | None = None,
        may_return: Callable[[], bool] = lambda: True,
    ) -> None:
        """`address` is `HOST:PORT`, or several of those separated by commas.

        `team` owns the variables, connections, pools and assets that calls name. `may_return` is
        false once it is known that waiting for the server is pointless.
        """
        self.address, self.team = address, team
        self._token, self._may_return = token, may_return
        self._is_closed = False
        trusted = Path(ca_file) if ca_file else None
        self._servers = Servers(address, lambda one: self._open_channel(one, trusted))
        # For the generated stubs, whose methods `call` and `pages` take.
        self.channel = channel = cast("grpc.Channel", self._servers)
        self._dags, self._runs = DagServiceStub(channel), RunServiceStub(channel)
        self._backfills, self._xcoms = BackfillServiceStub(channel), XComServiceStub(channel)
        self._assets, self._pools = AssetServiceStub(channel), PoolServiceStub(channel)
        self._variables = VariableServiceStub(channel)
        self._connections = ConnectionServiceStub(channel)
        self._system = SystemServiceStub(channel)

    def _open_channel(self, address: str, ca_file: Path | None) -> Any:
        try:
            target, credentials = resolve(address, ca_file)
        except (OSError, ValueError) as error:
            raise error_for("INVALID_ARGUMENT", str(error)) from None
        if credentials:
            return self._transport.channels.secure_channel(target, credentials, _CHANNEL_OPTIONS)
        return self._transport.channels.insecure_channel(target, _CHANNEL_OPTIONS)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        token = (self._token if isinstance(self._token, str) else self._token()).strip()
        if not (token.isascii() and token.isprintable()):
            raise error_for("UNAUTHENTICATED", "The token holds characters that no token has.")
        return (("authorization", f"Bearer {token}"),) if token else ()

    async def close(self) -> None:
        self._is_closed = True
        for channel in self._servers.channels:
            await self._transport.result(channel.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(
        self,
        method: "grpc.UnaryUnaryMultiCallable[Request, Response]",
        request: Request,
        timeout: float = _CALL_TIMEOUT_SECONDS,
    ) -> Response:
        """Call any method. A mutation keeps its `request_id` from try to try, so it acts once."""
        if getattr(request, "request_id", None) == "":
            request = _changed(request, request_id=str(uuid.uuid4()))
        outage = Outage(self, _CALL_OUTAGE_SECONDS)
        while True:
            try:
                outcome = method(request, metadata=self.metadata, timeout=timeout)
                return cast("Response", await self._transport.result(outcome))
            except grpc.RpcError as error:
                await outage.ride_out(error)

    async def pages(
        self, method: "grpc.UnaryUnaryMultiCallable[Any, Response]", request: Any
    ) -> AsyncGenerator[Response, None]:
        """Each page of any list, fetched as it is needed."""
        request = _changed(request, page_size=request.page_size or MAX_PAGE_SIZE)
        while True:
            page: Any = await self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
            if getattr(request, "skip", 0):
                request.skip = 0

    async def _items(self, method: Any, request: Any, field: str) -> AsyncGenerator[Any, None]:
        async for page in self.pages(method, request):
            for item in getattr(page, field):
                yield item

    async def _follow(
        self, method: Any, request: Message, *, has_answered: bool = False
    ) -> AsyncGenerator[Any, None]:
        """A stream that is opened again when it breaks. The reader keeps `request` up to date."""
        outage = Outage(self, _STREAM_OUTAGE_SECONDS if has_answered else _CALL_OUTAGE_SECONDS)
        while True:
            stream = method(_changed(request), metadata=self.metadata)
            try:
                while (response := await self._transport.read(stream)) is not None:
                    outage = Outage(self, _STREAM_OUTAGE_SECONDS)
                    yield response
                return
            except grpc.RpcError as error:
                await outage.ride_out(error)
            finally:
                stream.cancel()


class Outage:
    """Decides whether a failed call is worth another try, and pauses before it."""

    def __init__(self, calls: Calls, patience: float) -> None:
        self._calls = calls
        self._patience = patience
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self._turn = calls._servers.turn

    async def ride_out(self, error: grpc.RpcError) -> None:
        """Return when it is time to try again, or raise the error as a `ClientError`."""
        calls, failure = self._calls, self._explain(error)
        # A server that stops, or is swamped, cancels the calls that it has not begun.
        is_away = failure.code == "UNAVAILABLE" or (
            failure.code == "CANCELLED" and not calls._is_closed
        )
        if not is_away and failure.reason != Reason.RATE_LIMITED:
            raise failure from None
        if not calls._may_return():
            raise error_for(failure.code, "Tradewind has stopped.") from None
        self._deadline = self._deadline or time.monotonic() + self._patience
        pause = (failure.retry_after or 0) + self._pause * _JITTER.uniform(0.5, 1)
        if time.monotonic() + pause > self._deadline:
            raise failure from None
        if is_away:
            calls._servers.leave(self._turn)
        await calls._transport.sleep(pause)
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        self._turn = calls._servers.turn

    def _explain(self, error: grpc.RpcError) -> ClientError:
        code, message = error.code().name, error.details() or ""
        if code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            message = f"Tradewind at {self._calls.address} is not available: {message}"
        elif code == "UNAUTHENTICATED":
            message = (
                f"Tradewind at {self._calls.address} does not accept this token. "
                "If it was a session's, run `tradewind login` again."
            )
        return error_for(code, message, **details_of(error))


def _changed(request: Request, **fields: Any) -> Request:
    """A copy, since the caller may use its own again."""
    copy = type(request)()
    copy.CopyFrom(request)
    for name, value in fields.items():
        setattr(copy, name, value)
    return copy
