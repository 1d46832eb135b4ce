"""How far a backfill is, and watching it until it ends or can go no further."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from tradewind.cli.output import Format, count, notice
from tradewind.client import Client
from tradewind.states import FINISHED_STATES, BackfillState, DagRunState
from tradewind.v1.backfill_service_pb2 import Backfill
from tradewind.wire import TASK_STATE_FROM_PB

_LOOK_EVERY_SECONDS = 0.25
_LINE_EVERY_SECONDS = 5
# One look is several calls, and can fall between a run's end and the next one's waking.
_LOOKS_UNTIL_STUCK = 8


def _done(backfill: Backfill) -> int:
    return backfill.succeeded + backfill.failed + backfill.passed_over


def progress(backfill: Backfill) -> str:
    return (
        f"{_done(backfill):,} of {count(backfill.total, 'date')} done: {backfill.succeeded:,} "
        f"succeeded, {backfill.failed:,} failed, {backfill.passed_over:,} already had a run"
    )


def watch(client: Client, backfill: Backfill, output: Format) -> tuple[Backfill, bool]:
    """As it was last seen, and whether it is stuck behind a run that failed."""
    stuck_looks = 0
    with _progress_bar(output) as show:
        while not (
            backfill.HasField("ended_at")
            or backfill.dag_paused
            or backfill.state == BackfillState.PAUSED
            or stuck_looks == _LOOKS_UNTIL_STUCK
        ):
            show(backfill)
            time.sleep(_LOOK_EVERY_SECONDS)
            before, backfill = backfill, client.get_backfill(backfill.backfill_id)
            is_stuck = backfill.failed and backfill == before and _waits_on_past(client, backfill)
            stuck_looks = stuck_looks + 1 if is_stuck else 0
    return backfill, stuck_looks == _LOOKS_UNTIL_STUCK


def _waits_on_past(client: Client, backfill: Backfill) -> bool:
    """Whether the unfinished runs of its dates can do nothing but wait on `depends_on_past`."""
    first, last = backfill.from_date.ToDatetime(), backfill.to_date.ToDatetime()

    def runs_in(state: DagRunState) -> dict[datetime, str]:
        runs = client.list_runs(backfill.dag_id, state)
        dated = {run.logical_date.ToDatetime(): run.run_id for run in runs}
        return {date: run_id for date, run_id in dated.items() if first <= date <= last}

    def only_waits(run_id: str) -> bool:
        instances = list(client.list_task_instances(backfill.dag_id, run_id))
        states = {TASK_STATE_FROM_PB[each.state] for each in instances}
        return states <= {None, *FINISHED_STATES} and any(
            each.reason.startswith("It depends on the past") for each in instances
        )

    running = runs_in(DagRunState.RUNNING)
    if not (running and all(only_waits(running[date]) for date in sorted(running))):
        return False
    # An earlier run that is queued has been cleared, and may yet let them go on.
    return all(date > min(running) for date in runs_in(DagRunState.QUEUED))


@contextmanager
def _progress_bar(output: Format) -> Iterator[Callable[[Backfill], None]]:
    """A bar on a terminal. Elsewhere a line now and then, unless a program is reading."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _LINE_EVERY_SECONDS

        def print_line(backfill: Backfill) -> None:
            nonlocal due
            if not output.is_data and time.monotonic() > due:
                due = time.monotonic() + _LINE_EVERY_SECONDS
                notice(progress(backfill))

        yield print_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = BarColumn(20), TimeRemainingColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("")
        yield lambda backfill: bar.update(
            line, total=backfill.total, completed=_done(backfill), description=progress(backfill)
        )
