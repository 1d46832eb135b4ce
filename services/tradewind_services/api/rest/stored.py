"""Variables, connections and pools."""

import json
from collections.abc import Mapping
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask
from pydantic import TypeAdapter
from starlette.responses import Response

from tradewind.sensitive import is_sensitive_name
from tradewind.v1 import connection_service_pb2 as connections
from tradewind.v1 import pool_service_pb2 as pools
from tradewind.v1 import variable_service_pb2 as variables
from tradewind.v1.resources_pb2 import Connection, Pool, Variable
from tradewind_services.api.rest import shapes
from tradewind_services.api.rest.answers import Json, from_json, invalid, json_response
from tradewind_services.api.rest.exchange import Exchange, Listing
from tradewind_services.api.rest.inputs import ANYTHING, INTEGER, NAME, PORT, TEXT
from tradewind_services.api.rest.versions import Version
from tradewind_services.common.permissions import Permission
from tradewind_services.refusal import Refusal
from tradewind_services.store.masks import MASK

Fields = Mapping[str, TypeAdapter[Any]]

_OF_VARIABLE: Fields = {"value": ANYTHING, "description": TEXT}
_OF_POOL: Fields = {"slots": INTEGER, "description": TEXT}
_OF_CONNECTION: Fields = {
    **dict.fromkeys(("conn_type", "description", "host", "login", "schema"), TEXT),
    "port": PORT,
    "password": TEXT,
    "extra": TEXT,
}
_NEVER_CLEARED = ("value", "conn_type", "slots")


async def list_variables(x: Exchange) -> Json:
    request = variables.ListVariablesRequest(
        team=x.team(),
        order_by=x.query.order({"key": "key"}),
        key_contains=x.query.pattern("variable_key_pattern"),
    )
    found = await _revealed_page(x, request)
    return x.collection("variables", (_variable(x.version, each) for each in found.items), found)


async def get_variable(x: Exchange) -> Json:
    request = variables.GetVariableRequest(key=x.path["name"], team=x.team())
    return _variable(x.version, await _revealed(x, request, "variable"))


async def create_variable(x: Exchange) -> Response:
    key, team = x.body.required("key", NAME), x.team()
    if "value" not in (fields := _variable_fields(x)):
        raise x.body.malformed("value", "It is required.")
    variable = Variable(key=key, **fields)
    try:
        created = await x.call(variables.CreateVariableRequest(variable=variable, team=team))
    except Refusal as refusal:
        if refusal.code != "ALREADY_EXISTS" or not x.version.post_replaces_variable:
            raise
        # Not SetVariables, which would also end its sharing.
        mask = FieldMask(paths=list(_OF_VARIABLE))
        update = variables.UpdateVariableRequest(variable=variable, team=team, update_mask=mask)
        created = await x.call(update)
    created.variable.value = variable.value
    return json_response(_variable(x.version, created.variable), x.version.created_status)


async def patch_variable(x: Exchange) -> Json:
    key, fields = _name_to_patch(x, "key", _OF_VARIABLE), _variable_fields(x)
    request = variables.UpdateVariableRequest(
        variable=Variable(key=key, **fields),
        team=x.team(),
        update_mask=FieldMask(paths=list(fields)),
    )
    updated = (await x.call(request)).variable
    updated.value = fields.get("value", updated.value)
    return _variable(x.version, updated)


async def delete_variable(x: Exchange) -> None:
    await x.call(variables.DeleteVariableRequest(key=x.path["name"], team=x.team()))


async def list_connections(x: Exchange) -> Json:
    request = connections.ListConnectionsRequest(
        team=x.team(),
        order_by=x.query.order({"connection_id": "conn_id", "conn_id": "conn_id"}),
        conn_id_contains=x.query.pattern("connection_id_pattern"),
    )
    has_extra = shapes.CONNECTION_ITEM.has(x.version, "extra")
    found = await (_revealed_page(x, request) if has_extra else x.page(request))
    shown = (_connection(x.version, each, shapes.CONNECTION_ITEM) for each in found.items)
    return x.collection("connections", shown, found)


async def get_connection(x: Exchange) -> Json:
    request = connections.GetConnectionRequest(conn_id=x.path["name"], team=x.team())
    return _connection(x.version, await _revealed(x, request, "connection"))


async def create_connection(x: Exchange) -> Response:
    new = Connection(conn_id=x.body.required("connection_id", NAME), **_given(x, _OF_CONNECTION))
    if not new.conn_type:
        raise x.body.malformed("conn_type", "It is required.")
    created = await x.call(connections.CreateConnectionRequest(connection=new, team=x.team()))
    return json_response(_connection(x.version, created.connection), x.version.created_status)


async def patch_connection(x: Exchange) -> Json:
    conn_id, fields = _name_to_patch(x, "connection_id", _OF_CONNECTION), _given(x, _OF_CONNECTION)
    request = connections.UpdateConnectionRequest(
        connection=Connection(conn_id=conn_id, **fields),
        team=x.team(),
        update_mask=FieldMask(paths=list(fields)),
    )
    return _connection(x.version, (await x.call(request)).connection)


async def delete_connection(x: Exchange) -> None:
    await x.call(connections.DeleteConnectionRequest(conn_id=x.path["name"], team=x.team()))


async def list_pools(x: Exchange) -> Json:
    request = pools.ListPoolsRequest(
        team=x.team(),
        order_by=x.query.order({"name": "name", "pool": "name"}),
        name_contains=x.query.pattern("pool_name_pattern"),
    )
    found = await x.page(request)
    return x.collection("pools", (_pool(x.version, each) for each in found.items), found)


async def get_pool(x: Exchange) -> Json:
    request = pools.GetPoolRequest(name=x.path["name"], team=x.team())
    return _pool(x.version, (await x.call(request)).pool)


async def create_pool(x: Exchange) -> Response:
    new = Pool(
        name=x.body.required("name", NAME),
        slots=x.body.required("slots", INTEGER),
        description=x.body.text("description"),
    )
    created = await x.call(pools.CreatePoolRequest(pool=new, team=x.team()))
    return json_response(_pool(x.version, created.pool), x.version.created_status)


async def patch_pool(x: Exchange) -> Json:
    key = "pool" if "pool" in x.body else "name"
    name, fields = _name_to_patch(x, key, _OF_POOL, "include_deferred"), _given(x, _OF_POOL)
    request = pools.UpdatePoolRequest(
        pool=Pool(name=name, **fields), team=x.team(), update_mask=FieldMask(paths=list(fields))
    )
    return _pool(x.version, (await x.call(request)).pool)


async def delete_pool(x: Exchange) -> None:
    try:
        await x.call(pools.DeletePoolRequest(name=x.path["name"], team=x.team()))
    except Refusal as refusal:
        raise invalid(str(refusal)) if refusal.code == "FAILED_PRECONDITION" else refusal from None


def _given(x: Exchange, fields: Fields) -> Json:
    """Those that the body has. Null clears a field, unless it can never be without a value."""
    given = {name: x.body.optional(name, kind) for name, kind in fields.items() if name in x.body}
    return {k: v for k, v in given.items() if v is not None or k not in _NEVER_CLEARED}


def _variable_fields(x: Exchange) -> Json:
    fields = _given(x, _OF_VARIABLE)
    if not isinstance(fields.get("value", ""), str):
        fields["value"] = json.dumps(fields["value"], ensure_ascii=False)
    return fields


def _name_to_patch(x: Exchange, key: str, fields: Fields, *more: str) -> str:
    x.apply_mask(*fields, *more, key=key)
    name: str = x.path["name"]
    if x.body.take(key, TEXT, name) != name:
        raise invalid(f"The {key} in the body must be that in the path: nothing is renamed.")
    return name


def _may_reveal(x: Exchange, secret: Variable | Connection) -> bool:
    return x.admitted.caller.may(Permission.SECRETS_REVEAL, secret.team)


async def _revealed(x: Exchange, request: Any, field: str) -> Any:
    """With its secrets, if the caller may see those of the team that turns out to own it."""
    found = getattr(await x.call(request), field)
    request.include_secrets = _may_reveal(x, found)
    return getattr(await x.call(request), field) if request.include_secrets else found


async def _revealed_page(x: Exchange, request: Any) -> Listing:
    window = x.window()
    found = await x.page(request, window)
    request.include_secrets = bool(found.items) and all(_may_reveal(x, i) for i in found.items)
    return await x.page(request, window) if request.include_secrets else found


def _is_sensitive(name: str, value: Any) -> bool:
    """Whether its name, or any name inside it, is one that Airflow would hide."""
    names, waiting = [name], [value]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            names += each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each
    return any(map(is_sensitive_name, names))


def _variable(version: Version, variable: Variable) -> Json:
    key, value = variable.key, variable.value
    is_hidden = version.hides_sensitive_variables and _is_sensitive(key, from_json(value))
    facts = {
        "key": key,
        "value": MASK if is_hidden else value,
        "description": variable.description or None,
        "is_encrypted": True,
        "team_name": variable.team,
    }
    return shapes.VARIABLE.show(version, facts)


def _connection(
    version: Version, connection: Connection, shape: shapes.Shape = shapes.CONNECTION
) -> Json:
    facts = {field.name: value for field, value in connection.ListFields()} | {
        "connection_id": connection.conn_id,
        "conn_type": connection.conn_type,
        "password": MASK if connection.password else None,
        "team_name": connection.team,
    }
    if isinstance(extra := from_json(connection.extra), dict):
        hidden = {key: MASK for key, value in extra.items() if _is_sensitive(key, value)}
        facts["extra"] = json.dumps(extra | hidden) if hidden else connection.extra
    elif connection.extra:
        facts["extra"] = MASK
    return shape.show(version, facts)


def _pool(version: Version, pool: Pool) -> Json:
    usage = pool.usage
    occupied = usage.running_slots + usage.queued_slots
    facts = {
        "name": pool.name,
        "slots": pool.slots,
        "description": pool.description or None,
        "include_deferred": False,
        "occupied_slots": occupied,
        "running_slots": usage.running_slots,
        "queued_slots": usage.queued_slots,
        "scheduled_slots": usage.scheduled_slots,
        "deferred_slots": usage.deferred_slots,
        "open_slots": -1 if pool.slots == -1 else pool.slots - occupied,
        "team_name": pool.team,
    }
    return shapes.POOL.show(version, facts)
