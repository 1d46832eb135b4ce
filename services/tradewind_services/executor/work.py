"""Everything that an executor has been given, from its arrival until it has an outcome."""

import asyncio
import logging
import time
from typing import Protocol

from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind_services.bundles.cache import LocalSnapshot, SnapshotCache, SnapshotError
from tradewind_services.common.data_client import DataClient
from tradewind_services.common.heartbeat import boot_clock
from tradewind_services.executor.logs import LogShipper
from tradewind_services.sandbox.capped_log import note_line
from tradewind_services.sandbox.runner import Runner
from tradewind_services.sandbox.sandbox import Sandbox

log = logging.getLogger(__name__)
trigger_log = logging.getLogger(f"{__package__}.triggers")

_SHUTDOWN_GRACE_SECONDS = 2.0


class Reporter(Protocol):
    def report_start(self, attempt_id: str, at_ns: int) -> None: ...

    def report_result(self, result: pb.Result) -> None: ...

    def report_fired(self, event: pb.TriggerFired) -> None: ...


class Work:
    def __init__(
        self,
        sandbox: Sandbox,
        snapshots: SnapshotCache,
        api: DataClient,
        max_log_bytes: int,
        reporter: Reporter,
    ) -> None:
        self._sandbox = sandbox
        self._snapshots = snapshots
        self._api = api
        self._reporter = reporter
        self._runner = Runner(sandbox, self, max_log_bytes)
        self.logs = LogShipper(api, self._runner.follow_log)
        self._lease_ends = 0.0
        # Not started, for want of a snapshot or of the lease. Keys are attempt ids throughout.
        self._waiting_attempts: dict[str, pb.Assignment] = {}
        self._waiting_triggers: dict[str, pb.Trigger] = {}
        self._fetches: dict[str, asyncio.Task[None]] = {}
        self.attempts: dict[str, LocalSnapshot] = {}
        self.triggers: dict[str, LocalSnapshot] = {}

    def renew_lease(self, ends: float) -> None:
        self._lease_ends = ends
        self._sandbox.hold_until(ends)
        self._start_waiting()

    def assign(self, assignment: pb.Assignment) -> None:
        attempt_id = assignment.attempt_id
        if attempt_id in self.attempts:
            return
        if (snapshot := self._ready_snapshot(assignment.source)) is None:
            self._waiting_attempts[attempt_id] = assignment
            return
        self._waiting_attempts.pop(attempt_id, None)
        self.attempts[attempt_id] = snapshot
        self._runner.start(assignment, snapshot.roots(assignment.source.file))
        self._reporter.report_start(attempt_id, time.time_ns())

    def stop(self, attempt_id: str, reason: str) -> None:
        if attempt_id in self._waiting_attempts:
            self._end_unstarted(attempt_id, pb.OUTCOME_STOPPED, reason)
        else:
            self._runner.stop(attempt_id, reason)

    def backlog(self) -> int:
        return self._runner.backlog()

    def add_trigger(self, trigger: pb.Trigger) -> None:
        attempt_id = trigger.attempt_id
        if attempt_id in self.triggers:
            return
        if (snapshot := self._ready_snapshot(trigger.source)) is None:
            self._waiting_triggers[attempt_id] = trigger
            return
        self._waiting_triggers.pop(attempt_id, None)
        self.triggers[attempt_id] = snapshot
        self._runner.start_trigger(trigger, snapshot.roots(trigger.source.file))

    def cancel_trigger(self, attempt_id: str) -> None:
        self._waiting_triggers.pop(attempt_id, None)
        if snapshot := self.triggers.pop(attempt_id, None):
            snapshot.release()
            self._runner.cancel_trigger(attempt_id)

    def keep_only_running_attempts(self) -> None:
        """The rest is sent again on the next stream, whose hello shows that it never started."""
        self._waiting_attempts.clear()
        self._waiting_triggers.clear()
        self._runner.drop_triggers()
        while self.triggers:
            self.triggers.popitem()[1].release()

    def start_nothing_more(self) -> None:
        self.keep_only_running_attempts()
        for fetch in self._fetches.values():
            fetch.cancel()

    def stop_all(self) -> None:
        reason = "The task was stopped because its executor was shut down."
        for attempt_id in self.attempts:
            self._runner.stop(attempt_id, reason, pb.OUTCOME_LOST, _SHUTDOWN_GRACE_SECONDS)

    async def ask(self, attempt_id: str, query: Query, team: str) -> Answer:
        return await self._api.ask(attempt_id, query, team)

    def write_log(self, attempt_id: str, offset: int, data: bytes) -> None:
        if attempt_id:
            self.logs.write(attempt_id, offset, data)
        else:
            trigger_log.info("%s", data.decode(errors="replace").rstrip())

    def finished(self, result: pb.Result) -> None:
        self.attempts.pop(result.attempt_id).release()
        self._reporter.report_result(result)

    def fired(self, event: pb.TriggerFired) -> None:
        self.triggers.pop(event.attempt_id).release()
        self._reporter.report_fired(event)

    def _ready_snapshot(self, source: pb.DagSource) -> LocalSnapshot | None:
        """The snapshot, held, if code from it may start now."""
        if self._lease_ends <= boot_clock():
            return None
        digest = source.snapshot
        if (snapshot := self._snapshots.find(digest)) is None and digest not in self._fetches:
            self._fetches[digest] = asyncio.create_task(self._fetch(digest, source.team))
        return snapshot

    async def _fetch(self, digest: str, team: str) -> None:
        try:
            snapshot = await self._snapshots.fetch(digest, team)
        except SnapshotError as error:
            log.error("Cannot fetch snapshot %s: %s", digest, error)
            self._fail_waiting(digest, f"The executor cannot fetch the DAG's files: {error}")
        else:
            self._start_waiting()
            snapshot.release()
        finally:
            del self._fetches[digest]

    def _start_waiting(self) -> None:
        for assignment in list(self._waiting_attempts.values()):
            self.assign(assignment)
        for trigger in list(self._waiting_triggers.values()):
            self.add_trigger(trigger)

    def _fail_waiting(self, digest: str, reason: str) -> None:
        for attempt_id, assignment in list(self._waiting_attempts.items()):
            if assignment.source.snapshot == digest:
                self._end_unstarted(attempt_id, pb.OUTCOME_FAILED, reason)
        for attempt_id, trigger in list(self._waiting_triggers.items()):
            if trigger.source.snapshot == digest:
                del self._waiting_triggers[attempt_id]
                event = pb.TriggerEvent(error=reason)
                self._reporter.report_fired(pb.TriggerFired(attempt_id=attempt_id, event=event))

    def _end_unstarted(self, attempt_id: str, outcome: "pb.Outcome.ValueType", reason: str) -> None:
        del self._waiting_attempts[attempt_id]
        line = note_line(reason)
        self.logs.write(attempt_id, 0, line)
        result = pb.Result(
            attempt_id=attempt_id, outcome=outcome, reason=reason, log_bytes=len(line)
        )
        result.ended_at.GetCurrentTime()
        result.started_at.CopyFrom(result.ended_at)
        self._reporter.report_result(result)
