"""The process that has the SDK imported and forks a child for each job.

It stays small and single-threaded: each page that it holds makes every fork slower.
"""

import array
import ctypes
import faulthandler
import fcntl
import gc
import io
import json
import os
import select
import signal
import socket
import sys
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tradewind.rules import choose_airflow_version
from tradewind.runtime import libraries
from tradewind.runtime.child import preload, serve
from tradewind.runtime.leftovers import is_alone
from tradewind.runtime.warm_up import fill_holes_in_heap
from tradewind_services.sandbox import huge_pages, processes
from tradewind_services.sandbox.control import DUMP_SIGNAL, FORK, NOTE, PRELOADED, PRELOADING
from tradewind_services.sandbox.forking import bare_fork
from tradewind_services.sandbox.processes import libc, prctl

# The exit code by which a child that did its job says that it leaves no process behind. That
# spares a look at every process of the machine, which would cost more than most tasks do.
_LEFT_NOTHING = 213
# Sent by the kernel when the watchdog dies.
_ORPHANED_SIGNAL = signal.SIGHUP
# When memory runs out, the kernel is to kill user code before any service.
_OOM_SCORE_ADJUSTMENT = b"700"

_TWO_FDS = socket.CMSG_SPACE(2 * array.array("i").itemsize)
_SIGKILL = int(signal.SIGKILL)
_SET_MASK = int(signal.SIG_SETMASK)
_SignalSet = ctypes.c_char * 128
_NO_SIGNALS = _SignalSet()
_set_signal_mask = libc.sigprocmask


def run_warm_process(
    watchdog_pid: int, control_fd: int, held_fds: tuple[int, ...], needs_hooks: bool
) -> NoReturn:
    try:
        prctl(processes.PR_SET_CHILD_SUBREAPER, 1)
        prctl(processes.PR_SET_NAME, b"tw-python")
        signals = _open_signals(signal.SIGCHLD, _ORPHANED_SIGNAL)
        prctl(processes.PR_SET_PDEATHSIG, int(_ORPHANED_SIGNAL))
        _prepare_for_children(control_fd)
        fork = os.fork if needs_hooks or libraries.preloaded or not is_alone() else bare_fork
        _WarmProcess(watchdog_pid, control_fd, signals, held_fds, fork).serve()
    except (BrokenPipeError, ConnectionResetError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        processes.kill_descendants()
        os._exit(1)


def _open_signals(*numbers: int) -> int:
    """A descriptor that is readable while one of these signals is pending."""
    signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    wanted = _SignalSet()
    for number in numbers:
        libc.sigaddset(wanted, int(number))
    if (fd := int(libc.signalfd(-1, wanted, 0))) < 0:
        raise OSError(ctypes.get_errno(), "signalfd failed")
    return fd


def _prepare_for_children(control_fd: int) -> None:
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(_OOM_SCORE_ADJUSTMENT)
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    del sys.argv[1:]
    # Tasks behave alike whether or not their service was started under `nohup`.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    faulthandler.enable()
    faulthandler.register(DUMP_SIGNAL, chain=True)
    preload()
    if wanted := _read_input():
        _preload_libraries(control_fd, *json.loads(wanted))
    fill_holes_in_heap()
    gc.collect()
    gc.freeze()
    huge_pages.collapse_heap()


def _read_input() -> bytes:
    """Children find theirs empty."""
    with open(0, "rb", closefd=False) as given, open(os.devnull, "rb") as nothing:
        text = given.read()
        os.dup2(nothing.fileno(), 0)
    return text


def _preload_libraries(
    control_fd: int, airflow_version: int, names: list[str], barred: list[str]
) -> None:
    from tradewind_services.sandbox.preloading import UnfitError, import_libraries

    def tell(kind: int, text: str) -> None:
        os.write(control_fd, NOTE.pack(kind, 0) + text.encode())

    choose_airflow_version(airflow_version)
    try:
        import_libraries(names, barred, lambda package: tell(PRELOADING, package))
    except UnfitError as error:
        tell(PRELOADED, str(error))
        # Its owner ends it, and so does not take this for a crash.
        os.read(control_fd, 1)
        raise BrokenPipeError from None
    tell(PRELOADED, "")


class _WarmProcess:
    def __init__(
        self,
        watchdog_pid: int,
        control_fd: int,
        signals: int,
        held_fds: tuple[int, ...],
        fork: Callable[[], int],
    ) -> None:
        self._pid = os.getpid()
        self._fork_process = fork
        self._watchdog_pid = watchdog_pid
        self._control = socket.socket(fileno=control_fd)
        self._signals = signals
        self._private_fds = (control_fd, signals, *held_fds)
        self._numbers: dict[int, int] = {}
        self._pids: dict[int, int] = {}
        # Notes on children that have ended, but may have left processes behind.
        self._withheld: deque[bytes] = deque()

    def serve(self) -> None:
        """Return when the owner or the watchdog is gone."""
        poll = select.poll()
        poll.register(self._signals, select.POLLIN)
        poll.register(self._control, select.POLLIN)
        while os.getppid() == self._watchdog_pid:
            for fd, _ in poll.poll(1000 * processes.RESCAN_SECONDS if self._withheld else None):
                if fd == self._signals:
                    os.read(fd, 1024)
                    self._reap()
                elif not self._obey():
                    return
            if self._withheld and not self._kill_strays():
                while self._withheld:
                    self._control.send(self._withheld.popleft())

    def _obey(self) -> bool:
        note, attached, _, _ = self._control.recvmsg(NOTE.size, _TWO_FDS)
        if not note:
            return False
        number, order = NOTE.unpack(note)
        if order == FORK:
            self._fork(number, *array.array("i", attached[0][2]))
        elif pid := self._pids.get(number):
            os.kill(pid, order)
        return True

    def _fork(self, number: int, channel: int, log: int) -> None:
        try:
            pid = self._fork_process()
        except OSError as error:
            os.write(log, f"Cannot start a process: {error}\n".encode())
            self._control.send(NOTE.pack(number, os.EX_OSERR))
        else:
            if pid == 0:
                self._be_child(channel, log)
            self._numbers[pid] = number
            self._pids[number] = pid
        os.close(channel)
        os.close(log)

    def _reap(self) -> None:
        for pid, code in processes.reap():
            if (number := self._numbers.pop(pid, None)) is None:
                continue
            del self._pids[number]
            if code == _LEFT_NOTHING:
                self._control.send(NOTE.pack(number, 0))
            else:
                self._withheld.append(NOTE.pack(number, code))

    def _kill_strays(self) -> bool:
        """A living child adopts its own orphans, so any that came here belong to one that ended."""
        table = processes.ProcessTable()
        return table.kill_families(set(table.children(self._pid)) - self._numbers.keys())

    def _be_child(self, channel: int, log: int) -> NoReturn:
        code = 1
        try:
            prctl(processes.PR_SET_PDEATHSIG, _SIGKILL)
            prctl(processes.PR_SET_CHILD_SUBREAPER, 1)
            os.setpgid(0, 0)
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            for fd in self._private_fds:
                os.close(fd)
            os.set_inheritable(channel, False)
            # The owner shares this socket, and so can learn the pid without being woken for it.
            fcntl.fcntl(channel, fcntl.F_SETOWN, os.getpid())
            _set_signal_mask(_SET_MASK, _NO_SIGNALS, None)
            if os.getppid() == self._pid:
                serve(channel)
                code = _LEFT_NOTHING if is_alone() else 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
