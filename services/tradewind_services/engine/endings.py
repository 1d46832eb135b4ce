"""The end of a run, however it comes, and what follows from it for its DAG."""

from collections.abc import Callable

from tradewind.internal.v1.attempt_pb2 import Callback
from tradewind.states import DagRunState, TaskInstanceState
from tradewind_services.engine import callbacks, health, instances, outcomes
from tradewind_services.engine.graph import Run
from tradewind_services.engine.records import RunRecord
from tradewind_services.engine.state import Dag, State

MARKED = "It was marked as {}."


def contained(state: State, run: Run, step: Callable[..., None], *arguments: object) -> None:
    """Take a step of one run. If the step raises, that run fails and the others go on."""
    if state.runs.get(run.record.run_key) is not run:
        return
    try:
        step(state, *arguments)
    except Exception as error:
        state.effects.faults.append(error)
        if run.record.state is DagRunState.RUNNING:
            fail(state, run, f"The scheduler could not go on with this run: {error!r}")


def fail(state: State, run: Run, reason: str) -> None:
    outcomes.cut_run_short(state, run, TaskInstanceState.FAILED, reason)
    end(state, run, DagRunState.FAILED, reason)


def end_as_marked(state: State, dag: Dag, record: RunRecord) -> None:
    """For a run that is not in memory. As in Airflow, no callback runs."""
    dag.queued -= record.state is DagRunState.QUEUED
    _note_end(state, dag, record, DagRunState(record.marked_as), MARKED.format(record.marked_as))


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


def end(state: State, run: Run, final: DagRunState, reason: str, cause: str = "") -> None:
    """`reason` is for people. `cause` is Airflow's word for an unusual end, for callbacks."""
    record, dag, spec = run.record, run.dag, run.definition.spec
    let_go(state, run)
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


def let_go(state: State, run: Run) -> None:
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
