"""The limits that a task instance must get past, and the queues through which executors take it."""

from tradewind.launchers import DEFAULT_QUEUE, EVERY_QUEUE, SIMULATED_QUEUE_PREFIX, Launcher
from tradewind_services.engine.admission import Limit, LimitKind, Needs
from tradewind_services.engine.definition import Route, Task
from tradewind_services.engine.graph import Run
from tradewind_services.engine.state import Attempt, Dag, Executor, Queue, State
from tradewind_services.engine.tenancy import includes

# An executor that has been silent for this many seconds gets no new work.
SUSPECT_AFTER_PULSES = 5


def needs_of(state: State, run: Run, task: Task) -> Needs:
    """The pool comes late, since a task reserves slots only when it lacks nothing else."""
    team, spec = run.record.team, task.spec
    limits = (
        run.dag.gate,
        *task_limits(state, run.dag, run, task),
        state.pool_limit(team, spec.pool),
        queue_of(state, team, task.route).limit,
    )
    return limits, max(spec.pool_slots, 1)


def task_limits(state: State, dag: Dag, run: Run | None, task: Task | None) -> list[Limit]:
    """What the DAG says now, for pinned runs too. An attempt may outlive its run or its task."""
    owner = run if dag.definition.is_airflow_3 else dag
    wanted = [(owner, "max_active_tasks", dag.definition.spec.max_active_tasks)]
    if task:
        task = dag.definition.tasks.get(task.task_id, task)
        for holder, name in ((dag, "max_active_tis_per_dag"), (run, "max_active_tis_per_dagrun")):
            if task.spec.HasField(name):  # type: ignore[arg-type]
                wanted.append((holder, f"{name} of {task.task_id}", getattr(task.spec, name)))
    limits = []
    for holder, name, capacity in wanted:
        if holder is None:
            continue
        if (limit := holder.limits.get(name)) is None:
            limit = holder.limits[name] = Limit(name, capacity, LimitKind(name.partition(" ")[0]))
        elif limit.capacity != capacity:
            state.admission.resize(limit, capacity)
        limits.append(limit)
    return limits


def route_of(attempt: Attempt) -> Route:
    """Its task's, as its run has that now. A run's own callbacks have none."""
    task = attempt.dag.definition_for(attempt.run).tasks.get(attempt.record.task_id)
    return task.route if task else Route()


def queue_of(state: State, team: str, route: Route) -> Queue:
    queues = state.queues.setdefault(team, {})
    if (queue := queues.get(route)) is None:
        queue = queues[route] = Queue(Limit(f"executors of {route}", 0, LimitKind.EXECUTOR))
        for executor in state.executors.values():
            if includes(executor.record.teams, team):
                update_room(state, executor)
    return queue


def serves(executor: Executor, route: Route) -> bool:
    """Is it able to take work that has this route?"""
    return (
        executor.session is not None
        # One that drains has none.
        and executor.capacity > 0
        and executor.silent_pulses < SUSPECT_AFTER_PULSES
        and _is_meant(executor, route)
    )


def _is_meant(executor: Executor, route: Route) -> bool:
    (queue, launcher), queues = route, executor.queues
    if launcher and launcher != executor.launcher:
        return False
    if executor.is_simulated or queue.startswith(SIMULATED_QUEUE_PREFIX):
        # It must never be given real work, and a real one must not spoil a measurement.
        return queue in queues and queue.startswith(SIMULATED_QUEUE_PREFIX)
    if queue in queues or EVERY_QUEUE in queues:
        return True
    if executor.launcher == Launcher.FORK:
        return not (queue and queues)
    if launcher:
        # A task that names the launcher and no queue of its own has said all that it wants.
        return not queues or queue == DEFAULT_QUEUE
    return not queue and DEFAULT_QUEUE in queues


def update_room(state: State, executor: Executor) -> None:
    """Put the executor at the back of the queues that it has room for, and out of the others."""
    has_room = len(executor.launches or executor.attempts) < executor.capacity
    for team, queues in state.queues.items():
        if not includes(executor.record.teams, team):
            continue
        for route, queue in queues.items():
            queue.with_room.pop(executor, None)
            if has_room and serves(executor, route):
                queue.with_room[executor] = None
            if queue.limit.capacity != len(queue.with_room):
                state.admission.resize(queue.limit, len(queue.with_room))
