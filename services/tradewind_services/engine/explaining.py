"""Why something is not running, in words.

No rule is repeated here: each reason is asked of the function that holds the work back.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.phrases import name_some
from tradewind.states import DagRunState, TaskInstanceState
from tradewind.v1.dag_service_pb2 import Finding
from tradewind_services.common.permissions import Reach
from tradewind_services.engine import assets, backfills, planning, readiness
from tradewind_services.engine.admission import Limit, Rank
from tradewind_services.engine.graph import UNMAPPED, Instance, Run, final_state
from tradewind_services.engine.needs import queue_of, serves
from tradewind_services.engine.records import AttemptRecord, InstanceRecord, RunRecord
from tradewind_services.engine.repairs import Subject
from tradewind_services.engine.state import Dag, State
from tradewind_services.engine.tenancy import includes
from tradewind_services.messages import read_reach
from tradewind_services.refusal import Refusal

_MOST_NAMED = 10
# How many instances are explained for a whole DAG's runs, for one run, and for one task.
_MOST_RUNS, _MOST_OF_EACH_RUN, _MOST_OF_RUN, _MOST_OF_TASK = 5, 5, 30, 100
_SAID_FIRST = (TaskInstanceState.FAILED, TaskInstanceState.SCHEDULED)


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


def _when(moment: datetime | None) -> str:
    return moment.isoformat(timespec="seconds") if moment else "an unknown time"


def _tally(records: Iterable[InstanceRecord]) -> str:
    counts = Counter(each.state or "waiting" for each in records)
    return ", ".join(f"{number:,} {name}" for name, number in sorted(counts.items()))


class _Explainer:
    def __init__(self, state: State, dag: Dag, reach: Reach) -> None:
        self._reach = reach
        self._state, self._dag = state, dag
        self._queues: dict[Limit, list[Rank]] = {}
        self._holders: dict[Limit, list[str]] = {}

    def dag(self) -> Iterator[Finding]:
        dag, record = self._dag, self._dag.record
        if not record.active:
            yield Finding(message="No file defines it any more, so it gets no new runs.")
        else:
            if record.stale:
                yield Finding(message="Its file no longer loads, so its last good version runs.")
            yield from (Finding(message=message) for message in self._schedule())
            if held := planning.creation_hold(dag):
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
            span = f"It covers {_when(start)} to {_when(end)}."
            if start == end:
                span = f"It is dated {_when(start)}, with an empty data interval."
            yield f"Its next run {tense} due at {_when(planned.run_after)}. {span}"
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

    def _run_hold(self, held: planning.Hold, opening: str) -> Finding:
        dag = self._dag
        if held is planning.Hold.PAUSED:
            return Finding(message=f"{opening} {self._paused()}", limit=dag.gate.name)
        if held is planning.Hold.NOT_PARSED:
            return Finding(message=f"{opening} It was imported, and no file defines its DAG yet.")
        runs = (run.record for run in dag.running.values())
        holders = [run.run_id for run in runs if not run.backfill_id]
        message = f"{opening} max_active_runs is {dag.definition.spec.max_active_runs:,}"
        if holders:
            message += f", held by {name_some(holders)}"
        message += f". Queued runs: {dag.queued:,}." if dag.queued else "."
        return Finding(message=message, limit="max_active_runs", holders=holders[:_MOST_NAMED])

    def _paused(self) -> str:
        dag, spec = self._dag.record, self._dag.definition.spec
        failing = 0 < spec.max_consecutive_failed_dag_runs <= dag.consecutive_failures
        cause = f", after {dag.consecutive_failures} failed runs in a row" if failing else ""
        return f"The DAG is paused{cause}: tradewind dags unpause {dag.dag_id}"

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
        tally = _tally(subject.current()) or "none"
        if record.state is DagRunState.QUEUED:
            opening = f"It is number {queued_ahead + 1:,} in the DAG's queue of runs."
            held = planning.start_hold(self._dag)
            finding = self._run_hold(held, opening) if held else Finding(message=opening)
            finding.place = queued_ahead + 1
        elif run is None:
            ending = f"It ended as {record.state} at {_when(record.ended_at)}. {record.reason}"
            finding = Finding(message=f"{ending.strip()} Its task instances: {tally}.")
        elif run.waits_for_date:
            finding = Finding(message=f"It is dated ahead: nothing starts until {_when(run.date)}.")
        else:
            marked = f", and will end as {record.marked_as}" if record.marked_as else ""
            finding = Finding(message=f"It is running{marked}. Its task instances: {tally}.")
        finding.run_id = record.run_id
        return finding

    def _instances(
        self, run: RunRecord, records: list[InstanceRecord], most: int
    ) -> Iterator[Finding]:
        running = self._state.runs.get(run.run_key)
        records.sort(key=lambda each: (each.state not in _SAID_FIRST, each.state is None))
        for record in records[:most]:
            if running and final_state(record) is None:
                finding = self._unfinished(running, record)
            elif final_state(record) is None:
                finding = Finding(message=f"It waits for its run, which is {run.state}.")
            else:
                finding = Finding(message=self._finished(run, record))
            finding.run_id, finding.task_id = run.run_id, record.task_id
            finding.map_index = record.map_index
            yield finding

    def _finished(self, run: RunRecord, record: InstanceRecord) -> str:
        tries = f" on try {record.try_number}" if record.try_number else ""
        why = record.reason
        task = self._dag.definition_for(run).tasks.get(record.task_id)
        by_rule = (TaskInstanceState.SKIPPED, TaskInstanceState.UPSTREAM_FAILED)
        if task and not why and record.state in by_rule:
            above = [each.task_id for each in (*task.upstream, *task.peers, *task.indirect_setups)]
            tries, why = "", f"Its trigger rule, {task.rule}, was not met by {name_some(above)}."
        return f"It ended as {record.state}{tries}. {why}".strip()

    def _unfinished(self, run: Run, record: InstanceRecord) -> Finding:
        instance = run.nodes[record.task_id].instances[record.map_index]
        attempt = self._state.attempts.get(record.attempt_id or "")
        executor = attempt and attempt.executor
        where = f"executor {executor.record.executor_id}" if executor else "an executor"
        if executor and executor.session is None:
            lease = executor.record.lease_seconds
            where += f", which is not connected. It is given up after {lease:g} s of silence"
        match record.state:
            case None:
                message = self._not_ready(instance)
            case TaskInstanceState.SCHEDULED:
                return self._held(instance)
            case TaskInstanceState.QUEUED if attempt and attempt.launch:
                launch = attempt.launch
                if launch.is_claimed:
                    message = f"It has been claimed by {where}."
                else:
                    kind = launch.record.launcher
                    message = f"It has gone to {kind} by way of {where}. It is not yet claimed. "
                    message += launch.obstacle
            case TaskInstanceState.QUEUED:
                message = f"It has been sent to {where}."
            case TaskInstanceState.RUNNING:
                since = _when(record.started_at)
                message = f"Try {record.try_number} has been running since {since} on {where}."
            case TaskInstanceState.RESTARTING:
                message = f"It runs again once its last attempt has ended, on {where}."
            case TaskInstanceState.UP_FOR_RETRY:
                message = (
                    f"Try {record.try_number} of {record.max_tries + 1} failed, and the next is "
                    f"due at {_when(record.due_at)}. {record.reason}"
                )
            case TaskInstanceState.UP_FOR_RESCHEDULE:
                message = f"It pokes again at {_when(record.due_at)}."
            case _:
                trigger = self._state.triggers.get(record.attempt_id or "")
                message = "It is deferred until its trigger fires"
                message += f", or until {_when(record.due_at)}." if record.due_at else "."
                if trigger and trigger.executor is None:
                    message += " No executor is connected that could run the trigger."
        return Finding(message=message.strip())

    def _not_ready(self, instance: Instance) -> str:
        run = instance.node.run
        if run.waits_for_date:
            return "It waits for its run's date."
        if instance in run.awaiting_past:
            return instance.record.reason or "It depends on the past."
        why, tasks = readiness.waits_for(instance)
        names = [
            f"{task.task_id} ({_tally(each.record for each in node.instances.values())})"
            if (node := run.nodes.get(task.task_id))
            else f"{task.task_id} (not in this run)"
            for task in tasks
        ]
        return f"{why} {name_some(names)}." if names else "It is about to be scheduled."

    def _held(self, instance: Instance) -> Finding:
        state, spec, team = self._state, instance.node.task.spec, self._dag.record.team
        if (limit := state.admission.held_by(instance)) is None:
            return Finding(message="It is about to start.")
        if limit is self._dag.gate:
            return Finding(message=f"It is ready. {self._paused()}", limit=limit.name)
        if limit not in self._queues:
            self._queues[limit] = state.admission.queue_at(limit)
        queue = self._queues[limit]
        assert instance.rank
        place = bisect_left(queue, instance.rank) + 1
        route = instance.node.task.route
        if limit is queue_of(state, team, route).limit:
            able = [
                each
                for each in state.executors.values()
                if includes(each.record.teams, team) and serves(each, route)
            ]
            held = [launch.attempt for each in able for launch in each.launches.values()]
            held += [a for each in able if not each.launches for a in each.attempts.values()]
            holders = [self._label(each.run, each.record) for each in held]
            why = f"no executor is connected that serves {route}"
            if able:
                why = f"every executor that serves {route} is full"
        else:
            holders = self._holders_of(limit)
            why = self._lack(limit, spec.pool, max(spec.pool_slots, 1))
        message = f"It is ready, but {why}."
        if holders:
            message += f" Held by {name_some(holders)}."
        return Finding(
            message=f"{message} It is number {place:,} of {len(queue):,} in that queue.",
            limit=limit.name,
            holders=holders[:_MOST_NAMED],
            place=place,
        )

    def _lack(self, limit: Limit, pool: str, slots: int) -> str:
        if not limit.counts_slots:
            return f"{limit.name} is {limit.capacity:,.0f}"
        if (self._dag.record.team, pool) not in self._state.pools:
            return f"{limit.name} does not exist. Create it with: tradewind pools set"
        if slots > limit.capacity:
            return f"{limit.name} has {limit.capacity:,.0f} slots in all, and it needs {slots:,}"
        free = max(limit.capacity - limit.used, 0)
        lack = f"{limit.name} has {free:,.0f} of {limit.capacity:,.0f} slots free"
        if free >= slots:
            return f"{lack}, which are kept for an earlier task that needs more"
        return f"{lack}, and it needs {slots:,}"

    def _label(self, run: RunRecord, task: InstanceRecord | AttemptRecord) -> str:
        if run.dag_id != self._dag.record.dag_id and not self._reach.covers(run.team, run.dag_id):
            return "a task that you may not see"
        index = "" if task.map_index == UNMAPPED else f"[{task.map_index}]"
        return f"{run.dag_id}.{task.task_id}{index} in {run.run_id}"

    def _holders_of(self, limit: Limit) -> list[str]:
        if limit not in self._holders:
            attempts, triggers = self._state.attempts.values(), self._state.triggers.values()
            deferred = (each.instance for each in triggers if limit in each.holds[0])
            self._holders[limit] = [
                *(
                    self._label(each.run, each.record)
                    for each in attempts
                    if limit in each.holds[0]
                ),
                *(self._label(each.node.run.record, each.record) for each in deferred),
            ]
        return self._holders[limit]
