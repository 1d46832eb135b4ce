"""`LogService`. No call holds more than a few MiB of a log."""

import asyncio
from typing import Any

from sqlalchemy import Connection

from tradewind.limits import MIB
from tradewind.v1 import log_service_pb2 as pb
from tradewind_services.api.backend import Backend
from tradewind_services.api.log_search import LineFinder, excerpt, place_of_error
from tradewind_services.common.guard import Context
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads

_ERROR_WITHIN = 4 * MIB
_SEARCHED_AT_ONCE, _MOST_MATCHES, _LONGEST_TEXT = 32 * MIB, 200, 200
# Enough for the longest text, so that no match is cut in two inside a line that is endless.
_OVERLAP = 8 * _LONGEST_TEXT

_Request = pb.GetLogRequest | pb.GetLogRangeRequest | pb.SearchLogRequest


class LogServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._logs = backend, backend.logs

    async def GetLog(self, request: pb.GetLogRequest, _: Context) -> pb.GetLogResponse:
        attempt, team = await self._backend.query(_find_attempt, request), self._backend.team
        size = await self._logs.size(team, attempt.attempt_id)
        is_complete = attempt.ended_at is not None and size >= attempt.log_bytes
        response = pb.GetLogResponse(size=size, complete=is_complete)
        if attempt.outcome == "failed" and size:
            start = max(size - _ERROR_WITHIN, 0)
            tail = await self._logs.read(team, attempt.attempt_id, start, size - start)
            if (place := await asyncio.to_thread(place_of_error, tail)) is not None:
                response.error_offset = start + place
        return response

    async def GetLogRange(
        self, request: pb.GetLogRangeRequest, _: Context
    ) -> pb.GetLogRangeResponse:
        attempt, team = await self._backend.query(_find_attempt, request), self._backend.team
        _check_not_negative(offset=request.offset, length=request.length)
        left = await self._logs.size(team, attempt.attempt_id) - request.offset
        if (length := min(request.length or MIB, MIB, left)) <= 0:
            return pb.GetLogRangeResponse()
        data = await self._logs.read(team, attempt.attempt_id, request.offset, length)
        return pb.GetLogRangeResponse(data=data)

    async def SearchLog(self, request: pb.SearchLogRequest, _: Context) -> pb.SearchLogResponse:
        attempt, team = await self._backend.query(_find_attempt, request), self._backend.team
        _check_search(request)
        finder, response = LineFinder(request.text, request.level), pb.SearchLogResponse()
        offset, size = request.offset, await self._logs.size(team, attempt.attempt_id)
        while offset < size:
            if (
                len(response.matches) == _MOST_MATCHES
                or offset >= request.offset + _SEARCHED_AT_ONCE
            ):
                response.next_offset = offset
                break
            if not (piece := await self._logs.read(team, attempt.attempt_id, offset)):
                break
            offset += await asyncio.to_thread(_search, finder, piece, offset, response)
        return response


def _search(finder: LineFinder, piece: bytes, offset: int, response: pb.SearchLogResponse) -> int:
    """Add the piece's matches, and return how much of it is dealt with."""
    done = len(piece)
    if len(piece) == MIB:
        if whole_lines := piece.rfind(b"\n") + 1:
            piece, done = piece[:whole_lines], whole_lines
        else:
            done -= _OVERLAP
    for start, at, end in finder.find(piece):
        response.matches.add(offset=offset + at, excerpt=excerpt(piece, start, at, end))
        if len(response.matches) == _MOST_MATCHES:
            return end
        done = max(done, end)
    return done


def _find_attempt(connection: Connection, team: str, request: _Request) -> Any:
    run = reads.find_run(connection, team, request.dag_id, request.run_id)
    return reads.find_attempt(connection, run.run_key, request.attempt_id)


def _check_not_negative(**numbers: int) -> None:
    for field, number in numbers.items():
        if number < 0:
            raise Refusal("INVALID_ARGUMENT", f"The {field} must not be negative.", field=field)


def _check_search(request: pb.SearchLogRequest) -> None:
    _check_not_negative(offset=request.offset)
    if request.level not in pb.LogLevel.values():
        raise Refusal("INVALID_ARGUMENT", "There is no such level.", field="level")
    for is_wrong, message in (
        (not (request.text or request.level), "Give a text or a level to look for."),
        (len(request.text) > _LONGEST_TEXT, f"Look for {_LONGEST_TEXT} characters at most."),
        ("\n" in request.text, "The text to look for must be on one line."),
    ):
        if is_wrong:
            raise Refusal("INVALID_ARGUMENT", message, field="text")
