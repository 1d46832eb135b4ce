"""How the runs arrive: together, on a schedule, at a steady rate or ever faster."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle, takewhile

from loadtests.errors import LoadTestError
from loadtests.load.dag_files import Workload
from loadtests.load.footprint import UNLIMITED, Footprint
from loadtests.load.ledger import Ledger
from loadtests.load.pacing import OpenLoop, as_fast_as_possible, sleep_until
from loadtests.load.plan import Arrival, Plan
from loadtests.load.samples import Latency, Phase, Samples
from tradewind.cli.output import count, notice
from tradewind.client import AsyncClient
from tradewind.v1.run_service_pb2 import ListRunsRequest
from tradewind.v1.run_service_pb2_grpc import RunServiceStub

# A step of a ramp has kept up if it ran this share of the tasks that it was offered.
KEPT_UP = 0.85
_GROWTH = 1.5
_RUN_LENGTHS_IN_A_STEP = 4
# A larger run takes long enough for its first moments not to matter, and is not made twice.
_MOST_TASKS_TO_WARM_UP_TWICE = 500
_CRON_MARGIN_SECONDS = 4
_CRON_LOOK_SECONDS = 0.05


@dataclass
class Arrivals:
    plan: Plan
    workload: Workload
    client: AsyncClient
    footprint: Footprint
    ledger: Ledger
    samples: Samples
    # Takes a reading of the services, so that one stands at each end of what is measured.
    read_usage: Callable[[], Awaitable[None]]

    async def play(self) -> None:
        plan = self.plan
        run_seconds = await self._warm_up()
        if plan.arrival is Arrival.RAMP or plan.share_of_saturation:
            await self._ramp(run_seconds)
        if plan.arrival is Arrival.STEADY:
            await self._steady(
                plan.rate or (plan.share_of_saturation or 0) * self.samples.saturation()
            )
        elif plan.arrival is Arrival.CRON:
            await self._cron()
        elif plan.arrival is not Arrival.RAMP:
            await self._burst()

    async def _drain(self, until: float = math.inf) -> None:
        await self.ledger.drain(self.workload.name, self.plan.timeout, until)

    async def _warm_up(self) -> float:
        """Executors fetch the code. Returns the seconds that a run takes when it is alone."""
        for _ in range(2 if self.workload.graph.size <= _MOST_TASKS_TO_WARM_UP_TWICE else 1):
            await self.ledger.trigger(self.workload.dag_ids[0], time.time())
            await self._drain()
        if self.samples.faults:
            raise LoadTestError("A run went wrong before there was any load.")
        # The deployment's clock may be behind ours.
        return max(self.samples.latencies[Latency.WHOLE_RUN].values[-1], 0.01)

    async def _trigger_all(self, for_seconds: float | None = None) -> None:
        due = time.time()
        until = due + (for_seconds or math.inf)
        await as_fast_as_possible(
            lambda dag_id: self.ledger.trigger(dag_id, due, sent=time.time()),
            takewhile(lambda _: time.time() < until, self.workload.dag_ids * self.plan.runs),
        )

    @asynccontextmanager
    async def _all_at_once(self, at: float = 0) -> AsyncIterator[None]:
        """Measures from the block's start, or from `at`, until the last run has ended."""
        await sleep_until(at - 0.5)
        await self.read_usage()
        began = at or time.time()
        self.ledger.release(began)
        self.samples.measured = Phase(began, math.inf)
        yield
        await self._drain(began + (self.plan.seconds or math.inf))
        if not self.ledger.open_runs:
            self.samples.measured = Phase(began, max(self.ledger.last_end, began + 0.001))

    async def _burst(self) -> None:
        plan, workload, client = self.plan, self.workload, self.client
        notice(f"Triggering {count(plan.dags * plan.runs, 'run')} of {count(plan.tasks, 'task')}.")
        if plan.arrival is Arrival.HELD:
            await as_fast_as_possible(client.pause, workload.dag_ids)
            await self._trigger_all()
            async with self._all_at_once():
                await as_fast_as_possible(client.unpause, workload.dag_ids)
        elif plan.arrival is Arrival.BACKLOG:
            await self.footprint.set_pool(workload.name, 0)
            await self._trigger_all()
            ready = plan.dags * min(plan.runs, plan.active_runs) * plan.tasks
            await self.footprint.wait_for_queue(workload.name, ready)
            notice(f"{ready:,} task instances are waiting in the pool. Opening it.")
            async with self._all_at_once():
                await self.footprint.set_pool(workload.name, UNLIMITED)
        else:
            async with self._all_at_once():
                await self._trigger_all(plan.seconds)

    async def _cron(self) -> None:
        workload = self.workload
        at = math.ceil(time.time() + 1.5 * self.footprint.parse_seconds + _CRON_MARGIN_SECONDS)
        # Other DAGs are likely to be due on the minute.
        at += not at % 60
        due = datetime.fromtimestamp(at, UTC)
        notice(f"Scheduling {workload.dags:,} DAGs for {due:%H:%M:%S} UTC.")
        await self.footprint.publish([workload], due)
        if time.time() > at - 1:
            raise LoadTestError("The DAGs were parsed too late for their schedule. Try again.")
        for dag_id in workload.dag_ids:
            self.ledger.expect((dag_id, f"scheduled__{due.isoformat()}"), at)
        async with self._all_at_once(at):
            await sleep_until(at)
            self.samples.extras["all_runs_created_s"] = await self._all_created(at) - at

    async def _all_created(self, at: int) -> float:
        """When the API first listed them all, which is after their commit."""
        runs, ours = RunServiceStub(self.client.channel), set(self.workload.dag_ids)
        last = ListRunsRequest(page_size=1, skip=len(ours) - 1)
        last.logical_date.earliest.seconds = last.logical_date.latest.seconds = at
        while time.time() < at + self.plan.timeout:
            if (await self.client.call(runs.ListRuns, last)).runs:
                seen = time.time()
                # Others' runs of that second were counted too.
                listed = self.client.list_runs(logical_date=last.logical_date)
                if ours <= {run.dag_id async for run in listed}:
                    return seen
            await asyncio.sleep(_CRON_LOOK_SECONDS)
        raise LoadTestError(f"Not every run existed {self.plan.timeout:g} s after it was due.")

    def _open_loop(self, calls: asyncio.TaskGroup) -> OpenLoop:
        dag_ids = cycle(self.workload.dag_ids)
        lag = self.samples.latencies[Latency.GENERATOR_LAG]
        return OpenLoop(lambda due: self.ledger.trigger(next(dag_ids), due), calls, lag)

    async def _steady(self, rate: float) -> None:
        length = self.plan.seconds or 0
        notice(f"Offering {rate:,.0f} tasks a second for {length:g} s.")
        await self.read_usage()
        async with asyncio.TaskGroup() as calls:
            began = time.time()
            self.samples.measured = Phase(began, began + length, rate)
            await self._open_loop(calls).offer(rate / self.plan.graph.size, began, began + length)
            await self.read_usage()
        await self._drain()

    async def _ramp(self, run_seconds: float) -> None:
        """Until two steps in a row fall behind. The first may be noise, so its rate is kept."""
        size, starts = self.plan.graph.size, self.samples.starts
        length = max(self.plan.step_seconds, _RUN_LENGTHS_IN_A_STEP * run_seconds)
        runs_per_second, behind = 0.5 / run_seconds, 0
        await self.read_usage()
        async with asyncio.TaskGroup() as calls:
            loop, began = self._open_loop(calls), time.time()
            while behind < 2:
                before = len(starts)
                offered = await loop.offer(runs_per_second, began, began + length) * size / length
                self.samples.steps.append(Phase(began, began + length, offered))
                ran = (len(starts) - before) / (time.time() - began)
                notice(f"Offered {offered:,.0f} tasks a second, and {ran:,.0f} ran.")
                behind = behind + 1 if ran < KEPT_UP * offered else 0
                runs_per_second *= 1 if behind else _GROWTH
                began += length
            await self.read_usage()
        await self._drain()
