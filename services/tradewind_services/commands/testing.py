"""`dags test`, `tasks test` and `tasks render`: running DAG code with no server or database."""

import json
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.options import Conf, DagId, MapIndex, Output, TaskId, date_option, parse_date
from tradewind.cli.output import (
    FAILURE,
    WRONG_USAGE,
    Format,
    fail,
    notice,
    print_data,
    printable,
    say,
)
from tradewind_services.commands.options import AirflowVersion, BundleRoot, DagPath, LocalDags
from tradewind_services.refusal import Refusal

if TYPE_CHECKING:
    from tradewind.v1.resources_pb2 import TaskInstance
    from tradewind_services.offline.run import OfflineRun

LogicalDate = Annotated[
    datetime | None,
    typer.Argument(metavar="DATE", parser=parse_date, help="The run's logical date."),
]


class LabelledLog:
    """Tasks' output on standard error, in whole lines that begin with their task."""

    _LONGEST_LINE = 64 * 1024

    def __init__(self) -> None:
        self._unfinished: dict[str, bytes] = {}

    def write(self, label: str, data: bytes) -> None:
        *lines, rest = (self._unfinished.pop(label, b"") + data).split(b"\n")
        if len(rest) > self._LONGEST_LINE:
            lines.append(rest)
        elif rest:
            self._unfinished[label] = rest
        prefix = f"[{printable(label)}] ".encode()
        sys.stderr.buffer.write(b"".join(prefix + line + b"\n" for line in lines))
        sys.stderr.buffer.flush()

    def finish(self) -> None:
        for label in list(self._unfinished):
            self.write(label, b"\n")


def _run(
    local: LocalDags, dag_id: str, date: datetime | None, conf: object, **options: Any
) -> "OfflineRun":
    import asyncio

    from tradewind_services.sandbox.sandbox import Sandbox

    log = LabelledLog()

    async def run() -> "OfflineRun":
        async with Sandbox(local.settings) as sandbox:
            # The engine is imported while the warm process starts.
            from tradewind_services.offline.run import run_dag

            return await run_dag(
                sandbox,
                local.path,
                dag_id,
                root=local.root,
                logical_date=date,
                conf_json=json.dumps(conf or {}),
                airflow_version=local.settings.airflow_version,
                write_log=log.write,
                **options,
            )

    try:
        return asyncio.run(run())
    except Refusal as refusal:
        fail(refusal)
    finally:
        log.finish()


def test_dag(
    dag_id: DagId,
    date: LogicalDate = None,
    path: DagPath = None,
    conf: Conf = None,
    date_by_flag: Annotated[
        datetime | None, date_option("--logical-date", "-l", help="The same as DATE.")
    ] = None,
    dags_folder: BundleRoot = None,
    airflow_version: AirflowVersion = None,
    output: Output = Format.TABLE,
) -> None:
    """Run a DAG once, with no server and no database."""
    from tradewind.cli.records import run_report, state_of
    from tradewind.cli.views import print_run

    if date and date_by_flag:
        fail("Give the logical date once.", WRONG_USAGE)
    done = _run(
        LocalDags.at(path, dags_folder, airflow_version), dag_id, date or date_by_flag, conf
    )
    if output.is_data:
        print_data(run_report(done.run, done.task_instances), output)
        if done.run.reason:
            notice(done.run.reason)
    else:
        print_run(done.run, done.task_instances, output)
    if state_of(done.run) != "success":
        raise typer.Exit(FAILURE)


def _instances_of(done: "OfflineRun", task_id: str) -> "list[TaskInstance]":
    return [each for each in done.task_instances if each.task_id == task_id]


def test_task(
    dag_id: DagId,
    task_id: TaskId,
    date: LogicalDate = None,
    path: DagPath = None,
    conf: Conf = None,
    map_index: MapIndex = -1,
    dags_folder: BundleRoot = None,
    airflow_version: AirflowVersion = None,
    output: Output = Format.TABLE,
) -> None:
    """Run one task, whatever its dependencies, with no server and no database."""
    from tradewind.cli.records import state_of
    from tradewind.cli.views import print_tasks

    local = LocalDags.at(path, dags_folder, airflow_version)
    done = _run(local, dag_id, date, conf, only_task=task_id, map_index=map_index)
    instances = _instances_of(done, task_id)
    print_tasks(instances, output)
    if any(state_of(each) not in ("success", "skipped") for each in instances):
        raise typer.Exit(FAILURE)


def render(
    dag_id: DagId,
    task_id: TaskId,
    date: LogicalDate = None,
    path: DagPath = None,
    conf: Conf = None,
    map_index: MapIndex = -1,
    dags_folder: BundleRoot = None,
    airflow_version: AirflowVersion = None,
    output: Output = Format.TABLE,
) -> None:
    """Show a task's templated fields as a run would see them, without running it."""
    local = LocalDags.at(path, dags_folder, airflow_version)
    done = _run(local, dag_id, date, conf, only_task=task_id, map_index=map_index, render_only=True)
    attempt = next((each for each in done.attempts if each.task_id == task_id), None)
    if attempt and attempt.outcome != "success":
        fail(f"{task_id} does not render: {attempt.reason}")
    rendered = json.loads(attempt.rendered_fields_json or "{}") if attempt else {}
    if output.is_data:
        print_data(rendered, output)
        return
    sections = [
        f"# {name}\n{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in rendered.items()
    ]
    say("\n\n".join(sections) or f"{task_id} has no templated fields.")
