"""Why something is not running, in words.

No rule is repeated here: each reason is asked of the function that holds the work back.
"""

from collections.abc import Iterator
from itertools import islice

from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.phrases import name_some
from tradewind.states import DagRunState, TaskInstanceState
from tradewind.v1.dag_service_pb2 import Finding
from tradewind_services.common.permissions import Reach
from tradewind_services.engine import assets, backfills, planning, starting
from tradewind_services.engine.graph import UNMAPPED, final_state
from tradewind_services.engine.instance_findings import InstanceExplainer
from tradewind_services.engine.phrases import MOST_NAMED, by_state, paused, when
from tradewind_services.engine.repairs import Subject
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import read_reach
from tradewind_services.refusal import Refusal

# How many instances are explained for a whole DAG's runs, for one run, and for one task.
_MOST_RUNS, _MOST_OF_EACH_RUN, _MOST_OF_RUN, _MOST_OF_TASK = 5, 5, 30, 100


def explain(
    state: State, dag: Dag, command: ExecuteRequest.Explain, subject: Subject | None
) -> list[Finding]:
    explainer, request = _Explainer(state, dag, read_reach(command.reach)), command.request
    if subject:
        if request.task_id:
            return list(explainer.task(subject, request.task_id, command.queued_ahead))
        return list(explainer.run(subject, command.queued_ahead, _MOST_OF_RUN))
    if request.run_id:
        raise Refusal("NOT_FOUND", f"DAG {request.dag_id!r} has no run {request.run_id!r}.")
    findings = list(explainer.dag())
    for run in islice(dag.running.values(), _MOST_RUNS):
        findings += explainer.run(Subject(dag, run.record, run.records()), 0, _MOST_OF_EACH_RUN)
    return findings


class _Explainer:
    def __init__(self, state: State, dag: Dag, reach: Reach) -> None:
        self._state, self._dag = state, dag
        self._instances = InstanceExplainer(state, dag, reach).findings

    def dag(self) -> Iterator[Finding]:
        dag, record = self._dag, self._dag.record
        if not record.active:
            yield Finding(message="No file defines it any more, so it gets no new runs.")
        else:
            if record.stale:
                yield Finding(message="Its file no longer loads, so its last good version runs.")
            yield from (Finding(message=message) for message in self._schedule())
            if held := starting.creation_hold(dag):
                yield self._run_hold(held, "It gets no new run for now.")
            elif dag.queued:
                yield Finding(message=f"Queued runs: {dag.queued:,}.")
        if dag.backfill:
            backfill = dag.backfill.record
            why = backfills.hold(dag, dag.backfill)
            yield Finding(
                message=f"Its backfill has reached {backfill.position:,} of {backfill.total:,} "
                f"dates, with {dag.backfill_runs:,} running. {why.value if why else ''}".strip()
            )

    def _schedule(self) -> Iterator[str]:
        dag, schedule = self._dag, self._dag.definition.spec.schedule
        if why := schedule.held_because or dag.record.schedule_error:
            yield f"It gets no scheduled runs. {why}"
        elif planned := planning.foreseen_run(self._state, dag):
            tense = "is" if planned.run_after > self._state.now else "was"
            start, end = planned.data_interval_start, planned.data_interval_end
            span = f"It covers {when(start)} to {when(end)}."
            if start == end:
                span = f"It is dated {when(start)}, with an empty data interval."
            yield f"Its next run {tense} due at {when(planned.run_after)}. {span}"
        elif dag.definition.plan.is_custom and not dag.next_run_known:
            yield "Its custom timetable has not given its next run yet. Is a parser running?"
        elif dag.definition.plan.is_continuous and dag.running:
            yield "Its next run starts when the current one has ended."
        elif schedule.HasField("timetable"):
            yield "Its schedule gives no further run: it has reached its end or its end_date."
        elif not schedule.HasField("assets"):
            yield "It has no schedule, so it runs only when it is triggered."
        if schedule.HasField("assets"):
            if assets.is_due(dag):
                yield "Its assets have been updated, so a run is due."
            else:
                missing = name_some(assets.missing(dag))
                yield f"It waits for updates of assets. None yet of: {missing}."

    def _run_hold(self, held: starting.Hold, opening: str) -> Finding:
        dag = self._dag
        if held is starting.Hold.PAUSED:
            return Finding(message=f"{opening} {paused(self._dag)}", limit=dag.gate.name)
        if held is starting.Hold.NOT_PARSED:
            return Finding(message=f"{opening} It was imported, and no file defines its DAG yet.")
        runs = (run.record for run in dag.running.values())
        holders = [run.run_id for run in runs if not run.backfill_id]
        message = f"{opening} max_active_runs is {dag.definition.spec.max_active_runs:,}"
        if holders:
            message += f", held by {name_some(holders)}"
        message += f". Queued runs: {dag.queued:,}." if dag.queued else "."
        return Finding(message=message, limit="max_active_runs", holders=holders[:MOST_NAMED])

    def run(self, subject: Subject, queued_ahead: int, most: int) -> Iterator[Finding]:
        yield self._about_run(subject, queued_ahead)
        if subject.record.state is not DagRunState.QUEUED:
            telling = [
                each
                for each in subject.current()
                if final_state(each) in (None, TaskInstanceState.FAILED)
            ]
            yield from self._instances(subject.record, telling, most)

    def task(self, subject: Subject, task_id: str, queued_ahead: int) -> Iterator[Finding]:
        run = subject.record
        records = [each for each in subject.current() if each.task_id == task_id]
        records = records or [each for each in subject.instances if each.task_id == task_id]
        if not (records or task_id in subject.definition.tasks):
            raise Refusal("NOT_FOUND", f"DAG {run.dag_id!r} has no task {task_id!r}.")
        yield self._about_run(subject, queued_ahead)
        if records:
            yield from self._instances(run, records, _MOST_OF_TASK)
        elif run.state is not DagRunState.QUEUED:
            message = "This run does not have it: its dates leave the run out, or it is newer."
            yield Finding(run_id=run.run_id, task_id=task_id, map_index=UNMAPPED, message=message)

    def _about_run(self, subject: Subject, queued_ahead: int) -> Finding:
        record = subject.record
        run = self._state.runs.get(record.run_key)
        tally = by_state(subject.current()) or "none"
        if record.state is DagRunState.QUEUED:
            opening = f"It is number {queued_ahead + 1:,} in the DAG's queue of runs."
            held = starting.start_hold(self._dag)
            finding = self._run_hold(held, opening) if held else Finding(message=opening)
            finding.place = queued_ahead + 1
        elif run is None:
            ending = f"It ended as {record.state} at {when(record.ended_at)}. {record.reason}"
            finding = Finding(message=f"{ending.strip()} Its task instances: {tally}.")
        elif run.waits_for_date:
            finding = Finding(message=f"It is dated ahead: nothing starts until {when(run.date)}.")
        else:
            marked = f", and will end as {record.marked_as}" if record.marked_as else ""
            finding = Finding(message=f"It is running{marked}. Its task instances: {tally}.")
        finding.run_id = record.run_id
        return finding
