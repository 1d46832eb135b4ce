"""One simulated executor: the real stream to the leader, and no process behind it."""

import asyncio
import socket
import time
import uuid
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from tradewind.internal.v1.attempt_pb2 import Assignment, Outcome, Result
from tradewind.internal.v1.scheduler_service_pb2 import (
    ConnectExecutorRequest,
    ConnectExecutorResponse,
)
from tradewind.settings import Settings
from tradewind_services.common.heartbeat import boot_clock
from tradewind_services.common.leader_stream import LeaderStream

# As in a real executor, a shorter attempt's start travels with its result.
_START_DELAY_SECONDS = 0.05


@dataclass(frozen=True)
class Script:
    """What the executors pretend. They refuse any work that is not a task of these DAGs."""

    queue: str
    dag_ids: Set[str]
    task_seconds: float = 0
    # By task id: the length of the list that it returns, for another task to be mapped over.
    lists: Mapping[str, int] = field(default_factory=dict)
    # By task id: how often it asks to be rescheduled before it succeeds, and after how long.
    pokes: Mapping[str, int] = field(default_factory=dict)
    poke_seconds: float = 1


class SimulatedAttempt(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    # It asked to be rescheduled, so its task instance has another attempt to come.
    is_poke: bool
    executor: int
    # Seconds since the epoch.
    started: float
    ended: float


@dataclass
class Recording:
    attempts: list[SimulatedAttempt] = field(default_factory=list)
    # When each heartbeat was acknowledged, and how many seconds after it was due.
    beats: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class Books:
    """What the executors of one fleet write down together."""

    recording: Recording = field(default_factory=Recording)
    # Task instances whose success the leader has acknowledged.
    finished: int = 0
    # Real work that was offered, and refused.
    refused: str = ""


class SimulatedExecutor(LeaderStream[ConnectExecutorRequest, ConnectExecutorResponse]):
    def __init__(
        self, settings: Settings, script: Script, books: Books, number: int, capacity: int
    ) -> None:
        super().__init__("ConnectExecutor", settings)
        self._script, self._books, self._number = script, books, number
        self._introduction = ConnectExecutorRequest.Hello(
            executor_id=f"{script.queue}-{number}",
            incarnation=str(uuid.uuid4()),
            capacity=capacity,
            queues=[script.queue],
            hostname=socket.gethostname(),
        )
        self._running: dict[str, asyncio.TimerHandle] = {}
        self._unacknowledged: dict[str, Result] = {}
        self._unsent = ConnectExecutorRequest()
        self._has_said_goodbye = False
        self.is_drained = asyncio.Event()

    def drain(self) -> None:
        """Take nothing more. The leader takes back what is on its way, at the cost of no retry."""
        self._introduction.capacity = 0
        self._hang_up()

    def _hello(self) -> ConnectExecutorRequest:
        self._introduction.sequence += 1
        self._has_said_goodbye = not self._introduction.capacity
        request = ConnectExecutorRequest(hello=self._introduction)
        request.hello.attempt_ids.extend([*self._running, *self._unacknowledged])
        request.results.extend(self._unacknowledged.values())
        del self._unsent.results[:]
        return request

    def _take_request(self) -> ConnectExecutorRequest:
        request, self._unsent = self._unsent, ConnectExecutorRequest()
        return request

    def _on_disconnected(self) -> None:
        """What it has is listed in the next hello."""

    def _receive(self, response: ConnectExecutorResponse, beat_due: float | None) -> None:
        books = self._books
        if beat_due is not None:
            books.recording.beats.append((time.time(), boot_clock() - beat_due))
        for attempt_id in response.acknowledged:
            if (result := self._unacknowledged.pop(attempt_id, None)) is not None:
                books.finished += result.outcome == Outcome.OUTCOME_SUCCESS
        if response.triggers or response.errands or response.launches:
            self._refuse("a trigger, a query or a launch")
        for assignment in response.assignments:
            if self._introduction.capacity:
                self._begin(assignment)
        for stop in response.stops:
            if timer := self._running.pop(stop.attempt_id, None):
                timer.cancel()
                self._report(
                    self._unsent.results.add(
                        attempt_id=stop.attempt_id, outcome=Outcome.OUTCOME_STOPPED
                    )
                )
        if self._has_said_goodbye and not (self._running or self._unacknowledged):
            self.is_drained.set()

    def _refuse(self, what: str) -> None:
        self._books.refused = what
        self.drain()

    def _begin(self, assignment: Assignment) -> None:
        script, now = self._script, time.time_ns()
        if assignment.run.dag_id not in script.dag_ids or assignment.HasField("callback"):
            self._refuse(f"work of the DAG {assignment.run.dag_id}")
        elif not script.task_seconds:
            self._end(assignment, now, now)
        else:
            self._running[assignment.attempt_id] = asyncio.get_running_loop().call_later(
                script.task_seconds, lambda: self._end(assignment, now, time.time_ns())
            )
            if script.task_seconds > _START_DELAY_SECONDS:
                at = self._unsent.started.add(attempt_id=assignment.attempt_id).at
                at.seconds, at.nanos = divmod(now, 10**9)
                self._wake()

    def _end(self, assignment: Assignment, started_ns: int, ended_ns: int) -> None:
        script, task_id, run = self._script, assignment.task_id, assignment.run
        is_poke = assignment.reschedule_count < script.pokes.get(task_id, 0)
        result = self._unsent.results.add(
            attempt_id=assignment.attempt_id,
            outcome=Outcome.OUTCOME_RESCHEDULED if is_poke else Outcome.OUTCOME_SUCCESS,
        )
        started, ended = result.started_at, result.ended_at
        started.seconds, started.nanos = divmod(started_ns, 10**9)
        ended.seconds, ended.nanos = divmod(ended_ns, 10**9)
        if is_poke:
            result.delay.FromMicroseconds(round(script.poke_seconds * 10**6))
        elif length := script.lists.get(task_id):
            result.result_length = length
            result.map_items.extend(b"%d" % item for item in range(length))
            value = b"[%s]" % b",".join(result.map_items)
            result.xcoms.add(key="return_value", value=value, is_plain=True)
        self._books.recording.attempts.append(
            SimulatedAttempt(
                run.dag_id,
                run.run_id,
                task_id,
                assignment.map_index,
                assignment.try_number,
                is_poke,
                self._number,
                started_ns / 1e9,
                ended_ns / 1e9,
            )
        )
        self._running.pop(result.attempt_id, None)
        self._report(result)

    def _report(self, result: Result) -> None:
        self._unacknowledged[result.attempt_id] = result
        self._wake()
