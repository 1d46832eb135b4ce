"""Everything that the engine holds in memory."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

from tradewind.internal.v1.attempt_pb2 import DagSource
from tradewind.internal.v1.schedule_pb2 import BackfillPlan, TimetableAnswer
from tradewind.launchers import Launcher
from tradewind.schedules.plan import PlannedRun
from tradewind.v1.bundle_service_pb2 import Bundle as Declaration
from tradewind.v1.resources_pb2 import ImportError as FileError
from tradewind_services.engine import records
from tradewind_services.engine.admission import Admission, Limit, LimitKind, Needs, Rank
from tradewind_services.engine.definition import Definition, Route
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.graph import Instance, Run
from tradewind_services.engine.quarantine import Kind, Owner, Quarantine
from tradewind_services.engine.timers import Timer, Timers

_NEVER = datetime.min.replace(tzinfo=UTC)
_ANYWHERE = Route()


@dataclass(frozen=True, slots=True)
class Options:
    # Begins every id that this engine makes, so it must never have been used before.
    id_prefix: str
    lease_seconds: float = 300
    # For `dags test`: no scheduled runs, no pause, no waiting for a date, and any pool exists.
    offline: bool = False
    # Attempts' tokens are derived from it, so it must be random and kept from everyone.
    token_key: bytes = field(default=b"", repr=False)


@dataclass(slots=True, eq=False)
class Bundle:
    record: records.BundleRecord
    session: int | None = None
    silent_pulses: int = 0
    dags_by_file: dict[str, dict[str, "Dag"]] = field(default_factory=dict)
    errors_by_file: dict[str, list[FileError]] = field(default_factory=dict)
    # Ids that it was refused, since another bundle of its team had them.
    refused_ids: set[str] = field(default_factory=set)
    # What to do with the parser's answer to each open question.
    questions: dict[int, Callable[[TimetableAnswer], None]] = field(default_factory=dict)


class Backfill:
    __slots__ = ("creating", "plan", "record")

    def __init__(self, record: records.BackfillRecord) -> None:
        self.record = record
        self.plan = BackfillPlan.FromString(record.plan)
        # Runs that the store is about to answer for.
        self.creating = 0


@dataclass(slots=True, eq=False)
class Dag:
    record: records.DagRecord
    definition: Definition
    # Has no room while the DAG is paused.
    gate: Limit
    limits: dict[str, Limit] = field(default_factory=dict)
    # By version: definitions other than the latest, for runs that are pinned to them.
    earlier: dict[str, Definition] = field(default_factory=dict)
    running: dict[int, Run] = field(default_factory=dict)
    # Those of them that wait on `depends_on_past`.
    past_waiters: dict[Run, None] = field(default_factory=dict)
    # Until it ends, which is after all its runs have; and how many of `running` are its own.
    backfill: Backfill | None = None
    backfill_runs: int = 0
    # Runs that only the store holds, or is about to.
    queued: int = 0
    creating: int = 0
    finding_queued: bool = False
    next_run: PlannedRun | None = None
    # Given by a custom timetable.
    next_run_id: str = ""
    next_run_known: bool = False
    planned_at: datetime = _NEVER
    # Counts changes of the schedule, so that a late answer about an old one is dropped.
    schedule_edition: int = 0
    asking_timetable: bool = False
    timer: Timer | None = None
    # For each part of its asset condition that is met: the events that no run has consumed.
    asset_updates: dict[str, deque[records.AssetUpdateRecord]] = field(default_factory=dict)

    @property
    def room(self) -> int:
        """How many more runs may be running. A backfill's do not count."""
        return self.definition.spec.max_active_runs - len(self.running) + self.backfill_runs

    @property
    def source(self) -> DagSource:
        record = self.record
        return DagSource(
            bundle=record.bundle,
            snapshot=record.snapshot,
            file=record.file,
            airflow_version=self.definition.spec.airflow_version,
            stale=record.stale or not record.active,
            team=record.team,
        )

    def definition_for(self, run: records.RunRecord) -> Definition:
        if not run.commit or run.dag_version == self.record.version:
            return self.definition
        return self.earlier.get(run.dag_version, self.definition)

    def source_for(self, run: records.RunRecord) -> DagSource:
        source = self.source
        if run.commit:
            source.snapshot, source.file, source.stale = run.snapshot, run.file, False
            source.airflow_version = self.definition_for(run).spec.airflow_version
        return source


@dataclass(slots=True, eq=False)
class Executor:
    record: records.ExecutorRecord
    session: int | None = None
    capacity: int = 0
    queues: frozenset[str] = frozenset()
    silent_pulses: int = 0
    # The queues from which it can take work now.
    served: list["Queue"] = field(default_factory=list)
    attempts: dict[str, "Attempt"] = field(default_factory=dict)
    trigger_ids: set[str] = field(default_factory=set)
    launcher: str = Launcher.FORK
    # A launcher's `attempts` are those of its `launches` that are not claimed.
    launches: dict[str, "Launch"] = field(default_factory=dict)
    launch_seconds: float = 0
    # It holds one attempt's token, and is of no use once that attempt has ended.
    is_pod: bool = False
    # A load test's. It runs nothing, and never comes back.
    is_simulated: bool = False


@dataclass(slots=True, eq=False)
class Trigger:
    instance: Instance
    executor: Executor | None = None
    holds: Needs = ((), 0)


@dataclass(slots=True, eq=False)
class Queue:
    # Its capacity is the number of executors with room. Nothing takes from it.
    limit: Limit
    # In the order in which they get their turn.
    with_room: OrderedDict[Executor, None] = field(default_factory=OrderedDict)


@dataclass(slots=True, eq=False)
class Attempt:
    record: records.AttemptRecord
    dag: Dag
    run: records.RunRecord
    # None for a callback, and once the task instance has been given its state without it.
    instance: Instance | None = None
    executor: Executor | None = None
    holds: Needs = ((), 0)
    # What it waits or waited for, whatever an edit does to its task meanwhile.
    route: Route = _ANYWHERE
    launch: "Launch | None" = None
    rank: Rank | None = None


@dataclass(slots=True, eq=False)
class Launch:
    record: records.LaunchRecord
    attempt: Attempt
    waited_pulses: int = 0
    # What keeps it from starting, as its launcher last said.
    obstacle: str = ""

    @property
    def is_claimed(self) -> bool:
        return self.attempt.record.executor_id != self.record.launcher_id


class State:
    def __init__(self, options: Options, now: datetime) -> None:
        self.options = options
        self.now = now
        self.effects = Effects()
        self.timers = Timers()
        self.admission: Admission[Instance | Attempt] = Admission()

        self.bundles: dict[str, Bundle] = {}
        self.declarations: dict[str, Declaration] = {}
        self.parser_sessions: dict[int, Bundle] = {}
        # Streams that are sent the declarations, each with the teams that it serves.
        self.roster_sessions: dict[int, str] = {}
        self.dags: dict[str, Dag] = {}
        self.runs: dict[int, Run] = {}
        # The next three are by team and name.
        self.pools: dict[tuple[str, str], records.PoolRecord] = {}
        self.pool_limits: dict[tuple[str, str], Limit] = {}
        self.asset_consumers: dict[tuple[str, str], dict[Dag, None]] = {}
        self.queues: dict[str, dict[Route, Queue]] = {}
        # When each recent event that a caller sent was recorded, by its request key.
        self.asset_requests: dict[str, datetime] = {}
        self.executors: dict[str, Executor] = {}
        self.executor_sessions: dict[int, Executor] = {}
        self.attempts: dict[str, Attempt] = {}
        self.launches: dict[str, Launch] = {}
        self.triggers: dict[str, Trigger] = {}
        self.quarantines: dict[Owner, Quarantine] = {}
        # The commands that wait for these runs to be created.
        self.trigger_tickets: dict[records.RunRecord, int] = {}

        # What `Engine.flush` has left to do. Working from lists keeps deep DAGs off the stack.
        self.to_evaluate: deque[Instance] = deque()
        self.to_conclude: dict[Run, None] = {}
        self.to_plan: dict[Dag, None] = {}
        self.to_start: OrderedDict[Dag, None] = OrderedDict()
        self.triggers_to_place: dict[str, None] = {}
        # By key: the new runs that have been left to the store since the last flush.
        self.just_queued: dict[int, records.RunRecord] = {}
        # Once for each success that an executor has reported since the last flush.
        self.just_succeeded: list[Executor] = []

        self._numbers = count(1)
        self._last_instant = now - timedelta(microseconds=1)

    def new_number(self) -> int:
        return next(self._numbers)

    def new_id(self) -> str:
        """Ids sort in the order in which they were made."""
        return f"{self.options.id_prefix}{self.new_number():010x}"

    def new_instant(self) -> datetime:
        """The time, but never the same twice, as it may become a run's id and logical date."""
        self._last_instant = max(self.now, self._last_instant + timedelta(microseconds=1))
        return self._last_instant

    def quarantine_of(self, kind: Kind, key: str | int) -> Quarantine | None:
        return self.quarantines.get(Owner(kind, key)) if self.quarantines else None

    def bundle_of(self, dag: Dag) -> Bundle | None:
        """None if it was deleted, even if another team has taken its name since."""
        bundle = self.bundles.get(dag.record.bundle)
        return bundle if bundle and bundle.record.team == dag.record.team else None

    def pool_limit(self, team: str, name: str) -> Limit:
        if (limit := self.pool_limits.get((team, name))) is None:
            capacity = math.inf if self.options.offline else 0
            limit = Limit(f"pool {name}", capacity, LimitKind.POOL)
            self.pool_limits[team, name] = limit
        return limit
