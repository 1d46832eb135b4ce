"""The changes of a task instance's state, and what each means for the instances around it."""

import sys
from collections.abc import Iterable

from tradewind.internal.v1.attempt_pb2 import Deferral
from tradewind.states import FAILED_STATES, TaskInstanceState
from tradewind.wire import read_datetime, read_timedelta
from tradewind_services.engine.definition import Task
from tradewind_services.engine.graph import UNMAPPED, Instance, Node, Run, final_state
from tradewind_services.engine.needs import needs_of, task_limits
from tradewind_services.engine.records import InstanceRecord
from tradewind_services.engine.state import State, Trigger
from tradewind_services.engine.tally import moved

# A backfill's tasks wait behind all others, whatever their priorities.
_BACKFILL_HANDICAP = 2**64
# All that its column holds. One value that does not fit would fail everyone's commit.
_MOST_TRIES = 2**31 - 1
# By whether the rules are Airflow 3's.
_OVERRULED = {
    True: {TaskInstanceState.UPSTREAM_FAILED},
    False: {TaskInstanceState.SUCCESS, *FAILED_STATES},
}


def create(state: State, node: Node, map_index: int) -> Instance:
    """One that was removed from this place comes back, and its tries are counted on."""
    run, task = node.run, node.task
    place = task.task_id, node.iteration, map_index
    if record := run.set_apart.pop(place, None):
        clear(state, record, task)
    else:
        record = InstanceRecord(run.record.run_key, *place, task.spec.retries)
    state.effects.instances[record] = run.record
    instance = node.add(record)
    if record.state is TaskInstanceState.RESTARTING:
        state.attempts[record.attempt_id or ""].instance = instance
    state.to_evaluate.append(instance)
    return instance


def take_out(state: State, instance: Instance) -> None:
    """Out of its node. The caller gives it its state, and recounts the tasks after it."""
    record, node = instance.record, instance.node
    set_aside(state, instance)
    node.remove(instance)
    node.run.keep_apart(record)


def state_when_cleared(state: State, record: InstanceRecord) -> TaskInstanceState | None:
    """An attempt that was stopped must end before there is another."""
    return TaskInstanceState.RESTARTING if record.attempt_id in state.attempts else None


def clear(state: State, record: InstanceRecord, task: Task) -> None:
    """Make an instance that is in no node as good as new, but for the number of its tries."""
    record.state, record.reason = state_when_cleared(state, record), ""
    record.max_tries = min(record.try_number + task.spec.retries, _MOST_TRIES)
    record.first_started_at = record.started_at = record.ended_at = None
    record.due_at = record.deferral = None
    record.reschedule_count, record.skipped_task_ids = 0, ""
    if record.attempt_id:
        state.effects.task_state_cleared.append(record)


def settle(state: State, record: InstanceRecord, final: TaskInstanceState, reason: str) -> None:
    """Give its final state to an instance that is in no node."""
    record.state, record.reason, record.ended_at = final, reason, state.now
    record.due_at = record.deferral = None


def move(state: State, instance: Instance, to: TaskInstanceState, reason: str = "") -> None:
    """Put an unfinished instance in another state that is not final."""
    record, run = instance.record, instance.node.run
    run.under_way += record.state is None
    record.state, record.reason = to, reason
    state.effects.instances[record] = run.record


def start_over(state: State, instance: Instance) -> None:
    """An unfinished instance goes back to waiting for its dependencies."""
    record, run = instance.record, instance.node.run
    run.under_way -= 1
    record.state = record.ended_at = None
    state.effects.instances[record] = run.record
    state.to_evaluate.append(instance)
    state.to_conclude[run] = None


def begin_try(state: State, instance: Instance) -> None:
    record, spec = instance.record, instance.node.task.spec
    record.try_number += 1
    record.reschedule_count = 0
    record.started_at = record.ended_at = None
    if spec.is_empty:
        record.started_at = state.now
        finish(state, instance, TaskInstanceState.SUCCESS)
    elif spec.start_deferral:
        record.started_at = state.now
        record.first_started_at = record.first_started_at or state.now
        record.attempt_id = state.new_id()
        defer(state, instance, Deferral.FromString(spec.start_deferral))
    else:
        schedule(state, instance)


def schedule(state: State, instance: Instance) -> None:
    """The instance is ready, and waits for its limits."""
    run, task, record = instance.node.run, instance.node.task, instance.record
    needs, instance.ready_at = needs_of(state, run, task), state.now
    reason = "" if needs[0][-2].capacity >= needs[1] else _never_fits(state, run, task)
    # A new leader must not write a whole backlog again.
    if record.state is not TaskInstanceState.SCHEDULED or record.reason != reason:
        record.due_at = None
        move(state, instance, TaskInstanceState.SCHEDULED, reason)
    order = task.order + _BACKFILL_HANDICAP if run.record.backfill_id else task.order
    state.admission.enqueue(instance, needs, order, run.date)


def _never_fits(state: State, run: Run, task: Task) -> str:
    """Said at once, since such a task waits until someone changes its pool."""
    exists = (run.record.team, task.pool) in state.pools
    trouble = "is too small for it" if exists else "does not exist"
    return sys.intern(f"Its pool, {task.pool}, {trouble}: see `tradewind pools set`.")


def defer(state: State, instance: Instance, deferral: Deferral) -> None:
    record = instance.record
    ends = [read_datetime(deferral, "timeout_at")]
    if (timeout := read_timedelta(deferral, "timeout")) is not None:
        ends.append(state.now + timeout)
    if timeout := read_timedelta(instance.node.task.spec, "execution_timeout"):
        ends.append((record.started_at or state.now) + timeout)
    deferral.ClearField("event")
    record.deferral = deferral.SerializeToString()
    record.due_at = min(filter(None, ends), default=None)
    move(state, instance, TaskInstanceState.DEFERRED)
    state.to_evaluate.append(instance)


def finish(state: State, instance: Instance, final: TaskInstanceState, reason: str = "") -> None:
    """Give an unfinished instance its final state, and have its dependants looked at."""
    record, node = instance.record, instance.node
    run, task = node.run, node.task
    if record.state is not None:
        run.under_way -= 1
    set_aside(state, instance)
    cancel_trigger(state, record)
    record.state, record.reason = final, reason
    record.ended_at = record.ended_at or state.now
    record.due_at = record.deferral = None
    state.effects.instances[record] = run.record
    node.own = moved(node.own, None, final)
    run.unfinished -= 1
    state.to_conclude[run] = None

    for after in task.downstream:
        if below := run.nodes.get(after.task_id):
            seen, below.tally = below.tally.seen, moved(below.tally, None, final)
            if below.tally.seen != seen:
                state.to_evaluate.extend(below.instances.values())
    for after in task.downstream_peers:
        _evaluate_peer(state, instance, after)
    if not node.unfinished:
        evaluate_tasks(state, run, task.awaited_by)
    elif task.spec.mapped_group_id:
        for after in filter(task.is_peer_of, task.awaited_by):
            _evaluate_peer(state, instance, after)
    for waiter in run.dag.past_waiters:
        if waiter.previous_run_key == record.run_key and not node.unfinished:
            ask_about_past(state, waiter)


def _evaluate_peer(state: State, instance: Instance, peer: Task) -> None:
    if node := instance.node.run.nodes.get(peer.task_id):
        index = instance.record.map_index
        same = None if index == UNMAPPED else node.instances.get(index)
        state.to_evaluate.extend([same] if same else node.instances.values())


def skip(state: State, instance: Instance, branch_id: str) -> None:
    """As in Airflow, a branch's choice overrules a state that the instance has reached sooner."""
    record, node = instance.record, instance.node
    if record.attempt_id in state.attempts:
        return
    if final := final_state(record):
        if final not in _OVERRULED[node.run.definition.is_airflow_3]:
            return
        _reopen(instance, final)
    finish(state, instance, TaskInstanceState.SKIPPED, f"Skipped by {branch_id}.")


def _reopen(instance: Instance, final: TaskInstanceState) -> None:
    node = instance.node
    instance.record.state = None
    node.own = moved(node.own, final, None)
    node.run.unfinished += 1
    for after in node.task.downstream:
        if below := node.run.nodes.get(after.task_id):
            below.tally = moved(below.tally, final, None)


def set_aside(state: State, instance: Instance) -> None:
    """Take the instance out of whatever it waits in."""
    state.admission.withdraw(instance)
    state.timers.cancel(instance.timer)
    instance.node.run.awaiting_past.pop(instance, None)


def keep_trigger(state: State, instance: Instance) -> None:
    """See that a deferred instance has its trigger, and holds what it must meanwhile."""
    run, trigger_id = instance.node.run, instance.record.attempt_id or ""
    if (trigger := state.triggers.get(trigger_id)) is None:
        trigger = state.triggers[trigger_id] = Trigger(instance)
        state.triggers_to_place[trigger_id] = None
    if run.definition.is_airflow_3:
        # It counts towards its task's own limits, but not towards max_active_tasks.
        state.admission.release(trigger.holds)
        trigger.holds = tuple(task_limits(state, run.dag, run, instance.node.task)[1:]), 0
        state.admission.take(trigger.holds)


def cancel_trigger(state: State, record: InstanceRecord) -> None:
    trigger_id = record.attempt_id or ""
    if trigger := state.triggers.pop(trigger_id, None):
        state.triggers_to_place.pop(trigger_id, None)
        state.admission.release(trigger.holds)
        if (executor := trigger.executor) and executor.session is not None:
            executor.trigger_ids.remove(trigger_id)
            state.effects.to_executors[executor.session].cancelled_triggers.append(trigger_id)


def evaluate_tasks(state: State, run: Run, tasks: Iterable[Task]) -> None:
    for task in tasks:
        if node := run.nodes.get(task.task_id):
            state.to_evaluate.extend(node.instances.values())


def ask_about_past(state: State, run: Run) -> None:
    # With catchup, Airflow looks past manual runs to the previous one of the schedule.
    state.effects.find_previous_runs[run.record] = run.definition.spec.schedule.catchup
