"""Rows as protobuf messages. A row is an engine record or a database row of the same columns."""

import json
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from tradewind.internal.v1.attempt_pb2 import AssetEvent, Callback, XCom
from tradewind.internal.v1.schedule_pb2 import AssetRef, RunDates
from tradewind.internal.v1.scheduler_service_pb2 import Reach as ReachMessage
from tradewind.v1 import resources_pb2 as pb
from tradewind.wire import RUN_STATE_TO_PB, TASK_STATE_TO_PB, set_timestamp, timestamp
from tradewind_services.common.permissions import Reach

Row = Any

_RUN_TIMES = (
    "logical_date",
    "data_interval_start",
    "data_interval_end",
    "run_after",
    "queued_at",
    "started_at",
    "ended_at",
)


def dates_message(row: Row) -> RunDates:
    return RunDates(
        logical_date=timestamp(row.logical_date),
        data_interval_start=timestamp(row.data_interval_start),
        data_interval_end=timestamp(row.data_interval_end),
        run_after=timestamp(row.run_after),
    )


def run_message(row: Row, *, with_conf: bool = True, note: str | None = None) -> pb.Run:
    run = pb.Run(
        dag_id=row.dag_id,
        run_id=row.run_id,
        state=RUN_STATE_TO_PB[row.state],
        run_type=row.run_type,
        conf_json=row.conf_json if with_conf else "",
        team=row.team,
        note=note or "",
        dag_version=row.dag_version,
        backfill_id=row.backfill_id,
        reason=row.reason,
        commit=row.commit,
    )
    _copy_times(row, run, _RUN_TIMES)
    return run


def _copy_times(row: Row, message: Message, names: Iterable[str]) -> None:
    for name in names:
        if moment := getattr(row, name):
            set_timestamp(getattr(message, name), moment)


def instance_message(row: Row, run: Row) -> pb.TaskInstance:
    instance = pb.TaskInstance(
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=row.task_id,
        iteration=row.iteration,
        map_index=row.map_index,
        state=TASK_STATE_TO_PB[row.state],
        try_number=row.try_number,
        max_tries=row.max_tries,
        reason=row.reason,
    )
    _copy_times(run, instance, ("logical_date", "run_after"))
    _copy_times(row, instance, ("due_at", "started_at", "ended_at"))
    return instance


def attempt_message(row: Row, *, with_fields: bool = True) -> pb.Attempt:
    attempt = pb.Attempt(
        attempt_id=row.attempt_id,
        task_id=row.task_id,
        iteration=row.iteration,
        map_index=row.map_index,
        try_number=row.try_number,
        callback=Callback.FromString(row.callback or b"").kind,
        executor=row.executor_id,
        outcome=row.outcome,
        reason=row.reason,
        rendered_fields_json=row.rendered_fields_json if with_fields else "",
        links=_web_links(row.links_json) if row.links_json else None,
        pool=row.pool,
        pool_slots=row.pool_slots,
    )
    _copy_times(row, attempt, ("queued_at", "started_at", "ended_at"))
    return attempt


def asset_message(row: Row) -> AssetRef:
    return AssetRef(name=row.name, uri=row.uri, group=row.asset_group, extra_json=row.asset_extra)


def asset_event_message(row: Row) -> AssetEvent:
    return AssetEvent(
        asset=asset_message(row),
        aliases=json.loads(row.aliases_json),
        extra_json=row.extra_json,
        timestamp=timestamp(row.timestamp),
        source_dag_id=row.source_dag_id,
        source_run_id=row.source_run_id,
        source_task_id=row.source_task_id,
        source_map_index=row.source_map_index,
    )


def xcom_message(row: Row, run_id: str) -> XCom:
    return XCom(
        key=row.key,
        value=row.value,
        is_plain=row.is_plain,
        run_id=run_id,
        task_id=row.task_id,
        iteration=row.iteration,
        map_index=row.map_index,
    )


def _web_links(text: str) -> dict[str, str]:
    """A task wrote these, and a page will show them, so `javascript:` must not get through."""
    try:
        links = json.loads(text)
        return {
            name: url
            for name, url in links.items()
            # JSON can hold a lone surrogate, and a message cannot.
            if url.startswith(("http://", "https://")) and (name + url).isprintable()
        }
    except (ValueError, AttributeError, RecursionError):
        return {}


def reach_message(reach: Reach) -> ReachMessage:
    return ReachMessage(
        everything=reach.everything,
        teams=reach.teams,
        dag_ids=reach.dags,
        only_team=reach.only_team,
    )


def read_reach(message: ReachMessage) -> Reach:
    teams, dags = frozenset(message.teams), frozenset(message.dag_ids)
    return Reach(message.everything, teams, dags, message.only_team)
