"""One attempt of a task: from whatever its code does to the result that is reported."""

import _signal  # type: ignore[import-not-found]
import logging
import os
import signal
from datetime import UTC, datetime, timedelta
from types import FrameType

from tradewind.internal.v1.attempt_pb2 import (
    OUTCOME_DEFERRED,
    OUTCOME_FAILED,
    OUTCOME_RESCHEDULED,
    OUTCOME_SKIPPED,
    OUTCOME_SUCCESS,
    Result,
)
from tradewind.internal.v1.child_pb2 import FromChild
from tradewind.runtime.callbacks import has_callbacks, logged, run_task_callbacks
from tradewind.runtime.deferrals import describe_deferral
from tradewind.runtime.execution import deadline_of, execute, prepare
from tradewind.runtime.link import Link
from tradewind.runtime.operator_links import has_links, keep_links
from tradewind.runtime.task_instance import RunningTaskInstance
from tradewind.runtime.tracebacks import one_line, summary, users_traceback
from tradewind.sdk import scope
from tradewind.sdk.context import set_current_context
from tradewind.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTerminated,
    TaskDeferred,
)
from tradewind.sdk.retry_policies import RetryAction, RetryDecision, decide

_log = logging.getLogger("airflow.task")


class Attempt:
    def __init__(self, ti: RunningTaskInstance, link: Link) -> None:
        self._ti, self._link = ti, link
        self._result = ti.result
        self._error: BaseException | None = None
        self._was_stopped = False
        self._pid = os.getpid()

    def run(self) -> Result:
        set_current_context(self._ti.get_template_context())
        try:
            self._run_task()
        except BaseException as error:
            self._link.end_if_fork(error)
            self._fail(error)
        if has_links(self._ti.task) and not self._was_stopped:
            keep_links(self._ti)
        self._link.end_if_fork()
        kind = self._kind_of_callbacks()
        if kind and has_callbacks(self._ti.task, kind):
            # The result stands, whatever they do to this process.
            self._link.report(FromChild(result=self._result))
            run_task_callbacks(self._ti, kind, self._error)
            self._result.callbacks_ran = True
        return self._result

    def _run_task(self) -> None:
        ti, result = self._ti, self._result
        # `signal.signal` adds only conversions to enums, and with them dozens of page faults.
        _signal.signal(_signal.SIGTERM, self._stop)
        try:
            task = prepare(ti)
            if not ti.assignment.render_only:
                execute(ti, task)
            result.outcome = OUTCOME_SUCCESS
        except AirflowSkipException as skip:
            result.outcome, result.reason = OUTCOME_SKIPPED, one_line(str(skip))
            _log.info("Skipped: %s", result.reason or "the task asked to be")
        except AirflowRescheduleException as later:
            self._reschedule(later.reschedule_date - datetime.now(UTC))
        except TaskDeferred as deferred:
            result.deferral.CopyFrom(describe_deferral(deferred, deadline_of(ti)))
            result.outcome = OUTCOME_DEFERRED
            _log.info("Waiting for %s", result.deferral.trigger_class)
        finally:
            _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:  # as when `multiprocessing` ends a worker
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if not self._was_stopped:
            self._was_stopped = scope.spoils_process = True
            if on_kill := getattr(self._ti.task, "on_kill", None):
                logged(on_kill)
            raise AirflowTaskTerminated("The task was stopped by SIGTERM")

    def _reschedule(self, delay: timedelta) -> None:
        self._result.outcome = OUTCOME_RESCHEDULED
        self._result.delay.FromMicroseconds(max(0, round(delay.total_seconds() * 1e6)))

    def _fail(self, error: BaseException) -> None:
        result = self._result
        self._error = error
        scope.spoils_load = True
        # These may have struck anywhere, and left a library's state half changed.
        if not isinstance(error, Exception) or isinstance(error, MemoryError | RecursionError):
            scope.spoils_process = True
        _log.error("The task failed\n%s", users_traceback(error).rstrip())
        for field in ("skip_task_ids", "result_length", "loop_again", "asset_events"):
            result.ClearField(field)
        result.outcome, result.reason = OUTCOME_FAILED, summary(error)
        if isinstance(error, AirflowFailException | AirflowSensorTimeout):
            result.no_retry = True
        elif self._ti.task.retry_policy and not self._was_stopped:
            self._follow_policy(error)

    def _follow_policy(self, error: BaseException) -> None:
        ti, result = self._ti, self._result
        decision = decide(
            ti.task.retry_policy,
            exception=error,
            try_number=ti.try_number,
            max_tries=ti.max_tries,
            context=ti.get_template_context(),
        )
        if decision.reason:
            result.reason = one_line(f"{result.reason} ({decision.reason})")
        delay = decision.retry_delay
        if decision.action is RetryAction.FAIL:
            result.no_retry = True
        elif decision.action is RetryAction.RETRY and delay is not None:
            result.delay.FromTimedelta(delay)
        elif decision.action is RetryAction.RESCHEDULE and self._may_reschedule(decision):
            self._reschedule(ti.task.retry_delay if delay is None else delay)

    def _may_reschedule(self, decision: RetryDecision) -> bool:
        ti = self._ti
        if decision.max_reschedules is not None and ti.reschedule_count >= decision.max_reschedules:
            return False
        limit = decision.reschedule_timeout
        waited = datetime.now(UTC) - ti.try_started_at
        return limit is None or not ti.reschedule_count or waited < limit

    def _kind_of_callbacks(self) -> str | None:
        # What state a stopped task ends in is for the scheduler to say.
        if self._was_stopped or self._ti.assignment.render_only:
            return None
        if self._result.outcome == OUTCOME_FAILED:
            goes_on = self._ti.is_eligible_to_retry() and not self._result.no_retry
            return "retry" if goes_on else "failure"
        return {OUTCOME_SUCCESS: "success", OUTCOME_SKIPPED: "skipped"}.get(self._result.outcome)
