"""An attempt from its assignment to its end, and the limits that it holds meanwhile."""

from datetime import datetime

from google.protobuf.timestamp_pb2 import Timestamp

from tradewind.internal.v1.attempt_pb2 import Assignment, Callback, Deferral, Outcome, Result
from tradewind.launchers import Launcher
from tradewind.states import TaskInstanceState
from tradewind.wire import timestamp, to_datetime
from tradewind_services.engine import callbacks, instances, launches
from tradewind_services.engine.admission import Needs
from tradewind_services.engine.graph import LEFT_OVER, UNMAPPED, Instance, Run
from tradewind_services.engine.map_items import items_for
from tradewind_services.engine.needs import next_executor, queue_of, task_limits, update_room
from tradewind_services.engine.records import AttemptRecord, InstanceRecord
from tradewind_services.engine.state import Attempt, Executor, State
from tradewind_services.messages import run_message

_MAX_REASON_LENGTH = 2000
# A run with a larger conf does not hold it in memory twice.
_KEPT_TEMPLATE_BYTES = 4096
# Some six thousand years, which leaves room for whatever is added to a time.
_LAST_SECOND = 2 * 10**11
OUTCOME_NAMES = {
    number: name.removeprefix("OUTCOME_").lower() for name, number in Outcome.items() if number
}


def start_task(state: State, instance: Instance, needs: Needs) -> None:
    run, record = instance.node.run, instance.record
    if record.attempt_id and not record.deferral:
        state.effects.xcoms_cleared.append(record)
        record.result_length = 0
    record.attempt_id = state.new_id()
    instances.move(state, instance, TaskInstanceState.QUEUED)
    attempt_record = AttemptRecord(
        record.attempt_id,
        record.run_key,
        run.record.team,
        state.now,
        record.task_id,
        record.iteration,
        record.map_index,
        record.try_number,
        pool=instance.node.task.pool,
        pool_slots=needs[1],
    )
    # The first limit is the DAG's pause and the last its queue: neither is taken from.
    attempt = Attempt(
        attempt_record, run.dag, run.record, instance, holds=(needs[0][1:-1], needs[1])
    )
    state.admission.take(attempt.holds)
    attempt.route = instance.node.task.route
    assign(state, attempt)


def assign(state: State, attempt: Attempt) -> None:
    executor = next_executor(state, queue_of(state, attempt.run.team, attempt.route))
    move(state, attempt, executor)
    if executor.launcher == Launcher.FORK:
        send(state, attempt)
    else:
        launches.offer(state, attempt, executor)


def move(state: State, attempt: Attempt, executor: Executor) -> None:
    """Make an attempt that has not started this executor's."""
    if attempt.executor:
        del attempt.executor.attempts[attempt.record.attempt_id]
    attempt.record.executor_id = executor.record.executor_id
    state.effects.attempts[attempt.record] = None
    place(state, attempt, executor)


def place(state: State, attempt: Attempt, executor: Executor) -> None:
    attempt.executor = executor
    state.attempts[attempt.record.attempt_id] = attempt
    executor.attempts[attempt.record.attempt_id] = attempt
    update_room(state, executor)


def hold_limits(state: State, attempt: Attempt) -> None:
    """Count an attempt that is under way against the limits that its DAG has now."""
    record, dag = attempt.record, attempt.dag
    if record.callback is None:
        state.admission.release(attempt.holds)
        run = state.runs.get(record.run_key)
        task = dag.definition_for(attempt.run).tasks.get(record.task_id)
        limits = (*task_limits(state, dag, run, task), state.pool_limit(record.team, record.pool))
        attempt.holds = limits, record.pool_slots
        state.admission.take(attempt.holds)


def send(state: State, attempt: Attempt) -> None:
    assert attempt.executor and attempt.executor.session is not None
    record = attempt.record
    assignment = state.effects.to_executors[attempt.executor.session].assignments.add(
        attempt_id=record.attempt_id,
        task_id=record.task_id,
        iteration=record.iteration,
        map_index=record.map_index,
        try_number=record.try_number,
    )
    assignment.MergeFromString(_about_run(attempt))
    if record.callback is not None:
        assignment.callback.CopyFrom(Callback.FromString(record.callback))
        if task := attempt.dag.definition_for(attempt.run).tasks.get(record.task_id):
            assignment.max_tries = task.spec.retries
    elif attempt.instance:
        _describe_instance(assignment, attempt.instance)


def _about_run(attempt: Attempt) -> bytes:
    """A running run's row changes, in what is sent of it, only when the run is put down."""
    dag, run = attempt.dag.record, attempt.instance and attempt.instance.node.run
    place = dag.bundle, dag.snapshot, dag.file, dag.stale, dag.active
    if run and run.template and run.template[0] == place:
        return run.template[1]
    source = attempt.dag.source_for(attempt.run)
    about = Assignment(source=source, run=run_message(attempt.run)).SerializeToString()
    if run and len(about) <= _KEPT_TEMPLATE_BYTES:
        run.template = place, about
    return about


def _describe_instance(assignment: Assignment, instance: Instance) -> None:
    record, node = instance.record, instance.node
    spec = node.task.spec
    assignment.max_tries = record.max_tries
    if record.map_index != UNMAPPED:
        assignment.map_length = len(node.instances)
        assignment.map_items.extend(items_for(instance))
    if spec.isolation:
        assignment.isolation = spec.isolation
    if spec.HasField("execution_timeout"):
        assignment.execution_timeout.CopyFrom(spec.execution_timeout)
    if record.first_started_at:
        assignment.MergeFrom(
            Assignment(
                first_started_at=timestamp(record.first_started_at),
                try_started_at=timestamp(record.started_at),
                reschedule_count=record.reschedule_count,
            )
        )
    if record.deferral:
        assignment.resume.CopyFrom(Deferral.FromString(record.deferral))
    for task_id in spec.reads_task_ids:
        source = node.run.nodes.get(task_id)
        if source and (only := source.instances.get(UNMAPPED)) and only.return_value:
            assignment.xcoms.append(only.return_value)


def reported_time(state: State, given: Timestamp) -> datetime:
    """Now, if it is unset or impossible. A DAG's author controls all that a pod says."""
    return to_datetime(given) if 0 < given.seconds < _LAST_SECOND else state.now


def note_start(state: State, attempt: Attempt, reported: Timestamp) -> None:
    if attempt.record.started_at:
        return
    at = attempt.record.started_at = reported_time(state, reported)
    state.effects.attempts[attempt.record] = None
    if (instance := attempt.instance) and instance.record.state is TaskInstanceState.QUEUED:
        instance.record.started_at = instance.record.started_at or at
        instance.record.first_started_at = instance.record.first_started_at or at
        instances.move(state, instance, TaskInstanceState.RUNNING)
        if instance.ready_at:
            state.effects.task_delays.append(at - instance.ready_at)


def stop(state: State, attempt: Attempt, reason: str) -> None:
    """Its task instance no longer waits for it. It holds its limits until it has really ended."""
    attempt.instance = None
    attempt.record.reason = reason
    state.effects.attempts[attempt.record] = None
    send_stop(state, attempt)


def any_stopping(state: State, run: Run) -> bool:
    """Has the run an attempt that was asked to stop, and whose processes may still be alive?"""
    key = run.record.run_key
    return any(
        each.record.reason and each.record.run_key == key for each in state.attempts.values()
    )


def halt(state: State, record: InstanceRecord, reason: str) -> None:
    """Stop whatever works for a task instance: its attempt or its trigger."""
    if attempt := state.attempts.get(record.attempt_id or ""):
        stop(state, attempt, attempt.record.reason or reason)
    instances.cancel_trigger(state, record)


def leave_over(state: State, record: InstanceRecord) -> None:
    """Remove an instance that is in no node, so that no task reads what it returned."""
    halt(state, record, LEFT_OVER)
    instances.settle(state, record, TaskInstanceState.REMOVED, LEFT_OVER)
    state.effects.xcoms_cleared.append(record)


def send_stop(state: State, attempt: Attempt) -> None:
    if attempt.executor and attempt.executor.session is not None:
        stops = state.effects.to_executors[attempt.executor.session].stops
        stops.add(attempt_id=attempt.record.attempt_id, reason=attempt.record.reason)


def close(state: State, attempt: Attempt, result: Result) -> None:
    """Record how it ended, and free what it held."""
    record, executor = attempt.record, attempt.executor
    assert executor
    if record.reason and (run := state.runs.get(record.run_key)):
        teardowns = (task for task in run.definition.tasks.values() if task.spec.is_teardown)
        instances.evaluate_tasks(state, run, teardowns)
        state.to_conclude[run] = None
    record.ended_at = reported_time(state, result.ended_at)
    record.outcome = OUTCOME_NAMES.get(result.outcome, "failed")
    record.reason = record.reason or result.reason[:_MAX_REASON_LENGTH]
    record.log_bytes = result.log_bytes
    record.rendered_fields_json = result.rendered_fields_json
    record.links_json = result.links_json
    state.effects.attempts[record] = None
    del state.attempts[record.attempt_id], executor.attempts[record.attempt_id]
    state.admission.release(attempt.holds)
    update_room(state, executor)
    if attempt.launch:
        launches.forget(state, attempt.launch)
    if result.outcome == Outcome.OUTCOME_LOST:
        _repeat_callback(state, attempt)


def take_back(state: State, attempt: Attempt, why: str) -> None:
    """End one that has certainly not started, and have another take its place on the same try."""
    reason = f"It never started: {why}."
    close(state, attempt, Result(outcome=Outcome.OUTCOME_STOPPED, reason=reason))
    _repeat_callback(state, attempt)
    if attempt.instance:
        instances.schedule(state, attempt.instance)


def _repeat_callback(state: State, attempt: Attempt) -> None:
    record = attempt.record
    if record.callback is not None:
        again = Callback.FromString(record.callback)
        callbacks.request(state, attempt.dag, attempt.run, again, record)
