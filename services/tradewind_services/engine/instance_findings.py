"""Why a task instance has not run, or how it ended, in words."""

from bisect import bisect_left
from collections.abc import Iterator

from tradewind.phrases import name_some
from tradewind.states import TaskInstanceState
from tradewind.v1.dag_service_pb2 import Finding
from tradewind_services.common.permissions import Reach
from tradewind_services.engine import readiness
from tradewind_services.engine.admission import Limit, Rank
from tradewind_services.engine.graph import UNMAPPED, Instance, Run, final_state
from tradewind_services.engine.needs import queue_of, serves
from tradewind_services.engine.phrases import MOST_NAMED, by_state, paused, when
from tradewind_services.engine.records import AttemptRecord, InstanceRecord, RunRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.engine.tenancy import includes

_SAID_FIRST = (TaskInstanceState.FAILED, TaskInstanceState.SCHEDULED)


class InstanceExplainer:
    def __init__(self, state: State, dag: Dag, reach: Reach) -> None:
        self._state, self._dag, self._reach = state, dag, reach
        self._queues: dict[Limit, list[Rank]] = {}
        self._holders: dict[Limit, list[str]] = {}

    def findings(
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
                since = when(record.started_at)
                message = f"Try {record.try_number} has been running since {since} on {where}."
            case TaskInstanceState.RESTARTING:
                message = f"It runs again once its last attempt has ended, on {where}."
            case TaskInstanceState.UP_FOR_RETRY:
                message = (
                    f"Try {record.try_number} of {record.max_tries + 1} failed, and the next is "
                    f"due at {when(record.due_at)}. {record.reason}"
                )
            case TaskInstanceState.UP_FOR_RESCHEDULE:
                message = f"It pokes again at {when(record.due_at)}."
            case _:
                trigger = self._state.triggers.get(record.attempt_id or "")
                message = "It is deferred until its trigger fires"
                message += f", or until {when(record.due_at)}." if record.due_at else "."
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
            f"{task.task_id} ({by_state(each.record for each in node.instances.values())})"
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
            return Finding(message=f"It is ready. {paused(self._dag)}", limit=limit.name)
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
            holders=holders[:MOST_NAMED],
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
