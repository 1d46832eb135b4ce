"""`request_id`: its scope, and the mutations that do not record it with their effect."""

import asyncio
import hashlib
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from google.protobuf.message import Message

from tradewind.reasons import Reason
from tradewind_services.common.access import current_caller
from tradewind_services.refusal import Refusal
from tradewind_services.store import requests
from tradewind_services.store.database import Database, DatabaseError
from tradewind_services.triggering import check_request_id

Servicer = TypeVar("Servicer")
Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)

_SECRET_FIELDS = frozenset(
    {"value", "password", "current_password", "extra", "token", "secret", "file_content"}
)
# The event loop holds its tasks only weakly.
_under_way: set[asyncio.Task[Any]] = set()


def request_key(request_id: str, *scope: object) -> str:
    """The same only for the same id from the same caller in the same scope. New if it is empty."""
    check_request_id(request_id)
    caller = current_caller.get()
    who = caller.kind.value, caller.subject or caller.name
    return _digest(repr((*who, *scope, request_id or uuid.uuid4())))[:32]


def once(
    method: Callable[[Servicer, Request, Any], Awaitable[Response]],
) -> Callable[[Servicer, Request, Any], Coroutine[Any, Any, Response]]:
    """A caller who repeats a request gets the first response, less its secrets, and no effect.

    The response is recorded just after the effect. If the server dies in between, the repeat is
    carried out again, so the method must leave the same state when it runs twice.
    """
    response_type: type[Response] = method.__annotations__["return"]

    @wraps(method)
    async def handle(servicer: Any, request: Any, context: Any) -> Response:
        if not request.request_id or getattr(request, "dry_run", False):
            return await method(servicer, request, context)
        database = servicer._backend.database
        key = request_key(request.request_id, method.__name__)
        fingerprint = _digest(repr(_without_secrets(request)))
        if earlier := await database.run(requests.claim, key, fingerprint):
            return response_type.FromString(_first_response(earlier, fingerprint))
        # A caller whose deadline passes will repeat it, and must then find it recorded.
        work = asyncio.create_task(_carry_out(database, key, method(servicer, request, context)))
        _under_way.add(work)
        work.add_done_callback(_under_way.discard)
        return await asyncio.shield(work)

    return handle


async def spend_request_id(database: Database, purpose: str, request_id: str) -> bool:
    """For what must never run twice, even if it then never runs. False if the id is spent."""
    return not request_id or await database.run(requests.spend, request_key(request_id, purpose))


async def _carry_out(database: Database, key: str, call: Awaitable[Response]) -> Response:
    renewing = asyncio.create_task(_keep_claim(database, key))
    try:
        response = await call
    except Exception:
        with suppress(DatabaseError):
            await database.run(requests.release, key)
        raise
    finally:
        renewing.cancel()
    with suppress(DatabaseError):
        await database.run(requests.record, key, _without_secrets(response))
    return response


async def _keep_claim(database: Database, key: str) -> None:
    while True:
        await asyncio.sleep(requests.ABANDONED_AFTER.total_seconds() / 4)
        with suppress(DatabaseError):
            await database.run(requests.renew, key)


def _first_response(earlier: Any, fingerprint: str) -> bytes:
    if earlier.fingerprint != fingerprint:
        message = "This request_id was used for a different request."
        raise Refusal(
            "INVALID_ARGUMENT", message, reason=Reason.REQUEST_ID_REUSED, field="request_id"
        )
    if earlier.response is None:
        message = "A call with this request_id is still under way."
        raise Refusal("UNAVAILABLE", message, reason=Reason.REQUEST_IN_PROGRESS, retry_after=0.2)
    return bytes(earlier.response)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _without_secrets(message: Message) -> bytes:
    """Even a digest of a password could be used to guess it."""
    copy = type(message)()
    copy.CopyFrom(message)
    pending = [copy]
    while pending:
        part = pending.pop()
        for field, value in part.ListFields():
            if field.name in _SECRET_FIELDS and not field.message_type:
                part.ClearField(field.name)
            elif field.message_type:
                inner = [value] if isinstance(value, Message) else value
                pending += [each for each in inner if isinstance(each, Message)]
    return copy.SerializeToString(deterministic=True)
