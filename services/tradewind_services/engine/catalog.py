"""The DAGs that exist, as parsers report them."""

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.limits import MAX_KEY_LENGTH
from tradewind.v1.resources_pb2 import ImportError as FileError
from tradewind_services.access_control import shares_of
from tradewind_services.engine import assets, attempts, pins, planning, runs
from tradewind_services.engine.admission import Limit, LimitKind
from tradewind_services.engine.definition import Definition, version_record
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import (
    DEFAULT_POOL,
    DagRecord,
    DagSourceRecord,
    ImportErrorRecord,
    as_stored,
    default_pool_of,
)
from tradewind_services.engine.state import Bundle, Dag, State
from tradewind_services.refusal import Refusal


def ask_for_everything(state: State, bundle: Bundle) -> None:
    """Tell the bundle's parser what is stored, upon which it reports every file."""
    bundle.refused_ids.clear()
    if bundle.session is not None:
        welcome = pb.ConnectParserResponse.Welcome(
            airflow_version=bundle.record.airflow_version,
            dag_files={each: file for file, dags in bundle.dags_by_file.items() for each in dags},
            files=sorted({*bundle.dags_by_file, *bundle.errors_by_file}),
            team=bundle.record.team,
        )
        state.effects.to_parsers.append((bundle.session, pb.ConnectParserResponse(welcome=welcome)))


def apply_report(state: State, bundle: Bundle, report: pb.BundleReport) -> None:
    if report.airflow_version not in (0, bundle.record.airflow_version):
        bundle.record.airflow_version = report.airflow_version
        state.effects.bundles[bundle.record.bundle] = bundle.record
    if report.commit:
        bundle.record.commit = report.commit
        fetched_at = attempts.reported_time(state, report.fetched_at)
        bundle.record.fetched_at = fetched_at if report.HasField("fetched_at") else None
        state.effects.bundles[bundle.record.bundle] = bundle.record
    for file_report in report.files:
        _apply_file(state, bundle, report, file_report)
    for file in report.unchanged_files:
        for dag in bundle.dags_by_file.get(file, {}).values():
            if not dag.record.stale:
                _update(state, dag.record, snapshot=report.snapshot, commit=report.commit)


def _apply_file(
    state: State, bundle: Bundle, whole: pb.BundleReport, report: pb.FileReport
) -> None:
    file, errors = report.file, list(report.errors)
    missing = dict(bundle.dags_by_file.get(file, {}))
    for spec in report.dags:
        try:
            _apply_dag(state, bundle, file, whole, spec)
            missing.pop(spec.dag_id, None)
            _note_source(state, state.dags[spec.dag_id].record, report)
        except (ValueError, OverflowError) as error:
            errors.append(FileError(message=f"DAG {spec.dag_id[:250]} is refused: {error}."))
    for dag in missing.values():
        if errors:
            _update(state, dag.record, stale=True)
        else:
            _unlist(state, dag)
            _update(state, dag.record, active=False)
            for other in state.bundles.values():
                if dag.record.dag_id in other.refused_ids:
                    ask_for_everything(state, other)
    errors = [FileError(line=e.line, message=e.message, traceback=e.traceback) for e in errors]
    if errors != bundle.errors_by_file.pop(file, []):
        # A path may be longer than an index allows.
        path = as_stored(file[-MAX_KEY_LENGTH:])
        name, team = bundle.record.bundle, bundle.record.team
        state.effects.teams_with_changed_errors.append(team)
        state.effects.import_errors[name, path] = [
            ImportErrorRecord(name, path, position, team, each.line, each.message, each.traceback)
            for position, each in enumerate(errors)
        ]
    if errors:
        bundle.errors_by_file[file] = errors


def _note_source(state: State, dag: DagRecord, report: pb.FileReport) -> None:
    if report.digest:
        is_alone = len(report.dags) == 1 and not report.errors
        state.effects.dag_sources[dag.dag_id] = DagSourceRecord(
            dag.dag_id, dag.team, dag.file, report.digest, dag.commit, state.now, is_alone
        )


def _apply_dag(
    state: State, bundle: Bundle, file: str, report: pb.BundleReport, spec: DagSpec
) -> None:
    dag, owner = state.dags.get(spec.dag_id), bundle.record
    # Even once its file is gone: the id leads to its history.
    if dag and dag.record.team != owner.team:
        raise ValueError("another team has a DAG with this id")
    if dag and dag.record.active and dag.record.bundle != owner.bundle:
        bundle.refused_ids.add(spec.dag_id)
        raise ValueError(f"the bundle {dag.record.bundle} already has a DAG with this id")
    shares_json = shares_of(spec.access_control_json)
    if dag is None or dag.definition.spec != spec:
        for kind, key in ((Kind.DAG, spec.dag_id), (Kind.TEAM, owner.team)):
            if quarantine := state.quarantine_of(kind, key):
                raise ValueError(str(quarantine))
        version = version_record(spec)
        # Parsed again from its own bytes, it does not keep the whole report in memory.
        definition = Definition(DagSpec.FromString(version.spec))
        state.effects.dag_versions[spec.dag_id, version.version] = version
        assets.declare(state, owner.team, spec)
        _hold_default_pool(state, owner.team)
        if dag is None:
            paused = spec.paused_upon_creation and not state.options.offline
            record = DagRecord(spec.dag_id, owner.team, owner.bundle, paused, file)
            dag = add_dag(state, record, definition)
        # First, since a run that adopts the edit may be pinned to where the DAG is.
        _place(state, dag, bundle, file, report)
        _redefine(state, dag, definition, version.version)
    else:
        _place(state, dag, bundle, file, report)
    _update(state, dag.record, shares_json=shares_json)


def _place(state: State, dag: Dag, bundle: Bundle, file: str, report: pb.BundleReport) -> None:
    if not dag.record.active or dag.definition.plan.is_custom:
        planning.replan(state, dag)
    _unlist(state, dag)
    bundle.dags_by_file.setdefault(file, {})[dag.record.dag_id] = dag
    _update(
        state,
        dag.record,
        bundle=bundle.record.bundle,
        file=file,
        snapshot=report.snapshot,
        commit=report.commit,
        active=True,
        stale=False,
    )


def _hold_default_pool(state: State, team: str) -> None:
    """A team that is newer than this term has the row, but the engine has not read it."""
    if (team, DEFAULT_POOL) not in state.pools and not state.options.offline:
        pool = state.pools[team, DEFAULT_POOL] = default_pool_of(team)
        state.admission.resize(state.pool_limit(team, DEFAULT_POOL), pool.slots)


def add_dag(state: State, record: DagRecord, definition: Definition) -> Dag:
    gate = Limit("the DAG's pause", 0 if record.paused else 1, LimitKind.PAUSED)
    dag = state.dags[record.dag_id] = Dag(record, definition, gate)
    if record.active:
        state.bundles[record.bundle].dags_by_file.setdefault(record.file, {})[record.dag_id] = dag
    assets.subscribe(state, dag)
    state.to_plan[dag] = None
    return dag


def delete_dag(state: State, dag: Dag) -> None:
    """Forget a DAG whose runs are gone. One that a file still defines begins again, paused."""
    old, definition = dag.record, dag.definition
    has_attempts = any(attempt.dag is dag for attempt in state.attempts.values())
    if dag.running or dag.queued or dag.creating or dag.backfill or has_attempts:
        raise Refusal("FAILED_PRECONDITION", f"DAG {old.dag_id} has been given new work meanwhile.")
    assets.unsubscribe(state, dag)
    _unlist(state, dag)
    planning.replan(state, dag)
    state.timers.cancel(dag.timer)
    del state.dags[old.dag_id], state.to_plan[dag]
    state.effects.dags.pop(old, None)
    state.effects.deleted_dags.append(old)
    if old.active:
        version = version_record(definition.spec)
        record = DagRecord(old.dag_id, old.team, old.bundle, True, old.file, old.snapshot)
        record.version, record.stale, record.commit = version.version, old.stale, old.commit
        record.shares_json = old.shares_json
        state.effects.dag_versions[old.dag_id, version.version] = version
        state.effects.dags[record] = None
        add_dag(state, record, definition)


def _redefine(state: State, dag: Dag, definition: Definition, version: str) -> None:
    assets.unsubscribe(state, dag)
    pins.keep(state, dag, dag.record.version, dag.definition)
    dag.definition = definition
    assets.subscribe(state, dag)
    planning.replan(state, dag)
    if version == dag.record.version:
        return
    _update(state, dag.record, version=version)
    if dag.running:
        for run in list(dag.running.values()):
            runs.adopt_edit(state, run)
        for attempt in state.attempts.values():
            if attempt.dag is dag:
                attempts.hold_limits(state, attempt)


def _unlist(state: State, dag: Dag) -> None:
    bundle = state.bundle_of(dag)
    by_file, file = bundle.dags_by_file if bundle else {}, dag.record.file
    if by_file.get(file, {}).pop(dag.record.dag_id, None) and not by_file[file]:
        del by_file[file]


def _update(state: State, record: DagRecord, **fields: object) -> None:
    for name, value in fields.items():
        if getattr(record, name) != value:
            setattr(record, name, value)
            state.effects.dags[record] = None
