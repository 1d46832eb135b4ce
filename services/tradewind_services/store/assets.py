"""Assets and their events, as the public API reads them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, literal, or_, select

from tradewind.v1 import asset_service_pb2 as pb
from tradewind_services.common.permissions import Reach
from tradewind_services.engine.labels import ASSET_LABEL
from tradewind_services.refusal import Refusal
from tradewind_services.store.dependencies import Use, labelled
from tradewind_services.store.filters import between, containing, equal, if_given
from tradewind_services.store.paging import Page, chosen_order, read_page
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import (
    asset_events,
    asset_updates,
    assets,
    beginning,
    dags,
    runs,
)

_events = asset_events.c
_ASSET_NUMBER = select(assets.c.number).where(
    assets.c.team == _events.team, assets.c.name == _events.name
)
_EVENTS = select(asset_events, _ASSET_NUMBER.scalar_subquery().label("asset_number"))
_LAST_EVENT_AT = (
    select(_events.timestamp)
    .where(beginning(_events.name) == beginning(assets.c.name))
    .where(_events.name == assets.c.name, _events.team == assets.c.team)
    .order_by(_events.timestamp.desc())
    .limit(1)
)
_ASSETS = select(assets, _LAST_EVENT_AT.scalar_subquery().label("last_event_at"))
_EVENT_ORDERS = {"created_at": [_events.timestamp, _events.number]}


def find_asset(connection: Connection, team: str, name: str) -> Any:
    query = _ASSETS.where(assets.c.team == team, assets.c.name == name)
    if row := connection.execute(query).first():
        return row
    raise Refusal("NOT_FOUND", f"No DAG of the team {team} declares an asset {name!r}.")


def page_of_assets(connection: Connection, reach: Reach, request: pb.ListAssetsRequest) -> Page:
    query = _ASSETS.where(
        within(reach, assets.c.team),
        *containing(assets.c.name, request.name_contains),
        *containing(assets.c.uri, request.uri_contains),
        *equal(assets.c.uri, request.uri),
        *equal(assets.c.number, request.number),
    )
    if text := request.text:
        query = query.where(or_(*containing(assets.c.name, text), *containing(assets.c.uri, text)))
    return read_page(connection, query, list(assets.primary_key), request)


def uses(connection: Connection, reach: Reach, teams: set[str]) -> Iterator[Use]:
    """Each DAG of these teams with each of its labels about an asset."""
    return labelled(connection, reach, [ASSET_LABEL], dags.c.team.in_(teams))


def page_of_events(
    connection: Connection, reach: Reach, request: pb.ListAssetEventsRequest, runs_shown: Reach
) -> Page:
    """A filter by source or by consumer finds nothing of a DAG whose runs are not shown."""
    order, descending = chosen_order(request.order_by, _EVENT_ORDERS, "created_at desc")
    indexed = [within(reach, _events.team), *between(_events.timestamp, request.created_at)]
    if request.name:
        indexed += [
            beginning(_events.name) == beginning(request.name),
            _events.name == request.name,
        ]
    if request.consumer_dag_id:
        consumed = select(asset_updates.c.event_id).filter_by(
            dag_id=request.consumer_dag_id, run_id=request.consumer_run_id or None
        )
        is_shown = within(runs_shown, _events.team, literal(request.consumer_dag_id))
        indexed += [_events.event_id.in_(consumed), is_shown]
    elif request.consumer_run_id:
        message = "A consumer_run_id needs its consumer_dag_id."
        raise Refusal("INVALID_ARGUMENT", message, field="consumer_run_id")
    sieve = [
        *equal(_events.source_dag_id, request.source_dag_id),
        *equal(_events.source_run_id, request.source_run_id),
        *equal(_events.source_task_id, request.source_task_id),
        *if_given(_events.source_map_index, request, "source_map_index"),
    ]
    if sieve:
        sieve.append(within(runs_shown, _events.team, _events.source_dag_id))
    query = _EVENTS.where(*indexed)
    return read_page(connection, query, order, request, descending=descending, sieve=sieve)


def consumers(connection: Connection, reach: Reach, events: Sequence[Any]) -> dict[str, list[Any]]:
    """The runs that have consumed these, by event id."""
    brief = [column for column in runs.c if column is not runs.c.conf_json]
    query = select(asset_updates.c.event_id, *brief).where(
        asset_updates.c.event_id.in_([event.event_id for event in events]),
        runs.c.dag_id == asset_updates.c.dag_id,
        runs.c.run_id == asset_updates.c.run_id,
        within(reach, runs.c.team, runs.c.dag_id),
    )
    found = defaultdict(list)
    for row in connection.execute(query.distinct().order_by(runs.c.run_key)):
        found[row.event_id].append(row)
    return found


def find_event(connection: Connection, request_key: str) -> Any:
    return connection.execute(_EVENTS.where(_events.request_key == request_key)).first()
