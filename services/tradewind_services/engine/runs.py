"""A run in memory: building its graph, putting it down, and seeing when it is over."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from tradewind.states import (
    FAILED_STATES,
    FINISHED_STATES,
    BackfillState,
    DagRunState,
    DagRunType,
    TaskInstanceState,
)
from tradewind_services.engine import attempts, endings, instances, outcomes, pins, readiness, waits
from tradewind_services.engine.definition import Definition, Task
from tradewind_services.engine.graph import CANCELLED, UNMAPPED, Run, final_state, is_left_over
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import InstanceRecord, RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.engine.tally import NOTHING

_BEGINS_AGAIN = {TaskInstanceState.REMOVED, TaskInstanceState.RESTARTING}
_NOT_UNDER_WAY = {None, *FINISHED_STATES}


def queue(state: State, dag: Dag, record: RunRecord) -> None:
    """Leave a run to the store, until the DAG has room for it."""
    record.state, record.started_at = DagRunState.QUEUED, None
    state.effects.runs[record] = None
    dag.queued += 1
    state.to_plan[dag] = None
    endings.recheck_past(state, dag)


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
    endings.contained(state, run, _build, run, stored)


def adopt_edit(state: State, old: Run) -> None:
    """Go on under the DAG's new definition or, if the run is pinned, only its new limits."""
    take_up(state, old.dag, old.record, put_down(state, old))


def put_down(state: State, run: Run) -> list[InstanceRecord]:
    """Undo `take_up`, and return what it needs. Attempts and triggers go on."""
    for instance in run.instances():
        instances.set_aside(state, instance)
    endings.let_go(state, run)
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
    waits.set_timers(state, run)
    if quarantine := state.quarantine_of(Kind.RUN, run.record.run_key):
        endings.fail(state, run, f"The database refused one of its rows: {quarantine.cause}")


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


def conclude(state: State, run: Run) -> None:
    """End the run if nothing more can happen in it."""
    if run.under_way or run.waits_for_date:
        return None
    if run.awaiting_past:
        return _give_way(state, run)
    if run.unfinished and attempts.any_stopping(state, run):
        return None
    if marked := run.record.marked_as:
        return endings.end(state, run, DagRunState(marked), endings.MARKED.format(marked))
    definition = run.definition
    if run.unfinished:
        reason = "No task can start: each waits for one whose dates leave this run out."
        return endings.end(state, run, DagRunState.FAILED, reason, cause="all_tasks_deadlocked")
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
    return endings.end(state, run, DagRunState.FAILED if failed else DagRunState.SUCCESS, reason)


def _give_way(state: State, run: Run) -> None:
    """A run that only waits for the past must not hold up an earlier one, or a cancellation."""
    if run.record.backfill_id:
        backfill = run.dag.backfill
        is_held = any(instance.record.reason for instance in run.awaiting_past)
        if is_held and backfill and backfill.record.state == BackfillState.CANCELLED:
            outcomes.cut_run_short(state, run, TaskInstanceState.SKIPPED, CANCELLED)
            endings.end(state, run, DagRunState.FAILED, CANCELLED)
    elif run.earlier_is_queued and run.dag.room <= 0:
        put_down(state, run)
        queue(state, run.dag, run.record)
