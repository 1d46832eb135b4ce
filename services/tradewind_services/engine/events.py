"""What the engine is told.

A `session` names one stream of a peer. Messages are addressed to sessions, so that nothing meant
for an old stream reaches a new one.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.v1.bundle_service_pb2 import Bundle
from tradewind_services.engine import records

if TYPE_CHECKING:
    from tradewind_services.engine.quarantine import Owner, Quarantine

# The serialized specs that some runs are pinned to, by DAG id and version.
PinnedSpecs = dict[tuple[str, str], bytes]


@dataclass(slots=True)
class Loaded:
    """The first event: all that is stored of work that has not ended."""

    declarations: list[Bundle] = field(default_factory=list)
    bundles: list[records.BundleRecord] = field(default_factory=list)
    import_errors: list[records.ImportErrorRecord] = field(default_factory=list)
    # Each with its serialized spec.
    dags: list[tuple[records.DagRecord, bytes]] = field(default_factory=list)
    pools: list[records.PoolRecord] = field(default_factory=list)
    queued_run_counts: dict[str, int] = field(default_factory=dict)
    # Those that are running, and those that have an open attempt.
    runs: list[records.RunRecord] = field(default_factory=list)
    specs: PinnedSpecs = field(default_factory=dict)
    instances: list[records.InstanceRecord] = field(default_factory=list)
    attempts: list[records.AttemptRecord] = field(default_factory=list)
    launches: list[records.LaunchRecord] = field(default_factory=list)
    executors: list[records.ExecutorRecord] = field(default_factory=list)
    backfills: list[records.BackfillRecord] = field(default_factory=list)
    asset_updates: list[records.AssetUpdateRecord] = field(default_factory=list)
    # The request keys of the events that callers have sent of late.
    asset_requests: list[str] = field(default_factory=list)
    # Not stored, but what this scheduler has learnt in its earlier terms.
    quarantines: dict["Owner", "Quarantine"] = field(default_factory=dict)


@dataclass(slots=True)
class Pulse:
    """At least a second has passed since the last one.

    Leases are counted in pulses, so neither a jump of the clock nor a stall ends one early.
    """


@dataclass(slots=True)
class BundlesDeclared:
    """All that administrators have declared, whether or not any has changed."""

    declarations: list[Bundle]


@dataclass(slots=True)
class FromExecutor:
    session: int
    # Those that its credential serves, as `tenancy` writes them.
    teams: str
    message: pb.ConnectExecutorRequest
    # Set if the stream was opened with this attempt's token, which covers nothing else.
    attempt_id: str = ""


@dataclass(slots=True)
class FromParser:
    session: int
    teams: str
    message: pb.ConnectParserRequest


@dataclass(slots=True)
class Disconnected:
    session: int


@dataclass(slots=True)
class Command:
    """Answered in `Effects.replies`, under the same ticket."""

    ticket: int
    request: pb.ExecuteRequest


@dataclass(slots=True)
class RunCreated:
    """Answers `Effects.new_runs`. `run` has its key, unless `conflict` was in its way."""

    run: records.RunRecord
    conflict: records.RunRecord | None = None
    # For a backfill's run: those of `conflict`, unless that is running.
    instances: list[records.InstanceRecord] = field(default_factory=list)


@dataclass(slots=True)
class QueuedRunsFound:
    """Answers `Effects.find_queued_runs`, earliest first."""

    dag_id: str
    runs: list[records.RunRecord]
    # By run key. A queued run has some if it was cleared or marked, or gave way to another.
    instances: dict[int, list[records.InstanceRecord]]
    specs: PinnedSpecs = field(default_factory=dict)


@dataclass(slots=True)
class LookUp:
    """A question: the stored rows that a command needs."""

    command: Command
    run_keys: list[int]
    receipt_ids: list[str]


@dataclass(slots=True)
class RunsFound:
    """Answers `Effects.look_ups`, after all other answers."""

    look_up: LookUp
    runs: list[records.RunRecord]
    # By run key, for those that are not running.
    instances: dict[int, list[records.InstanceRecord]]
    receipts: list[records.ReceiptRecord]
    specs: PinnedSpecs = field(default_factory=dict)


@dataclass(slots=True)
class PreviousRun:
    run_key: int
    logical_date: datetime
    started: bool
    # For each task that it has: did all of its instances succeed or get skipped?
    went_well: dict[str, bool]
    # This run, or any other before the one that asks, is queued.
    any_queued: bool


@dataclass(slots=True)
class PreviousRunFound:
    """Answers `Effects.find_previous_runs`."""

    run_key: int
    previous: PreviousRun | None


Event = (
    Loaded
    | Pulse
    | BundlesDeclared
    | FromExecutor
    | FromParser
    | Disconnected
    | Command
    | RunCreated
    | QueuedRunsFound
    | PreviousRunFound
    | RunsFound
)
