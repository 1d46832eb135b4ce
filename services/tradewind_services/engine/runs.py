"""A run from its start to its end: building its graph, its alerts, and its final state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter

from tradewind.internal.v1.attempt_pb2 import Callback
from tradewind.internal.v1.dag_spec_pb2 import DeadlineSpec
from tradewind.states import (
    FAILED_STATES,
    FINISHED_STATES,
    SUCCESS_STATES,
    BackfillState,
    DagRunState,
    DagRunType,
    TaskInstanceState,
)
from tradewind.wire import read_timedelta, to_datetime
from tradewind_services.engine import (
    attempts,
    callbacks,
    health,
    instances,
    outcomes,
    pins,
    readiness,
)
from tradewind_services.engine.definition import Definition, Task
from tradewind_services.engine.graph import (
    CANCELLED,
    TIMED_OUT,
    UNMAPPED,
    Instance,
    Run,
    final_state,
    is_left_over,
)
from tradewind_services.engine.records import InstanceRecord, RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.engine.tally import NOTHING
from tradewind_services.engine.timers import Timer

_WAITS_FOR_TIME = {TaskInstanceState.UP_FOR_RETRY, TaskInstanceState.UP_FOR_RESCHEDULE}
_BEGINS_AGAIN = {TaskInstanceState.REMOVED, TaskInstanceState.RESTARTING}
_NOT_UNDER_WAY = {None, *FINISHED_STATES}
# A run that is dated now by a slightly fast clock does not wait.
_CLOCK_SLACK = timedelta(seconds=1)
_MARKED = "It was marked as {}."


def contained(state: State, run: Run, step: Callable[..., None], *arguments: object) -> None:
    """Take a step of one run. If the step raises, that run fails and the others go on."""
    if state.runs.get(run.record.run_key) is not run:
        return
    try:
        step(state, *arguments)
    except Exception as error:
        state.effects.faults.append(error)
        if run.record.state is DagRunState.RUNNING:
            reason = f"The scheduler could not go on with this run: {error!r}"
            outcomes.cut_run_short(state, run, TaskInstanceState.FAILED, reason)
            _end(state, run, DagRunState.FAILED, reason)


def queue(state: State, dag: Dag, record: RunRecord) -> None:
    """Leave a run to the store, until the DAG has room for it."""
    record.state, record.started_at = DagRunState.QUEUED, None
    state.effects.runs[record] = None
    dag.queued += 1
    state.to_plan[dag] = None
    recheck_past(state, dag)


def start(state: State, dag: Dag, record: RunRecord, stored: Iterable[InstanceRecord] = ()) -> None:
    # One that has a version has run before, and is not late but repeated.
    if record.run_type == DagRunType.SCHEDULED and not record.dag_version:
        state.effects.run_delays.append(state.now - record.run_after)
    record.state, record.started_at = DagRunState.RUNNING, state.now
    state.effects.runs[record] = None
    take_up(state, dag, record, stored)


def take_up(state: State, dag: Dag, record: RunRecord, stored: Iterable[InstanceRecord]) -> None:
    """Hold a running run in memory. Starting one, reloading and adopting an edit all come here."""
    pins.follow_latest(state, dag, record)
    run = state.runs[record.run_key] = dag.running[record.run_key] = Run(dag, record)
    dag.backfill_runs += record.backfill_id is not None
    contained(state, run, _build, run, stored)


def adopt_edit(state: State, old: Run) -> None:
    """Go on under the DAG's new definition or, if the run is pinned, only its new limits."""
    take_up(state, old.dag, old.record, put_down(state, old))


def put_down(state: State, run: Run) -> list[InstanceRecord]:
    """Undo `take_up`, and return what it needs. Attempts and triggers go on."""
    for instance in run.instances():
        instances.set_aside(state, instance)
    _let_go(state, run)
    stored = run.records()
    run.dismantle()
    return stored


def latest_iterations(definition: Definition, stored: Iterable[InstanceRecord]) -> dict[str, int]:
    """Of each loop."""
    latest = dict.fromkeys(definition.loops, 1)
    for record in stored if latest else ():
        task = definition.tasks.get(record.task_id)
        if task and (loop_id := task.spec.loop_id) and not is_left_over(record):
            latest[loop_id] = max(latest[loop_id], record.iteration)
    return latest


def has_place(record: InstanceRecord, task: Task, iteration: int) -> bool:
    """Does it belong in its task's node?"""
    fits = record.iteration == iteration and (task.is_mapped or record.map_index == UNMAPPED)
    return fits and not is_left_over(record)


def _build(state: State, run: Run, stored: Iterable[InstanceRecord]) -> None:
    by_task: defaultdict[str, list[InstanceRecord]] = defaultdict(list)
    stored = sorted(stored, key=attrgetter("iteration", "map_index"))
    for record in stored:
        by_task[record.task_id].append(record)
        # It may have begun before this run was last put down, and counts towards the run's limits.
        if attempt := state.attempts.get(record.attempt_id or ""):
            attempts.hold_limits(state, attempt)
    iterations = latest_iterations(run.definition, stored)
    for task in run.definition.tasks.values():
        records = by_task.pop(task.task_id, [])
        if records or covers(run.record, task):
            _build_node(state, run, task, iterations.get(task.loop_id, 0), records)
    for records in by_task.values():
        for record in records:
            _set_apart(state, run, record)
    run.recount(run.definition.tasks.values())
    for instance in run.instances() if any(each.skipped_task_ids for each in stored) else ():
        if instance.record.skipped_task_ids:
            run.note_skips(instance.record)
    for node in run.nodes.values():
        # A literal list may have changed while all the instances that are left wait for slots.
        if node.task.is_mapped and node.unfinished and not (node.is_sized or node.task.map_sources):
            readiness.resize(state, node)
    state.to_conclude[run] = None
    _set_timers(state, run)


def _build_node(
    state: State, run: Run, task: Task, iteration: int, records: list[InstanceRecord]
) -> None:
    node = run.open_node(task, iteration)
    for record in records:
        # An instance at UNMAPPED comes first, and leaves no place for those of an earlier map.
        if not has_place(record, task, iteration) or UNMAPPED in node.instances:
            _set_apart(state, run, record)
            continue
        attempt = state.attempts.get(record.attempt_id or "")
        if task.is_mapped and record.map_index == UNMAPPED and record.state not in _NOT_UNDER_WAY:
            attempts.halt(state, record, "An edit has made its task a mapped one.")
            record.state, record.deferral = TaskInstanceState.RESTARTING, None
        if record.state in _BEGINS_AGAIN:
            # An edit has brought it back, or it was cleared. Its attempt may have ended since.
            record.state = instances.state_when_cleared(state, record)
            record.ended_at, record.reason = None, ""
            state.effects.instances[record] = run.record
        if final_state(record) is None and not record.try_number:
            record.max_tries = task.spec.retries
        instance = node.add(record)
        if attempt and final_state(record) is None:
            attempt.instance = instance
        if trigger := state.triggers.get(record.attempt_id or ""):
            trigger.instance = instance
        if record.state is TaskInstanceState.SCHEDULED:
            instances.schedule(state, instance)
        else:
            state.to_evaluate.append(instance)
    if node.own is NOTHING:
        readiness.populate(state, node)
    elif task.is_mapped:
        node.is_sized = UNMAPPED in node.instances


def _set_apart(state: State, run: Run, record: InstanceRecord) -> None:
    """Keep an instance that has no place in the graph, in case a later edit gives it one."""
    run.keep_apart(record)
    if final_state(record) is None:
        reason = "Its task is no longer in the DAG."
        attempts.halt(state, record, reason)
        instances.settle(state, record, TaskInstanceState.REMOVED, reason)
        state.effects.instances[record] = run.record


def covers(run: RunRecord, task: Task) -> bool:
    """As in Airflow, only a backfill's run has an instance of a task whose dates leave it out."""
    date = run.logical_date
    if date is None or run.run_type == DagRunType.BACKFILL_JOB:
        return True
    first, last = task.first_date, task.last_date
    return (first is None or first <= date) and (last is None or date <= last)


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
    return state.timers.at(when, partial(contained, state, run, step, *more))


def _set_timers(state: State, run: Run) -> None:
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
    _end(state, run, DagRunState.FAILED, TIMED_OUT, cause="timed_out")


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


def conclude(state: State, run: Run) -> None:
    """End the run if nothing more can happen in it."""
    if run.under_way or run.waits_for_date:
        return None
    if run.awaiting_past:
        return _give_way(state, run)
    if run.unfinished and attempts.any_stopping(state, run):
        return None
    if marked := run.record.marked_as:
        return _end(state, run, DagRunState(marked), _MARKED.format(marked))
    definition = run.definition
    if run.unfinished:
        reason = "No task can start: each waits for one whose dates leave this run out."
        return _end(state, run, DagRunState.FAILED, reason, cause="all_tasks_deadlocked")
    deciding = definition.leaves
    if definition.spec.fail_fast:
        deciding = [task for task in definition.tasks.values() if task.counts_for_run]
    failed = any(
        not FAILED_STATES.isdisjoint(node.own.seen)
        for task in deciding
        if (node := run.nodes.get(task.task_id))
    )
    is_empty = definition.tasks and not run.nodes
    reason = "No task ran: its logical date is outside start_date and end_date." if is_empty else ""
    return _end(state, run, DagRunState.FAILED if failed else DagRunState.SUCCESS, reason)


def _give_way(state: State, run: Run) -> None:
    """A run that only waits for the past must not hold up an earlier one, or a cancellation."""
    if run.record.backfill_id:
        backfill = run.dag.backfill
        is_held = any(instance.record.reason for instance in run.awaiting_past)
        if is_held and backfill and backfill.record.state == BackfillState.CANCELLED:
            outcomes.cut_run_short(state, run, TaskInstanceState.SKIPPED, CANCELLED)
            _end(state, run, DagRunState.FAILED, CANCELLED)
    elif run.earlier_is_queued and run.dag.room <= 0:
        put_down(state, run)
        queue(state, run.dag, run.record)


def end_as_marked(state: State, dag: Dag, record: RunRecord) -> None:
    """For a run that is not in memory. As in Airflow, no callback runs."""
    dag.queued -= record.state is DagRunState.QUEUED
    _note_end(state, dag, record, DagRunState(record.marked_as), _MARKED.format(record.marked_as))


def _note_end(state: State, dag: Dag, record: RunRecord, final: DagRunState, reason: str) -> None:
    if record.backfill_id and dag.backfill and record.state is DagRunState.RUNNING:
        backfill = dag.backfill.record
        backfill.succeeded += final is DagRunState.SUCCESS
        backfill.failed += final is DagRunState.FAILED
        state.effects.backfills[backfill] = None
    if record.ended_at is None:
        state.effects.ended_runs.append(record)
    record.state, record.reason, record.ended_at = final, reason, state.now
    state.effects.runs[record] = None
    health.note_outcome(state, dag, record)
    recheck_past(state, dag)
    if dag.definition.plan.is_continuous:
        dag.next_run_known = False
    state.to_plan[dag] = None


def recheck_past(state: State, dag: Dag) -> None:
    for waiter in dag.past_waiters:
        instances.ask_about_past(state, waiter)


def _end(state: State, run: Run, final: DagRunState, reason: str, cause: str = "") -> None:
    """`reason` is for people. `cause` is Airflow's word for an unusual end, for callbacks."""
    record, dag, spec = run.record, run.dag, run.definition.spec
    _let_go(state, run)
    _note_end(state, dag, record, final, reason)
    run.dismantle()
    kind = "dag_success" if final is DagRunState.SUCCESS else "dag_failure"
    if kind in spec.callbacks:
        callbacks.request(state, dag, record, Callback(kind=kind, reason=cause))
    failures = dag.record.consecutive_failures + 1 if final is DagRunState.FAILED else 0
    if failures != dag.record.consecutive_failures:
        dag.record.consecutive_failures = failures
        state.effects.dags[dag.record] = None
        if 0 < spec.max_consecutive_failed_dag_runs <= failures:
            set_paused(state, dag, paused=True)


def _let_go(state: State, run: Run) -> None:
    for timer in run.timers:
        state.timers.cancel(timer)
    del state.runs[run.record.run_key], run.dag.running[run.record.run_key]
    run.dag.past_waiters.pop(run, None)
    run.dag.backfill_runs -= run.record.backfill_id is not None


def set_paused(state: State, dag: Dag, *, paused: bool) -> None:
    if paused and not dag.record.paused:
        state.effects.newly_paused.append(dag.record)
    dag.record.paused = paused
    state.effects.dags[dag.record] = None
    state.admission.resize(dag.gate, 0 if paused else 1)
    state.to_plan[dag] = None
