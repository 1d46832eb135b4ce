"""The log of one try: its attempts' logs one after another, followed as they grow."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from tradewind.states import FINISHED_STATES, TaskInstanceState
from tradewind.v1.run_service_pb2 import StreamLogRequest, StreamLogResponse
from tradewind_services.api.backend import Backend
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads

_LOOK_AGAIN_SECONDS = 0.1
# Logs travel apart from results. This is how long after a result the rest may still arrive.
_STRAGGLE_SECONDS = 10


@dataclass(slots=True)
class _Try:
    number: int
    attempts: list[Any]
    is_over: bool


async def read_log(backend: Backend, request: StreamLogRequest) -> AsyncIterator[StreamLogResponse]:
    to_skip, finished, offset = request.offset, 0, 0
    while True:
        found = await backend.query(_find_try, request)
        request.try_number = found.number
        for attempt in found.attempts[finished:]:
            if to_skip > 0:
                unread = await backend.logs.size(backend.team, attempt.attempt_id) - offset
                skipped = max(min(to_skip, unread), 0)
                offset, to_skip = offset + skipped, to_skip - skipped
            async for data in _read_attempt(backend, attempt, offset):
                offset += len(data)
                if len(data) > to_skip:
                    yield StreamLogResponse(data=data[max(to_skip, 0) :], try_number=found.number)
                to_skip -= len(data)
            if attempt.ended_at:
                finished, offset = finished + 1, 0
        if not request.follow or (found.is_over and finished == len(found.attempts)):
            return
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)


async def _read_attempt(backend: Backend, attempt: Any, offset: int) -> AsyncIterator[bytes]:
    since_end = (datetime.now(UTC) - attempt.ended_at).total_seconds() if attempt.ended_at else 0
    give_up_at = time.monotonic() + _STRAGGLE_SECONDS - max(since_end, 0)
    while True:
        if data := await backend.logs.read(backend.team, attempt.attempt_id, offset):
            offset += len(data)
            yield data
        elif offset < attempt.log_bytes and time.monotonic() < give_up_at:
            await asyncio.sleep(_LOOK_AGAIN_SECONDS / 4)
        else:
            break
    if offset < attempt.log_bytes:
        yield f"\n[{attempt.log_bytes - offset:,} bytes of this log have not arrived.]\n".encode()
    never_ran = attempt.outcome and not attempt.started_at
    if (attempt.outcome == "lost" or never_ran) and not attempt.log_bytes:
        # No executor was there to write this.
        yield f"\n[{attempt.reason}]\n".encode()


def _find_try(connection: Connection, team: str, request: StreamLogRequest) -> _Try:
    run = reads.find_run(connection, team, request.dag_id, request.run_id)
    if request.attempt_id:
        attempt = reads.find_attempt(connection, run.run_key, request.attempt_id)
        return _Try(attempt.try_number, [attempt], attempt.ended_at is not None)
    if (instance := _find_instance(connection, run, request)) is None:
        return _Try(request.try_number, [], is_over=False)
    number = request.try_number or instance.try_number
    attempts = reads.attempts_of_try(connection, instance, number)
    is_last_try = instance.state in FINISHED_STATES or run.ended_at is not None
    if not attempts and (is_last_try or not request.follow):
        which = f"try {number}" if request.try_number else "task"
        state = instance.state or "waiting for its upstream tasks"
        raise Refusal("NOT_FOUND", f"No process has run for this {which}; it is {state}.")
    awaits_retry = instance.state == TaskInstanceState.UP_FOR_RETRY
    return _Try(number, attempts, is_last_try or number < instance.try_number + awaits_retry)


def _find_instance(connection: Connection, run: Any, request: StreamLogRequest) -> Any:
    """None if it may yet appear, and the caller wants to wait."""
    index = request.map_index if request.HasField("map_index") else -1
    for instance in reads.instances_of_task(connection, run.run_key, request.task_id, index):
        if request.iteration in (0, instance.iteration):
            return instance
    others = reads.instances_of_task(connection, run.run_key, request.task_id, None)
    if others and index == -1 and others[0].map_index != -1:
        raise Refusal("INVALID_ARGUMENT", f"Task {request.task_id!r} is mapped: give a map index.")
    if request.follow and run.ended_at is None and (others or run.started_at is None):
        return None
    raise Refusal("NOT_FOUND", f"Run {run.run_id!r} has no such instance of {request.task_id!r}.")
