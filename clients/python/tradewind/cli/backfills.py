"""`tradewind backfill`, and Airflow 2's `dags backfill`."""

import shlex
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.options import (
    MAX_INT32,
    Conf,
    DagId,
    DryRun,
    Output,
    Yes,
    command_group,
    date_option,
    parse_object,
)
from tradewind.cli.output import (
    FAILURE,
    WRONG_USAGE,
    Format,
    confirm,
    count,
    fail,
    notice,
    print_outcome,
    print_records,
    say,
)
from tradewind.cli.session import connected
from tradewind.states import BackfillState

if TYPE_CHECKING:
    from tradewind.client import Client
    from tradewind.v1.backfill_service_pb2 import Backfill, CreateBackfillResponse

app = command_group("Run a DAG for a range of past dates.")


class Reprocess(StrEnum):
    """In the order of the API's enum."""

    NONE = "none"
    FAILED = "failed"
    COMPLETED = "completed"
    FAILED_TASKS = "failed-tasks"


MaxActiveRuns = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_INT32, help="Its runs at once; the DAG's own limit by default."),
]
Backwards = Annotated[bool, typer.Option("--run-backwards", "-B", help="The latest date first.")]


@app.command()
def create(
    dag_id: Annotated[str, typer.Option(show_default=False)],
    from_date: Annotated[datetime, date_option("--from-date", help="The first logical date.")],
    to_date: Annotated[datetime, date_option("--to-date", help="The last logical date.")],
    reprocess: Annotated[
        Reprocess,
        typer.Option(
            "--reprocess-behavior", case_sensitive=False, help="Which ended runs to run again."
        ),
    ] = Reprocess.NONE,
    max_active_runs: MaxActiveRuns = None,
    run_backwards: Backwards = False,
    conf: Conf = None,
    dag_run_conf: Annotated[
        Any, typer.Option(parser=parse_object, metavar="JSON", help="The same as --conf.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow it; exit with 1 unless every run succeeds.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Start a backfill. The scheduler runs it, so it outlives this command."""
    with connected() as client:
        start = partial(
            client.create_backfill,
            dag_id,
            from_date,
            to_date,
            conf=conf if dag_run_conf is None else dag_run_conf,
            reprocess=list(Reprocess).index(reprocess),
            max_active_runs=max_active_runs,
            run_backwards=run_backwards,
        )
        if dry_run:
            return _print_dates(start(dry_run=True), output)
        if reprocess is not Reprocess.NONE and not yes:
            if reruns := sum(date.action == "rerun" for date in start(dry_run=True).dates):
                confirm(f"Clear and rerun {count(reruns, 'ended run')} of {dag_id}?")
        backfill = start().backfill
        started = f"Started a backfill of {dag_id} over {count(backfill.total, 'date')}."
        if wait:
            notice(f"{started} Ctrl-C ends the wait, not the backfill.")
            return _follow(client, backfill, output)
    started += f" To follow it: tradewind backfill wait {shlex.quote(dag_id)}"
    print_outcome(_record(backfill), started, output)
    return _say_why_it_waits(backfill)


def backfill_dag(
    dag_id: DagId,
    start_date: Annotated[
        datetime | None, date_option("--start-date", "-s", help="The first logical date.")
    ] = None,
    end_date: Annotated[
        datetime | None, date_option("--end-date", "-e", help="The last logical date.")
    ] = None,
    reset_dagruns: Annotated[
        bool, typer.Option("--reset-dagruns", help="Run dates that have a run again, whole.")
    ] = False,
    rerun_failed_tasks: Annotated[
        bool, typer.Option("--rerun-failed-tasks", help="Run failed runs' failed tasks again.")
    ] = False,
    max_active_runs: MaxActiveRuns = None,
    run_backwards: Backwards = False,
    conf: Conf = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    # Airflow 2's scripts pass this, which asks for what happens anyway.
    go_on: Annotated[bool, typer.Option("--continue-on-failures", hidden=True)] = False,
    output: Output = Format.TABLE,
) -> None:
    """Start a backfill and follow it, as `backfill create --wait` does."""
    first, last = start_date or end_date, end_date or start_date
    if not (first and last):
        fail("Give --start-date, --end-date or both.", WRONG_USAGE)
    reprocess = Reprocess.FAILED_TASKS if rerun_failed_tasks else Reprocess.NONE
    create(
        dag_id,
        first,
        last,
        Reprocess.COMPLETED if reset_dagruns else reprocess,
        max_active_runs,
        run_backwards,
        conf,
        wait=True,
        dry_run=dry_run,
        yes=yes,
        output=output,
    )


@app.command("list")
def list_backfills(
    dag_id: Annotated[str, typer.Argument(metavar="DAG_ID", show_default=False)] = "",
    output: Output = Format.TABLE,
) -> None:
    """List backfills and their progress, newest first."""
    with connected() as client:
        records = [_record(backfill) for backfill in client.list_backfills(dag_id)]
    counts = ("total", "succeeded", "failed", "passed_over")
    columns = ("dag_id", "state", "from_date", "to_date", *counts)
    print_records(records, columns, output, "There are no backfills.")


@app.command()
def wait(dag_id: DagId, output: Output = Format.TABLE) -> None:
    """Follow a DAG's latest backfill; exit with 1 unless every run succeeds."""
    with connected() as client:
        _follow(client, _latest(client, dag_id), output)


@app.command()
def pause(dag_id: DagId, output: Output = Format.TABLE) -> None:
    """Start no more runs of a DAG's backfill for now. Those that are running go on."""
    with connected() as client:
        _report(client.pause_backfill(_latest(client, dag_id).backfill_id), output)


@app.command()
def unpause(dag_id: DagId, output: Output = Format.TABLE) -> None:
    """Let a DAG's backfill go on."""
    with connected() as client:
        _report(client.unpause_backfill(_latest(client, dag_id).backfill_id), output)


@app.command()
def cancel(dag_id: DagId, output: Output = Format.TABLE) -> None:
    """Start no more runs of a DAG's backfill. Those that are running go on."""
    with connected() as client:
        _report(client.cancel_backfill(_latest(client, dag_id).backfill_id), output)


def _latest(client: "Client", dag_id: str) -> "Backfill":
    latest = next(client.list_backfills(dag_id), None) if dag_id else None
    return latest or fail(f"DAG {dag_id!r} has no backfill.")


def _record(backfill: "Backfill") -> dict[str, Any]:
    from tradewind.cli.records import to_record

    return to_record(backfill) | {"reprocess": list(Reprocess)[backfill.reprocess].value}


def _report(backfill: "Backfill", output: Format) -> None:
    from tradewind.cli.backfill_progress import progress

    message = f"The backfill of {backfill.dag_id} is {backfill.state}. {progress(backfill)}."
    print_outcome(_record(backfill), message, output)


def _say_why_it_waits(backfill: "Backfill") -> None:
    name = shlex.quote(backfill.dag_id)
    if backfill.dag_paused:
        notice(f"The DAG is paused, so the backfill waits for: tradewind dags unpause {name}")
    if backfill.state == BackfillState.PAUSED:
        notice(f"To let it go on: tradewind backfill unpause {name}")


def _follow(client: "Client", backfill: "Backfill", output: Format) -> None:
    from tradewind.cli.backfill_progress import watch

    backfill, is_stuck = watch(client, backfill, output)
    _report(backfill, output)
    _say_why_it_waits(backfill)
    if is_stuck:
        notice(
            "It cannot go on: a run failed, and the later ones wait for it by depends_on_past. "
            "Clear the failed run (tradewind dags clear), or mark its failed tasks as success "
            "(tradewind tasks mark). The backfill then goes on."
        )
    if backfill.failed:
        name = shlex.quote(backfill.dag_id)
        notice(f"To see which: tradewind dags list-runs {name} --state failed")
    if backfill.failed or backfill.state != BackfillState.COMPLETED:
        raise typer.Exit(FAILURE)


def _print_dates(created: "CreateBackfillResponse", output: Format) -> None:
    from tradewind.wire import RUN_STATE_FROM_PB, to_datetime

    records = [
        {
            "logical_date": to_datetime(date.logical_date).isoformat(),
            "action": date.action,
            "existing_state": state.value if state else None,
        }
        for date in created.dates
        for state in [RUN_STATE_FROM_PB.get(date.existing_state)]
    ]
    print_records(records, ("logical_date", "action", "existing_state"), output, "")
    if not output.is_data:
        starting = sum(date.action != "pass over" for date in created.dates)
        say(f"Would start {count(starting, 'run')}.")
