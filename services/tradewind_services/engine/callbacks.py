"""Callbacks as durable work: each is an attempt, stored with the change that calls for it."""

from tradewind.internal.v1.attempt_pb2 import Callback
from tradewind_services.engine.graph import Instance
from tradewind_services.engine.needs import queue_of, route_of
from tradewind_services.engine.records import AttemptRecord, InstanceRecord, RunRecord
from tradewind_services.engine.state import Attempt, Dag, State

# Ahead of any task: an alert that waits behind a backlog is of little use.
_ORDER = -(2**63)


def call_back_task(state: State, instance: Instance, kind: str, reason: str) -> None:
    if kind in instance.node.task.spec.callbacks:
        run = instance.node.run
        request(state, run.dag, run.record, Callback(kind=kind, reason=reason), instance.record)


def request(
    state: State,
    dag: Dag,
    run: RunRecord,
    callback: Callback,
    about: InstanceRecord | AttemptRecord | None = None,
) -> None:
    record = AttemptRecord(state.new_id(), run.run_key, run.team, state.now)
    record.callback = callback.SerializeToString()
    if about:
        record.task_id, record.try_number = about.task_id, about.try_number
        record.iteration, record.map_index = about.iteration, about.map_index
    state.effects.attempts[record] = None
    enqueue(state, Attempt(record, dag, run))


def enqueue(state: State, attempt: Attempt) -> None:
    attempt.route = route_of(attempt)
    needs = (queue_of(state, attempt.run.team, attempt.route).limit,), 0
    state.admission.enqueue(attempt, needs, _ORDER, attempt.record.queued_at)
