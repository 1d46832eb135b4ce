"""Keeps processes that have run an attempt, for further attempts of the same code.

A process runs one attempt at a time, and an attempt that finds none idle gets a new one.
"""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

from tradewind.internal.v1.child_pb2 import FromChild
from tradewind.limits import MIB
from tradewind.settings import Settings
from tradewind_services.sandbox.child import Child, Ending
from tradewind_services.sandbox.limits import Limited, Limiter
from tradewind_services.sandbox.masking import Masker

IDLE_SECONDS = 60.0
_SWEEP_SECONDS = 1.0
# Each slows the masking of all that the process prints.
_MOST_SECRETS = 200


@dataclass(slots=True, eq=False)
class Reused:
    """A process, and what outlasts its attempts. It listens to the process between them."""

    pool: "ReusePool"
    key: Hashable
    child: Child
    ends_at: float
    # What one attempt has read may be printed by the next.
    masker: Masker = field(default_factory=Masker)
    limited: Limited | None = None
    attempts: int = 0
    last_run: tuple[str, str] = ("", "")
    idle_since: float = 0

    def on_message(self, message: FromChild) -> None:
        self.pool.end(self)

    def on_output(self, data: bytes) -> None:
        """It belongs to no attempt."""

    def on_end(self, ending: Ending) -> None:
        self.pool.forget(self)


class ReusePool:
    def __init__(self, settings: Settings, limiter: Limiter) -> None:
        self._loop = asyncio.get_running_loop()
        self._settings = settings
        self._limiter = limiter
        # The one that has waited longest comes first.
        self._idle: dict[Reused, None] = {}
        self._sweeper: asyncio.TimerHandle | None = None

    def adopt(self, key: Hashable, child: Child) -> Reused:
        return Reused(self, key, child, self._loop.time() + self._settings.reuse_seconds)

    def take(self, key: Hashable, run: tuple[str, str]) -> Reused | None:
        """Best is one that has the run's DAG built, and then the one whose memory is warmest."""
        found = None
        for each in reversed(self._idle):
            if each.last_run == run and each.key == key:
                found = each
                break
            if found is None and each.key == key:
                found = each
        if found:
            del self._idle[found]
        # It may have been killed a moment ago.
        return found if found and found.child.pid else None

    def give_back(self, process: Reused, peak_bytes: int, is_fit: bool) -> None:
        settings = self._settings
        process.attempts += 1
        process.idle_since = self._loop.time()
        most_bytes = settings.reuse_memory_mb * MIB
        if process.limited and process.limited.limits.memory_bytes:
            # What it holds counts against the next attempt.
            most_bytes = min(most_bytes, process.limited.limits.memory_bytes // 2)
        if (
            not is_fit
            or process.attempts >= settings.reuse_attempts
            or process.idle_since >= process.ends_at
            or peak_bytes > most_bytes
            or process.masker.secret_count > _MOST_SECRETS
        ):
            self.end(process)
            return
        self._idle[process] = None
        if len(self._idle) > settings.parallelism:
            self.end(next(iter(self._idle)))
        if self._sweeper is None:
            self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep)

    def end(self, process: Reused) -> None:
        self._idle.pop(process, None)
        process.child.kill("it is not to be used again")

    def forget(self, process: Reused) -> None:
        self._idle.pop(process, None)
        if process.limited:
            self._limiter.release(process.limited)

    def close(self) -> None:
        """Call this once the processes are dead."""
        if self._sweeper:
            self._sweeper.cancel()
        for process in list(self._idle):
            self.forget(process)

    def _sweep(self) -> None:
        now = self._loop.time()
        for process in list(self._idle):
            if now >= min(process.ends_at, process.idle_since + IDLE_SECONDS):
                self.end(process)
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep) if self._idle else None
