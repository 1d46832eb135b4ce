"""Committed changes, for those who watch.

Each watcher is only a position in one journal, so a reader that is slow or away holds no backlog.
It is served in short turns, and all of them together get a bounded share of the leader's time.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import suppress

from tradewind.internal.v1.scheduler_service_pb2 import WatchRequest
from tradewind.limits import MIB
from tradewind.v1.run_service_pb2 import WatchChangesResponse
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.records import DagRecord
from tradewind_services.messages import read_reach
from tradewind_services.refusal import Refusal
from tradewind_services.scheduler.journal import Change, Journal, Page

# Changes gather for this long after a response, so that watching costs the scheduler little.
_GATHER_SECONDS = 0.025
# This long after the last watcher has left, the journal is no longer kept.
_RESUMABLE_SECONDS = 120
_RESPONSE_BYTES = 1 * MIB
# By the weight of its pages: a turn ends at the first, and is rationed from the second.
_FULL_TURN, _HEAVY_TURN = 2000, 100
# Of the leader's time, for heavy turns. Past that their watchers fall behind.
_SHARE = 0.1


class _Watcher:
    def __init__(self, request: WatchRequest, position: int) -> None:
        self._reach = reach = read_reach(request.reach)
        self._dag_ids = frozenset(request.filter.dag_ids)
        self._run_ids = frozenset(request.filter.run_ids)
        self._wants_deployment = request.filter.include_deployment
        self._sees_all = reach.everything and not (
            reach.only_team or self._dag_ids or self._run_ids
        )
        # The number of the last page that it has been shown.
        self.position = position
        self.has_news = asyncio.Event()

    def wants(self, page: Page) -> bool:
        if self._wants_deployment and page.is_about_deployment:
            return True
        return not self._dag_ids.isdisjoint(page.dag_ids) if self._dag_ids else bool(page.dag_ids)

    def responses(self, pages: list[Page]) -> list[WatchChangesResponse]:
        instances: dict[object, Change | None] = {}
        runs: dict[int, Change] = {}
        for page in pages:
            instances |= page.instances
            runs |= page.runs
        # Runs come last, so that one never ends before its task instances do.
        changes = [*filter(None, instances.values()), *runs.values()]
        wires = list(map(Change.wire, self._visible(changes)))
        if rest := self._about_dags(pages).SerializeToString():
            wires.append(rest)
        return list(map(WatchChangesResponse.FromString, _joined(wires)))

    def _sees(self, team: str, dag_id: str) -> bool:
        is_wanted = not self._dag_ids or dag_id in self._dag_ids
        return is_wanted and self._reach.covers(team, dag_id)

    def _visible(self, changes: list[Change]) -> list[Change]:
        if self._sees_all:
            return changes
        runs = {
            run
            for run in {change.run for change in changes}
            if (not self._run_ids or run.run_id in self._run_ids)
            and self._sees(run.team, run.dag_id)
        }
        return [change for change in changes if change.run in runs]

    def _about_dags(self, pages: list[Page]) -> WatchChangesResponse:
        def seen(dags: Iterable[DagRecord]) -> set[str]:
            return {dag.dag_id for dag in dags if self._sees(dag.team, dag.dag_id)}

        is_paused = {dag: paused for page in pages for dag, paused in page.dags.items()}
        paused = (dag for page in pages for dag in page.newly_paused if is_paused.get(dag, True))
        response = WatchChangesResponse(paused_dag_ids=seen(paused))
        if self._wants_deployment:
            teams = {team for page in pages for team in page.teams_with_changed_errors}
            response.changed_dag_ids.extend(seen(is_paused))
            response.import_errors_changed = any(map(self._reach.covers, teams))
            response.health_changed = any(page.health_changed for page in pages)
        return response


def _joined(wires: list[bytes]) -> Iterator[bytes]:
    if sum(map(len, wires)) > _RESPONSE_BYTES and (middle := len(wires) // 2):
        yield from _joined(wires[:middle])
        yield from _joined(wires[middle:])
    elif wires:
        yield b"".join(wires)


class Watchers:
    def __init__(self) -> None:
        # Tells this term's resume tokens from any other's.
        self._name = secrets.token_hex(8)
        self._journal = Journal()
        self._watchers: set[_Watcher] = set()
        self._keep_until = self._rationed_until = 0.0
        self._ending: str | None = None
        self._health: object = None
        self._health_changed = False

    def note_health(self, health: object) -> None:
        """If it is not what it was, the next commit says so."""
        self._health_changed |= health != self._health
        self._health = health

    def publish(self, effects: Effects) -> None:
        """Between a commit and the engine's next step, while its records hold what was stored."""
        journal, health_changed, self._health_changed = self._journal, self._health_changed, False
        deployment = effects.dags or effects.deleted_dags or effects.import_errors or health_changed
        if not (effects.runs or effects.instances or deployment):
            return
        if not self._watchers and time.monotonic() > self._keep_until:
            journal.skip()
            return
        before = journal.head
        pages = journal.append(effects, health_changed=health_changed)
        for watcher in self._watchers:
            # Most wait for one run of another DAG, and this is between every two tasks.
            if watcher.position != before or any(map(watcher.wants, pages)):
                watcher.has_news.set()
            else:
                watcher.position = journal.head

    def close(self, why: str) -> None:
        self._ending = why
        for watcher in self._watchers:
            watcher.has_news.set()

    async def watch(self, request: WatchRequest) -> AsyncGenerator[WatchChangesResponse, None]:
        journal, token = self._journal, request.filter.resume_token
        resumed = self._position_of(token)
        watcher = _Watcher(request, journal.head if resumed is None else resumed)
        self._watchers.add(watcher)
        try:
            yield WatchChangesResponse(
                resume_token=self._token(watcher.position),
                read_again=bool(token) and resumed is None,
            )
            while self._ending is None:
                if watcher.position == journal.head:
                    watcher.has_news.clear()
                    await watcher.has_news.wait()
                    continue
                responses, next_turn = self._take_turn(watcher)
                for response in responses:
                    yield response
                await asyncio.sleep(next_turn - time.monotonic())
            raise Refusal("UNAVAILABLE", self._ending)
        finally:
            self._watchers.discard(watcher)
            self._keep_until = time.monotonic() + _RESUMABLE_SECONDS

    def _token(self, position: int) -> str:
        return f"{self._name}.{position}"

    def _position_of(self, token: str) -> int | None:
        name, _, number = token.partition(".")
        with suppress(ValueError):
            if name == self._name and self._journal.reaches(int(number)):
                return int(number)
        return None

    def _take_turn(self, watcher: _Watcher) -> tuple[list[WatchChangesResponse], float]:
        """What it is sent now, and when its next turn may be."""
        journal, begun, began = self._journal, self._token(watcher.position), time.thread_time()
        pages, weight = [], 0
        if journal.reaches(watcher.position):
            for page in journal.after(watcher.position):
                watcher.position += 1
                if watcher.wants(page):
                    pages.append(page)
                    if (weight := weight + page.weight) >= _FULL_TURN:
                        break
            responses = watcher.responses(pages)
        else:
            watcher.position, responses = journal.head, [WatchChangesResponse(read_again=True)]
        for response in responses:
            response.resume_token = begun
        next_turn = now = time.monotonic()
        if responses:
            responses[-1].resume_token = self._token(watcher.position)
            if watcher.position == journal.head:
                next_turn += _GATHER_SECONDS
        if weight >= _HEAVY_TURN:
            ration = (time.thread_time() - began) / _SHARE
            self._rationed_until = max(self._rationed_until, now) + ration
            next_turn = max(next_turn, self._rationed_until)
        return responses, next_turn
