"""Where word of what ran comes from."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from loadtests.load.judge import Mark, RunKey
from loadtests.load.samples import Latency, Samples, seconds
from loadtests.standins.simulated import Fleet, Recording
from tradewind.client import AsyncClient, NotFoundError
from tradewind.client.transports import Asyncio

Testimony = list[tuple[RunKey, Mark]]


class Witness(Protocol):
    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        """What ran since the last call, with all that is left of these runs."""


class Trace:
    """The tasks' own lines, in a file. It owes nothing to the scheduler's books."""

    def __init__(self, path: Path) -> None:
        path.write_text("")
        self._path, self._offset = path, 0

    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            # What follows the last newline is still being written.
            lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(lines + newline)
        rows = map(str.split, lines.decode().splitlines())
        return [
            ((dag_id, run_id), Mark(task_id, int(index), float(started), float(ended)))
            for dag_id, run_id, task_id, index, started, ended in rows
        ]


class Simulation:
    """What the simulated executors were sent."""

    def __init__(self, fleet: Fleet, samples: Samples) -> None:
        self._fleet, self._heartbeats = fleet, samples.latencies[Latency.HEARTBEAT]
        self._taking: asyncio.Task[Recording] | None = None

    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        # If this is cancelled, the next call gets what the thread has taken.
        self._taking = self._taking or asyncio.create_task(asyncio.to_thread(self._fleet.take))
        recording = await asyncio.shield(self._taking)
        self._taking = None
        self._heartbeats.extend(recording.beats)
        return [
            ((dag_id, run_id), Mark(task_id, index, started, ended))
            for dag_id, run_id, task_id, index, _, is_poke, _, started, ended in recording.attempts
            if not is_poke
        ]


class Attempts:
    """The attempts that the API lists, with the times that their executors reported."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        return [mark for marks in await Asyncio().each(self._of_run, runs) for mark in marks]

    async def _of_run(self, run: RunKey) -> Testimony:
        marks = []
        # A test that is cut short may expect a run that was never made.
        with suppress(NotFoundError):
            async for each in self._client.list_attempts(*run):
                if each.HasField("started_at") and each.outcome != "rescheduled":
                    started = seconds(each.started_at)
                    ended = max(seconds(each.ended_at), started)
                    marks.append(
                        (run, Mark(each.task_id, each.map_index, started, ended, each.executor))
                    )
        return marks
