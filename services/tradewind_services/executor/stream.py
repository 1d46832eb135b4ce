"""The executor's side of its stream to the leader."""

import asyncio
import logging
import socket
import time
import uuid
from collections import deque
from contextlib import suppress

from tradewind.internal.v1.attempt_pb2 import Result, TriggerFired
from tradewind.internal.v1.errand_pb2 import ErrandResult
from tradewind.internal.v1.scheduler_service_pb2 import (
    ConnectExecutorRequest,
    ConnectExecutorResponse,
)
from tradewind.limits import MIB
from tradewind.settings import Settings
from tradewind_services.bundles.cache import SnapshotCache
from tradewind_services.common.data_client import DataClient
from tradewind_services.common.leader_stream import LeaderStream
from tradewind_services.executor.errands import Errands
from tradewind_services.executor.work import Work
from tradewind_services.sandbox.workspace import Workspace

log = logging.getLogger(__name__)

# A start is not worth a message of its own until its attempt has run for this long.
_START_DELAY_SECONDS = 0.05
_RESULT_DELAY_SECONDS = 0.03
_BATCH_BYTES = 4 * MIB
_SHUTDOWN_SECONDS = 4.0


class ExecutorStream(LeaderStream[ConnectExecutorRequest, ConnectExecutorResponse]):
    def __init__(self, settings: Settings, workspace: Workspace, api: DataClient) -> None:
        super().__init__("ConnectExecutor", settings)
        self._loop = asyncio.get_running_loop()
        self._introduction = ConnectExecutorRequest.Hello(
            executor_id=workspace.identity,
            incarnation=str(uuid.uuid4()),
            capacity=settings.parallelism,
            queues=settings.queues,
            hostname=socket.gethostname(),
            # If the clock was set back since the last start, that one's lease is waited out.
            sequence=time.time_ns(),
        )
        snapshots = SnapshotCache(workspace.folder / "snapshots", api)
        self.work = Work(workspace.sandbox, snapshots, api, settings.max_log_mb * MIB, self)
        self._errands = Errands(workspace.sandbox, snapshots, api, self._report_errand)
        # When each running attempt started, and the results that are not acknowledged.
        self._starts: dict[str, int] = {}
        self._results: dict[str, Result] = {}
        self._unsent_starts: set[str] = set()
        self._unsent_results: deque[Result] = deque()
        self._unsent_events: deque[TriggerFired] = deque()
        self._unsent_errands: deque[ErrandResult] = deque()
        self._start_timer: asyncio.TimerHandle | None = None
        self._result_timer: asyncio.TimerHandle | None = None
        self._is_shutting_down = False
        self._has_said_goodbye = False
        self._is_settled = asyncio.Event()
        self._drain_is_over = asyncio.Event()

    async def keep_running(self) -> None:
        """What goes on beside the stream, until cancelled."""
        await self.work.logs.run()

    async def shut_down(self, drain_seconds: float) -> None:
        """Let the attempts finish, stop those that do not, and wait a little for their results."""
        self._is_shutting_down = True
        self._introduction.capacity = 0
        self.work.start_nothing_more()
        if not (self.is_connected or self._starts or self._results):
            self._is_settled.set()
        # A new hello stops assignments, and frees those on their way without costing a retry.
        self._hang_up()
        if self._starts or self._results:
            log.info("Draining %d attempts for up to %g s", len(self._starts), drain_seconds)
            self._loop.call_later(drain_seconds, self.end_drain)
            await self._drain_is_over.wait()
        self.work.stop_all()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                await self._is_settled.wait()
                await self.work.logs.drain()

    def end_drain(self) -> None:
        self._drain_is_over.set()

    def report_start(self, attempt_id: str, at_ns: int) -> None:
        self._starts[attempt_id] = at_ns
        self._unsent_starts.add(attempt_id)
        if self._start_timer is None:
            self._start_timer = self._loop.call_later(_START_DELAY_SECONDS, self._wake)

    def report_result(self, result: Result) -> None:
        self._starts.pop(result.attempt_id, None)
        self._unsent_starts.discard(result.attempt_id)
        self._results[result.attempt_id] = result
        self._unsent_results.append(result)
        # While the cores have work in hand, results gather, and then cost the scheduler one commit.
        if len(self._unsent_results) >= self.work.backlog():
            self._wake()
        elif self._result_timer is None:
            self._result_timer = self._loop.call_later(_RESULT_DELAY_SECONDS, self._wake)

    def report_fired(self, event: TriggerFired) -> None:
        self._unsent_events.append(event)
        self._wake()

    def _report_errand(self, result: ErrandResult) -> None:
        self._unsent_errands.append(result)
        self._wake()

    def _can_serve(self) -> bool:
        return not self._is_shutting_down

    def _hello(self) -> ConnectExecutorRequest:
        self._introduction.sequence += 1
        request = ConnectExecutorRequest(hello=self._introduction)
        request.hello.attempt_ids.extend([*self._starts, *self._results])
        self._unsent_starts = set(self._starts)
        self._unsent_results = deque(self._results.values())
        self._has_said_goodbye = self._is_shutting_down
        return request

    def _take_request(self) -> ConnectExecutorRequest:
        request = ConnectExecutorRequest()
        if self._start_timer:
            self._start_timer.cancel()
            self._start_timer = None
        if self._result_timer:
            self._result_timer.cancel()
            self._result_timer = None
        while self._unsent_starts:
            started = request.started.add(attempt_id=self._unsent_starts.pop())
            started.at.seconds, started.at.nanos = divmod(self._starts[started.attempt_id], 10**9)
        room = _BATCH_BYTES
        while self._unsent_results and room > 0:
            request.results.append(result := self._unsent_results.popleft())
            room -= result.ByteSize()
        while self._unsent_events and room > 0:
            request.triggers_fired.append(event := self._unsent_events.popleft())
            room -= event.ByteSize()
        while self._unsent_errands and room > 0:
            request.errand_results.append(errand := self._unsent_errands.popleft())
            room -= errand.ByteSize()
        if room <= 0:
            self._wake()
        return request

    def _receive(self, response: ConnectExecutorResponse, beat_due: float | None) -> None:
        work = self.work
        if beat_due is not None:
            work.renew_lease(beat_due + response.lease.ToNanoseconds() / 1e9)
        if not self._is_shutting_down:
            for assignment in response.assignments:
                if assignment.attempt_id not in self._results:
                    work.assign(assignment)
            for trigger in response.triggers:
                work.add_trigger(trigger)
            for errand in response.errands:
                self._errands.start(errand)
        for errand_id in response.cancelled_errands:
            self._errands.cancel(errand_id)
        for stop in response.stops:
            work.stop(stop.attempt_id, stop.reason)
        for attempt_id in response.cancelled_triggers:
            work.cancel_trigger(attempt_id)
        for attempt_id in response.acknowledged:
            self._results.pop(attempt_id, None)
        if self._has_said_goodbye and not (self._starts or self._results):
            self._is_settled.set()
            self.end_drain()

    def _on_disconnected(self) -> None:
        self.work.keep_only_running_attempts()
        self._unsent_events.clear()
        self._errands.drop_all()
        self._unsent_errands.clear()
