"""What an attempt may change in its process: how to notice that, and how to undo it.

It runs after every attempt, so each look is one cheap call.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import gc
import locale
import logging
import os
import random
import resource
import socket
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any, NamedTuple

from tradewind.runtime.libraries import INSTALLED
from tradewind.sdk.configuration import conf

_SIGNALS = sorted(_signal.valid_signals())
_TIMERS = (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)
_LIMITS = [getattr(resource, f"RLIMIT_{name}") for name in ("AS", "CPU", "DATA", "FSIZE", "NOFILE")]
_environment, _stdout, _stderr = os.environ, sys.stdout, sys.stderr
_flush_c_streams = partial(ctypes.CDLL(None).fflush, None)
_variables: dict[bytes, bytes] = vars(os.environ)["_data"]
# A weak reference to each handler that exists.
_handlers: list[object] = vars(logging)["_handlerList"]
# `dictConfig` and `fileConfig` disable every logger that they do not name, and so this one.
_bystander = logging.getLogger(__name__)


class _Part(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]
    keep: Callable[[Any], Any] = lambda value: value


def _attribute(owner: object, name: str) -> _Part:
    return _Part(partial(getattr, owner, name), partial(setattr, owner, name))


def _content(owner: object, name: str, keep: Callable[[Any], Any] = copy) -> _Part:
    return _Part(partial(getattr, owner, name), lambda v: setattr(owner, name, keep(v)), keep)


def _write_variables(saved: dict[bytes, bytes]) -> None:
    changes_zone = _variables.get(b"TZ") != saved.get(b"TZ")
    for name in _variables.keys() - saved.keys():
        os.unsetenv(name)
        del _variables[name]
    if _variables != saved:
        os.environb.update(saved.items() - _variables.items())
    if changes_zone:
        time.tzset()


def _write_path(saved: list[str]) -> None:
    # A library that has added a folder of its own stays imported, and needs it.
    saved += [each for each in sys.path if each not in saved and str(each).startswith(INSTALLED)]
    sys.path = saved[:]


def _write_signal_handlers(saved: list[Any]) -> None:
    for number, handler in zip(_SIGNALS, saved, strict=True):
        if _signal.getsignal(number) != handler:
            _signal.signal(number, _signal.SIG_DFL if handler is None else handler)


def _read_umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _write_filters(saved: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters[:] = saved  # type: ignore[index]


def _read_start_method() -> str | None:
    """It can be chosen only once, and only before its first use."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing.get_start_method(allow_none=True) if multiprocessing else None


def _write_start_method(saved: str | None) -> None:
    sys.modules["multiprocessing"].set_start_method(saved, force=True)


def _write_all_disabled(saved: bool) -> None:
    for logger in _named_loggers():
        logger.disabled = saved


def _logger_parts(logger: logging.Logger) -> list[_Part]:
    level = _Part(partial(getattr, logger, "level"), logger.setLevel)
    flags = (_attribute(logger, name) for name in ("disabled", "propagate"))
    return [level, *flags, _content(logger, "handlers"), _content(logger, "filters")]


_PARTS = [
    _Part(lambda: _variables, _write_variables, copy),
    _Part(os.getcwd, os.chdir),
    _Part(_read_umask, os.umask),
    _Part(lambda: sys.path, _write_path, copy),
    _Part(lambda: [*map(_signal.getsignal, _SIGNALS)], _write_signal_handlers),
    _Part(partial(locale.setlocale, locale.LC_ALL), partial(locale.setlocale, locale.LC_ALL)),
    _Part(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
    _Part(sys.getrecursionlimit, sys.setrecursionlimit),
    _Part(socket.getdefaulttimeout, socket.setdefaulttimeout),
    _Part(lambda: warnings.filters, _write_filters, copy),
    _Part(lambda: logging.root.manager.disable, logging.disable),
    _Part(lambda: _bystander.disabled, _write_all_disabled),
    _Part(_read_start_method, _write_start_method),
    _content(sys, "argv"),
    _content(conf, "_assigned", deepcopy),
    _attribute(tempfile, "tempdir"),
    *(_attribute(sys, name) for name in ("stdin", "stdout", "stderr")),
    *_logger_parts(logging.root),
    *_logger_parts(logging.getLogger("airflow.task")),
    *(_attribute(each, name) for each in logging.root.handlers for name in ("formatter", "level")),
]


def _read_lasting() -> tuple[object, ...]:
    """What cannot be undone, or is not worth it."""
    return (
        # Linux 6.2 and later count the open files here.
        os.stat("/proc/self/fd").st_size or len(os.listdir("/proc/self/fd")),
        *(os.fstat(1).st_ino, os.fstat(2).st_ino, _stdout.closed, _stderr.closed),
        *(os.geteuid(), os.getegid(), os.getpriority(os.PRIO_PROCESS, 0)),
        *map(resource.getrlimit, _LIMITS),
        *map(_signal.getitimer, _TIMERS),
        _signal.pthread_sigmask(_signal.SIG_BLOCK, ()),
        *(sys.gettrace(), sys.getprofile(), os.environ is _environment),
    )


def random_states() -> list[object]:
    """Differs from what it was once code has seeded a generator that each attempt seeds anew."""
    states: list[object] = [random.getstate()]
    if numpy_random := sys.modules.get("numpy.random"):
        import pickle

        # It holds an array, which `==` cannot compare.
        states.append(pickle.dumps(numpy_random.get_state(legacy=False)))
    if torch := sys.modules.get("torch"):
        states.append(torch.default_generator.initial_seed())
    return states


def _forget_event_loop() -> None:
    """Once `asyncio.run` has been called, `get_event_loop` raises instead of making a loop."""
    if policy := getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None):
        vars(policy._local).clear()


def _named_loggers() -> list[logging.Logger]:
    every = logging.root.manager.loggerDict.values()
    return [each for each in every if isinstance(each, logging.Logger)]


class ProcessState:
    """As it was when this was made."""

    def __init__(self) -> None:
        self._saved = [(part.read, part.write, part.keep(part.read())) for part in _PARTS]
        self._lasting = _read_lasting()
        self._handlers = _handlers[:]
        self._of_loggers = {each.name: each.handlers[:] for each in _named_loggers()}

    def is_unchanged(self) -> bool:
        for read, _, value in self._saved:
            if read() != value:
                return False
        return _handlers == self._handlers

    def restore(self) -> None:
        """Raises OSError if the working directory is gone."""
        for read, write, value in self._saved:
            if read() != value:
                write(value)
        if _handlers != self._handlers:
            self._remove_handlers()
        _forget_event_loop()

    def is_whole(self) -> bool:
        """Whether nothing has changed that `restore` cannot undo."""
        return _read_lasting() == self._lasting

    @staticmethod
    def flush_output() -> None:
        """The process's own streams, whatever now stands in for them."""
        _stdout.flush()
        _stderr.flush()
        _flush_c_streams()

    def _remove_handlers(self) -> None:
        """A library keeps those of its own loggers, since it is not imported again."""
        for logger in _named_loggers():
            package = logger.name.partition(".")[0]
            if package == "airflow" or package not in sys.modules:
                logger.handlers = self._of_loggers.get(logger.name, [])[:]
        self._handlers = _handlers[:]
