"""What the engine wants done."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind_services.engine import records
from tradewind_services.engine.events import LookUp
from tradewind_services.refusal import Refusal


@dataclass(slots=True)
class Effects:
    """The caller's duty, in this order and before it hands the engine another event:

    1. Commit all the rows in one transaction. If that fails, throw the engine away.
    2. Send the messages.
    3. Look up what is asked, and hand in the answers ahead of any other event.

    A dict whose values are not rows is an ordered set of the rows that changed.
    """

    # Rows. These go first, with their versions, backfills and waiting asset updates.
    deleted_dags: list[records.DagRecord] = field(default_factory=list)
    # None deletes.
    bundles: dict[str, records.BundleRecord | None] = field(default_factory=dict)
    # All the errors of a bundle's file, in place of its earlier ones.
    import_errors: dict[tuple[str, str], list[records.ImportErrorRecord]] = field(
        default_factory=dict
    )
    dag_versions: dict[tuple[str, str], records.DagVersionRecord] = field(default_factory=dict)
    # By DAG id. Each is stored unless its DAG's latest has the same digest.
    dag_sources: dict[str, records.DagSourceRecord] = field(default_factory=dict)
    dags: dict[records.DagRecord, None] = field(default_factory=dict)
    # By team and name; None deletes.
    pools: dict[tuple[str, str], records.PoolRecord | None] = field(default_factory=dict)
    # None deletes.
    executors: dict[str, records.ExecutorRecord | None] = field(default_factory=dict)
    runs: dict[records.RunRecord, None] = field(default_factory=dict)
    # Runs that had ended and go again. They are in `runs` too, but any field may have changed.
    reopened_runs: list[records.RunRecord] = field(default_factory=list)
    receipts: list[records.ReceiptRecord] = field(default_factory=list)
    new_backfills: list[records.BackfillRecord] = field(default_factory=list)
    backfills: dict[records.BackfillRecord, None] = field(default_factory=dict)
    # Each with its run.
    instances: dict[records.InstanceRecord, records.RunRecord] = field(default_factory=dict)
    # Stand-ins of mapped tasks that were expanded.
    deleted_instances: list[records.InstanceRecord] = field(default_factory=list)
    attempts: dict[records.AttemptRecord, None] = field(default_factory=dict)
    # By attempt id; None deletes.
    launches: dict[str, records.LaunchRecord | None] = field(default_factory=dict)
    xcoms: list[records.XComRecord] = field(default_factory=list)
    # After `xcoms` are written, those of these instances are deleted.
    xcoms_cleared: list[records.InstanceRecord] = field(default_factory=list)
    task_state_cleared: list[records.InstanceRecord] = field(default_factory=list)
    assets: dict[tuple[str, str], records.AssetRecord] = field(default_factory=dict)
    # Those that schedules name. They are stored only if they are new.
    awaited_assets: list[records.AssetRecord] = field(default_factory=list)
    asset_events: list[records.AssetEventRecord] = field(default_factory=list)
    asset_updates: dict[records.AssetUpdateRecord, None] = field(default_factory=dict)
    # Inserted, unless the DAG has a run with that id, logical date or request id.
    new_runs: list[records.RunRecord] = field(default_factory=list)

    # Messages.
    to_executors: defaultdict[int, pb.ConnectExecutorResponse] = field(
        default_factory=lambda: defaultdict(pb.ConnectExecutorResponse)
    )
    to_parsers: list[tuple[int, pb.ConnectParserResponse]] = field(default_factory=list)
    # Sessions to end, with the reason.
    hang_ups: dict[int, Refusal] = field(default_factory=dict)
    replies: dict[int, pb.ExecuteResponse | Refusal] = field(default_factory=dict)
    teams_with_changed_errors: list[str] = field(default_factory=list)
    newly_paused: list[records.DagRecord] = field(default_factory=list)
    # Faults of the engine that it contained, for the log.
    faults: list[Exception] = field(default_factory=list)
    # For metrics: how long after it was ready or due each task or scheduled run started.
    task_delays: list[timedelta] = field(default_factory=list)
    run_delays: list[timedelta] = field(default_factory=list)
    # Marking a run that had already ended does not put it here again.
    ended_runs: list[records.RunRecord] = field(default_factory=list)

    # Questions. Up to so many queued runs of each DAG:
    find_queued_runs: dict[str, int] = field(default_factory=dict)
    # The run before each of these by logical date; if True, manual runs do not count.
    find_previous_runs: dict[records.RunRecord, bool] = field(default_factory=dict)
    look_ups: list[LookUp] = field(default_factory=list)
