"""What is written down while the load runs. Times are seconds since the epoch."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp


def seconds(moment: Timestamp) -> float:
    return moment.seconds + moment.nanos / 1e9


def percentile(ordered: Sequence[float], percent: float) -> float:
    """The least value that so many per cent do not exceed."""
    return ordered[max(math.ceil(len(ordered) * percent / 100), 1) - 1]


class Latency(StrEnum):
    BETWEEN_TASKS = auto()
    FIRST_TASK = auto()
    WHOLE_RUN = auto()
    TRIGGER = auto()
    READ = auto()
    HEARTBEAT = auto()
    GENERATOR_LAG = auto()


class Series:
    """Waits, each filed under when it began, so that a stall counts against its own time."""

    def __init__(self) -> None:
        self.times, self.values = array("d"), array("f")

    def add(self, at: float, value: float) -> None:
        self.times.append(at)
        self.values.append(value)

    def extend(self, pairs: Iterable[tuple[float, float]]) -> None:
        for at, value in pairs:
            self.add(at, value)

    def windows(self, began: float, ended: float, count: int = 1) -> list[list[float]]:
        """The sorted values in each of so many equal parts of the time."""
        parts: list[list[float]] = [[] for _ in range(count)]
        scale = count / (ended - began)
        for at, value in zip(self.times, self.values, strict=True):
            if began <= at < ended:
                parts[min(int((at - began) * scale), count - 1)].append(value)
        return [sorted(part) for part in parts]


class Usage(NamedTuple):
    # Since the processes started.
    cpu_seconds: float
    megabytes: float
    descriptors: int
    # Without files' pages, whose share moves as other programs with the same libraries come and go.
    own_megabytes: float


class Reading(NamedTuple):
    at: float
    # By service.
    usage: dict[str, Usage]
    # Running totals, such as commits.
    totals: dict[str, float]


class Phase(NamedTuple):
    began: float
    ended: float
    # Tasks a second; None for a burst.
    offered: float | None = None


@dataclass
class Samples:
    starts: "array[float]" = field(default_factory=lambda: array("d"))
    latencies: dict[Latency, Series] = field(default_factory=lambda: defaultdict(Series))
    readings: list[Reading] = field(default_factory=list)
    steps: list[Phase] = field(default_factory=list)
    # The burst or the steady rate.
    measured: Phase | None = None
    runs_ended: int = 0
    # Figures that only some tests have.
    extras: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def tasks_between(self, began: float, ended: float) -> int:
        return sum(began <= at < ended for at in self.starts)

    def throughput(self, phase: Phase) -> float:
        return self.tasks_between(phase.began, phase.ended) / (phase.ended - phase.began)

    def saturation(self) -> float:
        return max(map(self.throughput, self.steps))
