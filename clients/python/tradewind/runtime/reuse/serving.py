"""The loop of a reused process: run an attempt, put everything back, and ask for the next."""

import contextvars
import ctypes
import gc
import logging
import random
import resource
import sys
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
from tradewind.runtime.reuse.loads import Load, Loads
from tradewind.runtime.reuse.state import ProcessState
from tradewind.sdk import policies, scope
from tradewind.sdk.context import set_current_context
from tradewind.sdk.dag import DAG

_flush_c_streams = partial(ctypes.CDLL(None).fflush, None)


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
                job = self._link.next_job()

    def _run(self, job: Job) -> bool:
        link = self._link
        find_dag = partial(self._find_dag, job)
        self._imports = imports = ImportWatch(link)
        self._bundle.on_loaded = imports.loaded
        result = contextvars.Context().run(run_assignment, job, link, find_dag)
        link.end_if_fork()
        message = FromChild(result=result)
        try:
            imports.report()
            flush_output()
            if imports.stop() and not scope.spoils_process and self._clean_up(job):
                message.idle.peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * KIB
        except Exception:
            logging.debug("This process cannot be used again", exc_info=True)
        link.report(message)
        return message.HasField("idle")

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
        asked = self._link.exchanges
        try:
            dag = load_dag(self._bundle, job.file, job.assignment.run.dag_id, self._is_extended)
        except Exception:
            if self._is_first:
                raise
            # It may only mind being executed twice, as one does that registers a metric.
            self._imports.start_afresh(is_unfit=False)
        if self._link.exchanges != asked or not self._state.is_unchanged():
            scope.spoils_load = True
        name = self._bundle.module_name
        modules = {name: sys.modules[name]} if name in sys.modules else {}
        return Load(dag, modules | self._loads.users_modules(modules))

    def _clean_up(self, job: Job) -> bool:
        """Says whether the process is as good as new."""
        if not leftovers.is_alone(self._threads):
            return False
        self._put_load_away(job)
        set_current_context(None)
        self._state.restore()
        if not self._state.is_whole():
            # A file or a connection may be open only because its object is part of a cycle.
            self._loads = Loads()
            gc.collect()
            if not (self._state.is_whole() and leftovers.is_alone(self._threads)):
                return False
        flush_output()
        _flush_c_streams()
        random.seed(random.SystemRandom().getrandbits(128))
        reseed_libraries()
        return True

    def _put_load_away(self, job: Job) -> None:
        assert self._load and self._operator
        operator, before = self._operator
        operator.__dict__ = before
        imported_by_task = self._loads.users_modules(self._modules)
        for name in (*self._modules, *imported_by_task):
            sys.modules.pop(name, None)
        if not (scope.spoils_load or imported_by_task):
            self._loads.keep(job.assignment, self._load)
        self._load, self._modules, self._operator = None, {}, None
