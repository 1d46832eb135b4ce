"""Taking up stored work. Every leader starts this way, after a crash or not."""

from collections import defaultdict
from functools import partial

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.states import DagRunState
from tradewind.v1.resources_pb2 import ImportError as FileError
from tradewind_services.engine import (
    assets,
    attempts,
    bundles,
    callbacks,
    catalog,
    commands,
    launches,
    pins,
    runs,
)
from tradewind_services.engine.definition import stored_definition
from tradewind_services.engine.events import Loaded
from tradewind_services.engine.quarantine import Kind, Owner
from tradewind_services.engine.records import InstanceRecord
from tradewind_services.engine.state import Attempt, Backfill, Bundle, Executor, State


def load(state: State, stored: Loaded) -> None:
    state.quarantines = {o: q for o, q in stored.quarantines.items() if q.until > state.now}
    for owner, quarantine in state.quarantines.items():
        state.timers.at(quarantine.until, partial(_lift, state, owner))
    state.bundles = {record.bundle: Bundle(record) for record in stored.bundles}
    for error in stored.import_errors:
        state.bundles[error.bundle].errors_by_file.setdefault(error.file, []).append(
            FileError(line=error.line, message=error.message, traceback=error.traceback)
        )
    for pool in stored.pools:
        commands.hold_pool(state, pool)
    for record, spec in stored.dags:
        dag = catalog.add_dag(state, record, stored_definition(DagSpec.FromString(spec)))
        dag.queued = stored.queued_run_counts.get(record.dag_id, 0)
    pins.hold(state, stored.specs)
    for backfill in stored.backfills:
        state.dags[backfill.dag_id].backfill = Backfill(backfill)
    state.asset_requests = dict.fromkeys(stored.asset_requests, state.now)
    for update in stored.asset_updates:
        assets.note_update(state, state.dags[update.dag_id], update)

    # Their silence is counted from now, so this leader waits out whatever lease they hold.
    state.executors = {record.executor_id: Executor(record) for record in stored.executors}
    runs_by_key = {run.run_key: run for run in stored.runs}
    for attempt_record in stored.attempts:
        run = runs_by_key[attempt_record.run_key]
        attempt = Attempt(attempt_record, state.dags[run.dag_id], run)
        if attempt_record.executor_id:
            attempts.place(state, attempt, state.executors[attempt_record.executor_id])
        else:
            callbacks.enqueue(state, attempt)
    for launch in stored.launches:
        launches.hold(state, state.attempts[launch.attempt_id], launch)

    instances_by_run: defaultdict[int, list[InstanceRecord]] = defaultdict(list)
    for instance in stored.instances:
        instances_by_run[instance.run_key].append(instance)
    for run in stored.runs:
        if run.state is DagRunState.RUNNING:
            runs.take_up(state, state.dags[run.dag_id], run, instances_by_run[run.run_key])
    for attempt in state.attempts.values():
        attempts.hold_limits(state, attempt)
    bundles.on_declared(state, stored.declarations)


def _lift(state: State, owner: Owner) -> None:
    del state.quarantines[owner]
    if owner.kind is Kind.DAG and (dag := state.dags.get(str(owner.key))):
        state.effects.dags[dag.record] = None
        state.to_plan[dag] = None
    if owner.kind in (Kind.DAG, Kind.TEAM):
        for bundle in state.bundles.values():
            if bundle.errors_by_file:
                catalog.ask_for_everything(state, bundle)
