"""What the benchmark needs of an engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from loadtests.bench.workloads import Workload

# The file in an engine's scratch folder to which its tasks append.
TRACE = "trace.txt"


class Engine(Protocol):
    """A running engine that knows all the DAGs."""

    name: str
    # Whether each task is to have a process of its own. The trace is held to this.
    isolated: bool

    def trigger(self, workload: Workload) -> None:
        """Start one run of each of its DAGs, together."""

    def settle(self, complete: bool) -> None:
        """Return once it is idle again, whether or not all the tasks ran."""


# Takes a scratch folder, the DAG folder and the number of DAGs in it.
RunEngine = Callable[[Path, Path, int], AbstractContextManager[Engine]]
