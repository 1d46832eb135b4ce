"""Executions of DAG files, each kept for further tasks of the run that it was made for."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from types import ModuleType

from tradewind.internal.v1.attempt_pb2 import Assignment
from tradewind.runtime.libraries import INSTALLED
from tradewind.sdk.dag import DAG

_MOST_LOADS, _MOST_TASKS = 256, 10_000


@dataclass(slots=True)
class Load:
    dag: DAG
    # The DAG file's module, and those of the user's that it imported.
    modules: dict[str, ModuleType]
    # Of all the file's DAGs, as a measure of the memory that it holds.
    tasks: int
    # An operator may change itself as it runs, so none runs twice.
    used_task_ids: set[str] = field(default_factory=set)


class Loads:
    def __init__(self) -> None:
        self._loads: dict[tuple[str, str], Load] = {}
        self._tasks = 0
        self._lasting_names = set(sys.modules)

    def take(self, assignment: Assignment) -> Load | None:
        """One that can serve the assignment, with its modules back in place."""
        load = self._loads.pop((assignment.run.dag_id, assignment.run.run_id), None)
        if load is None:
            return None
        self._tasks -= load.tasks
        if assignment.task_id in load.used_task_ids:
            return None
        for package, name, module in _in_lasting_packages(load.modules):
            package[name] = module
        sys.modules.update(load.modules)
        return load

    def keep(self, assignment: Assignment, load: Load) -> None:
        load.used_task_ids.add(assignment.task_id)
        self._loads[assignment.run.dag_id, assignment.run.run_id] = load
        self._tasks += load.tasks
        while len(self._loads) > _MOST_LOADS or self._tasks > max(_MOST_TASKS, load.tasks):
            self._tasks -= self._loads.pop(next(iter(self._loads))).tasks

    def users_modules(self, known: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Those that are imported now, beside the `known`. Libraries among them are noted."""
        if len(sys.modules) == len(self._lasting_names) + len(known):
            return {}
        new = sys.modules.keys() - self._lasting_names - known.keys()
        found = {name: sys.modules[name] for name in new if _is_users(name)}
        self._lasting_names = sys.modules.keys() - found.keys() - known.keys()
        return found


def forget_modules(modules: dict[str, ModuleType]) -> None:
    """The next import of each executes it again."""
    for name in modules:
        sys.modules.pop(name, None)
    for package, name, module in _in_lasting_packages(modules):
        if package.get(name) is module:
            del package[name]


def _in_lasting_packages(
    modules: dict[str, ModuleType],
) -> Iterator[tuple[dict[str, object], str, ModuleType]]:
    """A package that a plugin has imported stays, and `from package import name` looks in it."""
    for full_name, module in modules.items():
        package, _, name = full_name.rpartition(".")
        if package in sys.modules:
            yield vars(sys.modules[package]), name, module


def _is_users(name: str) -> bool:
    """Source that is not installed. Native code cannot be loaded twice."""
    # Some packages put objects here that import on any other kind of access.
    content = getattr(sys.modules[name], "__dict__", {})
    place = content.get("__file__") or next(iter(content.get("__path__") or ()), None)
    if not isinstance(place, str) or str(content.get("__name__")).startswith("tradewind"):
        return False
    return not (place.startswith(INSTALLED) or place.endswith(tuple(EXTENSION_SUFFIXES)))
