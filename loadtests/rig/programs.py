"""What a load test needs of an engine, and the processes that one starts."""

import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import psutil

from loadtests.errors import LoadTestError
from tradewind_services.standalone.processes import Process, end, spawn

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 300
_STOP_SECONDS = 15
_LOG_LINES_SHOWN = 30


class Engine(Protocol):
    """A running engine that knows all the DAGs."""

    name: str

    def trigger(self, dag_ids: Sequence[str]) -> None:
        """Start one run of each, together."""

    def settle(self, complete: bool) -> None:
        """Return once it is idle again, whether or not all the tasks ran."""


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


class Programs:
    """An engine's programs, with one environment and one log. Leaving the block ends them."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._environment = environment
        self._log = folder / "output.log"
        self._running: list[Process] = []

    def __enter__(self) -> "Programs":
        return self

    def __exit__(self, *_: object) -> None:
        descendants = [
            descendant
            for process in self._running
            if process.poll() is None
            for descendant in psutil.Process(process.pid).children(recursive=True)
        ]
        end(self._running, signal.SIGTERM, _STOP_SECONDS)
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()

    def start(self, *command: str, variables: Mapping[str, str] | None = None) -> Process:
        with self._log.open("ab") as log:
            process = spawn(
                command,
                signal.SIGTERM,
                env={**self._environment, **(variables or {})},
                cwd=self._folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self._running.append(process)
        return process

    def kill(self, process: Process) -> None:
        end([process], signal.SIGKILL, _STOP_SECONDS)
        self._running.remove(process)

    def run(self, *command: str) -> None:
        process = self.start(*command)
        with suppress(subprocess.TimeoutExpired):
            if process.wait(_PATIENCE_SECONDS) == 0:
                self._running.remove(process)
                return
        raise self._failure(f"`{' '.join(command[:3])}` failed")

    def require(self, condition: Callable[[], object], what: str) -> None:
        """Wait for `what`, but not once a program has ended."""

        def any_ended() -> bool:
            return any(process.poll() is not None for process in self._running)

        if not wait_for(lambda: any_ended() or condition(), _PATIENCE_SECONDS) or any_ended():
            raise self._failure(f"Gave up waiting for {what}")

    def _failure(self, problem: str) -> LoadTestError:
        lines = self._log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
        return LoadTestError("\n".join([f"{problem}. The output ends:", *lines]))
