"""The engine's face: `handle` events, then `flush` for what must be done about them."""

from datetime import datetime

from tradewind.internal.v1.scheduler_service_pb2 import ConnectExecutorResponse
from tradewind_services.engine import (
    attempts,
    backfills,
    bundles,
    claims,
    commands,
    endings,
    events,
    executors,
    planning,
    readiness,
    recovery,
    runs,
    starting,
    waits,
)
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.graph import Instance
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.state import Options, State


class Engine:
    def __init__(self, options: Options, now: datetime) -> None:
        self.state = State(options, now)

    def handle(self, event: events.Event, now: datetime) -> None:
        state = self.state
        state.now = now
        match event:
            case events.FromExecutor():
                executors.on_executor_message(state, event)
                claims.on_executor_message(state, event)
            case events.RunCreated() if event.run.backfill_id:
                backfills.on_run_created(state, event)
            case events.RunCreated():
                starting.on_run_created(state, event)
            case events.Command():
                commands.on_command(state, event)
            case events.QueuedRunsFound():
                starting.on_queued_runs(state, event)
            case events.PreviousRunFound():
                if run := state.runs.get(event.run_key):
                    endings.contained(state, run, readiness.on_previous_run, run, event)
            case events.RunsFound():
                commands.on_runs_found(state, event)
            case events.FromParser():
                bundles.on_parser_message(state, event)
            case events.Pulse():
                executors.on_pulse(state)
                claims.on_pulse(state)
                bundles.on_pulse(state)
            case events.Disconnected():
                executors.on_executor_gone(state, event.session)
                bundles.on_parser_gone(state, event.session)
            case events.BundlesDeclared():
                bundles.on_declared(state, event.declarations)
            case events.Loaded():
                recovery.load(state, event)

    def answer_heartbeat(
        self, event: events.FromExecutor, less_seconds: float
    ) -> ConnectExecutorResponse | None:
        """Between a commit and the next event, take a heartbeat out of its message and answer it.

        That changes no row. None if it must take its turn with the rest of the message.
        """
        return executors.answer_ahead(self.state, event, less_seconds)

    def flush(self, now: datetime) -> Effects:
        """Work out all that follows from the events since the last flush, and from the time."""
        state = self.state
        state.now = now
        self._settle_runs()
        while state.to_plan:
            dags, state.to_plan = state.to_plan, {}
            for dag in dags:
                planning.plan(state, dag)
        starting.ask_for_queued_runs(state)
        for work, needs in state.admission.admit():
            if isinstance(work, Instance):
                endings.contained(state, work.node.run, attempts.start_task, work, needs)
            else:
                attempts.assign(state, work)
        state.just_queued.clear()
        state.just_succeeded.clear()
        executors.place_triggers(state)
        if state.quarantines:
            self._hold_back_dags()
        effects, state.effects = state.effects, Effects()
        return effects

    @property
    def wake_at(self) -> datetime | None:
        """When to flush again, even if no event comes."""
        return self.state.timers.next_at

    def _hold_back_dags(self) -> None:
        """The row of a DAG in quarantine is written once that is over."""
        effects = self.state.effects
        held = {str(key) for kind, key in self.state.quarantines if kind is Kind.DAG}
        effects.dags = {dag: None for dag in effects.dags if dag.dag_id not in held}
        for dag_id in held:
            effects.dag_sources.pop(dag_id, None)

    def _settle_runs(self) -> None:
        state = self.state
        while True:
            for action in state.timers.due(state.now):
                action()
            if not (state.to_evaluate or state.to_conclude):
                return
            while state.to_evaluate:
                instance = state.to_evaluate.popleft()
                endings.contained(state, instance.node.run, waits.look_at, instance)
            concluding, state.to_conclude = state.to_conclude, {}
            for run in concluding:
                endings.contained(state, run, runs.conclude, run)
