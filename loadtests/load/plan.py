"""What a load test is to do."""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

from loadtests.load.shapes import SHAPES, Graph
from tradewind.isolation import Isolation


class Arrival(StrEnum):
    # All the runs are triggered together.
    BURST = auto()
    # The same, but their DAGs are paused until all exist.
    HELD = auto()
    # The same, but their pool has no slots until all have started.
    BACKLOG = auto()
    # The scheduler makes the runs, which are all due in one second.
    CRON = auto()
    STEADY = auto()
    RAMP = auto()


@dataclass(frozen=True, kw_only=True)
class Plan:
    shape: str
    dags: int
    tasks: int
    arrival: Arrival
    # Of each DAG, in a burst.
    runs: int = 1
    active_runs: int = 16
    task_seconds: float = 0
    seed: int = 0
    # A steady rate, in tasks a second or as a share of what a ramp finds.
    rate: float | None = None
    share_of_saturation: float | None = None
    # How long a steady rate lasts, or after how long a burst is cut short.
    seconds: float | None = None
    step_seconds: float = 5
    reads: float = 0
    # None leaves it to the deployment.
    isolation: Isolation | None = None
    # How many simulated executors stand in for the real ones.
    simulated: int = 0
    slots: int | None = None
    # Task instances that are there before the load, and take no part in it.
    queued: int = 0
    finished: int = 0
    # Set for a soak.
    retention_seconds: float | None = None
    count_statements: bool = False
    # For how long nothing may happen.
    timeout: float = 120

    @cached_property
    def graph(self) -> Graph:
        return SHAPES[self.shape].wire(self.tasks, self.seed)

    def as_settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}
