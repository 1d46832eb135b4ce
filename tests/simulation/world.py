"""Two real schedulers (servicer, term and engine) under faults that a seed decides."""

import asyncio
import random
from contextlib import suppress
from datetime import timedelta

from tests.engine.test_random_dags import POOLS, random_dag
from tests.engine.world import START, TEAM, dag, task
from tests.simulation.judge import TICK, Judge
from tests.simulation.launched import Launcher, Worker
from tests.simulation.loop import Process, VirtualLoop
from tests.simulation.parts import Connection, Executor, Postgres, now, open_stream
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.attempt_pb2 import Outcome, Result
from tradewind_services.refusal import Refusal
from tradewind_services.scheduler.servicer import SchedulerServicer
from tradewind_services.scheduler.term import Term
from tradewind_services.store.database import DatabaseError
from tradewind_services.store.leadership import DeposedError

ATTEMPT_LEASE = 6
STORM_SECONDS = 40
PATIENCE_SECONDS = 1200


class Scheduler:
    def __init__(self, world):
        self._world = world
        self.process, self.servicer = Process(), SchedulerServicer()
        self._life = self.process.start(self._live())

    def crash(self):
        self.process.thaw()
        self._life.cancel()
        self._life = self.process.start(self._live())

    def freeze(self, seconds):
        self.process.is_frozen = True
        asyncio.get_running_loop().call_later(seconds, self.process.thaw)

    async def _live(self):
        world = self._world
        while True:
            await asyncio.sleep(0.1)
            link = world.connection_class(world)
            try:
                await link.acquire()
                term = world.term_class(link, link, link.epoch, ATTEMPT_LEASE, world.clock, now)
                await term.load()
                self.servicer.term = term
                await term.run()
            except (DatabaseError, DeposedError):
                pass
            except Exception as error:
                world.judge.require(False, f"a scheduler raised {error!r}")
            finally:
                self.servicer.term = None
                link.close()


class World:
    def __init__(self, seed, term_class=Term, connection_class=Connection, has_broker=False):
        self._has_broker = has_broker
        self.chance = random.Random(seed)
        self.term_class, self.connection_class = term_class, connection_class
        ticking = dag("ticking", task("t"), schedule=TICK, end_date=START + 4 * TICK)
        self.specs = {name: random_dag(self.chance, name) for name in "ab"} | {"ticking": ticking}
        self.judge, self.postgres, self.outside = Judge(self.specs), Postgres(), Process()
        self._is_stormy = True

    def run(self):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.get_loop().set_exception_handler(self._on_error)
            runner.run(self._run())
        return self.judge

    def _on_error(self, _, context):
        error = context.get("exception")
        self.judge.require(isinstance(error, Refusal | DatabaseError), f"unhandled: {context}")

    def clock(self):
        return START + timedelta(seconds=now())

    def latency(self):
        is_slow = self._is_stormy and self.chance.random() < 0.01
        return self.chance.uniform(0, 5 if is_slow else 0.02)

    async def delay(self):
        await asyncio.sleep(self.latency())

    def fate_of(self, assignment):
        """How long an attempt takes, and how it ends."""
        chance = self.chance
        outcomes = ["SUCCESS"] * 20 + ["FAILED", "SKIPPED", "DEFERRED", "RESCHEDULED"]
        outcome = "SUCCESS" if assignment.HasField("callback") else chance.choice(outcomes)
        return chance.choice([0.01, 0.01, 0.5, 2, 12 if self._is_stormy else 0]), Result(
            attempt_id=assignment.attempt_id,
            outcome=Outcome.Value(f"OUTCOME_{outcome}"),
            result_length=chance.randrange(4) if assignment.map_index < 0 else 1,
            loop_again=assignment.iteration < 3 and chance.random() < 0.7,
        )

    async def _run(self):
        self.schedulers = [Scheduler(self), Scheduler(self)]
        self._executors = [Executor(self, name, self.chance.choice([2, 8])) for name in "xy"]
        if self._has_broker:
            workers = [Worker(self, name, 0) for name in "vw"]
            self._executors += [*workers, *(Launcher(self, workers) for _ in range(2))]
        lives = [asyncio.create_task(executor.live()) for executor in self._executors]
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await asyncio.gather(self._storm(), self._use())
                while not self._is_finished():
                    await asyncio.sleep(1)
        for scheduler in self.schedulers:
            scheduler.process.thaw()
        for life in lives:
            self.judge.require(not life.done(), f"an executor stopped: {life}")
        self.judge.conclude(self.postgres.store)

    def _is_finished(self):
        store = self.postgres.store
        return all(each.ended_at for each in (*store.runs.values(), *store.attempts.values()))

    async def _storm(self):
        chance = self.chance
        while now() < STORM_SECONDS:
            await asyncio.sleep(chance.uniform(0, 5))
            seconds = chance.uniform(0, 2.5 * ATTEMPT_LEASE)
            self.postgres.failure_rate = chance.choice([0, 0, 0.02, 0.2])
            match chance.randrange(4):
                case 0:
                    chance.choice(self.schedulers).crash()
                case 1:
                    chance.choice(self.schedulers).freeze(seconds)
                case 2:
                    chance.choice(self._executors).crash()
                case 3:
                    chance.choice(self._executors).cut_off(seconds)
        await asyncio.sleep(3 * ATTEMPT_LEASE)
        self._is_stormy, self.postgres.failure_rate = False, 0

    async def _use(self):
        pools = [{"name": name, "slots": slots} for name, slots in POOLS.items()]
        await self._command(set_pools={"pools": pools})
        files = [pb.FileReport(file=name, dags=[spec]) for name, spec in self.specs.items()]
        report = pb.ConnectParserRequest(hello={"bundle": "dags"}, report={"files": files})
        while not self.postgres.store.dags:
            up, _ = open_stream(self, self.chance.choice(self.schedulers), "ConnectParser")
            up.put(report, may_repeat=False)
            up.put(None)
            await asyncio.sleep(0.2)
        await asyncio.gather(*(self._trigger(name, f"r{n}") for n, name in enumerate("abababab")))

    async def _trigger(self, dag_id, request_id):
        await asyncio.sleep(self.chance.uniform(0, STORM_SECONDS * 0.8))
        for _ in range(self.chance.choice([1, 1, 2])):
            reply = await self._command(trigger_run={"dag_id": dag_id, "request_id": request_id})
            run_id = reply.triggered.run.run_id
            first = self.judge.acknowledged_runs.setdefault(request_id, run_id)
            self.judge.require(first == run_id, "one request made two runs")

    async def _command(self, **command):
        """Sent to one scheduler after another until it is answered, as the API does."""
        request = pb.ExecuteRequest(team=TEAM, **command)
        while True:
            scheduler = self.chance.choice(self.schedulers)
            call = scheduler.process.start(scheduler.servicer.Execute(request, None))
            await asyncio.wait([call], timeout=3)
            if call.done() and not call.exception():
                return call.result()
            await asyncio.sleep(0.2)
