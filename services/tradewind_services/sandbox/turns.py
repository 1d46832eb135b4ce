"""Has attempts that need only a moment of CPU take turns, a few at a time.

Side by side they would end no sooner. Each would need a process, which would build its DAG again
and find the caches cold: that more than doubles what an attempt costs.
"""

import asyncio
import os
from typing import Protocol

# No attempt is waited for that has run longer. One that has waited longer starts at the next look.
_PATIENCE_SECONDS = 0.05
# How often it is checked whether those that have their turn have gone to sleep.
_LOOK_SECONDS = 0.005
# How much the latest attempt counts in the share of those that blocked.
_WEIGHT = 1 / 16


class Taker(Protocol):
    def take_turn(self) -> None: ...

    def is_asleep(self) -> bool: ...


class Turns:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.width = len(os.sched_getaffinity(0)) + 1
        # Since when, oldest first.
        self._running: dict[Taker, float] = {}
        self.waiting: dict[Taker, float] = {}
        self._blocking_share = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def join(self, taker: Taker) -> None:
        self.waiting[taker] = self._loop.time()
        self._admit()

    def hurry(self, taker: Taker) -> None:
        if self.waiting.pop(taker, None) is not None:
            taker.take_turn()

    def leave(self, taker: Taker, has_blocked: bool) -> None:
        self._running.pop(taker, None)
        self._blocking_share += _WEIGHT * (has_blocked - self._blocking_share)
        self._admit()

    def close(self) -> None:
        self.waiting.clear()

    def _admit(self) -> None:
        now, running = self._loop.time(), self._running
        while running and now - running[oldest := next(iter(running))] >= _PATIENCE_SECONDS:
            del running[oldest]
        while self.waiting:
            # Attempts that wait for something else leave the CPU to others.
            if len(running) >= self.width and self._blocking_share < 0.5:
                self._timer = self._timer or self._loop.call_later(_LOOK_SECONDS, self._look)
                return
            del self.waiting[taker := next(iter(self.waiting))]
            running[taker] = now
            taker.take_turn()

    def _look(self) -> None:
        self._timer = None
        if self.waiting:
            now = self._loop.time()
            for taker, since in list(self._running.items()):
                if now - since >= _LOOK_SECONDS and taker.is_asleep():
                    del self._running[taker]
            # Only one, or a moment's stall of the machine would start a process for each.
            first, since = next(iter(self.waiting.items()))
            if now - since >= _PATIENCE_SECONDS:
                self.hurry(first)
            self._admit()
