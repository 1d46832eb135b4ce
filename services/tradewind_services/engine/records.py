"""The rows that the engine keeps. Each field is the column of that name in `store.tables`."""

from dataclasses import dataclass
from datetime import datetime

from tradewind.states import BackfillState, DagRunState, TaskInstanceState


def as_stored(key: str) -> str:
    """Postgres has no NUL. Two keys that it stores as one would fail everyone's commit."""
    return key.replace("\0", "\ufffd")


@dataclass(slots=True, eq=False)
class BundleRecord:
    bundle: str
    team: str
    origin: str = ""
    airflow_version: int = 0
    # False for the folder that a parser was started with.
    declared: bool = False
    commit: str = ""
    fetched_at: datetime | None = None


@dataclass(slots=True, eq=False)
class ImportErrorRecord:
    bundle: str
    file: str
    position: int
    team: str
    line: int
    message: str
    traceback: str


@dataclass(slots=True, eq=False)
class DagRecord:
    dag_id: str
    team: str
    bundle: str
    paused: bool
    file: str = ""
    snapshot: str = ""
    version: str = ""
    # False once no file defines it. Its history stays, and its unfinished runs go on.
    active: bool = True
    stale: bool = False
    # The latest scheduled run. It is kept here so that deleting old runs never causes a catchup.
    last_logical_date: datetime | None = None
    last_interval_start: datetime | None = None
    last_interval_end: datetime | None = None
    last_run_after: datetime | None = None
    next_logical_date: datetime | None = None
    next_run_after: datetime | None = None
    schedule_error: str = ""
    consecutive_failures: int = 0
    last_backfill_id: str = ""
    last_success_at: datetime | None = None
    last_failure_at: datetime | None = None
    # While the DAG is failing: when the latest of its failed runs was due.
    failed_run_after: datetime | None = None
    # Of its snapshot, if its bundle is a git repository.
    commit: str = ""
    # From its `access_control`: what the holders of each role may do with it.
    shares_json: str = "{}"


@dataclass(slots=True, eq=False)
class DagVersionRecord:
    dag_id: str
    version: str
    spec: bytes
    # The spec without its graph, so that lists need not read large DAGs.
    outline: bytes
    labels: str = "[]"


@dataclass(slots=True, eq=False)
class DagSourceRecord:
    dag_id: str
    team: str
    file: str
    digest: str
    commit: str
    found_at: datetime
    # Whether the file defined nothing else, so that who may read this DAG's source may read it all.
    is_alone: bool


@dataclass(slots=True, eq=False)
class PoolRecord:
    team: str
    name: str
    slots: int
    description: str


DEFAULT_POOL = "default_pool"


def default_pool_of(team: str) -> PoolRecord:
    """As a new team has it."""
    return PoolRecord(team, DEFAULT_POOL, 128, "For tasks that name no pool")


@dataclass(slots=True, eq=False)
class ExecutorRecord:
    executor_id: str
    # As `tenancy` writes them.
    teams: str
    incarnation: str
    hostname: str
    # What it was promised, which a leader with another setting must still wait out.
    lease_seconds: float
    hello_sequence: int


@dataclass(slots=True, eq=False)
class RunRecord:
    dag_id: str
    run_id: str
    team: str
    run_type: str
    logical_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    run_after: datetime
    queued_at: datetime
    conf_json: str = "{}"
    request_id: str | None = None
    # Given by the store.
    run_key: int = 0
    state: DagRunState = DagRunState.QUEUED
    dag_version: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    reason: str = ""
    # SLA and deadline alerts that were due by this time have been raised.
    alerted_until: datetime | None = None
    # The backfill that started it, until it is cleared after its end.
    backfill_id: str | None = None
    # The state in which a user has said that it is to end.
    marked_as: str = ""
    # Set once it is pinned. `dag_version` then stays as it is too.
    commit: str = ""
    snapshot: str = ""
    file: str = ""


@dataclass(slots=True, eq=False)
class ReceiptRecord:
    """A clear or a mark has been carried out on this run, and must not be again."""

    run_key: int
    receipt_id: str
    instance_count: int


@dataclass(slots=True, eq=False)
class BackfillRecord:
    backfill_id: str
    dag_id: str
    team: str
    from_date: datetime
    to_date: datetime
    reprocess: int
    max_active_runs: int
    run_backwards: bool
    conf_json: str
    # A serialized BackfillPlan, and the number of its entries.
    plan: bytes
    total: int
    created_at: datetime
    state: str = BackfillState.RUNNING
    # How many entries have been given a run, or passed over.
    position: int = 0
    succeeded: int = 0
    failed: int = 0
    passed_over: int = 0
    ended_at: datetime | None = None


@dataclass(slots=True, eq=False)
class InstanceRecord:
    run_key: int
    task_id: str
    iteration: int
    map_index: int
    max_tries: int
    state: TaskInstanceState | None = None
    try_number: int = 0
    reschedule_count: int = 0
    # The latest attempt's id, which also names the trigger that it deferred to.
    attempt_id: str | None = None
    first_started_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # When a retry or a reschedule is due, or a deferral times out.
    due_at: datetime | None = None
    deferral: bytes | None = None
    result_length: int = 0
    # What a branch has skipped, one id a line; if it is mapped, at its own index.
    skipped_task_ids: str = ""
    reason: str = ""


@dataclass(slots=True, eq=False)
class AttemptRecord:
    attempt_id: str
    run_key: int
    team: str
    queued_at: datetime
    task_id: str = ""
    iteration: int = 0
    map_index: int = -1
    try_number: int = 0
    # A serialized Callback, if that is what it runs.
    callback: bytes | None = None
    pool: str = ""
    pool_slots: int = 0
    # None while a callback waits for an executor.
    executor_id: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    outcome: str = ""
    # Why it ended or, while it is open, why it was asked to stop.
    reason: str = ""
    log_bytes: int = 0
    rendered_fields_json: str = ""
    links_json: str = ""


@dataclass(slots=True, eq=False)
class LaunchRecord:
    """Kept for as long as an attempt that went to a launcher is open."""

    attempt_id: str
    team: str
    launcher: str
    # The executor that launched it, or has adopted it.
    launcher_id: str
    # How long it may wait to be claimed.
    wait_seconds: float
    # Empty if any worker of its team may claim it.
    token_digest: str = ""


@dataclass(slots=True, eq=False)
class XComRecord:
    run_key: int
    task_id: str
    iteration: int
    map_index: int
    key: str
    value: bytes
    is_plain: bool
    written_at: datetime


@dataclass(slots=True, eq=False)
class AssetRecord:
    """An asset as a task's inlet or outlet declares it."""

    team: str
    name: str
    uri: str
    asset_group: str
    asset_extra: str


@dataclass(slots=True, eq=False)
class AssetEventRecord:
    event_id: str
    team: str
    name: str
    uri: str
    asset_group: str
    asset_extra: str
    aliases_json: str
    extra_json: str
    timestamp: datetime
    source_dag_id: str
    source_run_id: str
    source_task_id: str
    source_map_index: int
    # Set if a caller of the API sent it.
    request_key: str | None = None


@dataclass(slots=True, eq=False)
class AssetUpdateRecord:
    """An event that counts towards a DAG's condition, until a run consumes it."""

    dag_id: str
    condition_key: str
    event_id: str
    timestamp: datetime
    # The interval of the run that caused the event.
    interval_start: datetime
    interval_end: datetime
    # The run that consumed it.
    run_id: str | None = None
