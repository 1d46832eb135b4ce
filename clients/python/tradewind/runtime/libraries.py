"""A child's part in preloading: saying what it imported, and noticing when a preload misleads.

A library that was imported ahead of time has already read its environment variables, and has
already won its name against anything that the DAG's code puts on `sys.path`.
"""

import builtins
import os
import site
import sys
from collections import defaultdict
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from tradewind.internal.v1.child_pb2 import FromChild, Imports
from tradewind.runtime.link import Link

# Importing fewer costs less than forking the larger process would.
_WORTH_PRELOADING = 25
_WORTH_ADDING = 5
# Native thread pools read these without Python's knowledge.
_NATIVE_SETTINGS = ("_NUM_THREADS", "_MAX_THREADS")
INSTALLED = tuple(
    f"{folder}/"
    for folder in (os.path.dirname(os.__file__), site.getusersitepackages(), *sys.path)
    if folder.endswith(("site-packages", "dist-packages")) or os.path.isfile(f"{folder}/os.py")
)

# The warm process fills these in: the modules that it preloaded, and by environment
# variable the packages that read it meanwhile.
preloaded: set[str] = set()
readers: defaultdict[str, set[str]] = defaultdict(set)


class ImportWatch:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._known = len(sys.modules)
        self._is_loading = True
        self._is_unfit = self._has_used = False
        if preloaded:
            self._path = sys.path[:]
            self._import, builtins.__import__ = builtins.__import__, self._note_import
            self._putenv, os.putenv = os.putenv, self._note_putenv  # type: ignore[assignment]

    def loaded(self) -> None:
        """The DAG file has run, and no task has. This is the last chance to start afresh."""
        if preloaded and self._is_loading:
            if self._shadows_a_preload() or isinstance(sys.exception(), MemoryError):
                self.start_afresh()
        self._is_loading = False

    def skip_loading(self) -> None:
        """The DAG is there from an earlier attempt, which has reported on its file."""
        self._is_loading, self._has_used = False, True
        self._known = len(sys.modules)

    def stop(self) -> bool:
        """Says whether the preloaded libraries are still fit for another attempt."""
        if preloaded:
            os.putenv = self._putenv
            if builtins.__import__ == self._note_import:
                builtins.__import__ = self._import
        return not self._is_unfit

    def report(self) -> None:
        self._is_unfit |= bool(preloaded) and self._shadows_a_preload()
        is_heavy = len(sys.modules) - self._known >= (
            _WORTH_ADDING if preloaded else _WORTH_PRELOADING
        )
        is_needless = bool(preloaded) and not self._has_used
        if is_heavy or is_needless or self._is_unfit:
            names = list(filter(_is_library, list(sys.modules)[self._known :]))
            if len(names) < (_WORTH_ADDING if self._has_used else _WORTH_PRELOADING):
                names = []
            imports = Imports(modules=names, needless=is_needless, unfit=self._is_unfit)
            self._link.report(FromChild(imports=imports))

    def _note_import(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name in preloaded and name.partition(".")[0] not in sys.stdlib_module_names:
            self._has_used = True
            if builtins.__import__ == self._note_import:
                builtins.__import__ = self._import
        return self._import(name, *arguments, **options)

    def _note_putenv(self, key: bytes | str, value: bytes | str) -> None:
        name = os.fsdecode(key)
        if name in readers or name.endswith(_NATIVE_SETTINGS):
            if os.environ.get(name) != os.fsdecode(value):
                if self._is_loading:
                    self.start_afresh()
                self._is_unfit = True
                for package in readers.pop(name, ()):
                    _forget(package)
        self._putenv(key, value)

    def _shadows_a_preload(self) -> bool:
        if sys.path == self._path:
            return False
        for folder in (each for each in sys.path if each not in self._path):
            with suppress(OSError, TypeError):
                if not preloaded.isdisjoint(name.partition(".")[0] for name in os.listdir(folder)):
                    return True
        return False

    def start_afresh(self, is_unfit: bool = True) -> NoReturn:
        self._link.report(FromChild(imports=Imports(unfit=is_unfit, start_afresh=True)))
        os._exit(0)


def reseed_libraries() -> None:
    """Like `random`, these would give every task the same numbers."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _is_library(name: str) -> bool:
    """Never the bundle's own modules, nor others that may be edited in place."""
    # Some packages put objects here that import on any other kind of access.
    spec: Any = getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")
    if getattr(spec, "name", None) != name or not spec.has_location:
        return False
    return name.startswith("tradewind.") or spec.origin.startswith(INSTALLED)


def _forget(package: str) -> None:
    """Have it imported again, unless it has native code, which a process can load only once."""
    names = {name for name in sys.modules if f"{name}.".startswith(f"{package}.")}
    loaders = (getattr(sys.modules[name], "__dict__", {}).get("__loader__") for name in names)
    if not (any(isinstance(each, ExtensionFileLoader) for each in loaders) or _is_held(names)):
        for name in names:
            del sys.modules[name]


def _is_held(names: set[str]) -> bool:
    """Code that has part of these modules would not know a second copy's classes and errors."""
    others = (module for name, module in list(sys.modules.items()) if name not in names)
    scopes = [getattr(module, "__dict__", {}) for module in others]
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        scopes.append(frame.f_locals)
    return any(_home_of(value) in names for scope in scopes for value in list(scope.values()))


def _home_of(value: object) -> str | None:
    """Asks the value nothing, since a lazy one would do its work."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        home = object.__getattribute__(value, "__dict__").get("__name__")
    elif kind is FunctionType:
        home = value.__module__
    else:
        home = vars(value if issubclass(kind, type) else kind).get("__module__")
    return home if type(home) is str else None
