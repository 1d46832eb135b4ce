"""A DAG's edges. They are only noted as the file runs, since most attempts never look at them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING

from tradewind.sdk import scope
from tradewind.sdk.exceptions import AirflowDagCycleException

if TYPE_CHECKING:
    from tradewind.sdk.task import Task


class CycleError(AirflowDagCycleException):
    def __init__(self, task_ids: Sequence[str], line: int) -> None:
        shown = task_ids if len(task_ids) <= 12 else [*task_ids[:6], "...", *task_ids[-5:]]
        super().__init__(f"The tasks form a cycle: {' >> '.join(shown)}")
        self.line = line


class Edges:
    def __init__(self) -> None:
        self.labels: dict[tuple[str, str], str] = {}
        self._noted: list[tuple[Sequence[Task], Sequence[Task], int]] = []
        self._applied = 0
        self._upstream: defaultdict[str, set[str]] = defaultdict(set)
        self._downstream: defaultdict[str, set[str]] = defaultdict(set)

    def add(
        self, sources: Sequence["Task"], targets: Sequence["Task"], label: str | None = None
    ) -> None:
        self._noted.append((sources, targets, scope.current_line() if scope.current_line else 0))
        if label:
            for source, target in product(sources, targets):
                self.labels[source.task_id, target.task_id] = label

    def remove(self, source_id: str, target_id: str) -> None:
        self.of(source_id, upstream=False).discard(target_id)
        self.of(target_id, upstream=True).discard(source_id)

    def of(self, task_id: str, upstream: bool) -> set[str]:
        """The ids next to a task, in one direction."""
        if self._applied < len(self._noted):
            self._apply()
        return (self._upstream if upstream else self._downstream)[task_id]

    def reachable(self, task_ids: Iterable[str], upstream: bool) -> set[str]:
        """The ids that one edge or more lead to from any of these."""
        found: set[str] = set()
        frontier = list(task_ids)
        while frontier:
            fresh = self.of(frontier.pop(), upstream) - found
            found |= fresh
            frontier += fresh
        return found

    def in_order(self, tasks: Mapping[str, "Task"]) -> list["Task"]:
        """The tasks, each after all that are upstream of it."""
        waiting = {task_id: len(self.of(task_id, upstream=True)) for task_id in tasks}
        order = [task_id for task_id, count in waiting.items() if not count]
        for task_id in order:
            for later in sorted(self._downstream[task_id]):
                waiting[later] -= 1
                if not waiting[later]:
                    order.append(later)
        if len(order) < len(tasks):
            raise self._cycle_among({task_id for task_id, count in waiting.items() if count})
        return [tasks[task_id] for task_id in order]

    def _apply(self) -> None:
        for sources, targets, _ in self._noted[self._applied :]:
            for source, target in product(sources, targets):
                loop = source._loop_group
                # What follows a looped task from outside follows the whole loop.
                if loop and loop.gate and target._loop_group is not loop:
                    source = loop.gate
                self._downstream[source.task_id].add(target.task_id)
                self._upstream[target.task_id].add(source.task_id)
        self._applied = len(self._noted)

    def _cycle_among(self, stuck: set[str]) -> CycleError:
        # Each stuck task waits for another, so a walk upstream must come back on itself.
        walked: dict[str, int] = {}
        task_id = min(stuck)
        while task_id not in walked:
            walked[task_id] = len(walked)
            task_id = min(self._upstream[task_id] & stuck)
        cycle = [task_id, *reversed(list(walked)[walked[task_id] :])]
        following = dict(pairwise(cycle))
        for sources, targets, line in reversed(self._noted):
            target_ids = {target.task_id for target in targets}
            if any(following.get(source.task_id) in target_ids for source in sources):
                return CycleError(cycle, line)
        return CycleError(cycle, 0)
