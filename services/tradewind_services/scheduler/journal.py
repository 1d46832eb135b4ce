"""What recent commits changed, in pages that all watchers share."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import islice
from operator import attrgetter
from typing import Any

from tradewind.limits import KIB
from tradewind.v1.run_service_pb2 import WatchChangesResponse
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.records import DagRecord, InstanceRecord, RunRecord
from tradewind_services.messages import instance_message, run_message

# In changes, where each KiB of a run's conf counts as one. The latest commit is always kept.
_JOURNAL_WEIGHT = 50_000
_PAGE_CHANGES = 500

_instance_key = attrgetter("run_key", "task_id", "iteration", "map_index")
_instance_values = attrgetter(*(each.name for each in fields(InstanceRecord)))
_run_values = attrgetter(*(each.name for each in fields(RunRecord)))


class Change:
    """A task instance's row as it was committed. The engine goes on changing its own."""

    __slots__ = ("_values", "_wire", "run")

    def __init__(self, run: RunRecord, values: tuple[Any, ...]) -> None:
        # Only what never changes may be read of it.
        self.run = run
        self._values = values
        self._wire = b""

    def wire(self) -> bytes:
        """A response with just this change, serialized once for everyone. Such can be joined."""
        if not self._wire:
            self._wire, self._values = self._response().SerializeToString(), ()
        return self._wire

    def _response(self) -> WatchChangesResponse:
        message = instance_message(InstanceRecord(*self._values), self.run)
        return WatchChangesResponse(task_instances=[message])


class _RunChange(Change):
    __slots__ = ()

    def _response(self) -> WatchChangesResponse:
        return WatchChangesResponse(runs=[run_message(RunRecord(*self._values), with_conf=False)])


@dataclass(slots=True)
class Page:
    """A commit or a part of one. Its runs come after all its task instances."""

    # By key, since a run that is loaded again has new records. None was deleted.
    instances: dict[object, Change | None] = field(default_factory=dict)
    runs: dict[int, Change] = field(default_factory=dict)
    # Each with whether it is paused.
    dags: dict[DagRecord, bool] = field(default_factory=dict)
    newly_paused: list[DagRecord] = field(default_factory=list)
    teams_with_changed_errors: list[str] = field(default_factory=list)
    health_changed: bool = False
    # Of its task instances, its runs and its pauses.
    dag_ids: set[str] = field(default_factory=set)
    weight: int = 1

    def note(self, runs: set[RunRecord]) -> None:
        self.dag_ids.update(run.dag_id for run in runs)
        self.weight += sum(len(run.conf_json) for run in runs) // KIB

    @property
    def is_about_deployment(self) -> bool:
        return bool(self.dags or self.teams_with_changed_errors or self.health_changed)


def _pages(effects: Effects, *, health_changed: bool) -> Iterator[Page]:
    page = Page(dict.fromkeys(map(_instance_key, effects.deleted_instances)))
    instances, runs = iter(effects.instances.items()), iter(effects.runs)
    while part := dict(islice(instances, _PAGE_CHANGES)):
        if page.dag_ids:
            yield page
            page = Page()
        for record, run in part.items():
            page.instances[_instance_key(record)] = Change(run, _instance_values(record))
        page.note(set(part.values()))
    while some := list(islice(runs, _PAGE_CHANGES)):
        if page.runs:
            yield page
            page = Page()
        page.runs = {run.run_key: _RunChange(run, _run_values(run)) for run in some}
        page.note(set(some))
    page.dags = {dag: dag.paused for dag in (*effects.deleted_dags, *effects.dags)}
    page.newly_paused = effects.newly_paused
    page.dag_ids.update(dag.dag_id for dag in effects.newly_paused)
    page.teams_with_changed_errors = effects.teams_with_changed_errors
    page.health_changed = health_changed
    yield page


class Journal:
    def __init__(self) -> None:
        # The number of the latest page.
        self.head = 0
        self._pages: deque[Page] = deque()
        self._weight = 0

    def append(self, effects: Effects, *, health_changed: bool) -> list[Page]:
        pages, added = list(_pages(effects, health_changed=health_changed)), 0
        for page in pages:
            page.weight += len(page.instances) + len(page.runs) + len(page.dags)
            added += page.weight
        while self._weight > _JOURNAL_WEIGHT:
            self._weight -= self._pages.popleft().weight
        self._pages += pages
        self._weight += added
        self.head += len(pages)
        return pages

    def skip(self) -> None:
        """A commit is not kept, so no earlier position is of any use."""
        self._pages.clear()
        self._weight = 0
        self.head += 1

    def reaches(self, position: int) -> bool:
        return 0 <= self.head - position <= len(self._pages)

    def after(self, position: int) -> Iterator[Page]:
        behind, kept = self.head - position, len(self._pages)
        if behind > kept // 2:
            return islice(self._pages, kept - behind, None)
        return reversed(list(islice(reversed(self._pages), behind)))
