"""One term as leader: events in, one transaction at a time, messages out."""

import asyncio
import logging
import math
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.errand_pb2 import Errand, ErrandResult
from tradewind_services.common.heartbeat import Heartbeats, boot_clock
from tradewind_services.engine import events, reports
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.engine import Engine
from tradewind_services.engine.quarantine import Owner, Quarantine
from tradewind_services.engine.state import Options
from tradewind_services.refusal import Refusal
from tradewind_services.scheduler import metrics
from tradewind_services.scheduler.errands import Errands
from tradewind_services.scheduler.parts import in_parts
from tradewind_services.scheduler.watchers import Watchers
from tradewind_services.store import bundles, recall
from tradewind_services.store.database import Database, DatabaseError
from tradewind_services.store.leadership import Leadership

log = logging.getLogger(__name__)

# What a stream has yet to send. A refusal ends it.
Outbox = asyncio.Queue[Any]

_STALLED_AFTER_PULSES = 3
_RENEW_SECONDS = 0.5
_BUNDLES_SECONDS = 1
# For this long after a commit, an executor's heartbeat needs no other.
_FRESH_SECONDS = 0.25
_system_clock = partial(datetime.now, UTC)


class Term:
    """It ends at the first failed or unknown commit. The next loads afresh, undoing nothing."""

    def __init__(
        self,
        database: Database,
        leadership: Leadership,
        epoch: int,
        lease_seconds: float,
        clock: Callable[[], datetime] = _system_clock,
        lease_clock: Callable[[], float] = boot_clock,
    ) -> None:
        self._database, self._leadership, self._clock = database, leadership, clock
        # The epoch orders ids across terms; the random part parts them from another database's.
        prefix = f"{epoch:08x}{secrets.token_hex(4)}"
        options = Options(prefix, lease_seconds, token_key=secrets.token_bytes(32))
        self.engine = Engine(options, clock())
        self.watchers = Watchers()
        self.errands = Errands(self._post)
        self._inbox: list[events.Event] = []
        self._wake = asyncio.Event()
        self._numbers = count(1)
        self._outboxes: dict[int, Outbox] = {}
        self._tickets: dict[int, asyncio.Future[pb.ExecuteResponse]] = {}
        self._heartbeats = Heartbeats()
        self._lease_clock = lease_clock
        # It led at this time: a commit that was sent then has passed the fence.
        self._led_at = -math.inf
        self._last_beat = 0
        self._pulses_waiting = 0
        self._reading_bundles = asyncio.Lock()

    @property
    def is_stalled(self) -> bool:
        return self._pulses_waiting >= _STALLED_AFTER_PULSES

    def submit(self, event: events.Event) -> None:
        self._inbox.append(event)
        self._wake.set()

    def open_session(self) -> tuple[int, Outbox]:
        session = next(self._numbers)
        self._outboxes[session] = Outbox()
        return session, self._outboxes[session]

    def close_session(self, session: int) -> None:
        del self._outboxes[session]
        self.errands.lose(session)
        self.submit(events.Disconnected(session))

    def execute(self, request: pb.ExecuteRequest) -> "asyncio.Future[pb.ExecuteResponse]":
        ticket = next(self._numbers)
        self._tickets[ticket] = asyncio.get_running_loop().create_future()
        self.submit(events.Command(ticket, request))
        return self._tickets[ticket]

    async def run_errand(self, errand: Errand) -> ErrandResult:
        return await self.errands.run(self.engine.state, errand, self._outboxes)

    def _post(self, session: int, message: object) -> None:
        if outbox := self._outboxes.get(session):
            outbox.put_nowait(message)

    async def read_bundles(self) -> None:
        """One read at a time, so that an older answer never follows a newer."""
        async with self._reading_bundles:
            declarations = await self._database.run(bundles.declared)
            self.submit(events.BundlesDeclared(declarations))

    async def _follow_bundles(self) -> None:
        """Whoever writes a declaration need not be able to reach the leader."""
        while True:
            await asyncio.sleep(_BUNDLES_SECONDS)
            with suppress(DatabaseError):
                await self.read_bundles()

    async def load(self, quarantines: Mapping[Owner, Quarantine] | None = None) -> None:
        """Take the first step. It may outlast the lease, which is renewed meanwhile."""

        async def read_and_decide() -> Effects:
            stored = await self._database.run(recall.load)
            stored.quarantines.update(quarantines or {})
            return await asyncio.to_thread(self._decide, [stored])

        loading = asyncio.create_task(read_and_decide())
        try:
            while not loading.done():
                await asyncio.wait([loading], timeout=_RENEW_SECONDS)
                await self._leadership.commit(Effects(), even_if_empty=True)
        finally:
            loading.cancel()
        await self._commit_then_act(loading.result(), beat=0)

    async def run(self) -> None:
        pulses = asyncio.create_task(self._heartbeats.beat(self._pulse))
        following = asyncio.create_task(self._follow_bundles())
        why = "The scheduler has stopped leading."
        try:
            while True:
                await self._wait_for_work()
                await self._step()
        except DatabaseError as error:
            why = str(error)
            raise
        finally:
            pulses.cancel()
            following.cancel()
            self._end(why)

    def _pulse(self, number: int) -> None:
        self._last_beat = number
        self._pulses_waiting += 1
        self.submit(events.Pulse())

    async def _wait_for_work(self) -> None:
        alarm = None
        # A later time is reached by way of the pulse, which comes every second.
        if not self._inbox and (wake_at := self.engine.wake_at):
            if (seconds := (wake_at - self._clock()).total_seconds()) < 2:
                alarm = asyncio.get_running_loop().call_later(max(seconds, 0.001), self._wake.set)
        await self._wake.wait()
        self._wake.clear()
        if alarm:
            alarm.cancel()

    async def _step(self) -> None:
        if self._answer_heartbeats():
            await asyncio.sleep(0)
        batch, self._inbox = self._inbox, []
        beat, self._last_beat, self._pulses_waiting = self._last_beat, 0, 0
        await self._commit_then_act(self._decide(batch), beat)

    def _answer_heartbeats(self) -> bool:
        """Ahead of the batch, with a lease that runs from when this scheduler certainly led.

        So it ends no later than the wait of any successor.
        """
        answered = False
        if (age := self._lease_clock() - self._led_at) <= _FRESH_SECONDS:
            for event in self._inbox:
                if isinstance(event, events.FromExecutor) and event.message.heartbeat:
                    if reply := self.engine.answer_heartbeat(event, age):
                        self._post(event.session, reply)
                        answered = True
        return answered

    def _decide(self, batch: list[events.Event]) -> Effects:
        now = self._clock()
        for event in batch:
            self.engine.handle(event, now)
        return self.engine.flush(now)

    async def _commit_then_act(self, effects: Effects, beat: int) -> None:
        # Whatever is said waits for the fence: only a leader may extend a lease.
        speaks = bool(beat or effects.to_executors or effects.to_parsers or effects.replies)
        began = self._lease_clock()
        await self._leadership.commit(effects, even_if_empty=speaks)
        metrics.COMMIT_SECONDS.observe(self._lease_clock() - began)
        if speaks:
            self._led_at = began

        if beat:
            self.watchers.note_health(reports.health(self.engine.state))
        self._send(effects)
        # The streams write now, and not after whatever this loop does next.
        await asyncio.sleep(0)
        self._record(effects)
        self._heartbeats.acknowledge(beat)
        answers: list[events.Event] = [
            events.RunCreated(run) for run in effects.new_runs if run.run_key
        ]
        if recall.needs_reading(effects):
            answers += await self._database.run(recall.answer, effects)
        if answers:
            self._inbox[:0] = answers
            self._wake.set()

    def _send(self, effects: Effects) -> None:
        to_executors = [
            (session, part)
            for session, orders in effects.to_executors.items()
            for part in in_parts(orders)
        ]
        for session, message in (*to_executors, *effects.to_parsers, *effects.hang_ups.items()):
            self._post(session, message)
        for ticket, reply in effects.replies.items():
            _settle(self._tickets.pop(ticket), reply)

    def _record(self, effects: Effects) -> None:
        self.watchers.publish(effects)
        metrics.count_outcomes(effects)
        for fault in effects.faults:
            log.error(
                "The engine raised; only the run or DAG concerned is affected", exc_info=fault
            )

    def _end(self, message: str) -> None:
        for outbox in self._outboxes.values():
            outbox.put_nowait(Refusal("UNAVAILABLE", message))
        for future in self._tickets.values():
            _settle(future, Refusal("UNAVAILABLE", message))
        self.watchers.close(message)


def _settle(
    future: "asyncio.Future[pb.ExecuteResponse]", reply: pb.ExecuteResponse | Refusal
) -> None:
    if future.cancelled():
        return
    if isinstance(reply, Refusal):
        future.set_exception(reply)
    else:
        future.set_result(reply)
