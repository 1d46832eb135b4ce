"""Executors: what they report, their leases, and the triggers that they run."""

from tradewind.internal.v1.attempt_pb2 import Deferral, Outcome, Result
from tradewind.internal.v1.scheduler_service_pb2 import ConnectExecutorResponse
from tradewind.launchers import SIMULATED_QUEUE_PREFIX, Launcher
from tradewind_services.engine import attempts, outcomes
from tradewind_services.engine.definition import Route
from tradewind_services.engine.endings import contained
from tradewind_services.engine.events import FromExecutor
from tradewind_services.engine.needs import SUSPECT_AFTER_PULSES, serves, update_routes
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import ExecutorRecord, as_stored
from tradewind_services.engine.state import Attempt, Executor, State
from tradewind_services.engine.tenancy import includes
from tradewind_services.refusal import Refusal

# After a lease ends: time for the watchdog to finish killing, and for clocks that run unevenly.
_GRACE_PULSES = 3
# It is stored, so it must be finite.
_LONGEST_LAUNCH_SECONDS = 1e9


def on_executor_message(state: State, event: FromExecutor) -> None:
    message = event.message
    if message.HasField("hello"):
        _welcome(state, event)
    if (executor := state.executor_sessions.get(event.session)) is None:
        return
    for started in message.started:
        if attempt := executor.attempts.get(started.attempt_id):
            attempts.note_start(state, attempt, started.at)
    for result in message.results:
        state.effects.to_executors[event.session].acknowledged.append(result.attempt_id)
        # One that is not here was acknowledged before, or given up.
        if attempt := executor.attempts.get(result.attempt_id):
            end_attempt(state, attempt, result)
            if result.outcome == Outcome.OUTCOME_SUCCESS:
                state.just_succeeded.append(executor)
    for fired in message.triggers_fired:
        if fired.attempt_id in executor.trigger_ids:
            instance = state.triggers[fired.attempt_id].instance
            contained(state, instance.node.run, outcomes.resume, instance, fired.event)
    if message.heartbeat:
        was_suspect = executor.silent_pulses >= SUSPECT_AFTER_PULSES
        executor.silent_pulses = 0
        if was_suspect:
            _become_available(state, executor)
        reply = state.effects.to_executors[event.session]
        _grant(reply, message.heartbeat, state.options.lease_seconds)


def answer_ahead(
    state: State, event: FromExecutor, less_seconds: float
) -> ConnectExecutorResponse | None:
    message, executor = event.message, state.executor_sessions.get(event.session)
    if not executor or executor.silent_pulses >= SUSPECT_AFTER_PULSES or message.HasField("hello"):
        return None
    reply = ConnectExecutorResponse()
    _grant(reply, message.heartbeat, state.options.lease_seconds - less_seconds)
    executor.silent_pulses = message.heartbeat = 0
    return reply


def _grant(reply: ConnectExecutorResponse, heartbeat: int, lease_seconds: float) -> None:
    reply.heartbeat = heartbeat
    reply.lease.FromMicroseconds(round(lease_seconds * 10**6))


def _welcome(state: State, event: FromExecutor) -> None:
    hello = event.message.hello
    # The teams are part of the id, so that no executor can speak for another team's.
    name = f"pod-{event.attempt_id}" if event.attempt_id else as_stored(hello.executor_id[:100])
    executor_id = f"{event.teams}/{name}"
    if quarantine := state.quarantine_of(Kind.EXECUTOR, executor_id):
        state.effects.hang_ups[event.session] = quarantine.refusal("this executor")
        return
    record = ExecutorRecord(
        executor_id,
        event.teams,
        hello.incarnation,
        hello.hostname,
        state.options.lease_seconds,
        hello.sequence,
    )
    executor = state.executors.setdefault(executor_id, Executor(record))
    if event.attempt_id and executor.record.incarnation != hello.incarnation:
        # Unlike a restarted executor, a second pod proves nothing about the first.
        taken = "Another process has come for this attempt."
        state.effects.hang_ups[event.session] = Refusal("PERMISSION_DENIED", taken)
        return
    newer = "The executor has opened a newer stream."
    if hello.sequence < executor.record.hello_sequence:
        state.effects.hang_ups[event.session] = Refusal("UNAVAILABLE", newer)
        return
    _hang_up(state, executor, newer)
    if executor.record.incarnation != hello.incarnation:
        _lose_attempts(state, executor, "Its executor died; all its processes were killed.")
    elif executor.attempts:
        record.lease_seconds = max(record.lease_seconds, executor.record.lease_seconds)
    executor.record = state.effects.executors[executor_id] = record
    executor.session, executor.silent_pulses = event.session, 0
    executor.is_pod = bool(event.attempt_id)
    if not executor.is_pod:
        executor.capacity, executor.queues = hello.capacity, frozenset(hello.queues)
        executor.is_simulated = any(q.startswith(SIMULATED_QUEUE_PREFIX) for q in hello.queues)
        executor.launcher = hello.launcher or Launcher.FORK
        executor.launch_seconds = min(_LONGEST_LAUNCH_SECONDS, hello.launch_seconds)
    state.executor_sessions[event.session] = executor
    if executor.launcher == Launcher.FORK:
        _reconcile(state, executor, event)
    _become_available(state, executor)


def _reconcile(state: State, executor: Executor, event: FromExecutor) -> None:
    hello = event.message.hello
    known, claimed = set(hello.attempt_ids), set(event.message.claims)
    for attempt_id, attempt in list(executor.attempts.items()):
        is_stopping = bool(attempt.record.reason)
        if attempt_id in known:
            if is_stopping:
                attempts.send_stop(state, attempt)
        elif is_stopping:
            end_attempt(state, attempt, Result(outcome=Outcome.OUTCOME_STOPPED))
        elif executor.capacity or attempt_id in claimed:
            attempts.send(state, attempt)
        else:
            attempts.take_back(state, attempt, "its executor was shutting down")
    for attempt_id in hello.attempt_ids:
        if attempt_id not in executor.attempts:
            stops = state.effects.to_executors[event.session].stops
            stops.add(attempt_id=attempt_id, reason="The scheduler has given this attempt up.")


def _become_available(state: State, executor: Executor) -> None:
    update_routes(state, executor)
    for trigger_id, trigger in state.triggers.items():
        if trigger.executor is None:
            state.triggers_to_place[trigger_id] = None


def end_attempt(state: State, attempt: Attempt, result: Result) -> None:
    if state.quarantine_of(Kind.RUN, attempt.record.run_key):
        result = Result(outcome=result.outcome)
    if result.HasField("started_at"):
        attempts.note_start(state, attempt, result.started_at)
    attempts.close(state, attempt, result)
    if instance := attempt.instance:
        instance.record.ended_at = attempt.record.ended_at
        run, reason = instance.node.run, attempt.record.reason
        contained(state, run, outcomes.apply_result, instance, result, reason)


def _lose_attempts(state: State, executor: Executor, reason: str) -> None:
    for attempt in list(executor.attempts.values()):
        if attempt.launch and not attempt.launch.is_claimed and not attempt.record.reason:
            attempts.take_back(state, attempt, "its launcher was lost")
        else:
            end_attempt(state, attempt, Result(outcome=Outcome.OUTCOME_LOST, reason=reason))


def _hang_up(state: State, executor: Executor, why: str) -> None:
    if (session := executor.session) is not None:
        state.effects.hang_ups[session] = Refusal("UNAVAILABLE", why)
        on_executor_gone(state, session)


def on_executor_gone(state: State, session: int) -> None:
    """Its attempts may still be running, so they stay its own until the lease is over."""
    if executor := state.executor_sessions.pop(session, None):
        executor.session = None
        update_routes(state, executor)
        for trigger_id in sorted(executor.trigger_ids):
            state.triggers[trigger_id].executor = None
            state.triggers_to_place[trigger_id] = None
        executor.trigger_ids.clear()


def on_pulse(state: State) -> None:
    for executor in list(state.executors.values()):
        executor.silent_pulses += 1
        lease = executor.record.lease_seconds
        is_idle = executor.session is None and not executor.attempts
        is_spent = is_idle and (executor.is_pod or executor.is_simulated)
        if is_spent or executor.silent_pulses > lease + _GRACE_PULSES:
            _hang_up(state, executor, "The executor's lease is over.")
            reason = f"Its executor was not heard from for {lease:g} s, so it was killed."
            _lose_attempts(state, executor, reason)
            del state.executors[executor.record.executor_id]
            state.effects.executors[executor.record.executor_id] = None
        elif executor.silent_pulses == SUSPECT_AFTER_PULSES:
            update_routes(state, executor)


def _hosts_of_triggers(state: State, team: str, route: Route) -> list[Executor]:
    """A launcher runs no user code, so any executor that does takes its tasks' triggers."""
    own = [each for each in state.executor_sessions.values() if includes(each.record.teams, team)]
    meant = [each for each in own if serves(each, route)]
    if meant and all(each.launcher != Launcher.FORK for each in meant):
        meant = [each for each in own if serves(each, Route())]
    return [each for each in meant if each.launcher == Launcher.FORK]


def place_triggers(state: State) -> None:
    """Give each new trigger to the executor with the fewest. Those left wait for an executor."""
    for trigger_id in state.triggers_to_place:
        trigger = state.triggers[trigger_id]
        instance = trigger.instance
        run, record = instance.node.run, instance.record
        if able := _hosts_of_triggers(state, run.record.team, instance.node.task.route):
            executor = trigger.executor = min(able, key=lambda each: len(each.trigger_ids))
            assert executor.session is not None
            executor.trigger_ids.add(trigger_id)
            deferral = Deferral.FromString(record.deferral or b"")
            deferral.ClearField("next_kwargs")
            state.effects.to_executors[executor.session].triggers.add(
                attempt_id=trigger_id,
                source=run.dag.source_for(run.record),
                deferral=deferral,
                dag_id=run.record.dag_id,
                run_id=run.record.run_id,
                task_id=record.task_id,
                map_index=record.map_index,
            )
    state.triggers_to_place.clear()
