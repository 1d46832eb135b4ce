"""Runs one assignment to its result."""

import signal
import time
from collections.abc import Callable

from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.internal.v1.child_pb2 import FromChild, Job
from tradewind_services.sandbox.capped_log import CappedLog
from tradewind_services.sandbox.child import Child, Ending
from tradewind_services.sandbox.job import Ask, SupervisedJob
from tradewind_services.sandbox.sandbox import Sandbox

STOP_GRACE_SECONDS = 10.0
TIMEOUT_GRACE_SECONDS = 5.0
CALLBACK_SECONDS = 300.0
_MAX_REASON_LENGTH = 2000
_IDLE = Ending("became idle", is_normal=True)
_NEVER_STARTED = Ending("was not started, because its executor's lease lapsed", lost=True)

_OWN_OUTCOMES = frozenset(
    {
        pb.OUTCOME_SUCCESS,
        pb.OUTCOME_FAILED,
        pb.OUTCOME_SKIPPED,
        pb.OUTCOME_DEFERRED,
        pb.OUTCOME_RESCHEDULED,
    }
)


class Attempt(SupervisedJob):
    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        *,
        ask: Ask,
        write_log: Callable[[int, bytes], None],
        max_log_bytes: int,
        finished: Callable[[pb.Result], None],
    ) -> None:
        super().__init__(ask)
        self.started_ns = time.time_ns()
        if sandbox.limiter.limits_all:
            job.is_limited = True
        self._launch(sandbox, job)
        assignment = job.assignment
        self._attempt_id = assignment.attempt_id
        self._log = CappedLog(self._masker, max_log_bytes, write_log)
        self._finished = finished
        self._reported: pb.Result | None = None
        # Set if the attempt was ended from outside before it had a result of its own.
        self._imposed: pb.Result | None = None
        self._stopping = False
        if assignment.HasField("callback"):
            self._fail_after(CALLBACK_SECONDS, f"The callback ran for {CALLBACK_SECONDS:g} s")
        elif assignment.HasField("execution_timeout"):
            limit = assignment.execution_timeout.ToNanoseconds() / 1e9
            overstayed = f"The task overstayed its execution_timeout of {limit:g} s"
            self._fail_after(limit + TIMEOUT_GRACE_SECONDS, overstayed)

    def stop(self, reason: str, outcome: "pb.Outcome.ValueType", grace_seconds: float) -> None:
        """Ask the task to end, and kill it if it has not within the grace."""
        if self._reported is None and self._imposed is None:
            self._imposed = pb.Result(outcome=outcome, reason=reason)
        if not self._stopping:
            self._signal(signal.SIGTERM)
        self._stopping = True
        self._kill_after(grace_seconds, f"it did not stop within {grace_seconds:g} s")

    def follow_log(self, follow: bool) -> None:
        if self._child:
            self._child.follow_output(follow)

    def is_asleep(self) -> bool:
        return self._child is None or self._child.is_asleep()

    def on_output(self, data: bytes) -> None:
        self._log.add(data)

    def _fail_after(self, seconds: float, what: str) -> None:
        def fail() -> None:
            self._imposed = pb.Result(outcome=pb.OUTCOME_FAILED, reason=f"{what} and was killed.")
            self._dump_and_kill()

        self._set_alarm(seconds, fail)

    def _on_reply(self, message: FromChild) -> None:
        is_first = self._reported is None
        if self._take_result(message) and is_first and not (self._stopping or self._imposed):
            self._kill_after(CALLBACK_SECONDS, f"its callbacks ran for {CALLBACK_SECONDS:g} s")

    def _take_result(self, message: FromChild) -> bool:
        if message.result.outcome not in _OWN_OUTCOMES:
            self._kill("it sent a message that is no result")
            return False
        if self._imposed is None:
            self._reported = message.result
        return True

    def _conclude(self, ending: Ending) -> None:
        ending = self._release_limits(ending)
        if self._imposed is not None:
            result = self._imposed
            last_line = result.reason
        elif self._reported is not None:
            result = self._reported
            result.reason = " ".join(self._masker.mask_text(result.reason).splitlines())
            result.rendered_fields_json = self._masker.mask_json(result.rendered_fields_json)
            result.links_json = self._masker.mask_json(result.links_json)
            last_line = "" if ending.is_normal else f"The task's process then {ending.description}."
        else:
            unfinished = " before the task had ended" if ending.is_normal else ""
            last_line = f"The task's process {ending.description}{unfinished}."
            outcome = pb.OUTCOME_LOST if ending.lost else pb.OUTCOME_FAILED
            result = pb.Result(outcome=outcome, reason=last_line)
        self._log.close(last_line)
        result.reason = result.reason[:_MAX_REASON_LENGTH]
        result.attempt_id = self._attempt_id
        result.started_at.seconds, result.started_at.nanos = divmod(self.started_ns, 10**9)
        result.ended_at.seconds, result.ended_at.nanos = divmod(time.time_ns(), 10**9)
        result.log_bytes = self._log.size
        self._finished(result)


class ReusingAttempt(Attempt):
    """It ends with its process, like any other, or when that says that it is idle again."""

    _has_blocked = True

    def stop(self, reason: str, outcome: "pb.Outcome.ValueType", grace_seconds: float) -> None:
        super().stop(reason, outcome, grace_seconds)
        self._sandbox.turns.hurry(self)

    def _launch(self, sandbox: Sandbox, job: Job) -> None:
        self._sandbox, self._job = sandbox, job
        if not self._fresh_starts:
            self._lease = sandbox.lease_number
        job.is_reused = True
        sandbox.turns.join(self)

    def take_turn(self) -> None:
        self.started_ns = time.time_ns()
        # If it was given up while it waited, another attempt may be running in its place.
        if self._was_signalled or self._lease != self._sandbox.lease_number:
            self._loop.call_soon(self.on_end, _NEVER_STARTED)
        else:
            super()._launch(self._sandbox, self._job)

    def _start_child(self) -> Child:
        process = self._process = self._sandbox.start_reused(
            self._job, self, may_be_used=not self._fresh_starts
        )
        self._masker.share_secrets(process.masker)
        self._limited = self._limited or process.limited
        return process.child

    def _conclude(self, ending: Ending) -> None:
        self._sandbox.turns.leave(self, self._has_blocked)
        super()._conclude(ending)

    def _on_reply(self, message: FromChild) -> None:
        child = self._child
        if child is None or child.has_ended or child.is_doomed or not message.HasField("idle"):
            super()._on_reply(message)
        elif self._take_result(message):
            process = self._process
            child.hand_over(process)
            process.limited, self._limited = self._limited, None
            # A signal or an answer that is still on its way would reach the next attempt.
            is_fit = not (self._was_signalled or self._answering)
            process.pool.give_back(process, message.idle.peak_bytes, is_fit)
            self._has_blocked = message.idle.has_blocked
            self.on_end(_IDLE)
