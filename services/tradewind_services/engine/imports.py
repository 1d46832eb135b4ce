"""Taking over a DAG whose earlier runs were another orchestrator's. The API has stored those."""

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.wire import to_datetime
from tradewind_services.engine import catalog, endings, planning
from tradewind_services.engine.definition import Definition, version_record
from tradewind_services.engine.records import DagRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.refusal import Refusal


def take_over(state: State, team: str, command: ExecuteRequest.TakeOver) -> None:
    dag = state.dags.get(command.dag_id)
    if dag and dag.record.team != team:
        raise Refusal("ALREADY_EXISTS", f"The DAG id {command.dag_id!r} is taken.")
    if command.dry_run:
        return
    dag = dag or _expect(state, team, command.dag_id)
    record, last = dag.record, command.last_scheduled
    date = to_datetime(last.logical_date) if command.HasField("last_scheduled") else None
    if date and (record.last_logical_date is None or date > record.last_logical_date):
        record.last_logical_date, record.last_run_after = date, to_datetime(last.run_after)
        record.last_interval_start = to_datetime(last.data_interval_start)
        record.last_interval_end = to_datetime(last.data_interval_end)
        state.effects.dags[record] = None
    # Too high a count is put right when the store is asked for them; too low a one never is.
    dag.queued = max(dag.queued + command.newly_queued, command.queued)
    planning.replan(state, dag)
    endings.recheck_past(state, dag)
    if command.HasField("paused"):
        endings.set_paused(state, dag, paused=command.paused)


def _expect(state: State, team: str, dag_id: str) -> Dag:
    """A DAG with no bundle. It starts nothing until a file of its team defines it."""
    definition = Definition(DagSpec(dag_id=dag_id))
    version = version_record(definition.spec)
    record = DagRecord(dag_id, team, bundle="", paused=True, version=version.version, active=False)
    state.effects.dag_versions[dag_id, version.version] = version
    state.effects.dags[record] = None
    return catalog.add_dag(state, record, definition)
