"""The runs that are under way, each followed until it has ended and been judged."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from loadtests.errors import LoadTestError
from loadtests.load.judge import Mark, RunKey, judge
from loadtests.load.samples import Latency, Samples, seconds
from loadtests.load.shapes import Graph
from loadtests.load.witnesses import Testimony, Witness
from tradewind.client import AsyncClient
from tradewind.client.watch import has_ended
from tradewind.v1 import resources_pb2 as pb

# A watch would send every change of every task, which costs the scheduler more than these looks.
_LOOK_SECONDS = 0.25
_WAKE_SECONDS = 0.05


@dataclass(slots=True)
class _Run:
    # When it was meant to start. Its latencies count from here, however late it was sent.
    due: float
    marks: list[Mark] = field(default_factory=list)


class Ledger:
    def __init__(
        self, client: AsyncClient, graph: Graph, witness: Witness, samples: Samples
    ) -> None:
        self._client, self._graph, self._witness, self._samples = client, graph, witness, samples
        self._open: dict[RunKey, _Run] = {}
        self._numbers = count()
        # By the scheduler's clock: no run that is open ended before this.
        self._since: pb.TimeRange | None = None
        self.last_end = 0.0

    @property
    def open_runs(self) -> int:
        return len(self._open)

    def expect(self, run: RunKey, due: float) -> None:
        self._open[run] = _Run(due)

    def release(self, due: float) -> None:
        """The open runs were held back until now."""
        for run in self._open.values():
            run.due = due

    async def trigger(self, dag_id: str, due: float, *, sent: float | None = None) -> None:
        """The call is timed from `due`, or from `sent` if it was meant to wait its turn."""
        run_id = f"load_{next(self._numbers)}"
        self.expect((dag_id, run_id), due)
        answer = await self._client.trigger(dag_id, run_id=run_id)
        began = sent or due
        self._samples.latencies[Latency.TRIGGER].add(began, time.time() - began)
        if self._since is None:
            self._since = pb.TimeRange(earliest=answer.run.queued_at)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._since is not None:
                await self._look(self._since)

    async def _look(self, since: pb.TimeRange) -> None:
        ended = {}
        async for run in self._client.list_runs(order_by="ended_at", ended_at=since):
            if has_ended(run):
                since.earliest.CopyFrom(run.ended_at)
                if (run.dag_id, run.run_id) in self._open:
                    ended[run.dag_id, run.run_id] = run
        self._file(await self._witness.take(list(ended)))
        for key, run in ended.items():
            self._close(key, run)
            # Arrivals that are due go first.
            await asyncio.sleep(0)

    def _file(self, testimony: Testimony) -> None:
        for key, mark in testimony:
            if run := self._open.get(key):
                run.marks.append(mark)
                self._samples.starts.append(mark.started)
            else:
                self._blame(key, [f"{mark.task_id} ran outside its run"])

    def _close(self, key: RunKey, ended: pb.Run | None) -> None:
        run, samples = self._open.pop(key), self._samples
        finding = judge(self._graph, run.marks, has_ended=ended is not None)
        if ended and ended.state != pb.RUN_STATE_SUCCESS:
            finding.faults.insert(0, f"the run failed. {ended.reason}".strip())
        self._blame(key, finding.faults)
        samples.latencies[Latency.BETWEEN_TASKS].extend(finding.waits)
        if run.marks:
            first = min(mark.started for mark in run.marks)
            samples.latencies[Latency.FIRST_TASK].add(run.due, first - run.due)
        if ended:
            samples.runs_ended += 1
            self.last_end = seconds(ended.ended_at)
            samples.latencies[Latency.WHOLE_RUN].add(run.due, self.last_end - run.due)

    def _blame(self, key: RunKey, faults: Iterable[str]) -> None:
        self._samples.faults += [f"{key[0]} {key[1]}: {fault}" for fault in faults]

    async def drain(self, pool: str, patience: float, until: float) -> None:
        """Wait for the open runs to end, unless nothing runs for `patience` seconds."""
        progress, deadline = None, 0.0
        while self._open and time.time() < until:
            if progress != (progress := (len(self._samples.starts), len(self._open))):
                deadline = time.monotonic() + patience
            if time.monotonic() > deadline:
                usage = (await self._client.get_pool(pool)).usage
                if not (usage.running_slots or usage.queued_slots):
                    raise LoadTestError(await self._explain_stall(patience))
                progress = None
            await asyncio.sleep(_WAKE_SECONDS)

    async def _explain_stall(self, patience: float) -> str:
        dag_id, run_id = next(iter(self._open))
        findings = await self._client.explain(dag_id, run_id)
        why = " ".join(each.message for each in findings[:3])
        return f"Nothing ran for {patience:g} s. Runs left: {len(self._open):,}. {why}"

    async def close(self) -> None:
        """Judge the runs that have not ended as far as they came, and hear any late word."""
        unheard = [key for key, run in self._open.items() if not run.marks]
        self._file(await self._witness.take(unheard))
        for key in list(self._open):
            self._close(key, None)
