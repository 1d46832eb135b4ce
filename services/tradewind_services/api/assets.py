"""`AssetService`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.v1 import asset_service_pb2 as pb
from tradewind.wire import timestamp
from tradewind_services.api.backend import Backend
from tradewind_services.api.once import request_key
from tradewind_services.common.access import current_caller
from tradewind_services.common.guard import Context
from tradewind_services.common.permissions import Permission, Reach
from tradewind_services.messages import asset_message, run_message
from tradewind_services.store import assets
from tradewind_services.triggering import check_object


class AssetServicer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def ListAssets(self, request: pb.ListAssetsRequest, _: Context) -> pb.ListAssetsResponse:
        page = await self._backend.query_in_reach(assets.page_of_assets, request)
        return pb.ListAssetsResponse(assets=await self._described(page.rows), **page.fields)

    async def GetAsset(self, request: pb.GetAssetRequest, _: Context) -> pb.GetAssetResponse:
        row = await self._backend.query(assets.find_asset, request.name)
        return pb.GetAssetResponse(asset=(await self._described([row]))[0])

    async def ListAssetEvents(
        self, request: pb.ListAssetEventsRequest, _: Context
    ) -> pb.ListAssetEventsResponse:
        reach = current_caller.get().reach(Permission.RUNS_READ)
        page = await self._backend.query_in_reach(assets.page_of_events, request, reach)
        consumers = await self._backend.database.run(assets.consumers, reach, page.rows)
        events = [_event_message(row, consumers.get(row.event_id, ())) for row in page.rows]
        return pb.ListAssetEventsResponse(asset_events=events, **page.fields)

    async def CreateAssetEvent(
        self, request: pb.CreateAssetEventRequest, _: Context
    ) -> pb.CreateAssetEventResponse:
        backend, extra_json = self._backend, request.extra_json or "{}"
        key = request_key(request.request_id, backend.team, request.name)
        await check_object(extra_json, "extra")
        asset = await backend.query(assets.find_asset, request.name)
        # The leader knows the recent keys, and the database all.
        if (event := await backend.database.run(assets.find_event, key)) is None:
            command = ExecuteRequest.PublishAssetEvent(
                request_key=key, asset=asset_message(asset), extra_json=extra_json
            )
            await backend.command(ExecuteRequest(publish_asset_event=command))
            event = await backend.database.run(assets.find_event, key)
        return pb.CreateAssetEventResponse(asset_event=_event_message(event, ()))

    async def _described(self, rows: Sequence[Any]) -> list[pb.Asset]:
        reach = current_caller.get().reach(Permission.DAGS_READ)
        return await self._backend.database.run(_with_uses, reach, rows)


def _with_uses(connection: Connection, reach: Reach, rows: Sequence[Any]) -> list[pb.Asset]:
    found = [
        pb.Asset(
            name=row.name,
            team=row.team,
            number=row.number,
            uri=row.uri,
            group=row.asset_group,
            extra_json=row.asset_extra,
            created_at=timestamp(row.created_at),
            last_event_at=timestamp(row.last_event_at),
        )
        for row in rows
    ]
    # A reference has a name, or else a URI.
    named: defaultdict[tuple[str, str, str], list[pb.Asset]] = defaultdict(list)
    for asset in found:
        named[asset.team, asset.name, ""].append(asset)
        named[asset.team, "", asset.uri].append(asset)
    for dag, (_, use, name, uri, task_id) in assets.uses(
        connection, reach, {a.team for a in found}
    ):
        for asset in named.get((dag.team, name, "" if name else uri), ()):
            if use != "schedule":
                tasks = asset.producing_tasks if use == "outlet" else asset.consuming_tasks
                tasks.add(dag_id=dag.dag_id, task_id=task_id)
            elif asset.scheduled_dag_ids[-1:] != [dag.dag_id]:
                asset.scheduled_dag_ids.append(dag.dag_id)
    return found


def _event_message(row: Any, consumers: Sequence[Any]) -> pb.AssetEvent:
    event = pb.AssetEvent(
        number=row.number,
        team=row.team,
        asset_number=row.asset_number,
        name=row.name,
        uri=row.uri,
        group=row.asset_group,
        extra_json=row.extra_json,
        created_at=timestamp(row.timestamp),
        consuming_runs=[run_message(run, with_conf=False) for run in consumers],
    )
    if current_caller.get().may(Permission.RUNS_READ, row.team, row.source_dag_id):
        event.source_dag_id, event.source_run_id = row.source_dag_id, row.source_run_id
        event.source_task_id, event.source_map_index = row.source_task_id, row.source_map_index
    return event
