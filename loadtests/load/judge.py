"""Whether each task of a run ran once, and after its upstream tasks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from loadtests.load.shapes import Graph

RunKey = tuple[str, str]

# How far apart the clocks of two executors may be.
CLOCK_SKEW_SECONDS = 0.25
_END = attrgetter("ended")


class Mark(NamedTuple):
    """One execution of a task instance."""

    task_id: str
    map_index: int
    started: float
    ended: float
    # Whose clock gave the times. Only those of one clock are compared exactly.
    clock: str = ""


@dataclass
class Finding:
    faults: list[str] = field(default_factory=list)
    # For each task that has upstream tasks: when the last of them ended, and its wait from then.
    waits: list[tuple[float, float]] = field(default_factory=list)


def _name(task_id: str, map_index: int) -> str:
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


def _count_faults(task_id: str, indexes: range, marks: list[Mark], has_ended: bool) -> list[str]:
    times = dict.fromkeys(indexes, 0)
    for mark in marks:
        times[mark.map_index] = times.get(mark.map_index, 0) + 1
    faults = []
    for index, number in times.items():
        if index not in indexes:
            faults.append(f"{_name(task_id, index)} ran, but should not exist")
        elif number > 1:
            faults.append(f"{_name(task_id, index)} ran {number} times")
        elif has_ended and not number:
            faults.append(f"{_name(task_id, index)} never ran")
    return faults


def judge(graph: Graph, marks: Iterable[Mark], *, has_ended: bool = True) -> Finding:
    """Until a run has ended, only the tasks that others have followed must have run."""
    by_task: dict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        by_task[mark.task_id].append(mark)
    finding = Finding()
    finding.faults += [
        f"{each} ran, but should not exist" for each in by_task.keys() - graph.upstream.keys()
    ]
    # The last to end of each task whose instances have all run.
    last: dict[str, Mark] = {}
    for task_id, upstream in graph.upstream.items():
        own = by_task[task_id]
        length = graph.mapped.get(task_id)
        indexes = range(length) if length else range(-1, 0)
        if length or len(own) != 1 or own[0].map_index != -1:
            finding.faults += _count_faults(task_id, indexes, own, has_ended)
        if not own:
            continue
        if len(own) >= len(indexes):
            last[task_id] = own[0] if len(own) == 1 else max(own, key=_END)
        try:
            ends = [last[each] for each in upstream]
        except KeyError as absent:
            finding.faults.append(f"{task_id} did not wait for {absent.args[0]}")
            continue
        if ends:
            latest = ends[0] if len(ends) == 1 else max(ends, key=_END)
            for mark in own:
                wait = mark.started - latest.ended
                if wait < (0 if mark.clock == latest.clock else -CLOCK_SKEW_SECONDS):
                    name = _name(task_id, mark.map_index)
                    finding.faults.append(f"{name} did not wait for {latest.task_id}")
                elif task_id not in graph.sensors:
                    finding.waits.append((latest.ended, max(wait, 0)))
    return finding
