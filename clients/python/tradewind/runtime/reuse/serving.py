"""The loop of a reused process: run an attempt, put everything back, and ask for the next."""

import contextvars
import gc
import os
import random
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from tradewind.internal.v1.child_pb2 import FromChild, Job, Limits
from tradewind.limits import KIB
from tradewind.runtime import leftovers
from tradewind.runtime.assignments import flush_output, load_dag, load_extensions, run_assignment
from tradewind.runtime.bundle import Bundle
from tradewind.runtime.libraries import ImportWatch, reseed_libraries
from tradewind.runtime.link import Link
from tradewind.runtime.reuse.loads import Load, Loads, forget_modules
from tradewind.runtime.reuse.state import ProcessState, random_states
from tradewind.sdk import policies, scope
from tradewind.sdk.context import set_current_context
from tradewind.sdk.dag import DAG


class ReusedProcess:
    """Its supervisor sends it only jobs of one snapshot. It exits once it is unfit for another."""

    def __init__(self, bundle: Bundle, link: Link) -> None:
        self._bundle, self._link = bundle, link
        self._threads = leftovers.count_threads()
        self._is_first = True
        self._is_extended = False
        # Of the attempt under way.
        self._load: Load | None = None
        self._modules: dict[str, ModuleType] = {}
        self._operator: tuple[Any, dict[str, Any]] | None = None

    def serve(self, job: Job) -> None:
        if job.is_limited:
            self._link.limit(Limits())
        with suppress(ConnectionError):
            while self._run(job):
                self._is_first = False
                # While the result is on its way. The supervisor may be waiting for this core.
                os.sched_yield()
                is_fit = _succeeds(self._put_back, job)
                job = self._link.next_job()
                if not is_fit:
                    self._imports.start_afresh(is_unfit=False)

    def _run(self, job: Job) -> bool:
        """Says whether another job may follow."""
        link = self._link
        sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        self._imports = ImportWatch(link)
        self._bundle.on_loaded = self._imports.loaded
        result = contextvars.Context().run(run_assignment, job, link, partial(self._find_dag, job))
        link.end_if_fork()
        message = FromChild(result=result)
        if is_idle := _succeeds(self._come_to_rest, job):
            usage = resource.getrusage(resource.RUSAGE_SELF)
            message.idle.peak_bytes = usage.ru_maxrss * KIB
            message.idle.has_blocked = usage.ru_nvcsw > sleeps
        link.report(message)
        return is_idle

    def _find_dag(self, job: Job) -> DAG:
        if self._is_first:
            self._settle()
        load = self._loads.take(job.assignment)
        if load:
            self._imports.skip_loading()
        else:
            load = self._execute_file(job)
        self._load, self._modules = load, load.modules
        operator = load.dag.get_task(job.assignment.task_id)
        self._operator = operator, vars(operator).copy()
        return load.dag

    def _settle(self) -> None:
        """Plugins and policies are loaded once, and what they change stays."""
        self._is_extended = load_extensions(self._bundle)
        if self._is_extended:
            policies.load_policies()
        self._state, self._loads = ProcessState(), Loads()

    def _execute_file(self, job: Job) -> Load:
        scope.forget_file()
        asked, seeds = self._link.exchanges, random_states()
        try:
            dag = load_dag(self._bundle, job.file, job.assignment.run.dag_id, self._is_extended)
        except Exception:
            if self._is_first:
                raise
            # It may only mind being executed twice, as one does that registers a metric.
            self._imports.start_afresh(is_unfit=False)
        # The next attempt would find none of this as the file has left it.
        if (
            self._link.exchanges != asked
            or not self._state.is_unchanged()
            or random_states() != seeds
            or contextvars.copy_context()
        ):
            scope.spoils_load = True
        name = self._bundle.module_name
        modules = {name: sys.modules[name]} if name in sys.modules else {}
        tasks = sum(each.task_count for each in {dag, *scope.registered_dags})
        return Load(dag, modules | self._loads.users_modules(modules), tasks)

    def _come_to_rest(self, job: Job) -> bool:
        """Says whether the attempt has left nothing running, open or unprinted."""
        self._imports.report()
        flush_output()
        if not self._imports.stop() or scope.spoils_process or not self._is_alone():
            return False
        if not self._state.is_whole():
            # A file may be held only by a log handler, by the DAG, or by a cycle of garbage.
            self._put_back(job)
            self._loads = Loads()
            gc.collect()
            if not (self._state.is_whole() and self._is_alone()):
                return False
        self._state.flush_output()
        return True

    def _is_alone(self) -> bool:
        return leftovers.is_alone(self._threads)

    def _put_back(self, job: Job) -> bool:
        if self._load:
            self._put_load_away(job)
        set_current_context(None)
        self._state.restore()
        random.seed(int.from_bytes(os.urandom(16)))
        reseed_libraries()
        return True

    def _put_load_away(self, job: Job) -> None:
        assert self._load and self._operator
        operator, before = self._operator
        operator.__dict__ = before
        imported_by_task = self._loads.users_modules(self._modules)
        forget_modules(self._modules | imported_by_task)
        if not (scope.spoils_load or imported_by_task):
            self._loads.keep(job.assignment, self._load)
        scope.spoils_load = False
        self._load, self._modules, self._operator = None, {}, None


def _succeeds(step: Callable[[Job], bool], job: Job) -> bool:
    """User code may have broken anything that the step relies on."""
    try:
        return step(job)
    except Exception:
        return False
