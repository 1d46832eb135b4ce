"""What a DAG file depends on, seen as it runs, so that it is parsed again only when needed."""

import os
import site
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

import tradewind
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind.runtime.bundle import Bundle
from tradewind.supervisor import Supervisor

_OUTSIDE_EVENTS = frozenset(
    {
        *("socket.connect", "socket.sendto", "socket.getaddrinfo", "sqlite3.connect"),
        *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"),
    }
)
_CLOCK_FUNCTIONS = ("time", "time_ns", "localtime", "gmtime", "strftime", "ctime")
# `datetime.now` is C that cannot be wrapped, so code that ran is searched for names like it.
# Database drivers open their sockets in C, unseen too.
_UNSEEN_NAMES = frozenset(
    {"now", "utcnow", "today", "yesterday", "tomorrow", "days_ago", "connect"}
)
_SYSTEM_FOLDERS = (
    "/usr/share/zoneinfo",
    "/etc/localtime",
    "/etc/timezone",
    "/proc",
    "/sys",
    "/dev",
)
_INSTALLED = tuple(
    f"{folder.rstrip('/')}/"
    for folder in (
        *(sys.prefix, sys.base_prefix, site.getusersitepackages(), *_SYSTEM_FOLDERS),
        os.path.dirname(tradewind.__file__),
    )
)


class Inputs:
    """Stands between the file and its supervisor, and watches the interpreter."""

    def __init__(self, bundle: Bundle, supervisor: Supervisor) -> None:
        # Relative to the root; a folder that was listed ends in "/".
        self.files: set[str] = set()
        # The file may give another result although none of `files` has changed.
        self.volatile = False
        self._bundle = bundle
        self._supervisor = supervisor
        self._roots = (f"{bundle.visible_root}/", f"{bundle.code_root}/")
        self._is_watching = False

    def ask(self, query: Query) -> Answer:
        self.volatile = True
        return self._supervisor.ask(query)

    def mask(self, secret: str) -> None:
        self._supervisor.mask(secret)

    def __enter__(self) -> None:
        self._is_watching = True
        self._bundle.on_lookup = self._note_path
        for name in _CLOCK_FUNCTIONS:
            setattr(time, name, _ClockFunction(getattr(time, name), self))
        sys.addaudithook(self._audit)
        sys.settrace(self._note_call)

    def stop_tracing(self) -> None:
        """Once the file has run, there is no need to slow down every call."""
        sys.settrace(None)

    def __exit__(self, *exception: object) -> None:
        self.stop_tracing()
        self._is_watching = False

    def _note_call(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if code.co_filename.startswith(self._roots) and not _UNSEEN_NAMES.isdisjoint(code.co_names):
            self.volatile = True

    def note_clock(self, caller: FrameType) -> None:
        self.volatile |= caller.f_code.co_filename.startswith(self._roots)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        if event in _OUTSIDE_EVENTS:
            self.volatile = True
        elif event in ("open", "os.listdir", "os.scandir"):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            path = "." if arguments[0] is None else arguments[0]
            if isinstance(path, int) or (event == "open" and arguments[2] & os.O_WRONLY):
                return
            # An import lists each folder of `sys.path`, and the bundle's loader reads its cache.
            by_import = "importlib" in caller or caller in ("zipimport", Bundle.__module__)
            if event == "open" or not by_import:
                self._note_path(os.fsdecode(path), event != "open", by_import)

    def _note_path(self, path: str, is_folder: bool = False, by_import: bool = True) -> None:
        path = os.path.abspath(path) + "/"
        root = max((root for root in self._roots if path.startswith(root)), key=len, default=None)
        # The interpreter's environment may be inside the bundle's folder, or the other way round.
        installed = max((each for each in _INSTALLED if path.startswith(each)), default="")
        if root and len(root) >= len(installed):
            relative = path[len(root) :]
            self.files.add((relative or "./") if is_folder else relative.rstrip("/"))
        elif not (installed or by_import):
            self.volatile = True


class _ClockFunction:
    """Not a plain function, which would become a method in a class that keeps it."""

    def __init__(self, function: Callable[..., Any], inputs: Inputs) -> None:
        self._function, self._inputs = function, inputs

    def __call__(self, *args: Any) -> Any:
        self._inputs.note_clock(sys._getframe(1))
        return self._function(*args)
