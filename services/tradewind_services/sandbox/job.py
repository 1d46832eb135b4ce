"""What every kind of job needs: answers to its queries, masking and a time limit."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tradewind.internal.v1.child_pb2 import FromChild, Job, Limits, ToChild
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind_services.sandbox.child import Child, Ending
from tradewind_services.sandbox.control import DUMP_SIGNAL
from tradewind_services.sandbox.limits import Limited
from tradewind_services.sandbox.masking import Masker
from tradewind_services.sandbox.sandbox import Sandbox

log = logging.getLogger(__name__)

Ask = Callable[[Query], Awaitable[Answer]]

# Each thread of a child waits for its answer, so only a broken child gets near this.
_MOST_OPEN_QUERIES = 10_000
_DUMP_SECONDS = 1.0
# Away from a process that was used before, and then from one with libraries preloaded.
_MOST_FRESH_STARTS = 2


class Roots(NamedTuple):
    """Where a bundle's code is read from, and where that code sees itself."""

    code: str
    visible: str
    # The Python environment that the bundle names, if any.
    environment: str = ""

    def job(self, file: str, airflow_version: int) -> Job:
        return Job(
            code_root=self.code,
            visible_root=self.visible,
            environment=self.environment,
            file=file,
            airflow_version=airflow_version,
        )


class SupervisedJob(ABC):
    """One job in one child. Nothing that the child sends is trusted."""

    def __init__(self, ask: Ask) -> None:
        self._loop = asyncio.get_running_loop()
        self._ask = ask
        self._masker = Masker()
        self._child: Child | None = None
        self._limited: Limited | None = None
        self._was_signalled = self._starts_afresh = False
        self._fresh_starts = 0
        self._alarm: asyncio.TimerHandle | None = None
        # None stands for a secret or for limits, which is answered in its turn with nothing.
        self._queries: deque[Query | None] = deque()
        self._answering: asyncio.Task[None] | None = None

    @abstractmethod
    def on_output(self, data: bytes) -> None: ...

    @abstractmethod
    def _on_reply(self, message: FromChild) -> None:
        """Take a message that only this kind of job knows."""

    @abstractmethod
    def _conclude(self, ending: Ending) -> None: ...

    def on_message(self, message: FromChild) -> None:
        kind = message.WhichOneof("kind")
        if kind == "secret":
            self._masker.add(message.secret)
            self._enqueue(None)
        elif kind == "query":
            self._enqueue(message.query)
        elif kind == "limits":
            self._limit(message.limits)
        elif kind == "imports":
            imports = message.imports
            if imports.unfit or not imports.start_afresh:
                self._sandbox.learn(self._job, imports)
            self._starts_afresh = imports.start_afresh and self._fresh_starts < _MOST_FRESH_STARTS
        else:
            self._on_reply(message)

    def on_end(self, ending: Ending) -> None:
        self._child = None
        if (
            self._starts_afresh
            and ending.is_normal
            and not (self._was_signalled or self._answering)
        ):
            self._starts_afresh = False
            self._fresh_starts += 1
            self._launch(self._sandbox, self._job)
            return
        for pending in (self._alarm, self._answering):
            if pending:
                pending.cancel()
        self._conclude(ending)

    def _launch(self, sandbox: Sandbox, job: Job) -> None:
        self._sandbox, self._job = sandbox, job
        try:
            self._child = self._start_child()
        except OSError as error:
            self._loop.call_soon(self.on_end, Ending(f"could not be started: {error}", lost=True))

    def _start_child(self) -> Child:
        return self._sandbox.start(self._job, self)

    def _send(self, message: ToChild) -> None:
        if self._child:
            self._child.send(message)

    def _signal(self, number: int) -> None:
        self._was_signalled = True
        if self._child:
            self._child.send_signal(number)

    def _kill(self, because: str) -> None:
        self._was_signalled = True
        if self._child:
            self._child.kill(because)

    def _set_alarm(self, seconds: float, ring: Callable[[], None] | None) -> None:
        """Replace the job's one alarm."""
        if self._alarm:
            self._alarm.cancel()
        self._alarm = self._loop.call_later(seconds, ring) if ring else None

    def _kill_after(self, seconds: float, because: str) -> None:
        self._set_alarm(seconds, lambda: self._kill(because))

    def _dump_and_kill(self) -> None:
        """End a child that has run out of time, with its stack in its output if possible."""
        self._signal(DUMP_SIGNAL)
        self._kill_after(_DUMP_SECONDS, "it ran out of time")

    def _limit(self, asked: Limits) -> None:
        if self._child and (pid := self._child.pid) > 0:
            if self._limited and self._limited.pid != pid:
                # The job has started afresh, in another process.
                self._sandbox.limiter.release(self._limited)
                self._limited = None
            self._limited = self._limited or Limited(pid, self._child.kill)
            try:
                self._sandbox.limiter.apply(self._limited, asked)
            except OSError as error:
                self._kill(f"its limits could not be set: {error}")
        self._enqueue(None)

    def _release_limits(self, ending: Ending) -> Ending:
        if self._limited and self._sandbox.limiter.release(self._limited):
            return Ending(f"was killed because {self._limited.excess}")
        return ending

    def _enqueue(self, query: Query | None) -> None:
        if len(self._queries) >= _MOST_OPEN_QUERIES:
            self._kill("it sent queries without waiting for their answers")
            return
        self._queries.append(query)
        if not self._answering:
            self._answering = self._loop.create_task(self._answer_all())

    async def _answer_all(self) -> None:
        while self._queries:
            query = self._queries.popleft()
            try:
                answer = Answer() if query is None else await self._ask(query)
            except Exception as error:
                log.exception("A query failed")
                answer = Answer(refusal=Answer.Refusal(code="INTERNAL", message=str(error)))
            self._send(ToChild(answer=answer))
        self._answering = None
