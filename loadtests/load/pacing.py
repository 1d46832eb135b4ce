"""Calls at a fixed rate, and as fast as they go."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from loadtests.load.samples import Series

Item = TypeVar("Item")

# Well within the calls that the API lets one caller have open.
_MOST_OPEN_CALLS = 256
_WORKERS = 32


async def as_fast_as_possible(
    call: Callable[[Item], Awaitable[object]], items: Iterable[Item]
) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await call(item)

    async with asyncio.TaskGroup() as workers:
        for _ in range(_WORKERS):
            workers.create_task(work())


class OpenLoop:
    """Makes each call when it is due, whether or not earlier ones have been answered.

    A call is given the time at which it was due, to count its latency from. So a stall delays no
    later call and hides nothing.
    """

    def __init__(
        self, call: Callable[[float], Awaitable[object]], tasks: asyncio.TaskGroup, lag: Series
    ) -> None:
        self._call, self._tasks, self._lag = call, tasks, lag
        self._room = asyncio.Semaphore(_MOST_OPEN_CALLS)

    async def offer(self, per_second: float, began: float, ended: float) -> int:
        """Returns at `ended`, with the number of calls."""
        sent = 0
        while (due := began + sent / per_second) < ended:
            await sleep_until(due)
            self._lag.add(due, time.time() - due)
            self._tasks.create_task(self._make(due))
            sent += 1
        await sleep_until(ended)
        return sent

    async def _make(self, due: float) -> None:
        async with self._room:
            await self._call(due)


async def sleep_until(moment: float) -> None:
    # Even when it is late it lets others run. A timer may also fire a little early.
    await asyncio.sleep(max(moment - time.time(), 0))
    while time.time() < moment:
        await asyncio.sleep(0.001)
