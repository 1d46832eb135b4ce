"""Starts children for jobs, and replaces their watchdog and warm process whenever those end."""

import asyncio
import itertools
import math
import os
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

from tradewind.environments import existing_python
from tradewind.internal.v1.child_pb2 import Imports, Job, ToChild
from tradewind.settings import Settings, SettingsError
from tradewind_services.sandbox.child import Child, Listener
from tradewind_services.sandbox.control import BYTECODE_VARIABLE
from tradewind_services.sandbox.inheritance import without_secrets
from tradewind_services.sandbox.limits import Limiter
from tradewind_services.sandbox.preloads import Preloads
from tradewind_services.sandbox.reuse import Reused, ReusePool
from tradewind_services.sandbox.tree import Tree
from tradewind_services.sandbox.turns import Turns

# Children that are forked ahead of need.
_SPARES = 2
# A warm process that cannot start is not tried again more often than this, unless a job needs it.
_RESTART_SECONDS = 1.0


class Sandbox:
    """An asynchronous context manager. Leaving it kills every child, and tells no listener."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        marker: str | None = None,
        held_fds: Sequence[int] = (),
        bytecode_folder: Path | None = None,
    ) -> None:
        """`marker` lets `kill_marked` find the processes later, and `held_fds` are kept open
        until they are all dead. Without a `bytecode_folder`, a temporary one is used. Without
        `settings` there are no limits but a task's own, and no environment but Tradewind's.
        """
        self._marker = marker or os.urandom(16).hex()
        self._held_fds = held_fds
        self._bytecode_folder = bytecode_folder
        self.limiter = Limiter(settings)
        self._settings = settings or Settings.model_construct()
        self.isolation = self._settings.isolation
        self._never_preloaded = settings.never_preload if settings else []
        self._environments = settings.environments if settings else Path(os.devnull)
        self._default_environment = settings.environment if settings else ""
        # By the name of their environment.
        self._interpreters: dict[str, _Interpreter] = {}
        self._generations = itertools.count()
        self._deadline = math.inf
        self._lapses = 0
        self._keepers: dict[Tree, asyncio.Task[None]] = {}
        self._closing = asyncio.Event()
        self._resources = ExitStack()

    async def __aenter__(self) -> Self:
        folder = self._bytecode_folder or self._resources.enter_context(
            tempfile.TemporaryDirectory(prefix="tradewind-", ignore_cleanup_errors=True)
        )
        self._reused = ReusePool(self._settings, self.limiter)
        self._resources.callback(self._reused.close)
        self.turns = Turns()
        self._variables = without_secrets(os.environ) | {BYTECODE_VARIABLE: str(folder)}
        try:
            self._plain_tree(self._interpreter(""))
        except FileNotFoundError as error:
            raise SettingsError(f"Cannot run DAG code: {error}.") from None
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        self.turns.close()
        for interpreter in self._interpreters.values():
            interpreter.retire()
        for tree in self._keepers:
            tree.abandon()
        with self._resources:
            await asyncio.gather(*self._keepers.values())

    def start(self, job: Job, listener: Listener) -> Child:
        """Raises OSError if this process is out of descriptors, or the interpreter is missing."""
        return self._start_in(self._tree_for(job), job, listener)

    def start_reused(self, job: Job, listener: Listener, may_be_used: bool) -> Reused:
        """As `start`, in a process that other attempts of the same team and code may share."""
        tree, source, run = self._tree_for(job), job.assignment.source, job.assignment.run
        code = (job.code_root, job.visible_root, job.airflow_version, source.stale)
        key, run_key = (tree, source.team, source.bundle, code), (run.dag_id, run.run_id)
        if may_be_used and (process := self._reused.take(key, run_key)):
            process.child.begin(ToChild(job=job), listener)
        else:
            process = self._reused.adopt(key, self._start_in(tree, job, listener))
        process.last_run = run_key
        return process

    def _start_in(self, tree: Tree, job: Job, listener: Listener) -> Child:
        child = tree.take_child()
        child.begin(ToChild(job=job), listener)
        # After the job is on its way, so that the fork runs beside it rather than before it.
        tree.keep_spares(_SPARES)
        return child

    def learn(self, job: Job, imports: Imports) -> None:
        if "*" in self._never_preloaded or self._closing.is_set():
            return
        try:
            interpreter, version = self._interpreter(job.environment), job.airflow_version
        except FileNotFoundError:
            return
        if version not in interpreter.preloads:
            plant = partial(self._plant, interpreter)
            interpreter.preloads[version] = Preloads(version, plant, self._never_preloaded)
        interpreter.preloads[version].learn(job.file, imports)

    def hold_until(self, deadline: float) -> None:
        """Have every child killed at this time of CLOCK_BOOTTIME, whatever becomes of the owner."""
        self._lapses, self._deadline = self.lease_number, deadline
        for tree in self._keepers:
            tree.set_deadline(deadline)

    @property
    def lease_number(self) -> int:
        """It rises whenever the time given to `hold_until` passes."""
        return self._lapses + self._has_lapsed()

    def _has_lapsed(self) -> bool:
        return self._deadline <= time.clock_gettime(time.CLOCK_BOOTTIME)

    def packages_stamp(self, environment: str) -> tuple[int, ...]:
        """Differs from what it was once a package has been installed there, or removed."""
        try:
            return tuple(self._interpreter(environment).stamps)
        except FileNotFoundError:
            return ()

    def _interpreter(self, name: str) -> "_Interpreter":
        known = self._interpreters.get(name := name or self._default_environment)
        if known and not known.has_other_packages():
            return known
        if known:
            known.retire()
        python, variables = existing_python(self._environments, name), self._variables
        if name:
            # As if it were activated, so that shell commands find its programs.
            path = f"{python.parent}{os.pathsep}{variables.get('PATH', os.defpath)}"
            variables = variables | {"VIRTUAL_ENV": str(python.parent.parent), "PATH": path}
            variables["TRADEWIND_ENVIRONMENT"] = name
        interpreter = self._interpreters[name] = _Interpreter(str(python), variables)
        return interpreter

    def _tree_for(self, job: Job) -> Tree:
        interpreter = self._interpreter(job.environment)
        preloads = None if job.run_triggers else interpreter.preloads.get(job.airflow_version)
        return (preloads and preloads.tree_for(job.file)) or self._plain_tree(interpreter)

    def _plain_tree(self, interpreter: "_Interpreter") -> Tree:
        if interpreter.plain is None or interpreter.plain.broken.is_set():
            interpreter.plain = self._plant(interpreter)
            interpreter.plain.keep_spares(_SPARES)
        return interpreter.plain

    def _plant(self, interpreter: "_Interpreter", preloads: bytes = b"") -> Tree:
        marker = f"{self._marker}/{next(self._generations)}/"
        tree = Tree(
            interpreter.python,
            interpreter.variables,
            marker,
            self._deadline,
            self._held_fds,
            preloads,
        )
        self._keepers[tree] = asyncio.create_task(self._keep(interpreter, tree))
        return tree

    async def _keep(self, interpreter: "_Interpreter", tree: Tree) -> None:
        next_start = asyncio.get_running_loop().time() + _RESTART_SECONDS
        await tree.broken.wait()
        await tree.bury()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(next_start):
                await self._closing.wait()
        del self._keepers[tree]
        # With no lease, the next tree would be killed at once. The next job starts one.
        is_default = interpreter is self._interpreters[self._default_environment]
        if tree is interpreter.plain and is_default and not self._has_lapsed():
            with suppress(OSError):
                self._plain_tree(interpreter)


class _Interpreter:
    """The warm processes of one Python, for as long as its packages stay the same."""

    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self.python = python
        self.variables = variables
        self.plain: Tree | None = None
        # By Airflow version.
        self.preloads: dict[int, Preloads] = {}
        # Another environment is laid over this process's own.
        others = Path(python).parent.parent.glob("lib/python*/site-packages")
        self._folders = {sysconfig.get_path("purelib"), *map(str, others)}
        self.stamps = self._read_stamps()

    def has_other_packages(self) -> bool:
        return self._read_stamps() != self.stamps

    def retire(self) -> None:
        for warm in (self.plain, *self.preloads.values()):
            if warm:
                warm.retire()
        self.plain = None

    def _read_stamps(self) -> list[int]:
        try:
            return [os.stat(folder).st_mtime_ns for folder in self._folders]
        except OSError:
            return []
