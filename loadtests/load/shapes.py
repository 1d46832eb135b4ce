"""The shapes of load. A new one is a function that wires tasks, and an entry in `SHAPES`."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

_MOST_UPSTREAM = 3


@dataclass(frozen=True)
class Graph:
    """One DAG's tasks. The DAG file is written from it, and what ran is held to it."""

    # Each task comes after its upstream tasks.
    upstream: Mapping[str, tuple[str, ...]]
    # How many instances each mapped task has. Its one upstream task returns that many items.
    mapped: Mapping[str, int] = field(default_factory=dict)
    sensors: frozenset[str] = frozenset()

    @cached_property
    def size(self) -> int:
        """The task instances of one run."""
        return sum(self.mapped.get(task_id, 1) for task_id in self.upstream)

    @property
    def lists(self) -> dict[str, int]:
        """The tasks that return a list, with its length."""
        return {self.upstream[task_id][0]: length for task_id, length in self.mapped.items()}


def _names(first: int, end: int) -> tuple[str, ...]:
    return tuple(f"t{number}" for number in range(first, end))


def line(tasks: int, seed: int = 0) -> Graph:
    return Graph({f"t{n}": _names(max(n - 1, 0), n) for n in range(tasks)})


def apart(tasks: int, seed: int = 0) -> Graph:
    return Graph(dict.fromkeys(_names(0, tasks), ()))


def fan(tasks: int, seed: int = 0) -> Graph:
    middle = _names(1, tasks - 1)
    return Graph({"t0": (), **dict.fromkeys(middle, ("t0",)), f"t{tasks - 1}": middle})


def sensors(tasks: int, seed: int = 0) -> Graph:
    return Graph(fan(tasks).upstream, sensors=frozenset(_names(1, tasks - 1)))


def mapped(tasks: int, seed: int = 0) -> Graph:
    return Graph(line(3).upstream, mapped={"t1": tasks - 2})


def layers(tasks: int, seed: int = 0) -> Graph:
    """About as many layers as tasks in each. A task follows up to three of the layer before."""
    chance, upstream = random.Random(seed), dict[str, tuple[str, ...]]()
    before: tuple[str, ...] = ()
    while (first := len(upstream)) < tasks:
        layer = _names(first, min(first + chance.randint(1, 2 * math.isqrt(tasks)), tasks))
        for task_id in layer:
            edges = min(chance.randint(1, _MOST_UPSTREAM), len(before))
            upstream[task_id] = tuple(chance.sample(before, edges))
        before = layer
    return Graph(upstream)


@dataclass(frozen=True)
class Shape:
    """A wiring, and the sizes that it has unless others are asked for."""

    wire: Callable[[int, int], Graph]
    dags: int
    tasks: int
    runs: int = 1
    least_tasks: int = 1
    reads: float = 0


SHAPES = {
    "chain": Shape(line, dags=1, tasks=200),
    "fan": Shape(fan, dags=1, tasks=302, least_tasks=3),
    "many": Shape(line, dags=100, tasks=10),
    "mapped": Shape(mapped, dags=1, tasks=1002, least_tasks=3),
    "layers": Shape(layers, dags=10, tasks=100),
    "sensors": Shape(sensors, dags=10, tasks=22, least_tasks=3),
    "cron": Shape(line, dags=1000, tasks=1),
    "backlog": Shape(apart, dags=10, tasks=100, runs=10),
    "readers": Shape(line, dags=100, tasks=10, runs=3, reads=50),
}
