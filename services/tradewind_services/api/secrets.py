"""`VariableService` and `ConnectionService`."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy
from google.protobuf.field_mask_pb2 import FieldMask

from tradewind.connections import FIELDS
from tradewind.limits import MAX_ID_LENGTH
from tradewind.secret_files import format_variables, parse_variables
from tradewind.v1 import connection_service_pb2 as connection_pb
from tradewind.v1 import variable_service_pb2 as variable_pb
from tradewind.v1.resources_pb2 import Connection, Variable
from tradewind_services.api.backend import Backend
from tradewind_services.api.once import once
from tradewind_services.api.updating import apply_update
from tradewind_services.common.guard import Context, note
from tradewind_services.common.permissions import Permission
from tradewind_services.refusal import Refusal
from tradewind_services.store.masks import Secret, masked
from tradewind_services.store.paging import Page, chosen_order
from tradewind_services.store.vault import name_of

_WRITABLE_OF_VARIABLE = ("value", "description", "shared")
_WRITABLE_OF_CONNECTION = (*FIELDS, "shared")
_MOST_KEYS_AUDITED = 1000


class _SecretServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._vault = backend, backend.vault

    def _may_share(self) -> bool:
        return self._backend.may(Permission.SECRETS_SHARE)

    async def _list(
        self, of: type[Secret], request: Any, name_field: str, part_of_name: str
    ) -> tuple[list[Secret], Page]:
        _, descending = chosen_order(request.order_by, {name_field: []}, name_field)
        found, page = await self._backend.query(
            self._vault.page, of, request, part_of_name, descending=descending
        )
        return found if request.include_secrets else [masked(each) for each in found], page

    def _find(
        self,
        db: sqlalchemy.Connection,
        team: str,
        of: type[Secret],
        name: str,
        *,
        lock: bool = False,
    ) -> Secret:
        if (found := self._vault.get(db, team, of, name, lock=lock)) is None:
            raise _missing(of, name)
        return found

    def _put(
        self, db: sqlalchemy.Connection, team: str, items: Iterable[Secret], *, keep: bool = False
    ) -> list[str]:
        return self._vault.put(db, team, items, keep=keep, may_share=self._may_share())

    def _create(self, db: sqlalchemy.Connection, team: str, new: Secret) -> Secret:
        if self._put(db, team, [new], keep=True):
            message = f"There is already a {new.DESCRIPTOR.name.lower()} {name_of(new)!r}."
            raise Refusal("ALREADY_EXISTS", message)
        return masked(self._find(db, team, type(new), name_of(new)))

    def _update(
        self,
        db: sqlalchemy.Connection,
        team: str,
        given: Secret,
        mask: FieldMask,
        writable: Sequence[str],
    ) -> Secret:
        stored = self._find(db, team, type(given), name_of(given), lock=True)
        apply_update(stored, given, mask, writable)
        self._put(db, team, [stored])
        return masked(stored)

    def _delete(self, db: sqlalchemy.Connection, team: str, of: type[Secret], name: str) -> None:
        if not self._vault.delete(db, team, of, name, may_share=self._may_share()):
            raise _missing(of, name)


def _missing(of: type[Secret], name: str) -> Refusal:
    return Refusal("NOT_FOUND", f"There is no stored {of.DESCRIPTOR.name.lower()} {name!r}.")


class VariableServicer(_SecretServicer):
    async def ListVariables(
        self, request: variable_pb.ListVariablesRequest, _: Context
    ) -> variable_pb.ListVariablesResponse:
        found, page = await self._list(Variable, request, "key", request.key_contains)
        return variable_pb.ListVariablesResponse(variables=found, **page.fields)

    async def GetVariable(
        self, request: variable_pb.GetVariableRequest, _: Context
    ) -> variable_pb.GetVariableResponse:
        found = await self._backend.query(self._find, Variable, request.key)
        return variable_pb.GetVariableResponse(
            variable=found if request.include_secrets else masked(found)
        )

    @once
    async def CreateVariable(
        self, request: variable_pb.CreateVariableRequest, _: Context
    ) -> variable_pb.CreateVariableResponse:
        created = await self._backend.query(self._create, request.variable)
        return variable_pb.CreateVariableResponse(variable=created)

    @once
    async def UpdateVariable(
        self, request: variable_pb.UpdateVariableRequest, _: Context
    ) -> variable_pb.UpdateVariableResponse:
        updated = await self._backend.query(
            self._update, request.variable, request.update_mask, _WRITABLE_OF_VARIABLE
        )
        return variable_pb.UpdateVariableResponse(variable=updated)

    @once
    async def SetVariables(
        self, request: variable_pb.SetVariablesRequest, _: Context
    ) -> variable_pb.SetVariablesResponse:
        kept = await self._backend.query(self._put, request.variables, keep=request.keep_existing)
        return variable_pb.SetVariablesResponse(kept=kept)

    @once
    async def DeleteVariable(
        self, request: variable_pb.DeleteVariableRequest, _: Context
    ) -> variable_pb.DeleteVariableResponse:
        await self._backend.query(self._delete, Variable, request.key)
        return variable_pb.DeleteVariableResponse()

    @once
    async def ImportVariables(
        self, request: variable_pb.ImportVariablesRequest, _: Context
    ) -> variable_pb.ImportVariablesResponse:
        name = request.file_name[-MAX_ID_LENGTH:]
        try:
            new = await asyncio.to_thread(parse_variables, name, request.file_content)
        except ValueError as error:
            raise Refusal("INVALID_ARGUMENT", str(error), field="file_content") from None
        kept = await self._backend.query(self._put, new, keep=request.keep_existing)
        imported = sorted({each.key for each in new}.difference(kept))
        note(keys=imported[:_MOST_KEYS_AUDITED])
        return variable_pb.ImportVariablesResponse(imported=imported, kept=kept)

    async def ExportVariables(
        self, request: variable_pb.ExportVariablesRequest, _: Context
    ) -> variable_pb.ExportVariablesResponse:
        found = await self._backend.query(self._vault.every, Variable)
        text = await asyncio.to_thread(format_variables, found, "json")
        return variable_pb.ExportVariablesResponse(json=text)


class ConnectionServicer(_SecretServicer):
    async def ListConnections(
        self, request: connection_pb.ListConnectionsRequest, _: Context
    ) -> connection_pb.ListConnectionsResponse:
        found, page = await self._list(Connection, request, "conn_id", request.conn_id_contains)
        return connection_pb.ListConnectionsResponse(connections=found, **page.fields)

    async def GetConnection(
        self, request: connection_pb.GetConnectionRequest, _: Context
    ) -> connection_pb.GetConnectionResponse:
        found = await self._backend.query(self._find, Connection, request.conn_id)
        return connection_pb.GetConnectionResponse(
            connection=found if request.include_secrets else masked(found)
        )

    @once
    async def CreateConnection(
        self, request: connection_pb.CreateConnectionRequest, _: Context
    ) -> connection_pb.CreateConnectionResponse:
        created = await self._backend.query(self._create, request.connection)
        return connection_pb.CreateConnectionResponse(connection=created)

    @once
    async def UpdateConnection(
        self, request: connection_pb.UpdateConnectionRequest, _: Context
    ) -> connection_pb.UpdateConnectionResponse:
        updated = await self._backend.query(
            self._update, request.connection, request.update_mask, _WRITABLE_OF_CONNECTION
        )
        return connection_pb.UpdateConnectionResponse(connection=updated)

    @once
    async def SetConnections(
        self, request: connection_pb.SetConnectionsRequest, _: Context
    ) -> connection_pb.SetConnectionsResponse:
        kept = await self._backend.query(self._put, request.connections, keep=request.keep_existing)
        return connection_pb.SetConnectionsResponse(kept=kept)

    @once
    async def DeleteConnection(
        self, request: connection_pb.DeleteConnectionRequest, _: Context
    ) -> connection_pb.DeleteConnectionResponse:
        await self._backend.query(self._delete, Connection, request.conn_id)
        return connection_pb.DeleteConnectionResponse()
