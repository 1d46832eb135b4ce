"""Runs attempts and triggers for a host: the executor, or `dags test`."""

import time
from functools import partial
from itertools import takewhile
from typing import Protocol

from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.internal.v1.child_pb2 import Job
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind.isolation import Isolation
from tradewind.limits import MIB
from tradewind_services.sandbox.attempt import STOP_GRACE_SECONDS, Attempt, ReusingAttempt
from tradewind_services.sandbox.job import Roots
from tradewind_services.sandbox.sandbox import Sandbox
from tradewind_services.sandbox.triggers import TriggerProcess

_RECENT_NANOSECONDS = 250_000_000


class Host(Protocol):
    """`attempt_id` is empty for a process that runs triggers."""

    async def ask(self, attempt_id: str, query: Query, team: str, /) -> Answer: ...

    def write_log(self, attempt_id: str, offset: int, data: bytes, /) -> None: ...

    def finished(self, result: pb.Result, /) -> None:
        """Called once for each attempt, when none of its processes is left."""

    def fired(self, event: pb.TriggerFired, /) -> None: ...


class Runner:
    """No method blocks, and none calls the host before it returns."""

    def __init__(
        self, sandbox: Sandbox, host: Host, max_log_bytes: int = 64 * MIB, test_mode: bool = False
    ) -> None:
        self._sandbox = sandbox
        self._host = host
        self._max_log_bytes = max_log_bytes
        self._test_mode = test_mode
        self._attempts: dict[str, Attempt] = {}
        self._trigger_processes: dict[tuple[object, ...], TriggerProcess] = {}
        self._triggers: dict[str, TriggerProcess] = {}

    def start(self, assignment: pb.Assignment, roots: Roots) -> None:
        job = self._job(assignment.source, roots)
        job.assignment.CopyFrom(assignment)
        attempt_id = assignment.attempt_id
        isolation = assignment.isolation or self._sandbox.isolation
        is_reused = isolation == Isolation.REUSE and not assignment.HasField("callback")
        self._attempts[attempt_id] = (ReusingAttempt if is_reused else Attempt)(
            self._sandbox,
            job,
            ask=partial(self._ask, attempt_id, assignment.source.team),
            write_log=partial(self._host.write_log, attempt_id),
            max_log_bytes=self._max_log_bytes,
            finished=self._on_finished,
        )

    def stop(
        self,
        attempt_id: str,
        reason: str,
        outcome: "pb.Outcome.ValueType" = pb.OUTCOME_STOPPED,
        grace_seconds: float = STOP_GRACE_SECONDS,
    ) -> None:
        """An attempt that already has a result of its own keeps it."""
        if attempt := self._attempts.get(attempt_id):
            attempt.stop(reason, outcome, grace_seconds)

    def backlog(self) -> int:
        """About how many attempts are short of nothing but a core. Long ones do not count."""
        turns = self._sandbox.turns
        if turns.waiting or len(self._attempts) <= turns.width:
            return len(turns.waiting)
        since = time.time_ns() - _RECENT_NANOSECONDS
        recent = [*takewhile(lambda a: a.started_ns > since, reversed(self._attempts.values()))]
        if len(recent) <= turns.width or recent[len(recent) // 2].is_asleep():
            return 0
        # They share the cores, so on average they are half done.
        return (len(recent) - turns.width) // 2

    def follow_log(self, attempt_id: str, follow: bool) -> None:
        """Make an attempt that prints faster than the host can store wait, or let it go on."""
        if attempt := self._attempts.get(attempt_id):
            attempt.follow_log(follow)

    def start_trigger(self, trigger: pb.Trigger, roots: Roots) -> None:
        if trigger.attempt_id in self._triggers:
            return
        # A process that is older than a provider's install cannot run its triggers.
        packages = self._sandbox.packages_stamp(roots.environment)
        key = (roots, trigger.source.airflow_version, trigger.source.team, packages)
        if key not in self._trigger_processes:
            job = self._job(trigger.source, roots)
            job.run_triggers = True
            self._trigger_processes[key] = TriggerProcess(
                self._sandbox,
                job,
                ask=partial(self._ask, "", trigger.source.team),
                write_log=partial(self._host.write_log, "", 0),
                fired=self._on_fired,
                retired=partial(self._trigger_processes.__delitem__, key),
            )
        process = self._triggers[trigger.attempt_id] = self._trigger_processes[key]
        process.add(trigger)

    def cancel_trigger(self, attempt_id: str) -> None:
        if process := self._triggers.pop(attempt_id, None):
            process.cancel(attempt_id)

    def drop_triggers(self) -> None:
        """Stop running every trigger, so that they can be started again here or elsewhere."""
        self._triggers.clear()
        for process in list(self._trigger_processes.values()):
            process.drop_all()

    async def _ask(self, attempt_id: str, team: str, query: Query) -> Answer:
        return await self._host.ask(attempt_id, query, team)

    def _job(self, source: pb.DagSource, roots: Roots) -> Job:
        job = roots.job(source.file, source.airflow_version)
        job.test_mode = self._test_mode
        return job

    def _on_finished(self, result: pb.Result) -> None:
        del self._attempts[result.attempt_id]
        self._host.finished(result)

    def _on_fired(self, event: pb.TriggerFired) -> None:
        del self._triggers[event.attempt_id]
        self._host.fired(event)
