"""A DAG's row and spec as the public message."""

from collections.abc import Iterator, Mapping
from datetime import timedelta, timezone
from typing import Any

from google.protobuf.message import Message

from tradewind.internal.v1.dag_spec_pb2 import DagSpec, TaskSpec
from tradewind.internal.v1.schedule_pb2 import AssetCondition, TimetableSpec
from tradewind.v1 import resources_pb2 as pb
from tradewind.wire import timestamp


def dag_message(row: Any, spec: DagSpec, *, brief: bool = False) -> pb.Dag:
    schedule = spec.schedule
    notes = [*spec.warnings, schedule.held_because, row.schedule_error]
    dag = pb.Dag(
        dag_id=row.dag_id,
        team=row.team,
        bundle=row.bundle,
        file=row.file,
        paused=row.paused,
        stale=row.stale,
        active=row.active,
        version=row.version,
        airflow_version=spec.airflow_version,
        display_name=spec.display_name,
        description=spec.description,
        owners=spec.owners,
        tags=spec.tags,
        schedule=schedule.summary,
        schedule_description=schedule.description,
        timezone=_zone(schedule.timetable),
        start_date=_if_set(schedule, "start_date"),
        end_date=_if_set(schedule, "end_date"),
        catchup=schedule.catchup,
        asset_expression=_expression(schedule.assets) if schedule.HasField("assets") else None,
        next_run_after=timestamp(row.next_run_after),
        next_logical_date=timestamp(row.next_logical_date),
        last_success_at=timestamp(row.last_success_at),
        last_failure_at=timestamp(row.last_failure_at),
        warnings=dict.fromkeys(filter(None, notes)),
        max_active_runs=spec.max_active_runs,
        max_active_tasks=spec.max_active_tasks,
        max_consecutive_failed_runs=spec.max_consecutive_failed_dag_runs,
        run_timeout=_if_set(spec, "dagrun_timeout"),
        paused_upon_creation=spec.paused_upon_creation,
        parent_dag_id=spec.parent_dag_id,
        default_view=spec.default_view,
        orientation=spec.orientation,
    )
    if not brief:
        _add_details(dag, spec)
    return dag


def _add_details(dag: pb.Dag, spec: DagSpec) -> None:
    parents = {group.group_id: group.parent_group_id for group in spec.groups}
    dag.doc_md = spec.doc_md
    dag.tasks.extend(_task_message(task, parents) for task in spec.tasks)
    for param in spec.params:
        dag.params.add(
            name=param.name,
            schema_json=param.schema_json,
            default_json=_if_set(param, "default_json"),
            description=param.description,
        )
    for group in spec.groups:
        dag.groups.add(
            group_id=group.group_id,
            parent_group_id=group.parent_group_id,
            display_name=group.display_name,
            tooltip=group.tooltip,
        )
    for edge in spec.edge_labels:
        dag.labelled_edges.add(
            upstream_id=edge.upstream_id, downstream_id=edge.downstream_id, label=edge.label
        )


def _task_message(task: TaskSpec, parents: Mapping[str, str]) -> pb.Task:
    return pb.Task(
        task_id=task.task_id,
        display_name=task.display_name,
        operator=task.operator,
        owner=task.owner,
        doc_md=task.doc_md,
        downstream_task_ids=task.downstream_task_ids,
        group_ids=_lineage(task.group_id, parents),
        trigger_rule=task.trigger_rule,
        retries=task.retries,
        retry_delay=_if_set(task, "retry_delay"),
        retry_backoff=task.retry_backoff,
        execution_timeout=_if_set(task, "execution_timeout"),
        pool=task.pool,
        pool_slots=task.pool_slots,
        queue=task.queue,
        priority=task.priority,
        depends_on_past=task.depends_on_past,
        wait_for_downstream=task.wait_for_downstream,
        start_date=_if_set(task, "start_date"),
        end_date=_if_set(task, "end_date"),
        is_mapped=task.HasField("map_length"),
        is_setup=task.is_setup,
        is_teardown=task.is_teardown,
        subdag_id=task.subdag_id,
        field_renderers={each.path: each.language for each in task.field_renderers},
    )


def _if_set(message: Message, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _lineage(group_id: str, parents: Mapping[str, str]) -> Iterator[str]:
    for _ in parents:
        if not group_id:
            return
        yield group_id
        group_id = parents.get(group_id, "")


def _zone(timetable: TimetableSpec) -> str:
    cron = next(iter(timetable.instants.cadences), timetable.intervals.cadence).cron
    if cron.HasField("utc_offset_seconds") and abs(cron.utc_offset_seconds) < 86400:
        offset = timezone(timedelta(seconds=cron.utc_offset_seconds))
        return str(offset).removeprefix("UTC") or "UTC"
    return cron.zone_name


def _expression(condition: AssetCondition) -> pb.AssetExpression:
    return pb.AssetExpression(
        all=map(_expression, condition.all.conditions),
        any=map(_expression, condition.any.conditions),
        name=condition.asset.name,
        uri=condition.asset.uri,
        is_alias=condition.asset.is_alias,
    )
