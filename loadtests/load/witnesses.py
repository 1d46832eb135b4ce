"""Where word of what ran comes from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from loadtests.load.judge import Mark, RunKey
from loadtests.load.samples import Latency, Samples, seconds
from loadtests.standins.simulated import Fleet
from tradewind.client import AsyncClient
from tradewind.client.transports import Asyncio

Testimony = list[tuple[RunKey, Mark]]


class Witness(Protocol):
    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        """What ran since the last call, with all that is left of these runs."""


class Trace:
    """The tasks' own lines, in a file. It owes nothing to the scheduler's books."""

    def __init__(self, path: Path) -> None:
        path.touch()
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

    async def take(self, runs: Sequence[RunKey]) -> Testimony:
        # Not in a thread: a cancelled call would leave its answer in the pipe for the next.
        recording = self._fleet.take()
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
        return [
            (
                run,
                Mark(
                    each.task_id,
                    each.map_index,
                    seconds(each.started_at),
                    seconds(each.ended_at),
                    each.executor,
                ),
            )
            async for each in self._client.list_attempts(*run)
            if each.HasField("started_at")
            and each.HasField("ended_at")
            and each.outcome != "rescheduled"
        ]
