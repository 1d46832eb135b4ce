"""A run from its creation to its start: it is stored, and queued until its DAG has room."""

from datetime import datetime
from enum import Enum, auto

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.reasons import Reason
from tradewind.states import DagRunType
from tradewind.v1.run_service_pb2 import TriggerRunResponse
from tradewind_services.engine import pins, runs
from tradewind_services.engine.events import QueuedRunsFound, RunCreated
from tradewind_services.engine.records import RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import run_message
from tradewind_services.refusal import Refusal

# A step starts no more runs once it has this many task instances to write. The rest stay queued
# for the next, so that thousands of runs at once keep no result or heartbeat waiting for long.
_INSTANCES_AT_ONCE = 2000


class Hold(Enum):
    PAUSED = auto()
    # Its runs were imported, and no file has defined it yet.
    NOT_PARSED = auto()
    MAX_ACTIVE_RUNS = auto()


def start_hold(dag: Dag) -> Hold | None:
    """Why no queued run may start."""
    if dag.record.paused:
        return Hold.PAUSED
    if not dag.record.bundle:
        return Hold.NOT_PARSED
    return None if dag.room > 0 else Hold.MAX_ACTIVE_RUNS


def creation_hold(dag: Dag) -> Hold | None:
    """Why the schedule and the assets may create no run."""
    is_full = dag.room <= dag.queued + dag.creating
    return start_hold(dag) or (Hold.MAX_ACTIVE_RUNS if is_full else None)


def create(
    state: State,
    dag: Dag,
    run_id: str,
    kind: DagRunType,
    logical_date: datetime | None,
    start: datetime | None,
    end: datetime | None,
    run_after: datetime,
) -> RunRecord:
    owner = dag.record
    run = RunRecord(
        owner.dag_id, run_id, owner.team, kind.value, logical_date, start, end, run_after, state.now
    )
    dag.creating += 1
    state.effects.new_runs.append(run)
    return run


def on_run_created(state: State, event: RunCreated) -> None:
    run, conflict = event.run, event.conflict
    dag = state.dags[run.dag_id]
    dag.creating -= 1
    state.to_plan[dag] = None
    if conflict is None:
        if start_hold(dag) or dag.queued or len(state.effects.instances) >= _INSTANCES_AT_ONCE:
            runs.queue(state, dag, run)
            state.just_queued[run.run_key] = run
        else:
            runs.start(state, dag, run)
    elif dag.definition.plan.is_continuous:
        dag.next_run_known = False
    if (ticket := state.trigger_tickets.pop(run, None)) is None:
        return
    if conflict and (run.request_id is None or conflict.request_id != run.request_id):
        taken = "id" if conflict.run_id == run.run_id else "logical date"
        message = f"DAG {run.dag_id} already has a run with that {taken}: {conflict.run_id}."
        state.effects.replies[ticket] = Refusal("ALREADY_EXISTS", message, reason=Reason.RUN_EXISTS)
    else:
        answer = TriggerRunResponse(run=run_message(conflict or run), dag_paused=dag.record.paused)
        state.effects.replies[ticket] = pb.ExecuteResponse(triggered=answer)


def ask_for_queued_runs(state: State) -> None:
    """DAGs take turns. Those that are left get theirs in the step that the answers bring."""
    instances_left = _INSTANCES_AT_ONCE
    while state.to_start and instances_left > 0:
        dag, _ = state.to_start.popitem(last=False)
        if dag.queued and not start_hold(dag) and not dag.finding_queued:
            size = len(dag.definition.tasks) or 1
            most = min(dag.room, instances_left // size + 1)
            dag.finding_queued = True
            state.effects.find_queued_runs[dag.record.dag_id] = most
            instances_left -= min(most, dag.queued) * size


def on_queued_runs(state: State, event: QueuedRunsFound) -> None:
    dag = state.dags[event.dag_id]
    dag.finding_queued = False
    state.to_plan[dag] = None
    pins.hold(state, event.specs)
    if not event.runs:
        dag.queued = 0
    for found in event.runs:
        if not start_hold(dag):
            dag.queued -= 1
            # One that is new is in the answer too, and must not be written as two rows.
            run = state.just_queued.get(found.run_key, found)
            runs.start(state, dag, run, event.instances.get(run.run_key, ()))
