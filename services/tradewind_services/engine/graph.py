"""A running run in memory: its task instances, and a tally of what lies upstream of each."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tradewind.internal.v1.attempt_pb2 import XCom
from tradewind.internal.v1.dag_spec_pb2 import MapLength
from tradewind.states import FINISHED_STATES, TaskInstanceState
from tradewind.wire import to_datetime
from tradewind_services.engine.admission import Limit, Rank
from tradewind_services.engine.definition import Definition, Task
from tradewind_services.engine.records import InstanceRecord, RunRecord
from tradewind_services.engine.tally import NOTHING, plus
from tradewind_services.engine.timers import Timer

if TYPE_CHECKING:
    from tradewind_services.engine.map_items import Column
    from tradewind_services.engine.state import Dag

_COMBINE = {"product": math.prod, "sum": sum, "shortest": min, "longest": max}

UNMAPPED = -1
# The reason of a removed instance that only a later rerun can bring back, and no edit.
LEFT_OVER = "The latest rerun has no place for it: its map is shorter, or its loop began again."

# How the reasons end of instances that were skipped only because their run was cut short.
TIMED_OUT = "The run took longer than its dagrun_timeout."
FAILS_FAST = "failed, and the DAG fails fast."
RUN_MARKED = "Its run was marked as {}."
CANCELLED = "Its backfill was cancelled while it waited for an earlier run."
_CUT_SHORT = (TIMED_OUT, FAILS_FAST, RUN_MARKED.format("failed"), CANCELLED)


def was_cut_short(record: InstanceRecord) -> bool:
    return record.state is TaskInstanceState.SKIPPED and record.reason.endswith(_CUT_SHORT)


def is_left_over(record: InstanceRecord) -> bool:
    return record.state is TaskInstanceState.REMOVED and record.reason == LEFT_OVER


def final_state(record: InstanceRecord) -> TaskInstanceState | None:
    return record.state if record.state in FINISHED_STATES else None


class Instance:
    __slots__ = ("map_items", "node", "rank", "ready_at", "record", "return_value", "timer")

    def __init__(self, node: "Node", record: InstanceRecord) -> None:
        self.node = node
        self.record = record
        self.timer: Timer | None = None
        self.rank: Rank | None = None
        # When it last joined a queue, if that was in this term.
        self.ready_at: datetime | None = None
        # Kept, if it is small, to send along to the tasks that read it.
        self.return_value: XCom | None = None
        self.map_items: Sequence[bytes] = ()


class _Only(Mapping[int, Instance]):
    """The instances of a task that is not mapped, in a fifth of the memory of a dict."""

    __slots__ = ("_instance",)

    def __init__(self, instance: Instance) -> None:
        self._instance = instance

    def __getitem__(self, index: int) -> Instance:
        if index != UNMAPPED:
            raise KeyError(index)
        return self._instance

    def __iter__(self) -> Iterator[int]:
        return iter((UNMAPPED,))

    def __len__(self) -> int:
        return 1

    def values(self) -> Any:
        return (self._instance,)


_NO_INSTANCES: Mapping[int, Instance] = MappingProxyType({})


class Node:
    """A task at its latest loop iteration.

    A mapped task has one instance at `UNMAPPED` as a stand-in, until it is expanded.
    """

    __slots__ = (
        "column",
        "instances",
        "is_sized",
        "iteration",
        "own",
        "past_allows",
        "run",
        "skipped_by",
        "tally",
        "task",
    )

    def __init__(self, run: "Run", task: Task, iteration: int) -> None:
        self.run = run
        self.task = task
        self.iteration = iteration
        self.instances = _NO_INSTANCES
        # Of its own instances, and of those upstream.
        self.own = self.tally = NOTHING
        # False for a stored map until its length is checked: what it maps over may have run again.
        self.is_sized = True
        # The indexes that branches have skipped, perhaps before this task was expanded or cleared.
        # `UNMAPPED` stands for all.
        self.skipped_by: dict[int, str] | None = None
        # What it is mapped over, once an instance has started.
        self.column: Column | None = None
        self.past_allows = not task.depends_on_past or not run.has_past

    @property
    def unfinished(self) -> int:
        return self.own.unfinished

    def add(self, record: InstanceRecord) -> Instance:
        instance = Instance(self, record)
        if not self.task.is_mapped:
            self.instances = _Only(instance)
        elif isinstance(self.instances, dict):
            self.instances[record.map_index] = instance
        else:
            self.instances = {record.map_index: instance}
        self._count(record, 1)
        return instance

    def remove(self, instance: Instance) -> None:
        """Only a mapped task loses instances."""
        assert isinstance(self.instances, dict)
        del self.instances[instance.record.map_index]
        self._count(instance.record, -1)

    def _count(self, record: InstanceRecord, change: int) -> None:
        final = final_state(record)
        self.own = plus(self.own, final, change)
        if final is None:
            self.run.unfinished += change
            if record.state is not None:
                self.run.under_way += change

    @property
    def result_length(self) -> int:
        return sum(
            instance.record.result_length
            for instance in self.instances.values()
            if instance.record.state is TaskInstanceState.SUCCESS
        )


class Run:
    __slots__ = (
        "awaiting_past",
        "dag",
        "date",
        "definition",
        "earlier_is_queued",
        "limits",
        "nodes",
        "previous_run_key",
        "record",
        "set_apart",
        "template",
        "timers",
        "under_way",
        "unfinished",
        "waits_for_date",
    )

    def __init__(self, dag: "Dag", record: RunRecord) -> None:
        self.dag = dag
        self.record = record
        self.definition: Definition = dag.definition_for(record)
        self.date = record.logical_date or record.run_after
        # A task whose dates leave this run out has no node.
        self.nodes: dict[str, Node] = {}
        # Instances of earlier iterations and those that were removed, by task, iteration and index.
        self.set_apart: dict[tuple[str, int, int], InstanceRecord] = {}
        self.unfinished = 0
        # Unfinished instances that have a state: something will happen to them.
        self.under_way = 0
        # A run that is dated ahead starts nothing until then.
        self.waits_for_date = False
        self.awaiting_past: dict[Instance, None] = {}
        self.previous_run_key: int | None = None
        self.earlier_is_queued = False
        self.limits: dict[str, Limit] = {}
        self.timers: list[Timer] = []
        # What all its assignments say, serialized, and the DAG's source when that was made.
        self.template: tuple[object, bytes] | None = None

    @property
    def has_past(self) -> bool:
        """As in Airflow, the first run of a backfill waits for no earlier one."""
        date, backfill = self.record.logical_date, self.record.backfill_id and self.dag.backfill
        first = backfill.plan.entries[0].dates.logical_date if backfill else None
        return date is not None and (first is None or date != to_datetime(first))

    def records(self) -> list[InstanceRecord]:
        return [*self.set_apart.values(), *(instance.record for instance in self.instances())]

    def keep_apart(self, record: InstanceRecord) -> None:
        self.set_apart[record.task_id, record.iteration, record.map_index] = record

    def instances(self) -> Iterator[Instance]:
        for node in self.nodes.values():
            yield from node.instances.values()

    def dismantle(self) -> None:
        """Nodes and instances refer to each other; parted, they are freed without the collector."""
        for node in self.nodes.values():
            node.instances = _NO_INSTANCES
        self.nodes.clear()
        self.awaiting_past.clear()

    def open_node(self, task: Task, iteration: int) -> Node:
        node = Node(self, task, iteration)
        if earlier := self.nodes.get(task.task_id):
            for instance in earlier.instances.values():
                self.keep_apart(instance.record)
            earlier.instances = _NO_INSTANCES
        self.nodes[task.task_id] = node
        return node

    def recount(self, tasks: Iterable[Task]) -> None:
        """Make these tasks' tallies afresh."""
        for task in tasks:
            if (node := self.nodes.get(task.task_id)) is None:
                continue
            tally = NOTHING
            for before in task.upstream:
                above = self.nodes.get(before.task_id)
                for state, number in (above.own.counts if above else {None: 1}).items():
                    tally = plus(tally, state, number)
            node.tally = tally

    def states(
        self, tasks: Iterable[Task], to: Instance, *, any_index: bool = False
    ) -> frozenset[TaskInstanceState | None]:
        """The states of these tasks that concern `to`: in one mapped group, those at its index.

        So a stand-in sees nothing of a task of its group that has been expanded.
        """
        seen: set[TaskInstanceState | None] = set()
        for task in tasks:
            if (node := self.nodes.get(task.task_id)) is None:
                continue
            if any_index or not task.is_peer_of(to.node.task) or UNMAPPED in node.instances:
                seen.update(node.own.seen)
            elif same := node.instances.get(to.record.map_index):
                seen.add(final_state(same.record))
        return frozenset(seen)

    def note_skips(self, branch: InstanceRecord) -> list[Instance]:
        """Remember what a branch skips, and return the instances that exist by now."""
        index, task_ids = branch.map_index, branch.skipped_task_ids.splitlines()
        nodes = [self.nodes[task_id] for task_id in task_ids if task_id in self.nodes]
        for node in nodes:
            node.skipped_by = node.skipped_by or {}
            node.skipped_by[index] = branch.task_id
        if index == UNMAPPED:
            return [instance for node in nodes for instance in node.instances.values()]
        return [node.instances[index] for node in nodes if index in node.instances]


def map_length(run: Run, length: MapLength) -> int:
    match length.WhichOneof("kind"):
        case "literal" | None:
            return length.literal
        case "task_id":
            return run.nodes[length.task_id].result_length
        case kind:
            lengths = [map_length(run, part) for part in getattr(length, kind).parts]
            return int(_COMBINE[kind](lengths))  # type: ignore[operator]
