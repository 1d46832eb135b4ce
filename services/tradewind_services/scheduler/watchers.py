"""Committed changes, for those who watch.

All watchers share one journal of what recent commits touched, and each is only a position in it.
So a reader that is slow or away holds no backlog, and a commit costs one append.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from tradewind.internal.v1.scheduler_service_pb2 import WatchRequest
from tradewind.limits import KIB, MIB
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.run_service_pb2 import WatchChangesResponse
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.records import DagRecord, InstanceRecord, RunRecord
from tradewind_services.messages import instance_message, read_reach, run_message
from tradewind_services.refusal import Refusal

# Changes gather for this long after a response, so that watching costs the scheduler little.
_GATHER_SECONDS = 0.025
# In changes, where each KiB of a run's conf counts as one. The latest commit is always kept.
_JOURNAL_WEIGHT = 50_000
# This long after the last watcher has left, the journal is no longer kept.
_RESUMABLE_SECONDS = 120
_RESPONSE_BYTES = 1 * MIB


@dataclass(slots=True)
class _Commit:
    runs: Iterable[RunRecord]
    instances: dict[InstanceRecord, RunRecord]
    deleted_instances: list[InstanceRecord]
    paused: list[DagRecord]
    dags: list[DagRecord]
    teams_with_changed_errors: list[str]
    health_changed: bool
    weight: int


class _Watcher:
    def __init__(self, request: WatchRequest) -> None:
        self._reach = read_reach(request.reach)
        self._dag_ids = frozenset(request.filter.dag_ids)
        self._run_ids = frozenset(request.filter.run_ids)
        self.wants_deployment = request.filter.include_deployment
        # The number of the last commit that it has been shown.
        self.position = 0

    def wants_any(self, dag_ids: set[str]) -> bool:
        return not (self._dag_ids and self._dag_ids.isdisjoint(dag_ids))

    def sees(self, owner: RunRecord | DagRecord) -> bool:
        is_wanted = not self._dag_ids or owner.dag_id in self._dag_ids
        return is_wanted and self._reach.covers(owner.team, owner.dag_id)

    def sees_team(self, team: str) -> bool:
        return self._reach.covers(team)

    def sees_run(self, run: RunRecord) -> bool:
        return (not self._run_ids or run.run_id in self._run_ids) and self.sees(run)


class Watchers:
    def __init__(self) -> None:
        # Tells this term's resume tokens from any other's.
        self._name = secrets.token_hex(8)
        self._journal: deque[_Commit] = deque()
        self._weight = self._head = self._watching = 0
        self._keep_until = 0.0
        self._waiting: dict[_Watcher, asyncio.Future[list[WatchChangesResponse]]] = {}
        # Records hold only committed state from a commit until the engine's next step.
        self._is_settled = False
        self._ending: str | None = None
        self._health: object = None
        self._health_changed = False

    def note_health(self, health: object) -> None:
        """If it is not what it was, the next commit says so."""
        self._health_changed |= health != self._health
        self._health = health

    def unsettle(self) -> None:
        self._is_settled = False

    def publish(self, effects: Effects) -> None:
        self._is_settled = True
        before = self._head
        deployment = (
            effects.dags or effects.deleted_dags or effects.import_errors or self._health_changed
        )
        if effects.runs or effects.instances or deployment:
            self._record(effects)
            self._health_changed = False
        if not self._waiting:
            return
        touched = {run.dag_id for run in (*effects.runs, *effects.instances.values())}
        touched.update(dag.dag_id for dag in effects.newly_paused)
        # Most wait for one run of another DAG, and this is between every two tasks.
        for watcher in list(self._waiting):
            if (
                watcher.position != before
                or (touched and watcher.wants_any(touched))
                or (deployment and watcher.wants_deployment)
            ):
                self._serve(watcher)
            else:
                watcher.position = self._head

    def close(self, why: str) -> None:
        self._ending = why
        for news in self._waiting.values():
            if not news.done():
                news.set_exception(Refusal("UNAVAILABLE", why))

    async def watch(self, request: WatchRequest) -> AsyncGenerator[WatchChangesResponse, None]:
        watcher, token = _Watcher(request), request.filter.resume_token
        resumed = self._position_of(token)
        watcher.position = self._head if resumed is None else resumed
        self._watching += 1
        try:
            yield WatchChangesResponse(
                resume_token=self._token(watcher.position),
                read_again=bool(token) and resumed is None,
            )
            while self._ending is None:
                news = self._waiting[watcher] = asyncio.get_running_loop().create_future()
                if self._is_settled:
                    self._serve(watcher)
                for response in await news:
                    yield response
                await asyncio.sleep(_GATHER_SECONDS)
            raise Refusal("UNAVAILABLE", self._ending)
        finally:
            self._waiting.pop(watcher, None)
            self._watching -= 1
            self._keep_until = time.monotonic() + _RESUMABLE_SECONDS

    def _record(self, effects: Effects) -> None:
        self._head += 1
        if not self._watching and time.monotonic() > self._keep_until:
            self._journal.clear()
            self._weight = 0
            return
        confs = sum(len(run.conf_json) for run in {*effects.runs, *effects.instances.values()})
        dags = [*effects.dags, *effects.deleted_dags]
        weight = 1 + len(effects.runs) + len(effects.instances) + len(dags) + confs // KIB
        changed = effects.runs, effects.instances, effects.deleted_instances, effects.newly_paused
        deployment = dags, effects.teams_with_changed_errors, self._health_changed
        self._journal.append(_Commit(*changed, *deployment, weight))
        self._weight += weight
        while self._weight - weight > _JOURNAL_WEIGHT:
            self._weight -= self._journal.popleft().weight

    def _token(self, position: int) -> str:
        return f"{self._name}.{position}"

    def _position_of(self, token: str) -> int | None:
        name, _, number = token.partition(".")
        with suppress(ValueError):
            if name == self._name and 0 <= self._head - int(number) <= len(self._journal):
                return int(number)
        return None

    def _serve(self, watcher: _Watcher) -> None:
        behind, begun = self._head - watcher.position, self._token(watcher.position)
        watcher.position = self._head
        if behind > len(self._journal):
            responses = [WatchChangesResponse(read_again=True)]
        else:
            missed = list(islice(reversed(self._journal), behind))
            responses = _responses(watcher, reversed(missed))
            if watcher.wants_deployment and (more := _deployment(watcher, missed)).ByteSize():
                responses = responses or [WatchChangesResponse()]
                responses[-1].MergeFrom(more)
        if responses:
            for response in responses:
                response.resume_token = begun
            responses[-1].resume_token = self._token(self._head)
            if not (news := self._waiting.pop(watcher)).done():
                news.set_result(responses)


def _deployment(watcher: _Watcher, commits: list[_Commit]) -> WatchChangesResponse:
    dags = {dag for commit in commits for dag in commit.dags}
    teams = {team for commit in commits for team in commit.teams_with_changed_errors}
    return WatchChangesResponse(
        changed_dag_ids={dag.dag_id for dag in dags if watcher.sees(dag)},
        import_errors_changed=any(map(watcher.sees_team, teams)),
        health_changed=any(commit.health_changed for commit in commits),
    )


def _key(instance: InstanceRecord) -> tuple[int, str, int, int]:
    return instance.run_key, instance.task_id, instance.iteration, instance.map_index


def _responses(watcher: _Watcher, commits: Iterable[_Commit]) -> list[WatchChangesResponse]:
    runs: dict[int, RunRecord] = {}
    instances: dict[object, tuple[InstanceRecord, RunRecord]] = {}
    paused: set[str] = set()
    # By key, since a run that is loaded again has new records.
    for commit in commits:
        runs.update((run.run_key, run) for run in commit.runs if watcher.sees_run(run))
        for instance in commit.deleted_instances:
            instances.pop(_key(instance), None)
        for instance, run in commit.instances.items():
            if watcher.sees_run(run):
                instances[_key(instance)] = instance, run
        paused.update(dag.dag_id for dag in commit.paused if dag.paused and watcher.sees(dag))
    if not (runs or instances or paused):
        return []

    # Runs come last, so that one never ends before its task instances do.
    changes: list[pb.TaskInstance | pb.Run] = [
        instance_message(*each) for each in instances.values()
    ]
    changes += [run_message(run, with_conf=False) for run in runs.values()]
    responses, size = [WatchChangesResponse()], 0
    for change in changes:
        if size > _RESPONSE_BYTES:
            responses.append(WatchChangesResponse())
            size = 0
        size += change.ByteSize()
        if isinstance(change, pb.Run):
            responses[-1].runs.append(change)
        else:
            responses[-1].task_instances.append(change)
    responses[-1].paused_dag_ids.extend(paused)
    return responses
