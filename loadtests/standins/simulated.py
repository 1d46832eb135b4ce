"""A fleet of simulated executors, in a process of its own.

They may be pointed at a real deployment. The leader sends them only the tasks of their own queue,
and they give back, unstarted, any other work that reaches them all the same.
"""

import asyncio
import gc
import multiprocessing
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import uvloop
from pydantic import SecretStr

from loadtests.errors import LoadTestError
from loadtests.standins.simulated_executor import (
    Books,
    Recording,
    Script,
    SimulatedAttempt,
    SimulatedExecutor,
)
from tradewind.launchers import SIMULATED_QUEUE_PREFIX
from tradewind.settings import Settings
from tradewind.standalone_state import wait_until_ready
from tradewind_services.common.heartbeat import HEARTBEAT_SECONDS
from tradewind_services.standalone.home import tokens_by_role
from tradewind_services.store.database import Database
from tradewind_services.store.leadership import leader_address

__all__ = ["Fleet", "Recording", "Script", "SimulatedAttempt", "new_queue", "standalone_settings"]

_CONNECT_SECONDS = 60
_DRAIN_SECONDS = 10


def new_queue() -> str:
    return f"{SIMULATED_QUEUE_PREFIX}{secrets.token_hex(4)}"


def standalone_settings(home: Path) -> Settings:
    """How an executor reaches the standalone that runs in `home`."""
    database = Database(wait_until_ready(home).database_url)
    try:
        address = database.call(leader_address)
    finally:
        database.engine.dispose()
    token = SecretStr(tokens_by_role(home)["executor"])
    return Settings(scheduler_addresses=[address], token=token)


class Fleet:
    """Entering the block waits until all are connected. `settings` are those of an executor."""

    def __init__(
        self, settings: Settings, script: Script, *, count: int = 8, capacity: int = 128
    ) -> None:
        if not script.queue.startswith(SIMULATED_QUEUE_PREFIX):
            raise LoadTestError(f"A simulated queue's name must begin {SIMULATED_QUEUE_PREFIX}.")
        # This process may hold gRPC channels, and so must not fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, self._their_end = context.Pipe()
        arguments = self._their_end, settings, script, count, capacity
        self._process = context.Process(target=_main, args=arguments, daemon=True)

    def __enter__(self) -> "Fleet":
        self._process.start()
        self._their_end.close()
        try:
            self._hear()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        self._process.join(2 * _DRAIN_SECONDS)
        self._process.kill()

    @property
    def pid(self) -> int:
        assert self._process.pid
        return self._process.pid

    @property
    def finished(self) -> int:
        """How many task instances have succeeded, durably."""
        self._pipe.send(_finished)
        return int(self._hear())

    def take(self) -> Recording:
        """What was recorded since the last call."""
        self._pipe.send(_take)
        recording: Recording = self._hear()
        return recording

    def _hear(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise LoadTestError("The simulated executors have ended.") from None
        if isinstance(answer, LoadTestError):
            raise answer
        return answer


def _finished(books: Books) -> int:
    return books.finished


def _take(books: Books) -> Recording:
    recording, books.recording = books.recording, Recording()
    return recording


def _main(pipe: Connection, settings: Settings, script: Script, count: int, capacity: int) -> None:
    # On Ctrl-C the parent closes the pipe, and the executors leave in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A pause of the collector here would be blamed on the scheduler.
    gc.freeze()
    gc.set_threshold(50_000, 20, 1_000)
    uvloop.run(_serve(pipe, settings, script, count, capacity))


async def _serve(
    pipe: Connection, settings: Settings, script: Script, count: int, capacity: int
) -> None:
    books = Books()
    executors = [SimulatedExecutor(settings, script, books, n, capacity) for n in range(count)]
    connected = [asyncio.Event() for _ in executors]

    async def stay_connected(number: int) -> None:
        async def set_ready(_: bool) -> None:
            connected[number].set()

        # Real executors do not beat in step.
        await asyncio.sleep(min(HEARTBEAT_SECONDS / count, 0.01) * number)
        await executors[number].stay_connected(set_ready)

    streams = [asyncio.create_task(stay_connected(number)) for number in range(count)]
    if await _all_set(connected, _CONNECT_SECONDS, streams):
        pipe.send(None)
        with suppress(EOFError, ConnectionError):
            while question := await asyncio.to_thread(pipe.recv):
                await asyncio.to_thread(pipe.send, _answer(question, books))
        for executor in executors:
            executor.drain()
        await _all_set([each.is_drained for each in executors], _DRAIN_SECONDS, streams)
    else:
        errors = [each.exception() for each in streams if each.done()]
        why = repr(errors[0]) if errors else "check the address and the executor token"
        pipe.send(LoadTestError(f"The simulated executors reached no scheduler: {why}."))
    for stream in streams:
        stream.cancel()
    await asyncio.gather(*streams, return_exceptions=True)


async def _all_set(
    events: list[asyncio.Event], seconds: float, streams: list[asyncio.Task[None]]
) -> bool:
    """False if time runs out, or a stream fails."""

    async def wait_for_all() -> None:
        for event in events:
            await event.wait()

    waiting = asyncio.create_task(wait_for_all())
    await asyncio.wait([waiting, *streams], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    return not waiting.cancel()


def _answer(question: Callable[[Books], object], books: Books) -> object:
    if books.refused:
        return LoadTestError(f"A simulated executor was offered {books.refused}, and gave it back.")
    return question(books)
