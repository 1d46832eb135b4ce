"""The processes that a load test starts, and waiting for them."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import psutil

from loadtests.errors import LoadTestError
from tradewind_services.standalone.processes import LOOPBACK, Process, end, spawn

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 300
_STOP_SECONDS = 15
_LOG_LINES_SHOWN = 30


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _end_trees(processes: Sequence[Process], request: signal.Signals) -> None:
    descendants = [
        descendant
        for process in processes
        if process.poll() is None
        for descendant in psutil.Process(process.pid).children(recursive=True)
    ]
    end(processes, request, _STOP_SECONDS)
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()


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
        _end_trees(self._running, signal.SIGTERM)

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

    def kill_tree(self, process: Process) -> None:
        _end_trees([process], signal.SIGKILL)
        self._running.remove(process)

    def run(self, *command: str) -> None:
        self.finish(self.start(*command))

    def finish(self, process: Process) -> None:
        """Wait for it to succeed."""
        with suppress(subprocess.TimeoutExpired):
            if process.wait(_PATIENCE_SECONDS) == 0:
                self._running.remove(process)
                return
        command = cast("Sequence[str]", process.args)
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
