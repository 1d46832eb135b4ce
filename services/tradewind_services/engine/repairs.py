"""Clearing and marking.

Both work on rows, so a run is treated alike whether memory or only the store holds it. A running
run is put down, changed and taken up again, as after a change of leader.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from tradewind.internal.v1.scheduler_service_pb2 import Repair
from tradewind.states import FAILED_STATES, DagRunState, TaskInstanceState
from tradewind.v1.run_service_pb2 import Changes
from tradewind.wire import TASK_STATE_TO_PB
from tradewind_services.engine import attempts, endings, instances, pins, runs
from tradewind_services.engine.definition import Definition, Task
from tradewind_services.engine.events import RunsFound
from tradewind_services.engine.graph import (
    RUN_MARKED,
    UNMAPPED,
    final_state,
    is_left_over,
    was_cut_short,
)
from tradewind_services.engine.records import InstanceRecord, ReceiptRecord, RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import instance_message

MOST_CHANGES_LISTED = 1000
_NOT_STARTED = (None, TaskInstanceState.SCHEDULED, TaskInstanceState.UP_FOR_RETRY)

# The state that each instance is to have. None clears it.
_Plan = dict[InstanceRecord, TaskInstanceState | None]


@dataclass(slots=True)
class Subject:
    """A run with all its instances."""

    dag: Dag
    record: RunRecord
    instances: list[InstanceRecord]

    @property
    def definition(self) -> Definition:
        return self.dag.definition_for(self.record)

    def current(self) -> list[InstanceRecord]:
        """Those that have a place in its graph."""
        definition = self.definition
        latest = runs.latest_iterations(definition, self.instances)
        return [
            each
            for each in self.instances
            if (task := definition.tasks.get(each.task_id))
            and runs.has_place(each, task, latest.get(task.spec.loop_id, 0))
        ]


def subjects_of(state: State, team: str, found: RunsFound) -> dict[int, Subject] | None:
    """By run key. None if one has changed since it was read, and must be read again."""
    effects, subjects = state.effects, {}
    changed = {run.run_key for run in effects.runs} | {each.run_key for each in effects.receipts}
    for record in found.runs:
        key, dag = record.run_key, state.dags.get(record.dag_id)
        if dag is None or record.team != team:
            continue
        if run := state.runs.get(key):
            subjects[key] = Subject(dag, run.record, run.records())
        elif key in changed:
            return None
        else:
            subjects[key] = Subject(dag, record, found.instances.get(key, []))
    return subjects


def receipt_ids(repair: Repair) -> list[str]:
    """One for each target: markers can lead one request to a run twice, for different tasks."""
    return [
        hashlib.sha256(repr((repair.request_id, *target.task_ids)).encode()).hexdigest()[:32]
        for target in repair.targets
    ]


def carry_out(
    state: State, repair: Repair, subjects: dict[int, Subject], receipts: Iterable[ReceiptRecord]
) -> Changes:
    # A command that was sent twice may be answered twice in one batch.
    done = {(each.run_key, each.receipt_id): each for each in (*receipts, *state.effects.receipts)}
    changes = Changes()
    for target, receipt_id in zip(repair.targets, receipt_ids(repair), strict=True):
        for subject in filter(None, map(subjects.get, target.run_keys)):
            key = subject.record.run_key
            if (receipt := done.get((key, receipt_id))) is None:
                plan = _plan(subject, repair, target)
                if not plan and repair.mark_run in ("", subject.record.state):
                    continue
                _list(state, changes, subject.record, plan)
                receipt = ReceiptRecord(key, receipt_id, len(plan))
                if not repair.dry_run:
                    _apply(state, subject, repair, plan)
                    state.effects.receipts.append(receipt)
            changes.run_count += 1
            changes.task_instance_count += receipt.instance_count
    return changes


def rerun(state: State, subject: Subject, *, only_failed: bool) -> None:
    """Clear a run that has ended. The caller then queues or starts it, on the latest code."""
    pins.unpin(state, subject.record)
    plan = _plan_clear(subject, Repair.Target(), FAILED_STATES if only_failed else ())
    _change_instances(state, subject, plan, "")
    _reopen(state, subject)


def _plan(subject: Subject, repair: Repair, target: Repair.Target) -> _Plan:
    if repair.HasField("clear"):
        return _plan_clear(subject, target, repair.clear.states)
    current = subject.current()
    if subject.record.state is DagRunState.QUEUED:
        current += _not_created_yet(subject)
    if repair.mark_run:
        return _plan_run_mark(subject, current, TaskInstanceState(repair.mark_run))
    return _plan_marks(subject, current, target, TaskInstanceState(repair.mark_tasks))


def _chosen(records: list[InstanceRecord], target: Repair.Target) -> list[InstanceRecord]:
    if not (target.task_ids or target.indexed_task_ids):
        return records
    whole, indexed = set(target.task_ids), set(target.indexed_task_ids)
    indexes = set(target.map_indexes)
    return [
        each
        for each in records
        if each.task_id in whole or (each.task_id in indexed and each.map_index in indexes)
    ]


def _plan_clear(subject: Subject, target: Repair.Target, states: Iterable[str]) -> _Plan:
    chosen = _chosen(subject.current(), target)
    if wanted := set(states):
        # Left as skipped, work that never ran would let the rerun succeed without it.
        with_cut = TaskInstanceState.FAILED in wanted
        return {e: None for e in chosen if e.state in wanted or (with_cut and was_cut_short(e))}
    plan: _Plan = dict.fromkeys(chosen)
    # A loop that is cleared whole begins again at its first iteration.
    for members in subject.definition.loops.values():
        ids = {task.task_id for task in members}
        if ids.issubset(target.task_ids) or not (target.task_ids or target.indexed_task_ids):
            for each in subject.instances:
                if each.task_id in ids and each.iteration and not is_left_over(each):
                    plan[each] = None if each.iteration == 1 else TaskInstanceState.REMOVED
    return plan


def _not_created_yet(subject: Subject) -> list[InstanceRecord]:
    """What a queued run will have once it starts, so that it can be marked beforehand."""
    run, definition = subject.record, subject.definition
    present = {each.task_id for each in subject.instances}
    latest = runs.latest_iterations(definition, subject.instances)
    return [
        InstanceRecord(
            run.run_key, task_id, latest.get(task.spec.loop_id, 0), UNMAPPED, task.spec.retries
        )
        for task_id, task in definition.tasks.items()
        if task_id not in present and runs.covers(run, task)
    ]


def _plan_marks(
    subject: Subject, current: list[InstanceRecord], target: Repair.Target, mark: TaskInstanceState
) -> _Plan:
    chosen = dict.fromkeys(_chosen(current, target))
    plan: _Plan = {each: mark for each in chosen if each.state is not mark}
    tasks = subject.definition.tasks
    below = _below(tasks[task_id] for task_id in {each.task_id for each in plan})
    for each in current:
        if each.task_id in below and each.state in FAILED_STATES and each not in chosen:
            plan[each] = None
    return plan


def _below(tasks: Iterable[Task]) -> set[str]:
    found: set[str] = set()
    waiting = list(tasks)
    while waiting:
        task = waiting.pop()
        for after in (*task.downstream, *task.downstream_peers):
            if after.task_id not in found:
                found.add(after.task_id)
                waiting.append(after)
    return found


def _plan_run_mark(
    subject: Subject, current: list[InstanceRecord], mark: TaskInstanceState
) -> _Plan:
    definition, plan = subject.definition, _Plan()
    marks_all = mark is TaskInstanceState.SUCCESS and not definition.is_airflow_3
    for each in current:
        if definition.tasks[each.task_id].spec.is_teardown:
            if final_state(each) is None and subject.record.state is not DagRunState.RUNNING:
                plan[each] = TaskInstanceState.SKIPPED
        elif marks_all and each.state is not mark:
            plan[each] = mark
        elif final_state(each) is None:
            plan[each] = TaskInstanceState.SKIPPED if each.state in _NOT_STARTED else mark
    return plan


def _list(state: State, changes: Changes, run: RunRecord, plan: _Plan) -> None:
    for record, new in plan.items():
        if len(changes.first) >= MOST_CHANGES_LISTED:
            return
        changes.first.add(
            task_instance=instance_message(record, run),
            new_state=TASK_STATE_TO_PB[new or instances.state_when_cleared(state, record)],
        )


def _apply(state: State, subject: Subject, repair: Repair, plan: _Plan) -> None:
    dag, record = subject.dag, subject.record
    if run := state.runs.get(record.run_key):
        runs.put_down(state, run)
    reason = RUN_MARKED.format(repair.mark_run) if repair.mark_run else ""
    _change_instances(state, subject, plan, reason)
    if repair.mark_run:
        record.marked_as = repair.mark_run
        state.effects.runs[record] = None
        # Only teardowns can be left, and the run ends when they have.
        if not run or all(map(final_state, subject.current())):
            return endings.end_as_marked(state, dag, record)
    elif None in plan.values():
        if repair.clear.on_latest_version or (
            repair.HasField("clear") and dag.definition.spec.rerun_with_latest_version
        ):
            pins.unpin(state, record)
        record.marked_as = ""
        state.effects.runs[record] = None
        if record.ended_at:
            _reopen(state, subject)
            record.backfill_id = None
            runs.queue(state, dag, record)
    if run:
        runs.take_up(state, dag, record, subject.instances)
    return endings.recheck_past(state, dag)


def _change_instances(state: State, subject: Subject, plan: _Plan, reason: str) -> None:
    tasks = subject.definition.tasks
    for record, new in plan.items():
        if new is None:
            attempts.halt(state, record, "Its task instance was cleared.")
            instances.clear(state, record, tasks[record.task_id])
        elif new is TaskInstanceState.REMOVED:
            attempts.leave_over(state, record)
        else:
            why = reason or f"It was marked as {new}."
            attempts.halt(state, record, why)
            instances.settle(state, record, new, why)
        state.effects.instances[record] = subject.record


def _reopen(state: State, subject: Subject) -> None:
    record = subject.record
    record.ended_at, record.reason, record.marked_as = None, "", ""
    # SLAs and deadlines that have passed are not raised for a rerun.
    record.queued_at = record.alerted_until = state.now
    # It is written whole, as retention may have deleted it since it was read.
    state.effects.reopened_runs.append(record)
    state.effects.instances.update(dict.fromkeys(subject.instances, record))
