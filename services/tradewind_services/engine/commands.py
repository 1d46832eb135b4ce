"""What users ask of the scheduler."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.schedule_pb2 import TimetableAnswer
from tradewind.reasons import Reason
from tradewind.v1.resources_pb2 import Pool
from tradewind_services.engine import (
    assets,
    backfills,
    bundles,
    catalog,
    endings,
    explaining,
    imports,
    manual_runs,
    pins,
    planning,
    repairs,
    reports,
)
from tradewind_services.engine.definition import checked_id
from tradewind_services.engine.events import Command, LookUp, RunsFound
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import DEFAULT_POOL, PoolRecord
from tradewind_services.engine.state import Dag, State
from tradewind_services.messages import dates_message
from tradewind_services.refusal import Refusal

# Those whose rows belong to no DAG.
_OF_TEAM = {"set_pools", "put_pool", "delete_pool", "publish_asset_event"}


def on_command(state: State, event: Command) -> None:
    _reply(state, event.ticket, partial(_carry_out, state, event))


def on_runs_found(state: State, event: RunsFound) -> None:
    _reply(state, event.look_up.command.ticket, partial(_go_on, state, event))


def _reply(state: State, ticket: int, step: Callable[[], pb.ExecuteResponse | None]) -> None:
    """A step that gives nothing has seen to it that the command is answered later."""
    try:
        if (reply := step()) is not None:
            state.effects.replies[ticket] = reply
    except Refusal as refusal:
        state.effects.replies[ticket] = refusal
    except (ValueError, OverflowError) as error:
        state.effects.replies[ticket] = Refusal("INVALID_ARGUMENT", f"Refused: {error}.")


def _carry_out(state: State, event: Command) -> pb.ExecuteResponse | None:
    request, reply = event.request, pb.ExecuteResponse()
    find = partial(_find_dag, state, request.team)
    command = request.WhichOneof("command")
    if command in _OF_TEAM:
        _refuse_in_quarantine(state, Kind.TEAM, request.team)
    match command:
        case "trigger_run":
            dag = find(request.trigger_run.dag_id)
            if request.params_unchecked and dag.definition.spec.params:
                return reply
            manual_runs.trigger(state, dag, request.trigger_run, event.ticket)
            return None
        case "set_paused":
            dag = find(request.set_paused.dag_id)
            endings.set_paused(state, dag, paused=request.set_paused.paused)
            if upcoming := planning.next_run_now(state, dag):
                reply.next_run.CopyFrom(dates_message(upcoming))
        case "set_pools":
            _set_pools(state, request.team, request.set_pools.pools)
        case "put_pool":
            _put_pool(state, request.team, request.put_pool)
        case "report_pools":
            return reports.pools(state, request.team)
        case "report_services":
            return reports.services(state)
        case "publish_asset_event":
            assets.publish_for_caller(state, request.team, request.publish_asset_event)
        case "delete_pool":
            _delete_pool(state, request.team, request.delete_pool.name)
        case "repair":
            keys = [key for target in request.repair.targets for key in target.run_keys]
            state.effects.look_ups.append(LookUp(event, keys, repairs.receipt_ids(request.repair)))
            return None
        case "explain":
            state.effects.look_ups.append(LookUp(event, [request.explain.run_key], []))
            return None
        case "create_backfill":
            dag = find(request.create_backfill.request.dag_id)
            backfills.create(state, dag, request.create_backfill)
        case "set_backfill_state":
            dag = find(request.set_backfill_state.dag_id, even_if_gone=True)
            backfills.set_state(state, dag, request.set_backfill_state)
        case "ask_parser":
            _ask_parser(state, find(request.ask_parser.dag_id), event)
            return None
        case "refresh_bundle":
            bundles.refresh(state, request.team, request.refresh_bundle, event.ticket)
            return None
        case "forget_bundle":
            bundles.forget(state, request.team, request.forget_bundle)
        case "take_over":
            _refuse_in_quarantine(state, Kind.DAG, request.take_over.dag_id)
            imports.take_over(state, request.team, request.take_over)
        case "run_deleted":
            endings.recheck_past(state, find(request.run_deleted, even_if_gone=True))
        case "delete_dag" if request.delete_dag in state.dags:
            catalog.delete_dag(state, find(request.delete_dag, even_if_gone=True))
    return reply


def _go_on(state: State, found: RunsFound) -> pb.ExecuteResponse | None:
    request = found.look_up.command.request
    pins.hold(state, found.specs)
    if (subjects := repairs.subjects_of(state, request.team, found)) is None:
        state.effects.look_ups.append(found.look_up)
        return None
    if request.HasField("repair"):
        for run_key in subjects:
            _refuse_in_quarantine(state, Kind.RUN, run_key)
        changes = repairs.carry_out(state, request.repair, subjects, found.receipts)
        return pb.ExecuteResponse(changes=changes)
    command = request.explain
    dag = _find_dag(state, request.team, command.request.dag_id, even_if_gone=True)
    try:
        findings = explaining.explain(state, dag, command, subjects.get(command.run_key))
    except Refusal:
        raise
    except Exception as error:
        # It has changed nothing, so it must not cost the leader its term.
        state.effects.faults.append(error)
        raise Refusal("INTERNAL", "The scheduler could not explain this; see its log.") from None
    return pb.ExecuteResponse(findings=findings)


def _ask_parser(state: State, dag: Dag, event: Command) -> None:
    def pass_on(answer: TimetableAnswer) -> None:
        state.effects.replies[event.ticket] = pb.ExecuteResponse(parser_answer=answer)

    if not planning.ask_parser(state, dag, event.request.ask_parser, pass_on):
        raise Refusal("UNAVAILABLE", "This needs the DAG's own code, and no parser is connected.")


def _find_dag(state: State, team: str, dag_id: str, *, even_if_gone: bool = False) -> Dag:
    dag = state.dags.get(dag_id)
    if dag is None or not (dag.record.active or even_if_gone) or dag.record.team != team:
        raise Refusal("NOT_FOUND", f"There is no DAG {dag_id!r}.", reason=Reason.DAG_NOT_FOUND)
    _refuse_in_quarantine(state, Kind.DAG, dag_id)
    return dag


def _refuse_in_quarantine(state: State, kind: Kind, key: str | int) -> None:
    if quarantine := state.quarantine_of(kind, key):
        raise quarantine.refusal(f"this {'DAG' if kind is Kind.DAG else kind}")


def _put_pool(state: State, team: str, command: pb.ExecuteRequest.PutPool) -> None:
    pool, old = command.pool, state.pools.get((team, command.pool.name))
    if command.create:
        # One that is just the same may be this command's own, sent again.
        if old and (old.slots, old.description) != (pool.slots, pool.description):
            raise Refusal("ALREADY_EXISTS", f"There is already a pool {pool.name!r}.")
    elif old is None:
        raise Refusal("NOT_FOUND", f"There is no pool {pool.name!r}.")
    else:
        for name in {"slots", "description"}.difference(command.fields):
            setattr(pool, name, getattr(old, name))
    _set_pools(state, team, [pool])


def _set_pools(state: State, team: str, pools: Sequence[Pool]) -> None:
    for pool in pools:
        checked_id("pool name", pool.name)
        if pool.slots < -1:
            raise ValueError(f"pool {pool.name} needs 0 or more slots, or -1 for no limit")
    for pool in pools:
        record = PoolRecord(team, pool.name, pool.slots, pool.description)
        state.effects.pools[team, pool.name] = record
        hold_pool(state, record)


def hold_pool(state: State, pool: PoolRecord) -> None:
    state.pools[pool.team, pool.name] = pool
    capacity = math.inf if pool.slots == -1 else pool.slots
    state.admission.resize(state.pool_limit(pool.team, pool.name), capacity)


def _delete_pool(state: State, team: str, name: str) -> None:
    if name == DEFAULT_POOL:
        raise Refusal("FAILED_PRECONDITION", f"{DEFAULT_POOL} can be resized but not deleted.")
    if state.pools.pop((team, name), None) is None:
        raise Refusal("NOT_FOUND", f"There is no pool {name!r}.")
    state.effects.pools[team, name] = None
    state.admission.resize(state.pool_limit(team, name), 0)
