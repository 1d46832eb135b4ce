"""A DAG's spec, checked and indexed for the engine."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from tradewind.internal.v1.dag_spec_pb2 import DagSpec, MapLength, TaskSpec
from tradewind.limits import MAX_ID_LENGTH, MAX_TASKS_PER_DAG
from tradewind.schedules.plan import Plan
from tradewind.states import TriggerRule
from tradewind.wire import read_datetime, read_timedelta
from tradewind_services.engine.admission import LimitKind
from tradewind_services.engine.labels import labels_of
from tradewind_services.engine.records import DagVersionRecord
from tradewind_services.engine.trigger_rules import EAGER_RULES


class Route(NamedTuple):
    """Where work wants to run. An empty part is no wish."""

    queue: str = ""
    launcher: str = ""

    def __str__(self) -> str:
        return f"queue {self.queue}" + (f" with launcher {self.launcher}" if self.launcher else "")


class Task:
    __slots__ = (
        "awaited",
        "awaited_by",
        "depends_on_past",
        "downstream",
        "downstream_peers",
        "first_date",
        "indirect_setups",
        "is_mapped",
        "is_read",
        "last_date",
        "loop_id",
        "map_sources",
        "order",
        "own_limits",
        "peers",
        "pool",
        "route",
        "rule",
        "slots",
        "spec",
        "task_id",
        "upstream",
    )

    def __init__(self, spec: TaskSpec) -> None:
        self.spec = spec
        self.task_id = checked_id("task id", spec.task_id)
        # These are copied out because each read of a message's field makes a new object.
        self.pool, self.slots = checked_id("pool name", spec.pool), max(spec.pool_slots, 1)
        self.loop_id, self.depends_on_past = spec.loop_id, spec.depends_on_past
        # The lowest goes first.
        self.order = -spec.priority
        self.own_limits = tuple(
            (kind, f"{kind} of {self.task_id}", getattr(spec, kind))
            for kind in (LimitKind.MAX_ACTIVE_TIS_PER_DAG, LimitKind.MAX_ACTIVE_TIS_PER_DAGRUN)
            if spec.HasField(kind)  # type: ignore[arg-type]
        )
        # The logical dates of the runs that have it.
        self.first_date: datetime | None = None
        self.last_date: datetime | None = None
        self.route = Route(spec.queue, spec.launcher)
        self.rule = TriggerRule(spec.trigger_rule)
        self.is_mapped = spec.HasField("map_length")
        # Some task is known to read its return value.
        self.is_read = False
        # Edges on which every instance counts.
        self.upstream: list[Task] = []
        self.downstream: list[Task] = []
        # Edges inside one mapped group, on which only the same map index counts.
        self.peers: list[Task] = []
        self.downstream_peers: list[Task] = []
        self.map_sources: list[Task] = []
        self.indirect_setups: list[Task] = []
        # Tasks that must have finished before it starts, whatever its trigger rule says.
        self.awaited: list[Task] = []
        self.awaited_by: list[Task] = []

    def is_peer_of(self, other: "Task") -> bool:
        return self.is_mapped and "" != self.spec.mapped_group_id == other.spec.mapped_group_id

    @property
    def counts_for_run(self) -> bool:
        return not self.spec.is_teardown or self.spec.on_failure_fail_dagrun


class Definition:
    """Raises ValueError for a spec that makes no sense: specs come from user code."""

    def __init__(self, spec: DagSpec) -> None:
        checked_id("DAG id", spec.dag_id)
        if len(spec.tasks) > MAX_TASKS_PER_DAG:
            raise ValueError(f"it has more than {MAX_TASKS_PER_DAG:,} tasks")
        self.spec = spec
        self.is_airflow_3 = spec.airflow_version == 3
        self.max_active_tasks = spec.max_active_tasks
        self.plan = Plan(spec.schedule, spec.airflow_version)
        self.start_date = read_datetime(spec.schedule, "start_date")
        self.end_date = read_datetime(spec.schedule, "end_date")
        self.tasks = {task.task_id: Task(task) for task in spec.tasks}
        self.loops: dict[str, list[Task]] = {}
        try:
            self._link()
        except KeyError as error:
            raise ValueError(f"it refers to a task {error} that it does not have") from None
        # The tasks whose states decide the run's. Teardowns count only if there is nothing else.
        self.leaves = [
            task
            for task in self.tasks.values()
            if task.counts_for_run
            and not any(after.counts_for_run for after in task.downstream + task.downstream_peers)
        ] or [task for task in self.tasks.values() if not task.spec.downstream_task_ids]
        self.slas: dict[timedelta, list[str]] = {}
        for task in self.tasks.values():
            # A moving one would overtake any run that had to wait, which would then do nothing.
            if not spec.schedule.moving_start_date:
                task.first_date = read_datetime(task.spec, "start_date") or self.start_date
            task.last_date = read_datetime(task.spec, "end_date") or self.end_date
            if (sla := read_timedelta(task.spec, "sla")) is not None:
                self.slas.setdefault(sla, []).append(task.task_id)

    def _link(self) -> None:
        for task in self.tasks.values():
            spec = task.spec
            for after in map(self.tasks.__getitem__, spec.downstream_task_ids):
                if task.is_peer_of(after) and not self.heeds_every_index(after):
                    task.downstream_peers.append(after)
                    after.peers.append(task)
                else:
                    task.downstream.append(after)
                    after.upstream.append(task)
            for task_id in spec.reads_task_ids:
                if task_id in self.tasks:
                    self.tasks[task_id].is_read = True
            if spec.loop_id:
                self.loops.setdefault(spec.loop_id, []).append(task)
            if task.is_mapped:
                task.map_sources = [self.tasks[name] for name in _sources(spec.map_length)]
            if task.rule is not TriggerRule.ALWAYS:
                task.indirect_setups = [self.tasks[name] for name in spec.indirect_setup_ids]
            covered = [self.tasks[name] for name in spec.covered_task_ids]
            _make_wait(task, task.indirect_setups + covered)
            for source in task.map_sources:
                source.awaited_by.append(task)
        for members in self.loops.values():
            for gate in (task for task in members if task.spec.is_loop_gate):
                _make_wait(gate, [task for task in members if task is not gate])

    def heeds_every_index(self, task: Task, *, is_stand_in: bool = False) -> bool:
        """An eager rule in a mapped group looks at all indexes: in Airflow 3, until it expands."""
        if task.rule not in EAGER_RULES:
            return False
        return is_stand_in if self.is_airflow_3 else task.spec.group_id == task.spec.mapped_group_id


def stored_definition(spec: DagSpec) -> Definition:
    try:
        return Definition(spec)
    except ValueError as error:
        # This machine may lack a time zone that the last leader's had. Other DAGs must go on.
        spec.schedule.ClearField("timetable")
        spec.schedule.held_because = f"Its stored schedule cannot be read: {error}"
        return Definition(spec)


def _make_wait(task: Task, others: list[Task]) -> None:
    for other in others:
        task.awaited.append(other)
        other.awaited_by.append(task)


def _sources(length: MapLength) -> Iterator[str]:
    match length.WhichOneof("kind"):
        case "task_id":
            yield length.task_id
        case "product" | "sum" | "shortest" | "longest" as kind:
            for part in getattr(length, kind).parts:
                yield from _sources(part)


def checked_id(what: str, text: str) -> str:
    if not 0 < len(text) <= MAX_ID_LENGTH or not text.isprintable():
        raise ValueError(
            f"the {what} {text[:60]!r} is not 1 to {MAX_ID_LENGTH} printable characters"
        )
    return text


def version_record(spec: DagSpec) -> DagVersionRecord:
    """The version is a hash of the spec, less a `start_date` that follows the clock."""
    reduced = DagSpec()
    reduced.CopyFrom(spec)
    if spec.schedule.moving_start_date:
        reduced.schedule.ClearField("start_date")
    version = hashlib.sha256(reduced.SerializeToString(deterministic=True)).hexdigest()[:32]
    for part in ("tasks", "groups", "edge_labels", "doc_md"):
        reduced.ClearField(part)
    return DagVersionRecord(
        spec.dag_id, version, spec.SerializeToString(), reduced.SerializeToString(), labels_of(spec)
    )
