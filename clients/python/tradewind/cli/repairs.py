"""The commands that clear, mark and delete. Each shows what it would change, and asks."""

import re
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.options import (
    MAX_INT32,
    DagId,
    DryRun,
    Output,
    RunId,
    TaskId,
    Yes,
    date_option,
)
from tradewind.cli.output import (
    WRONG_USAGE,
    Format,
    confirm,
    count,
    fail,
    notice,
    print_outcome,
)
from tradewind.cli.session import connected, find_run

if TYPE_CHECKING:
    from tradewind.client import Client
    from tradewind.v1.run_service_pb2 import Selection


class Mark(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"


def _checked_regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise typer.BadParameter(f"{text!r} is not a regular expression: {error}.") from None
    return text


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help)


NewState = Annotated[Mark, typer.Option(case_sensitive=False, show_default=False)]
Start = Annotated[datetime | None, date_option("--start-date", "-s", help="Runs from this date.")]
End = Annotated[datetime | None, date_option("--end-date", "-e", help="Runs up to this date.")]
OneRun = Annotated[str | None, typer.Option("--run-id", help="One run, by id or logical date.")]
Past = Annotated[bool, _flag("--past", help="The runs before that run too.")]
Future = Annotated[bool, _flag("--future", help="The runs after that run too.")]
Upstream = Annotated[bool, _flag("--upstream", "-u", help="The tasks that lead to it too.")]
Downstream = Annotated[bool, _flag("--downstream", "-d", help="The tasks that follow it too.")]
OnlyFailed = Annotated[bool, _flag("--only-failed", "-f", help="Only failed and upstream_failed.")]
OnlyRunning = Annotated[bool, _flag("--only-running", "-r", help="Only those that are running.")]
OnLatest = Annotated[
    bool, _flag("--run-on-latest-version", help="Move runs of a git bundle to its latest commit.")
]
MapIndexes = Annotated[
    list[int] | None,
    typer.Option("--map-index", min=-1, max=MAX_INT32, help="Only this index; may be repeated."),
]


def clear_tasks(
    dag_id: DagId,
    task_regex: Annotated[
        str | None,
        typer.Option(
            "--task-regex",
            "-t",
            parser=_checked_regex,
            metavar="REGEX",
            help="Only the tasks in whose ids this is found.",
        ),
    ] = None,
    start_date: Start = None,
    end_date: End = None,
    run: OneRun = None,
    past: Past = False,
    future: Future = False,
    map_indexes: MapIndexes = None,
    upstream: Upstream = False,
    downstream: Downstream = False,
    only_failed: OnlyFailed = False,
    only_running: OnlyRunning = False,
    on_latest: OnLatest = False,
    dag_regex: Annotated[bool, _flag("--dag-regex", "-R", help="DAG_ID is a pattern.")] = False,
    exclude_subdags: Annotated[
        bool, _flag("--exclude-subdags", "-x", help="Follow no sub-DAG or ExternalTaskMarker.")
    ] = False,
    exclude_parentdag: Annotated[
        bool, _flag("--exclude-parentdag", "-X", help="In a sub-DAG, leave its parent alone.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Have task instances run again. Their earlier attempts and logs stay."""
    from tradewind.cli.previews import repair
    from tradewind.v1.run_service_pb2 import Changes

    with connected() as client:
        dag_ids = _dags_matching(client, dag_id, task_regex) if dag_regex else [dag_id]
        selections = [
            client.select(
                each,
                task_regex=task_regex,
                start_date=start_date,
                end_date=end_date,
                run_id="" if run is None else find_run(client, each, run),
                past=past,
                future=future,
                map_indexes=map_indexes,
                upstream=upstream,
                downstream=downstream,
            )
            for each in dag_ids
        ]

        def clear(dry_run: bool) -> Changes:
            def clear_one(selection: "Selection") -> Changes:
                return client.clear(
                    selection,
                    only_failed=only_failed,
                    only_running=only_running,
                    run_on_latest_version=on_latest,
                    recursive=not exclude_subdags,
                    include_parent=not exclude_parentdag,
                    dry_run=dry_run,
                )

            parts = list(map(clear_one, selections))
            return Changes(
                run_count=sum(part.run_count for part in parts),
                task_instance_count=sum(part.task_instance_count for part in parts),
                first=[change for part in parts for change in part.first],
            )

        repair(clear, ("Clear", "Cleared"), dry_run, yes, output)
        for each in dag_ids:
            if not dry_run and client.get_dag(each).paused:
                notice(f"{each} is paused, so nothing runs until: tradewind dags unpause {each}")


def _dags_matching(client: "Client", dag_regex: str, task_regex: str | None) -> list[str]:
    pattern = _checked_regex(dag_regex)
    dag_ids = [dag.dag_id for dag in client.list_dags() if re.search(pattern, dag.dag_id)]
    if task_regex is not None:
        dag_ids = [
            dag_id
            for dag_id in dag_ids
            if any(re.search(task_regex, task.task_id) for task in client.get_dag(dag_id).tasks)
        ]
    having = f" and has a task that matches {task_regex!r}" if task_regex else ""
    return dag_ids or fail(f"No DAG matches {dag_regex!r}{having}.")


def clear_runs(
    dag_id: DagId,
    run: OneRun = None,
    start_date: Start = None,
    end_date: End = None,
    only_failed: OnlyFailed = False,
    only_running: OnlyRunning = False,
    on_latest: OnLatest = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Have whole runs run again."""
    if not (run or start_date or end_date):
        fail("Say which runs, with --run-id, --start-date or --end-date.", WRONG_USAGE)
    clear_tasks(
        dag_id,
        start_date=start_date,
        end_date=end_date,
        run=run,
        only_failed=only_failed,
        only_running=only_running,
        on_latest=on_latest,
        dry_run=dry_run,
        yes=yes,
        output=output,
    )


def mark_task(
    dag_id: DagId,
    task_id: TaskId,
    run: RunId,
    state: NewState,
    past: Past = False,
    future: Future = False,
    map_indexes: MapIndexes = None,
    upstream: Upstream = False,
    downstream: Downstream = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Mark a task as success or failed, and clear what had failed after it."""
    from tradewind.cli.previews import repair

    with connected() as client:
        selection = client.select(
            dag_id,
            run_id=find_run(client, dag_id, run),
            past=past,
            future=future,
            task_ids=[task_id],
            map_indexes=map_indexes,
            upstream=upstream,
            downstream=downstream,
        )
        repair(partial(client.mark, selection, state), ("Change", "Changed"), dry_run, yes, output)


def mark_run(
    dag_id: DagId,
    run: RunId,
    state: NewState,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Mark a run as success or failed, and stop its attempts."""
    from tradewind.cli.previews import repair

    with connected() as client:
        run_id = find_run(client, dag_id, run)
        mark = partial(client.mark_run, dag_id, run_id, state)
        verbs = f"Mark the run {state}, changing", f"Marked the run {state}, changing"
        repair(mark, verbs, dry_run, yes, output)
        if not (dry_run or client.get_run(dag_id, run_id).HasField("ended_at")):
            notice(f"The run has not ended yet. It will end as {state} after its teardowns.")
            if client.get_dag(dag_id).paused:
                notice(f"{dag_id} is paused, so they wait for: tradewind dags unpause {dag_id}")


def delete_run(
    dag_id: DagId,
    run: RunId,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Delete a run that has ended, with its XComs and logs."""
    with connected() as client:
        run_id = find_run(client, dag_id, run)
        if not dry_run:
            if not yes:
                confirm(f"Delete run {run_id} of {dag_id}, with its XComs and logs?")
            client.delete_run(dag_id, run_id)
        elif not client.get_run(dag_id, run_id).HasField("ended_at"):
            fail(f"Run {run_id} has not ended, so it would not be deleted.")
    message = f"{'Would delete' if dry_run else 'Deleted'} run {run_id}."
    print_outcome({"dag_id": dag_id, "run_id": run_id}, message, output)


def delete_dag(
    dag_id: DagId, dry_run: DryRun = False, yes: Yes = False, output: Output = Format.TABLE
) -> None:
    """Delete all of a DAG's history."""
    from tradewind.cli.records import to_record

    with connected() as client:
        done = client.delete_dag(dag_id, dry_run=True)
        what = f"{count(done.run_count, 'run')} of {dag_id}, with their XComs and logs"
        if not dry_run:
            if not yes:
                confirm(f"Delete {what}?")
            done = client.delete_dag(dag_id)
    message = f"{'Would delete' if dry_run else 'Deleted'} {what}."
    if done.still_defined:
        message += " Its file still defines it, so the DAG stays, paused and as if new."
    print_outcome(to_record(done), message, output)
