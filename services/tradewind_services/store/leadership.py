"""The leader's own connection: becoming leader, and the commits that only a leader may make."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import psycopg2
from psycopg2 import errors, extensions
from sqlalchemy import Connection, select

from tradewind_services.engine.effects import Effects
from tradewind_services.store import batches, refusals
from tradewind_services.store.database import Database, database_errors
from tradewind_services.store.tables import leader

# Advisory locks are (purpose, number) pairs; this purpose spells "twle".
_LEADER_LOCK = 0x74776C65
# The row expires this much early, so that the next leader is at work when the lease is over.
_HANDOVER_SECONDS = 2

# A leader's connection holds a lock on its epoch. So one that died is replaced at once, and one
# that only hangs when its lease expires.
_TAKE_OVER = f"""
    UPDATE leader
    SET epoch = epoch + 1, address = %s, expires_at = now() + %s * interval '1 second'
    WHERE expires_at < now() OR pg_try_advisory_xact_lock({_LEADER_LOCK}, epoch)
    RETURNING epoch, pg_advisory_lock({_LEADER_LOCK}, epoch)
"""
# With any other epoch this writes NULL, which fails the whole transaction.
_PREPARE_FENCE = """
    PREPARE fence (integer, float) AS UPDATE leader
    SET epoch = CASE WHEN epoch = $1 THEN epoch END, expires_at = now() + $2 * interval '1 second'
"""
# Every statement finds its rows by key. A plan made while a table was small must not scan it.
_SESSION = """
    SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class DeposedError(Exception):
    """Another scheduler has become leader."""


def leader_address(connection: Connection) -> str:
    return connection.scalar(select(leader.c.address)) or ""


class Leadership:
    """It is driven by the event loop, so a commit costs one round trip and no thread."""

    def __init__(self, database: Database, address: str, lease_seconds: float) -> None:
        self._address = address
        self._lease_seconds = lease_seconds - min(_HANDOVER_SECONDS, lease_seconds / 3)
        engine = database.engine
        _, arguments = engine.dialect.create_connect_args(engine.url)
        with database_errors():
            self._connection = psycopg2.connect(**arguments, async_=True)
        self._fence = ""

    async def connect(self) -> None:
        with database_errors():
            await self._finish()
        prepare = [statement.prepare for statement in batches.STATEMENTS]
        await self._execute(";".join([_SESSION, _PREPARE_FENCE, *prepare]))

    async def acquire(self, on_standing_by: Callable[[], Awaitable[None]] | None = None) -> int:
        """Wait, as a standby, until this scheduler leads. Returns its epoch."""
        while not (won := await self._execute(_TAKE_OVER, (self._address, self._lease_seconds))):
            if on_standing_by:
                await on_standing_by()
            await asyncio.sleep(0.25)
        epoch: int = won[0][0]
        self._fence = f"EXECUTE fence({epoch}, {self._lease_seconds})"
        return epoch

    async def commit(self, effects: Effects, *, even_if_empty: bool) -> None:
        """Write all the rows in one transaction, and give each run that was new its key."""
        writes = list(batches.writes(effects))
        if not (writes or even_if_empty):
            return
        with database_errors():
            try:
                # Statements sent together are one transaction, which no pause of ours can hold.
                created = await self._write(self._fence, writes)
            except Exception as error:
                if isinstance(error, errors.NotNullViolation) and error.diag.table_name == "leader":
                    raise DeposedError from None
                if cause := refusals.cause_of(error):
                    blamed = await refusals.blame(effects, writes, self._try_out)
                    raise refusals.RefusedError(cause, blamed) from None
                raise
        keys = {tuple(identity): key for key, *identity in created}
        for run in effects.new_runs:
            run.run_key = keys.pop((run.dag_id, run.run_id, run.logical_date, run.request_id), 0)

    def close(self) -> None:
        self._connection.close()

    async def _write(self, first: str, writes: refusals.Writes, *last: str) -> list[Any]:
        statements, parameters = [first], []
        for statement, rows in writes:
            statements.append(statement.execute)
            parameters += statement.arrays(rows)
        return await self._query(";".join([*statements, *last]), parameters)

    async def _try_out(self, writes: refusals.Writes) -> None:
        try:
            await self._write("BEGIN", writes, "ROLLBACK")
        except Exception:
            await self._execute("ROLLBACK")
            raise

    async def _execute(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with database_errors():
            return await self._query(sql, parameters)

    async def _query(self, sql: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
        cursor = self._connection.cursor()
        cursor.execute(sql, parameters)
        await self._finish()
        return cursor.fetchall() if cursor.description else []

    async def _finish(self) -> None:
        loop = asyncio.get_running_loop()
        while (need := self._connection.poll()) != extensions.POLL_OK:
            reading = need == extensions.POLL_READ
            descriptor, ready = self._connection.fileno(), asyncio.Event()
            (loop.add_reader if reading else loop.add_writer)(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                (loop.remove_reader if reading else loop.remove_writer)(descriptor)
