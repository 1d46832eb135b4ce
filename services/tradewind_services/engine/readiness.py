"""Whether a task instance that has not started may start, must wait, or never will."""

from tradewind.limits import MAX_MAP_LENGTH
from tradewind.states import FAILED_STATES, DagRunType, TaskInstanceState, TriggerRule
from tradewind.wire import read_datetime
from tradewind_services.engine import attempts, instances
from tradewind_services.engine.definition import Task
from tradewind_services.engine.events import PreviousRun, PreviousRunFound
from tradewind_services.engine.graph import UNMAPPED, Instance, Node, Run, map_length
from tradewind_services.engine.state import State
from tradewind_services.engine.tally import plus
from tradewind_services.engine.trigger_rules import (
    MIN_ONE_SUCCESS_RULES,
    Verdict,
    teardown_verdict,
    verdict,
)


def populate(state: State, node: Node) -> None:
    """As in Airflow, a map whose length is known has its instances from the start."""
    task = node.task
    is_known = task.is_mapped and not task.map_sources
    length = map_length(node.run, task.spec.map_length) if is_known else 0
    for index in range(length) if 0 < length <= MAX_MAP_LENGTH else [UNMAPPED]:
        instances.create(state, node, index)


def evaluate(state: State, instance: Instance) -> None:
    node, index = instance.node, instance.record.map_index
    run, task = node.run, node.task
    if run.waits_for_date or node.instances.get(index) is not instance:
        return None
    if node.skipped_by and (branch := node.skipped_by.get(index) or node.skipped_by.get(UNMAPPED)):
        return instances.skip(state, instance, branch)
    is_stand_in = task.is_mapped and index == UNMAPPED
    if (is_stand_in or not node.is_sized) and (final := _without_input(run, task)):
        return instances.finish(state, instance, final, "The task that it maps over gave no value.")
    decision = _verdict(instance, is_stand_in=is_stand_in)
    if not node.is_sized:
        if not _have_finished(run, task.map_sources):
            return None
        # A map that will not run anyway keeps its length, and with it the results that it has.
        if decision is Verdict.RUN or FAILED_STATES.isdisjoint(
            run.states(task.map_sources, instance, any_index=True)
        ):
            return resize(state, node)
    if decision is Verdict.WAIT:
        return None
    if decision is not Verdict.RUN and not (is_stand_in and _expands_skipped(node, decision)):
        return instances.finish(state, instance, TaskInstanceState(decision.value))
    if task.spec.is_teardown and attempts.any_stopping(state, run):
        # It would take away what a task that is being stopped still uses.
        return None
    if not node.past_allows:
        run.awaiting_past[instance] = None
        run.dag.past_waiters[run] = None
        instances.ask_about_past(state, run)
    elif not is_stand_in:
        instances.begin_try(state, instance)
    elif _have_finished(run, task.map_sources):
        _expand(state, instance, decision)
    return None


def waits_for(instance: Instance) -> tuple[str, list[Task]]:
    """Why `evaluate` leaves an instance waiting, and for which tasks."""
    run, task = instance.node.run, instance.node.task
    is_stand_in = task.is_mapped and instance.record.map_index == UNMAPPED
    why, tasks = "It maps over the result of", task.map_sources
    if _rule_verdict(instance, is_stand_in=is_stand_in) is Verdict.WAIT:
        why, tasks = f"Its trigger rule, {task.rule}, waits for", task.upstream + task.peers
    elif _verdict(instance, is_stand_in=is_stand_in) is Verdict.WAIT:
        why, tasks = "Whatever its trigger rule, it must come after", task.awaited
    return why, [
        each
        for each in tasks
        if each.task_id not in run.nodes or None in run.states([each], instance)
    ]


def _verdict(instance: Instance, *, is_stand_in: bool) -> Verdict:
    run, task = instance.node.run, instance.node.task
    setups = Verdict.RUN
    if task.indirect_setups:
        any_index = run.definition.heeds_every_index(task, is_stand_in=is_stand_in)
        seen = run.states(task.indirect_setups, instance, any_index=any_index)
        setups = verdict(TriggerRule.ALL_SUCCESS, seen)
        if setups in (Verdict.SKIPPED, Verdict.UPSTREAM_FAILED):
            return setups
    decision = _rule_verdict(instance, is_stand_in=is_stand_in)
    if decision is not Verdict.RUN:
        return decision
    return Verdict.WAIT if task.awaited and None in run.states(task.awaited, instance) else setups


def _rule_verdict(instance: Instance, *, is_stand_in: bool) -> Verdict:
    node = instance.node
    run, task = node.run, node.task
    if not (task.upstream or task.peers):
        return Verdict.RUN
    seen = node.tally.seen
    if task.peers:
        # Airflow 3 does not judge these rules by what little a stand-in sees of its group.
        if is_stand_in and run.definition.is_airflow_3 and task.rule in MIN_ONE_SUCCESS_RULES:
            if not all(run.states([peer], instance) for peer in task.peers):
                return Verdict.RUN
        any_index = run.definition.heeds_every_index(task, is_stand_in=is_stand_in)
        seen |= run.states(task.peers, instance, any_index=any_index)
    decision = verdict(task.rule, seen)
    if decision is Verdict.RUN and task.rule is TriggerRule.ALL_DONE_SETUP_SUCCESS:
        setups = [before for before in task.upstream + task.peers if before.spec.is_setup]
        return teardown_verdict(run.states(setups, instance))
    return decision


def _expands_skipped(node: Node, decision: Verdict) -> bool:
    """Airflow 2 expands a stand-in that this one rule has skipped, into skipped instances."""
    return (
        decision is Verdict.SKIPPED
        and node.task.rule is TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
        and not node.run.definition.is_airflow_3
    )


def _have_finished(run: Run, tasks: list[Task]) -> bool:
    return all((node := run.nodes.get(task.task_id)) and not node.unfinished for task in tasks)


def _without_input(run: Run, task: Task) -> TaskInstanceState | None:
    """How a stand-in ends, whatever its rule, once a task that it maps over has come to nothing."""
    nodes = (run.nodes.get(source.task_id) for source in task.map_sources)
    ends = {end for node in nodes if node and UNMAPPED in node.instances for end in node.own.seen}
    if not ends.isdisjoint(FAILED_STATES):
        return TaskInstanceState.UPSTREAM_FAILED
    return TaskInstanceState.SKIPPED if TaskInstanceState.SKIPPED in ends else None


def _expand(state: State, stand_in: Instance, decision: Verdict) -> None:
    """Replace a mapped task's stand-in, or end it."""
    node = stand_in.node
    run, task = node.run, node.task
    if (length := map_length(run, task.spec.map_length)) <= 0:
        return instances.finish(state, stand_in, TaskInstanceState.SKIPPED, "It maps over nothing.")
    if length > MAX_MAP_LENGTH:
        reason = f"It maps over {length:,} items; the limit is {MAX_MAP_LENGTH:,}."
        return instances.finish(state, stand_in, TaskInstanceState.FAILED, reason)
    node.remove(stand_in)
    state.effects.instances.pop(stand_in.record, None)
    state.effects.deleted_instances.append(stand_in.record)
    for index in range(length):
        instances.create(state, node, index)
    for after in task.downstream:
        if below := run.nodes.get(after.task_id):
            below.tally = plus(below.tally, None, length - 1)
    instances.evaluate_tasks(state, run, task.downstream_peers)
    if decision is Verdict.SKIPPED:
        reason = "Airflow 2 applies this trigger rule before the group's tasks have run."
        for instance in node.instances.values():
            instances.finish(state, instance, TaskInstanceState.SKIPPED, reason)
    return None


def resize(state: State, node: Node) -> None:
    """Fit a map to what it maps over now. If it cannot be expanded, a stand-in ends it as usual."""
    run, task = node.run, node.task
    length = map_length(run, task.spec.map_length)
    indexes = range(length) if 0 < length <= MAX_MAP_LENGTH else [UNMAPPED]
    node.is_sized = True
    for index, instance in list(node.instances.items()):
        if index in indexes:
            state.to_evaluate.append(instance)
        else:
            instances.take_out(state, instance)
            attempts.leave_over(state, instance.record)
            state.effects.instances[instance.record] = run.record
    for index in indexes:
        if index not in node.instances:
            instances.create(state, node, index)
    run.recount(task.downstream)
    instances.evaluate_tasks(state, run, task.downstream + task.downstream_peers + task.awaited_by)
    state.to_conclude[run] = None


def on_previous_run(state: State, run: Run, event: PreviousRunFound) -> None:
    previous = event.previous
    run.previous_run_key = previous.run_key if previous else None
    run.earlier_is_queued = bool(previous and previous.any_queued)
    state.to_conclude[run] = None
    for instance in list(run.awaiting_past):
        task = instance.node.task
        if previous is None or _past_allows(previous, task, run):
            del run.awaiting_past[instance]
            instance.node.past_allows = True
            state.to_evaluate.append(instance)
        elif not instance.record.reason:
            instance.record.reason = (
                f"It depends on the past: on the run of {previous.logical_date.isoformat()}."
            )
            state.effects.instances[instance.record] = run.record
    if not run.awaiting_past:
        run.dag.past_waiters.pop(run, None)


def _past_allows(previous: PreviousRun, task: Task, run: Run) -> bool:
    definition = run.definition
    start = read_datetime(task.spec, "start_date") or definition.start_date
    is_first = definition.spec.schedule.catchup and start and previous.logical_date < start
    if is_first and run.record.run_type != DagRunType.BACKFILL_JOB:
        return True
    if task.task_id not in previous.went_well:
        return previous.started and task.spec.ignore_first_depends_on_past
    needed = [task.task_id]
    if task.spec.wait_for_downstream:
        needed += task.spec.downstream_task_ids
    return all(previous.went_well.get(task_id, True) for task_id in needed)
