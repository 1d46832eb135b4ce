"""Limits on what one caller may ask of one server: how much at once, and how often."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from google.protobuf.message import Message

from tradewind.limits import MAX_BULK_REQUEST_BYTES, MAX_OPEN_CALLS, MAX_REQUEST_BYTES, MIB
from tradewind.reasons import Reason
from tradewind_services.common.permissions import Caller, Kind
from tradewind_services.refusal import Refusal

# A caller who has been quiet may make this many seconds' worth of calls at once.
BURST_SECONDS = 20
_EXEMPT = (Kind.API, Kind.ATTEMPT, Kind.EXECUTOR, Kind.PARSER, Kind.TASK)
_TAKE_BULK = (
    "/tradewind.v1.ImportService/",
    "/tradewind.v1.VariableService/",
    "/tradewind.v1.ConnectionService/",
)
_FEWEST_TO_SWEEP = 10_000
# In place of a request whose bytes could not be decoded.
UNREADABLE = object()


def check_size(method: str, request: object) -> None:
    if request is UNREADABLE:
        message = "The request is not this method's message, or is nested too deeply."
        raise Refusal("INVALID_ARGUMENT", message)
    if method.startswith("/tradewind.v1.") and isinstance(request, Message):
        if request.ByteSize() > most_bytes(method):
            raise too_large(method)


def most_bytes(method: str) -> int:
    return MAX_BULK_REQUEST_BYTES if method.startswith(_TAKE_BULK) else MAX_REQUEST_BYTES


def too_large(method: str) -> Refusal:
    name, most = method.rpartition("/")[2], most_bytes(method) // MIB
    message = f"A request to {name} is at most {most} MiB."
    return Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE)


@dataclass(slots=True)
class _Allowance:
    # When its bucket will be full again. Each call moves this on by one call's share of a second.
    full_at: float = -math.inf
    open_calls: int = 0


class Throttle:
    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_second, clock
        self._allowances: dict[tuple[Kind, str], _Allowance] = {}
        self._sweep_at = _FEWEST_TO_SWEEP

    @contextmanager
    def admit(self, caller: Caller, address: str) -> Iterator[None]:
        """Those who have not signed in are told apart by their address."""
        if caller.kind in _EXEMPT:
            yield
            return
        name = address if caller.kind is Kind.ANONYMOUS else caller.subject or caller.name
        allowance = self._take(caller.kind, name)
        allowance.open_calls += 1
        try:
            yield
        finally:
            allowance.open_calls -= 1

    def _take(self, kind: Kind, name: str) -> _Allowance:
        now = self._clock()
        if len(self._allowances) >= self._sweep_at:
            self._forget_idle(now)
        allowance = self._allowances.setdefault((kind, name), _Allowance())
        if allowance.open_calls >= MAX_OPEN_CALLS:
            raise _too_many(f"have {MAX_OPEN_CALLS:,} calls and streams open", 1)
        if (too_soon := allowance.full_at - now - BURST_SECONDS) > 0:
            raise _too_many(f"make {self._per_second:g} calls a second", too_soon)
        allowance.full_at = max(allowance.full_at, now) + 1 / self._per_second
        return allowance

    def _forget_idle(self, now: float) -> None:
        self._allowances = {
            key: each
            for key, each in self._allowances.items()
            if each.open_calls or each.full_at > now
        }
        self._sweep_at = max(_FEWEST_TO_SWEEP, 2 * len(self._allowances))


def _too_many(what: str, wait: float) -> Refusal:
    message = f"Too many requests: one caller may {what}."
    return Refusal("RESOURCE_EXHAUSTED", message, reason=Reason.RATE_LIMITED, retry_after=wait)
