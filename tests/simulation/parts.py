"""What surrounds the real scheduler in a simulation: Postgres, the network and executors."""

import asyncio
from contextlib import suppress
from itertools import count

from tests.engine.world import TEAM, DurableStore
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.attempt_pb2 import Outcome, Result
from tradewind_services.common.access import current_caller
from tradewind_services.common.permissions import Caller, Kind
from tradewind_services.engine.events import RunCreated
from tradewind_services.refusal import Refusal
from tradewind_services.store import batches, bundles, recall
from tradewind_services.store.database import DatabaseError
from tradewind_services.store.leadership import DeposedError

LEADER_LEASE = 3


def now():
    return asyncio.get_running_loop().time()


class Postgres:
    def __init__(self):
        self.store = DurableStore()
        self.epoch, self.holder, self.expires_at = 0, None, 0
        # The share of statements that fail, half of them after they have committed.
        self.failure_rate = 0


class Connection:
    """Stands in for a term's `Leadership` and its `Database`."""

    def __init__(self, world):
        self._world, self._postgres = world, world.postgres
        self._answers = []
        self._in_flight = None
        self.epoch = 0

    def holds_the_lead(self):
        return self._postgres.epoch == self.epoch

    async def acquire(self):
        postgres = self._postgres
        while postgres.holder and postgres.expires_at > now():
            await asyncio.sleep(0.25)
        self.epoch = postgres.epoch = postgres.epoch + 1
        postgres.holder, postgres.expires_at = self, now() + LEADER_LEASE

    async def commit(self, effects, *, even_if_empty):
        if even_if_empty or any(batches.writes(effects)):
            # What was sent is carried out, even if its sender dies or freezes.
            self._in_flight = self._world.outside.start(self._transact(effects))
            if error := await asyncio.shield(self._in_flight):
                raise error
        else:
            self._apply(effects)

    async def _transact(self, effects):
        await self._world.delay()
        luck = self._world.chance.random()
        if luck < self._postgres.failure_rate / 2:
            return DatabaseError("It was not committed.")
        if not self.holds_the_lead():
            return DeposedError()
        self._postgres.expires_at = now() + LEADER_LEASE
        self._apply(effects)
        await self._world.delay()
        return DatabaseError("It was committed.") if luck < self._postgres.failure_rate else None

    def _apply(self, effects):
        answers = self._postgres.store.commit(effects)
        self._answers = [e for e in answers if not isinstance(e, RunCreated) or e.conflict]

    async def run(self, query, *_):
        await self._world.delay()
        if self._world.chance.random() < self._postgres.failure_rate:
            raise DatabaseError("It could not be read.")
        if query is bundles.declared:
            return []
        return self._postgres.store.load() if query is recall.load else self._answers

    def close(self):
        if self._in_flight and not self._in_flight.done():
            self._in_flight.add_done_callback(lambda _: self.close())
        elif self._postgres.holder is self:
            self._postgres.holder = None


class Pipe:
    """One direction of a stream: in order, late, and now and then twice. None ends it."""

    def __init__(self, world):
        self._world = world
        self._queue = asyncio.Queue()
        self.is_cut = False

    def put(self, message, may_repeat=True):
        chance = self._world.chance
        for _ in range(1 + (may_repeat and chance.random() < 0.05)):
            if not self.is_cut:
                self._queue.put_nowait((now() + self._world.latency(), message))

    async def write(self, message):
        self.put(message)

    async def __aiter__(self):
        while True:
            due, message = await self._queue.get()
            await asyncio.sleep(due - now())
            if message is None:
                return
            yield message


def open_stream(world, scheduler, method):
    """The pipes to and from a method of the scheduler's servicer."""
    up, down = Pipe(world), Pipe(world)

    async def serve():
        current_caller.set(Caller("peer", Kind.EXECUTOR, teams=frozenset([TEAM])))
        with suppress(Refusal):
            await getattr(scheduler.servicer, method)(up, down)
        down.put(None)

    scheduler.process.start(serve())
    return up, down


class Executor:
    """It keeps its side of `scheduler_service.proto`, and tells the judge what really runs."""

    def __init__(self, world, name, capacity):
        self._world, self._name, self._capacity = world, name, capacity
        self._numbers = count(1)
        self._running, self._results = {}, {}
        self._watchdog = None
        self.pipes = ()
        self.isolated_until = 0
        self.crash()

    def crash(self):
        self._kill_all()
        self._results.clear()
        self._incarnation, self._lease_ends = str(next(self._numbers)), 0
        self._hang_up()

    def cut_off(self, seconds):
        self.isolated_until = now() + seconds
        for pipe in self.pipes:
            pipe.is_cut = True

    async def live(self):
        while True:
            await asyncio.sleep(max(0.1, self.isolated_until - now()))
            if self.isolated_until <= now():
                scheduler = self._world.chance.choice(self._world.schedulers)
                self.pipes = open_stream(self._world, scheduler, "ConnectExecutor")
                self._listening = asyncio.create_task(self._converse())
                await asyncio.wait([self._listening])
                self._listening.cancelled() or self._listening.result()
                self._hang_up()

    def _hang_up(self):
        if self.pipes:
            self.pipes[0].put(None)
            self._listening.cancel()
        self.pipes = ()

    def _send(self, **fields):
        if self.pipes:
            self.pipes[0].put(pb.ConnectExecutorRequest(**fields), "hello" not in fields)

    async def _converse(self):
        down, self._sent_at, self._answered = self.pipes[1], [None, now()], 0
        hello = {
            "executor_id": self._name,
            "incarnation": self._incarnation,
            "capacity": self._capacity,
            "sequence": next(self._numbers),
            "attempt_ids": [*self._running, *self._results],
        }
        self._greet(hello=hello, heartbeat=1, results=self._results.values())
        beating = asyncio.create_task(self._beat())
        try:
            async for response in down:
                self._receive(response)
        finally:
            beating.cancel()

    def _greet(self, **fields):
        self._send(**fields)

    async def _beat(self):
        while len(self._sent_at) - self._answered <= 4:
            await asyncio.sleep(1)
            self._send(heartbeat=len(self._sent_at))
            self._sent_at.append(now())
        self._hang_up()

    def _receive(self, response):
        loop = asyncio.get_running_loop()
        if response.heartbeat > self._answered:
            self._answered = response.heartbeat
            self._lease_ends = (
                self._sent_at[response.heartbeat] + response.lease.ToMicroseconds() / 1e6
            )
            if self._watchdog:
                self._watchdog.cancel()
            self._watchdog = loop.call_at(self._lease_ends, self._kill_all)
        if response.assignments and self._lease_ends <= now():
            return self._hang_up()
        for assignment in response.assignments:
            attempt_id = assignment.attempt_id
            if attempt_id not in self._running and attempt_id not in self._results:
                self._world.judge.on_start(assignment)
                seconds, result = self._world.fate_of(assignment)
                self._running[attempt_id] = loop.call_later(seconds, self._end, result)
                self._send(started=[{"attempt_id": attempt_id, "at": self._world.clock()}])
        for stop in response.stops:
            self._end(Result(attempt_id=stop.attempt_id, outcome=Outcome.OUTCOME_STOPPED))
        for trigger in response.triggers:
            self._send(triggers_fired=[{"attempt_id": trigger.attempt_id}])
        for attempt_id in response.acknowledged:
            if result := self._results.pop(attempt_id, None):
                self._world.judge.on_acknowledged(result)
        return None

    def _end(self, result):
        if timer := self._running.pop(result.attempt_id, None):
            timer.cancel()
            self._world.judge.on_end(result.attempt_id)
            self._results[result.attempt_id] = result
            self._send(results=[result])

    def _kill_all(self):
        for attempt_id in list(self._running):
            self._end(Result(attempt_id=attempt_id, outcome=Outcome.OUTCOME_LOST))
