"""One run of a DAG, or of one task, with no server and no database."""

from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from tradewind.internal.v1.attempt_pb2 import Assignment
from tradewind.internal.v1.dag_spec_pb2 import DagSpec, TaskSpec
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind.states import TriggerRule
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.run_service_pb2 import TriggerRunRequest
from tradewind.wire import timestamp
from tradewind_services import messages
from tradewind_services.offline.driver import Driver, WriteLog
from tradewind_services.offline.loading import LoadedBundle, load_bundle
from tradewind_services.offline.memory import MemoryStore
from tradewind_services.refusal import Refusal
from tradewind_services.sandbox.sandbox import Sandbox


@dataclass(frozen=True, slots=True)
class OfflineRun:
    run: pb.Run
    task_instances: list[pb.TaskInstance]
    attempts: list[pb.Attempt]


async def run_dag(
    sandbox: Sandbox,
    path: Path,
    dag_id: str,
    *,
    logical_date: datetime | None,
    conf_json: str,
    airflow_version: int | None,
    write_log: WriteLog,
    root: Path | None = None,
    only_task: str | None = None,
    map_index: int = -1,
    render_only: bool = False,
) -> OfflineRun:
    """`only_task` runs one try of that task, whatever its dependencies."""
    store = MemoryStore()
    date = timestamp(logical_date or datetime.now(UTC))
    request = TriggerRunRequest(dag_id=dag_id, logical_date=date, conf_json=conf_json)

    def adjust(assignment: Assignment) -> None:
        if assignment.run.dag_id == dag_id and assignment.task_id == only_task:
            assignment.map_index, assignment.render_only = map_index, render_only

    try:
        ask = partial(_answer_while_parsing, store)
        bundle = await load_bundle(sandbox, path, airflow_version, ask=ask, root=root)
        specs = {name: dag.spec for name, dag in bundle.dags.items()}
        _require(bundle, dag_id, path)
        for error in bundle.errors:
            if not error.file:
                write_log("bundle", f"{error.message}\n".encode())
        if only_task is not None:
            specs[dag_id] = _with_one_task(specs[dag_id], only_task, map_index)
        driver = Driver(sandbox, bundle, store, write_log, adjust, test_mode=bool(only_task))
        driver.offer(list(specs.values()))
        created = await driver.run_to_end(request)
    except* Refusal as refusals:
        raise refusals.exceptions[0] from None
    except* FileNotFoundError as errors:
        raise Refusal("NOT_FOUND", str(errors.exceptions[0])) from None
    return _report(store, created)


async def _answer_while_parsing(store: MemoryStore, query: Query) -> Answer:
    return store.answer("", query)


def _require(bundle: LoadedBundle, dag_id: str, path: Path) -> None:
    if dag_id in bundle.dags:
        return
    lines = [f"{path} has no DAG {dag_id!r} that loads."]
    if similar := get_close_matches(dag_id, bundle.dags):
        lines.append(f"Did you mean {' or '.join(similar)}?")
    for error in bundle.errors:
        place = f"{error.file}:{error.line}" if error.line else error.file or path
        lines.append(f"{place}: {error.message}")
    raise Refusal("NOT_FOUND", "\n".join(lines))


def _with_one_task(spec: DagSpec, task_id: str, map_index: int) -> DagSpec:
    task = next((each for each in spec.tasks if each.task_id == task_id), None)
    if task is None:
        raise Refusal("NOT_FOUND", f"DAG {spec.dag_id} has no task {task_id!r}.")
    if task.HasField("map_length") != (map_index >= 0):
        how = "is mapped: give a map index" if map_index < 0 else "is not mapped"
        raise Refusal("INVALID_ARGUMENT", f"Task {task_id} {how}.")
    alone = TaskSpec(
        task_id=task_id,
        trigger_rule=TriggerRule.ALWAYS,
        pool=task.pool,
        loop_id=task.loop_id,
        execution_timeout=task.execution_timeout if task.HasField("execution_timeout") else None,
    )
    reduced = DagSpec(
        dag_id=spec.dag_id,
        airflow_version=spec.airflow_version,
        schedule=spec.schedule,
        params=spec.params,
        tasks=[alone],
        max_active_runs=1,
        max_active_tasks=1,
    )
    reduced.schedule.ClearField("start_date")
    reduced.schedule.ClearField("end_date")
    return reduced


def _report(store: MemoryStore, created: pb.Run) -> OfflineRun:
    run = store.run_named(created.dag_id, created.run_id)
    instances = []
    for record in store.instances_of(run.run_key):
        instance = messages.instance_message(record, run)
        of_task = store.xcoms.get((run.run_key, record.task_id), {})
        returned = of_task.get((record.iteration, record.map_index, "return_value"))
        if returned and returned.is_plain:
            instance.return_value_json = returned.value.decode(errors="replace")
        instances.append(instance)
    attempts = [each for each in store.attempts.values() if each.run_key == run.run_key]
    return OfflineRun(
        messages.run_message(run), instances, [*map(messages.attempt_message, attempts)]
    )
