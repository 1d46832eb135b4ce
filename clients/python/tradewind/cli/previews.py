"""Showing what a repair would change, and making it once that is agreed."""

from collections.abc import Callable
from typing import Any

from tradewind.cli.output import Format, confirm, count, fail, print_outcome, print_records, say
from tradewind.cli.records import report_task
from tradewind.cli.views import task_label
from tradewind.v1.run_service_pb2 import Changes
from tradewind.wire import TASK_STATE_FROM_PB

_ROWS_SHOWN = 50


def repair(
    act: Callable[..., Changes], verbs: tuple[str, str], dry_run: bool, yes: bool, output: Format
) -> None:
    """`verbs` are what is asked and what is then said."""
    changes = act(dry_run=dry_run or not yes)
    if not output.is_data:
        _print_changes(changes)
    if changes.run_count and not (dry_run or yes):
        confirm(f"{verbs[0]} {_extent(changes)}?")
        if _has_grown(changes, act(dry_run=True)):
            fail("The selection has changed since it was shown. Nothing was changed; try again.")
        changes = act(dry_run=False)
    verb = f"Would {verbs[0].lower()}" if dry_run else verbs[1]
    message = f"{verb} {_extent(changes)}." if changes.run_count else "There is nothing to change."
    data = {
        "dry_run": dry_run,
        "run_count": changes.run_count,
        "task_instance_count": changes.task_instance_count,
        "first": _records(changes),
    }
    print_outcome(data, message, output)


def _has_grown(shown: Changes, now: Changes) -> bool:
    """Past the instances that a preview lists, only the counts can tell."""

    def listed(changes: Changes) -> set[tuple[object, ...]]:
        instances = (change.task_instance for change in changes.first)
        return {(i.dag_id, i.run_id, i.task_id, i.iteration, i.map_index) for i in instances}

    return (
        now.run_count > shown.run_count
        or now.task_instance_count > shown.task_instance_count
        or not listed(now) <= listed(shown)
    )


def _extent(changes: Changes) -> str:
    instances = count(changes.task_instance_count, "task instance")
    return f"{instances} in {count(changes.run_count, 'run')}"


def _records(changes: Changes) -> list[dict[str, Any]]:
    records = []
    for change in changes.first:
        instance, new = change.task_instance, TASK_STATE_FROM_PB[change.new_state]
        owner = {"dag_id": instance.dag_id, "run_id": instance.run_id}
        records.append(owner | report_task(instance) | {"new_state": new and new.value})
    return records


def _print_changes(changes: Changes) -> None:
    rows = [
        record
        | {"task": task_label(change.task_instance)}
        | {name: record[name] or "none" for name in ("state", "new_state")}
        for record, change in zip(_records(changes)[:_ROWS_SHOWN], changes.first, strict=False)
    ]
    if rows:
        print_records(rows, ("dag_id", "run_id", "task", "state", "new_state"), Format.TABLE, "")
        if rest := changes.task_instance_count - len(rows):
            say(f"... and {rest:,} more")
