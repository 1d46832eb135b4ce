"""One load test from start to end: set up, apply the load, and clean up whatever happens."""

import asyncio
import math
import os
import signal
import time
import traceback
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from types import FrameType
from typing import Any

from sqlalchemy import func, select

from loadtests.errors import LoadTestError
from loadtests.load import shapes
from loadtests.load.arrivals import Arrivals
from loadtests.load.dag_files import POKE_SECONDS, POKES, Workload
from loadtests.load.footprint import UNLIMITED, Footprint, new_name
from loadtests.load.ledger import Ledger
from loadtests.load.pacing import as_fast_as_possible
from loadtests.load.plan import Plan
from loadtests.load.probes import GENERATOR, SIMULATED, Processes, database_totals
from loadtests.load.readers import keep_reading
from loadtests.load.samples import Reading, Samples
from loadtests.load.targets import Target, seed_history
from loadtests.load.witnesses import Attempts, Simulation, Trace, Witness
from loadtests.standins.simulated import Fleet, Script, new_queue
from tradewind.cli.output import count, notice
from tradewind.client import AsyncClient, ClientError
from tradewind_services.store.tables import runs

INTERRUPTED = "The test was interrupted."
SIMULATED_SLOTS = 128
# The width of the runs that make up `--queued`.
_QUEUED_PER_RUN = 1000
_MOST_READINGS = 600


def handle_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handler)


class Session:
    def __init__(self, plan: Plan, target: Target, client: AsyncClient) -> None:
        self.samples = Samples()
        self._plan, self._target, self._client = plan, target, client
        self._footprint = Footprint(new_name(), client, target.delivery, plan.timeout)
        self._workload = Workload(
            name=self._footprint.name,
            graph=plan.graph,
            dags=plan.dags,
            active_runs=plan.active_runs,
            queue=new_queue() if plan.simulated else None,
            isolation=plan.isolation,
            task_seconds=plan.task_seconds,
            trace=target.trace,
        )
        self._own_processes = {GENERATOR: os.getpid()}
        self._probes = [*target.probes, Processes({}, self._own_processes)]
        self._one_reading = asyncio.Lock()
        self._ledger: Ledger | None = None

    async def run(self) -> None:
        """Failures become faults in the samples, so that what was measured is still reported."""
        with ExitStack() as stack:
            await self._note_failure(self._apply_load(stack))
            if self._ledger:
                await self._note_failure(self._close(self._ledger))
            if self._footprint.has_begun and not self._target.database:
                notice("Cleaning up.")
                if not await self._note_failure(self._footprint.remove()):
                    name = self._footprint.name
                    self.samples.faults.append(
                        f"Not all was removed. Run `python -m loadtests clean {name} --via ...`."
                    )

    async def _note_failure(self, step: Coroutine[Any, Any, None]) -> bool:
        """Whether it went well. A signal ends only this step."""
        loop, task, faults = asyncio.get_running_loop(), asyncio.create_task(step), []
        began = time.monotonic()

        def interrupt() -> None:
            # Wrappers pass on a signal that the terminal has sent too.
            if INTERRUPTED not in self.samples.faults or time.monotonic() > began + 1:
                task.cancel()

        handle_stop_signals(lambda *_: loop.call_soon_threadsafe(interrupt))
        try:
            await task
        except* asyncio.CancelledError:
            faults.append(INTERRUPTED)
        except* Exception as errors:
            error: BaseException = errors
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            if not isinstance(error, LoadTestError | ClientError):
                traceback.print_exception(error)
            cause = str(error) or repr(error)
            faults.append(f"A call failed: {cause}" if isinstance(error, ClientError) else cause)
        self.samples.faults += [each for each in faults if each not in self.samples.faults[-1:]]
        return not faults

    async def _apply_load(self, stack: ExitStack) -> None:
        plan, client, samples = self._plan, self._client, self.samples
        # What is set wrongly shows before anything is made.
        await anext(client.list_pools(), None)
        await self._read_usage()
        witness = self._start_witness(stack)
        await self._prepare()
        self._ledger = ledger = Ledger(client, plan.graph, witness, samples)
        arrivals = Arrivals(
            plan, self._workload, client, self._footprint, ledger, samples, self._read_usage
        )
        async with asyncio.TaskGroup() as tasks:
            beside = [ledger.follow(), self._keep_reading_usage()]
            if plan.reads:
                beside.append(keep_reading(client, self._workload.dag_ids, plan.reads, samples))
            running = [tasks.create_task(each) for each in beside]
            await arrivals.play()
            for each in running:
                each.cancel()

    def _start_witness(self, stack: ExitStack) -> Witness:
        plan, workload = self._plan, self._workload
        if not workload.queue:
            return Trace(workload.trace) if workload.trace else Attempts(self._client)
        pokes = dict.fromkeys(plan.graph.sensors, POKES)
        script = Script(
            workload.queue,
            set(workload.dag_ids),
            plan.task_seconds,
            plan.graph.lists,
            pokes,
            POKE_SECONDS,
        )
        settings, slots = self._target.executor_settings(), plan.slots or SIMULATED_SLOTS
        fleet = stack.enter_context(Fleet(settings, script, count=plan.simulated, capacity=slots))
        self._own_processes[SIMULATED] = fleet.pid
        return Simulation(fleet, self.samples)

    async def _prepare(self) -> None:
        plan, footprint, workloads = self._plan, self._footprint, [self._workload]
        width = min(plan.queued, _QUEUED_PER_RUN)
        if plan.queued:
            run_count = math.ceil(plan.queued / width)
            name, queue = f"{footprint.name}_queued", self._workload.queue
            workloads.append(
                Workload(
                    name=name, graph=shapes.apart(width), dags=1, active_runs=run_count, queue=queue
                )
            )
        notice(f"Adding the bundle {footprint.name}, with {count(plan.dags, 'DAG')}.")
        await footprint.create(workloads)
        await footprint.set_pool(self._workload.name, UNLIMITED)
        if plan.finished and self._target.database:
            await seed_history(self._target.database, self._workload.dag_ids, plan)
        for idle in workloads[1:]:
            notice(f"Queueing {idle.active_runs * width:,} task instances in a pool with no slots.")
            await footprint.set_pool(idle.name, 0)
            await as_fast_as_possible(self._client.trigger, idle.dag_ids * idle.active_runs)
            await footprint.wait_for_queue(idle.name, idle.active_runs * width)

    async def _close(self, ledger: Ledger) -> None:
        samples, now = self.samples, time.time()
        if samples.measured and samples.measured.ended > now and ledger.open_runs:
            samples.measured = samples.measured._replace(ended=now)
        await ledger.close()
        await self._read_usage()
        if self._plan.retention_seconds and (database := self._target.database):
            kept = database.call(lambda each: each.scalar(select(func.count()).select_from(runs)))
            samples.extras["runs_kept"] = kept or 0

    async def _keep_reading_usage(self) -> None:
        while True:
            await asyncio.sleep(max((self._plan.seconds or 0) / _MOST_READINGS, 1))
            await self._read_usage()

    async def _read_usage(self) -> None:
        async with self._one_reading:
            self.samples.readings.append(await asyncio.to_thread(self._reading))

    def _reading(self) -> Reading:
        at, database = time.time(), self._target.database
        totals = database.call(database_totals, self._plan.count_statements) if database else {}
        return Reading(
            at, {name: used for probe in self._probes for name, used in probe().items()}, totals
        )


async def apply_load(plan: Plan, target: Target) -> Samples:
    async with target.connect() as client:
        session = Session(plan, target, client)
        await session.run()
    return session.samples
