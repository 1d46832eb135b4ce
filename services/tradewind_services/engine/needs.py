"""The limits that a task instance must get past, and the queues through which executors take it."""

from tradewind.launchers import DEFAULT_QUEUE, EVERY_QUEUE, SIMULATED_QUEUE_PREFIX, Launcher
from tradewind_services.engine.admission import Limit, LimitKind, Needs
from tradewind_services.engine.definition import Route, Task
from tradewind_services.engine.graph import Run
from tradewind_services.engine.state import Attempt, Dag, Executor, Queue, State
from tradewind_services.engine.tenancy import includes

# An executor that has been silent for this many seconds gets no new work.
SUSPECT_AFTER_PULSES = 5
_OF_ALL = LimitKind.MAX_ACTIVE_TASKS


def needs_of(state: State, run: Run, task: Task) -> Needs:
    """The pool comes late, since a task reserves slots only when it lacks nothing else."""
    team = run.record.team
    limits = (
        run.dag.gate,
        *task_limits(state, run.dag, run, task),
        state.pool_limit(team, task.pool),
        queue_of(state, team, task.route).limit,
    )
    return limits, task.slots


def task_limits(state: State, dag: Dag, run: Run | None, task: Task | None) -> list[Limit]:
    """What the DAG says now, for pinned runs too. An attempt may outlive its run or its task."""
    latest, limits = dag.definition, []
    if holder := run if latest.is_airflow_3 else dag:
        limits.append(_limit(state, holder, _OF_ALL, "max_active_tasks", latest.max_active_tasks))
    for kind, name, capacity in latest.tasks.get(task.task_id, task).own_limits if task else ():
        if holder := dag if kind is LimitKind.MAX_ACTIVE_TIS_PER_DAG else run:
            limits.append(_limit(state, holder, kind, name, capacity))
    return limits


def _limit(state: State, holder: Dag | Run, kind: LimitKind, name: str, capacity: int) -> Limit:
    if (limit := holder.limits.get(name)) is None:
        limit = holder.limits[name] = Limit(name, capacity, kind)
    elif limit.capacity != capacity:
        state.admission.resize(limit, capacity)
    return limit


def route_of(attempt: Attempt) -> Route:
    """Its task's, as its run has that now. A run's own callbacks have none."""
    task = attempt.dag.definition_for(attempt.run).tasks.get(attempt.record.task_id)
    return task.route if task else Route()


def queue_of(state: State, team: str, route: Route) -> Queue:
    queues = state.queues.setdefault(team, {})
    if (queue := queues.get(route)) is None:
        queue = queues[route] = Queue(Limit(f"executors of {route}", 0, LimitKind.EXECUTOR))
        for executor in state.executors.values():
            if includes(executor.record.teams, team) and serves(executor, route):
                executor.served.append(queue)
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


def update_routes(state: State, executor: Executor) -> None:
    """What the executor is able to take may have changed."""
    _set_room(state, executor, has_room=False)
    executor.served = [
        queue
        for team, queues in state.queues.items()
        if includes(executor.record.teams, team)
        for route, queue in queues.items()
        if serves(executor, route)
    ]
    update_room(state, executor)


def update_room(state: State, executor: Executor) -> None:
    """Put the executor at the back of its queues if it has room, and otherwise out of them."""
    has_room = len(executor.launches or executor.attempts) < executor.capacity
    _set_room(state, executor, has_room=has_room)


def _set_room(state: State, executor: Executor, *, has_room: bool) -> None:
    for queue in executor.served:
        queue.with_room.pop(executor, None)
        if has_room:
            queue.with_room[executor] = None
        if queue.limit.capacity != len(queue.with_room):
            state.admission.resize(queue.limit, len(queue.with_room))


def next_executor(state: State, queue: Queue) -> Executor:
    """They take turns. But one that has just had a success is being answered anyway, so it
    saves a message by going first, unless it is the busier of the two.
    """
    in_turn = next(iter(queue.with_room))
    while state.just_succeeded:
        executor = state.just_succeeded.pop()
        if executor in queue.with_room and len(executor.attempts) <= len(in_turn.attempts):
            return executor
    return in_turn
