"""What happens to a run, or to one of its task instances, at a later time."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial

from tradewind.internal.v1.attempt_pb2 import Callback
from tradewind.internal.v1.dag_spec_pb2 import DeadlineSpec
from tradewind.states import SUCCESS_STATES, DagRunState, DagRunType, TaskInstanceState
from tradewind.wire import read_timedelta, to_datetime
from tradewind_services.engine import callbacks, endings, instances, outcomes, readiness
from tradewind_services.engine.graph import TIMED_OUT, Instance, Run
from tradewind_services.engine.state import State
from tradewind_services.engine.timers import Timer

_WAITS_FOR_TIME = {TaskInstanceState.UP_FOR_RETRY, TaskInstanceState.UP_FOR_RESCHEDULE}
# A run that is dated now by a slightly fast clock does not wait.
_CLOCK_SLACK = timedelta(seconds=1)


def look_at(state: State, instance: Instance) -> None:
    """Do what an instance's state calls for. It does no harm to look twice."""
    record, run = instance.record, instance.node.run
    if record.state is None:
        if instance not in run.awaiting_past:
            readiness.evaluate(state, instance)
    elif record.state is TaskInstanceState.DEFERRED or record.state in _WAITS_FOR_TIME:
        state.timers.cancel(instance.timer)
        if record.due_at:
            instance.timer = _at(state, run, record.due_at, outcomes.end_wait, instance)
        if record.state is TaskInstanceState.DEFERRED:
            instances.keep_trigger(state, instance)


def _at(state: State, run: Run, when: datetime, step: Callable[..., None], *more: object) -> Timer:
    return state.timers.at(when, partial(endings.contained, state, run, step, *more))


def set_timers(state: State, run: Run) -> None:
    record = run.record
    if run.date > state.now + _CLOCK_SLACK and not state.options.offline:
        run.waits_for_date = True
        run.timers.append(_at(state, run, run.date, _reach_date, run))
    if timeout := read_timedelta(run.definition.spec, "dagrun_timeout"):
        ends = (record.started_at or state.now) + timeout
        run.timers.append(_at(state, run, ends, _time_out, run))
    for due, callback in _alerts(run):
        if record.alerted_until is None or due > record.alerted_until:
            run.timers.append(_at(state, run, due, _alert, run, due, callback))


def _reach_date(state: State, run: Run) -> None:
    run.waits_for_date = False
    state.to_evaluate.extend(run.instances())
    state.to_conclude[run] = None


def _time_out(state: State, run: Run) -> None:
    outcomes.cut_run_short(state, run, TaskInstanceState.SKIPPED, TIMED_OUT)
    endings.end(state, run, DagRunState.FAILED, TIMED_OUT, cause="timed_out")


def _alerts(run: Run) -> Iterator[tuple[datetime, Callback]]:
    record = run.record
    if record.run_type == DagRunType.SCHEDULED:
        for sla, task_ids in run.definition.slas.items():
            yield record.run_after + sla, Callback(kind="sla_miss", task_ids=task_ids)
    for index, deadline in enumerate(run.definition.spec.deadlines):
        reference = {
            DeadlineSpec.REFERENCE_LOGICAL_DATE: record.logical_date,
            DeadlineSpec.REFERENCE_QUEUED_AT: record.queued_at,
            DeadlineSpec.REFERENCE_FIXED: to_datetime(deadline.fixed),
        }.get(deadline.reference)
        if reference:
            due = reference + deadline.interval.ToTimedelta()
            yield due, Callback(kind="deadline", deadline_index=index)


def _alert(state: State, run: Run, due: datetime, callback: Callback) -> None:
    run.record.alerted_until = due
    state.effects.runs[run.record] = None
    if callback.kind == "sla_miss":
        callback.task_ids[:] = [
            task_id
            for task_id in callback.task_ids
            if (node := run.nodes.get(task_id))
            and any(each.record.state not in SUCCESS_STATES for each in node.instances.values())
        ]
        if not callback.task_ids or "sla_miss" not in run.definition.spec.callbacks:
            return
    callbacks.request(state, run.dag, run.record, callback)
