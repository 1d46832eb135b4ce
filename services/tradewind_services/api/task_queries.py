"""What user code may ask. It has all of its own team, and of others what its team is granted."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

from google.protobuf.message import Message
from sqlalchemy import Connection

from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind.v1 import resources_pb2
from tradewind.v1.dag_service_pb2 import GetDagRequest
from tradewind.v1.resources_pb2 import (
    TASK_STATE_QUEUED,
    TASK_STATE_RUNNING,
    Variable,
)
from tradewind_services import messages
from tradewind_services.api.backend import Backend
from tradewind_services.common.access import OF_OWN_TEAM, RULES, TASK_QUERY
from tradewind_services.common.guard import Guard, current_call
from tradewind_services.common.permissions import Caller, Permission, Reach
from tradewind_services.queries import clear_command
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads, task_data


class TaskQueries:
    """Answers within the team that the current call is bound to."""

    def __init__(self, backend: Backend, guard: Guard) -> None:
        self._backend = backend
        self._guard = guard

    async def answer(self, attempt_id: str, query: Query) -> Answer:
        backend, kind = self._backend, query.WhichOneof("kind") or ""
        match kind:
            case "trigger_run":
                if attempt_id:
                    await backend.query(task_data.open_attempt, attempt_id)
                async with self._allowed(kind, query.trigger_run):
                    return Answer(runs=[(await backend.trigger(query.trigger_run)).run])
            case "clear_run":
                await backend.query(task_data.open_attempt, attempt_id)
                async with self._allowed(kind, wanted := query.clear_run):
                    run = await backend.query(reads.find_run, wanted.dag_id, wanted.run_id)
                    await backend.command(clear_command(wanted, run.run_key))
                return Answer()
            case "get_dag":
                try:
                    async with self._allowed(kind, GetDagRequest(dag_id=query.get_dag)):
                        return Answer(dag=await backend.get_dag(query.get_dag, with_tasks=True))
                except Refusal as refusal:
                    if refusal.code not in ("NOT_FOUND", "PERMISSION_DENIED"):
                        raise
                    return Answer()
            case "set_variable" | "delete_variable":
                named = Variable(key=query.set_variable.key or query.delete_variable)
                named.team = backend.team
                async with self._allowed(kind, named):
                    return await backend.query(self._answer_in_team, attempt_id, query)
            case "get_xcoms" | "find_runs" | "find_task_instances":
                return await self._read_across_dags(kind, query, attempt_id)
        return await backend.query(self._answer_in_team, attempt_id, query)

    async def _read_across_dags(self, kind: str, query: Query, attempt_id: str) -> Answer:
        permission = RULES[TASK_QUERY + kind].permission
        assert permission
        reach = _with_own_team(await self._granted(), permission, self._backend.team)
        run, answer = self._backend.database.run, Answer()
        # Only a DAG that gave nothing needs a look at its owner, so a task's own cost no more.
        silent: Iterable[str]
        if kind == "get_xcoms":
            rows = await run(task_data.find_xcoms, reach, query.get_xcoms)
            answer.xcoms.extend(messages.xcom_message(row, row.run_id) for row in rows)
            silent = [] if rows else [query.get_xcoms.dag_id]
        elif kind == "find_runs":
            rows = await run(task_data.find_runs, reach, query.find_runs)
            answer.runs.extend(map(messages.run_message, rows))
            silent = set(query.find_runs.dag_ids) - {row.dag_id for row in rows}
        else:
            rows = await run(task_data.find_instances, reach, query.find_task_instances)
            answer.task_instances.extend(messages.instance_message(row, row) for row in rows)
            for instance, row in zip(answer.task_instances, rows, strict=True):
                # Its executor may not have reported the start yet.
                if row.attempt_id == attempt_id and instance.state == TASK_STATE_QUEUED:
                    instance.state = TASK_STATE_RUNNING
            silent = set(query.find_task_instances.runs.dag_ids) - {row.dag_id for row in rows}
        for dag_id in silent:
            await self._require_visible(kind, dag_id)
        return answer

    async def _require_visible(self, kind: str, dag_id: str) -> None:
        """Or a sensor would wait for ever, and a pull quietly give None, for want of a grant."""
        try:
            async with self._allowed(kind, GetDagRequest(dag_id=dag_id)):
                pass
        except Refusal as refusal:
            # With one team nothing can be hidden, and a missing DAG has no rows, as in Airflow.
            if refusal.code != "NOT_FOUND" or await self._has_other_teams():
                raise

    async def _granted(self) -> Caller:
        return await self._backend.callers.of_tasks(self._backend.team)

    async def _has_other_teams(self) -> bool:
        return await self._backend.query(task_data.has_other_teams)

    @asynccontextmanager
    async def _allowed(self, kind: str, request: Message) -> AsyncIterator[None]:
        team, granted, method = self._backend.team, await self._granted(), TASK_QUERY + kind
        reaches = {each: _with_own_team(granted, each, team) for each in OF_OWN_TEAM}
        caller, is_admitted = replace(granted, reaches=reaches), False
        try:
            credential = current_call.get().credential
            async with self._guard.admit(method, request, credential, on_behalf_of=caller):
                is_admitted = True
                yield
        except Refusal as refusal:
            is_about_access = refusal.code in ("NOT_FOUND", "PERMISSION_DENIED") and not is_admitted
            if not (is_about_access and await self._has_other_teams()):
                raise
            permission = RULES[method].permission
            hint = (
                f"If it is another team's, that team must grant tasks:{team} a role with "
                f"{permission} on it (tradewind grants add)."
            )
            raise Refusal(refusal.code, f"{refusal} {hint}", reason=refusal.reason) from None

    def _answer_in_team(
        self, connection: Connection, team: str, attempt_id: str, query: Query
    ) -> Answer:
        vault, scope = self._backend.vault, (connection, team)
        kind = query.WhichOneof("kind")
        if attempt_id and kind in ("set_variable", "delete_variable"):
            task_data.open_attempt(*scope, attempt_id)
        match kind:
            case "put_xcom":
                task_data.put_xcom(*scope, attempt_id, query.put_xcom)
            case "get_variable":
                if variable := vault.resolve(*scope, Variable, query.get_variable):
                    return Answer(variables=[variable])
            case "set_variable":
                vault.put(*scope, [query.set_variable], honour_masks=False)
            case "delete_variable":
                if vault.delete(*scope, Variable, query.delete_variable):
                    return Answer(variables=[Variable(key=query.delete_variable)])
            case "list_variables":
                keys = vault.names(*scope, Variable, query.list_variables)
                return Answer(variables=[Variable(key=key) for key in keys])
            case "get_connection":
                found = vault.resolve(*scope, resources_pb2.Connection, query.get_connection)
                return Answer(connection=found)
            case "find_asset_events":
                rows = task_data.find_asset_events(*scope, attempt_id, query.find_asset_events)
                return Answer(asset_events=map(messages.asset_event_message, rows))
            case "find_assets":
                rows = task_data.find_assets(*scope, query.find_assets)
                return Answer(assets=map(messages.asset_message, rows))
            case "get_state":
                return Answer(state=task_data.get_state(*scope, attempt_id, query.get_state))
            case "put_state":
                task_data.put_state(*scope, attempt_id, query.put_state)
            case "seal":
                return Answer(state=vault.seal_for_team(*scope, query.seal))
            case "unseal":
                return Answer(state=vault.unseal_for_team(*scope, query.unseal))
            case _:
                raise Refusal("INVALID_ARGUMENT", "This API does not know the query; upgrade it.")
        return Answer()


def _with_own_team(granted: Caller, permission: Permission, team: str) -> Reach:
    return Reach.union([granted.reach(permission), Reach.of_team(team)])
