"""What only the leader knows of pools and executors, for the API to show."""

from tradewind.internal.v1.scheduler_service_pb2 import ExecuteResponse
from tradewind.v1 import system_service_pb2 as pb
from tradewind_services.engine.graph import Instance
from tradewind_services.engine.needs import SUSPECT_AFTER_PULSES
from tradewind_services.engine.state import Bundle, Executor, State


def is_in_touch(peer: Executor | Bundle) -> bool:
    return peer.session is not None and peer.silent_pulses < SUSPECT_AFTER_PULSES


def pools(state: State, team: str) -> ExecuteResponse:
    reply = ExecuteResponse()
    usage = reply.pool_usage
    for attempt in state.attempts.values():
        record = attempt.record
        if record.team == team and record.pool:
            if record.started_at:
                usage[record.pool].running_slots += record.pool_slots
            else:
                usage[record.pool].queued_slots += record.pool_slots
    for work, _, count in state.admission.backlog():
        if isinstance(work, Instance) and work.node.run.record.team == team:
            task = work.node.task.spec
            usage[task.pool].scheduled_slots += task.pool_slots * count
    for trigger in state.triggers.values():
        node = trigger.instance.node
        if node.run.record.team == team:
            usage[node.task.spec.pool].deferred_slots += node.task.spec.pool_slots
    return reply


def health(state: State) -> tuple[bool, bool]:
    """Whether some parser is in touch, and whether some executor is."""
    parsers, executors = state.bundles.values(), state.executors.values()
    return any(map(is_in_touch, parsers)), any(map(is_in_touch, executors))


def services(state: State) -> ExecuteResponse:
    reply = ExecuteResponse(has_parser=any(map(is_in_touch, state.bundles.values())))
    for executor in state.executors.values():
        shown = pb.Executor(
            executor_id=executor.record.executor_id,
            hostname=executor.record.hostname,
            in_touch=is_in_touch(executor),
            capacity=executor.capacity,
            queues=sorted(executor.queues),
            attempt_count=len(executor.attempts),
            trigger_count=len(executor.trigger_ids),
        )
        reply.executors.add(executor=shown, teams=executor.record.teams)
    return reply
