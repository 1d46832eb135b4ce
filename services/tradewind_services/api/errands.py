"""`QueryService`. The API goes to no address that a user names: an executor does."""

import asyncio
import uuid

from sqlalchemy import Connection

from tradewind import limits
from tradewind.internal.v1.errand_pb2 import Errand, ErrandResult, Statement
from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.query_results import to_csv
from tradewind.reasons import Reason
from tradewind.v1 import query_service_pb2 as pb
from tradewind.v1 import resources_pb2
from tradewind_services.api.backend import Backend
from tradewind_services.api.once import spend_request_id
from tradewind_services.api.statement_masking import mask_statement
from tradewind_services.common.guard import Context, current_call, note
from tradewind_services.common.permissions import Permission
from tradewind_services.common.rules import Denial
from tradewind_services.refusal import Code, Refusal
from tradewind_services.store.masks import changes_nothing, has_mask, unmask

_CODES: dict[str, Code] = {
    "NOT_FOUND": "NOT_FOUND",
    Reason.PROVIDER_MISSING: "FAILED_PRECONDITION",
    Reason.NOT_SUPPORTED: "FAILED_PRECONDITION",
    Reason.CANNOT_PREVENT_WRITES: "FAILED_PRECONDITION",
    Reason.STATEMENT_FAILED: "FAILED_PRECONDITION",
    Reason.TIMED_OUT: "ABORTED",
    Reason.INTERRUPTED: "ABORTED",
}
# The executor keeps the time. This much later, it is taken to be stuck.
_GRACE_SECONDS = 15

_Request = pb.TestConnectionRequest | pb.TestUnsavedConnectionRequest | pb.RunQueryRequest


class QueryServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def TestConnection(
        self, request: pb.TestConnectionRequest, _: Context
    ) -> pb.TestConnectionResponse:
        return (await self._run(self._errand(request, request.conn_id), request.request_id)).tested

    async def TestUnsavedConnection(
        self, request: pb.TestUnsavedConnectionRequest, _: Context
    ) -> pb.TestUnsavedConnectionResponse:
        given = request.connection
        if not given.conn_type:
            raise _invalid("conn_type", "is missing")
        # Under its own id, a secrets backend or the environment could answer in its place.
        errand = self._errand(request, f"unsaved_{uuid.uuid4().hex}")
        errand.unsaved.CopyFrom(given)
        if has_mask(given):
            await self._fill_in_secrets(errand.unsaved)
        errand.unsaved.conn_id = errand.conn_id
        tested = (await self._run(errand, request.request_id)).tested
        message = tested.message.replace(errand.conn_id, given.conn_id or "unsaved")
        return pb.TestUnsavedConnectionResponse(ok=tested.ok, message=message)

    async def _fill_in_secrets(self, given: resources_pb2.Connection) -> None:
        backend = self._backend
        stored = await backend.query(backend.vault.get, resources_pb2.Connection, given.conn_id)
        is_changed = stored is not None and not changes_nothing(given, stored)
        if is_changed and not backend.may(Permission.SECRETS_REVEAL):
            message = (
                "A stored secret is not sent with changed settings, unless you hold "
                f"{Permission.SECRETS_REVEAL}. Enter the password and the extra's values again."
            )
            raise Denial("PERMISSION_DENIED", message)
        unmask(given, stored, given.conn_id)
        # Sending a secret to another place is as good as reading it.
        note(stored_secrets_with_changes=is_changed)

    async def RunQuery(self, request: pb.RunQueryRequest, _: Context) -> pb.RunQueryResponse:
        errand = self._errand(request, request.conn_id)
        errand.statement.CopyFrom(_statement(request))
        # Durable first, so that no statement ever runs without its text in the log.
        event = current_call.get().event
        assert event
        event.details["sql"] = await self._backend.query(self._masked, request)
        await self._backend.audit.record(event)
        queried = (await self._run(errand, request.request_id)).queried
        queried.csv = await asyncio.to_thread(to_csv, queried) if request.include_csv else ""
        return queried

    def _masked(self, db: Connection, team: str, request: pb.RunQueryRequest) -> str:
        stored = self._backend.vault.get(db, team, resources_pb2.Connection, request.conn_id)
        return mask_statement(request.sql, stored or resources_pb2.Connection())

    def _errand(self, request: _Request, conn_id: str) -> Errand:
        names = {"conn_id": conn_id, "bundle": request.bundle, "queue": request.queue}
        for field, name in names.items():
            if len(name) > limits.MAX_ID_LENGTH or not name.isprintable():
                raise _invalid(
                    field, f"must be at most {limits.MAX_ID_LENGTH} printable characters"
                )
        if not conn_id:
            raise _invalid("conn_id", "is missing")
        seconds = request.timeout.ToNanoseconds() / 1e9 or limits.DEFAULT_ERRAND_SECONDS
        if not 0 < seconds <= limits.MAX_ERRAND_SECONDS:
            raise _invalid("timeout", f"must be between 0 and {limits.MAX_ERRAND_SECONDS} seconds")
        return Errand(
            team=self._backend.team,
            bundle=request.bundle,
            queue=request.queue,
            conn_id=conn_id,
            timeout_seconds=seconds,
        )

    async def _run(self, errand: Errand, request_id: str) -> ErrandResult:
        leader = self._backend.leader
        # Up to here a retry is safe, so this is the place to wait out a change of leader.
        await leader.execute(ExecuteRequest())
        if not await spend_request_id(self._backend.database, "errand", request_id):
            message = "This request has been sent before, and its answer is not kept."
            raise Refusal("ALREADY_EXISTS", message + _doubt(errand), field="request_id")
        result = await leader.run_errand(errand, errand.timeout_seconds + _GRACE_SECONDS)
        if not result.HasField("failure"):
            return result
        failure = result.failure
        reason = failure.reason if failure.reason in _CODES else Reason.INTERRUPTED
        doubt = _doubt(errand) if _CODES[reason] == "ABORTED" else ""
        raise Refusal(_CODES[reason], failure.message + doubt, reason=reason)


def _statement(request: pb.RunQueryRequest) -> Statement:
    if len(request.sql.encode()) > limits.MAX_SQL_BYTES:
        message = f"The statement is over {limits.MAX_SQL_BYTES // limits.KIB} KiB."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE, field="sql")
    if not request.sql.strip():
        raise _invalid("sql", "is empty")
    if "\0" in request.sql:
        raise _invalid("sql", "holds a NUL character")
    if not 0 <= request.max_rows <= limits.MAX_QUERY_ROWS:
        raise _invalid("max_rows", f"must be between 0 and {limits.MAX_QUERY_ROWS:,}")
    return Statement(
        sql=request.sql,
        allow_writes=request.allow_writes,
        max_rows=request.max_rows or limits.DEFAULT_QUERY_ROWS,
    )


def _doubt(errand: Errand) -> str:
    doubt = " The statement may have taken effect: check before you run it again."
    return doubt if errand.statement.allow_writes else ""


def _invalid(field: str, what: str) -> Refusal:
    return Refusal("INVALID_ARGUMENT", f"The {field} {what}.", field=field)
