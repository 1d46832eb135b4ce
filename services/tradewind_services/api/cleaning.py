"""Deleting what is no longer wanted, in small batches."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from tradewind_services.api.backend import Backend
from tradewind_services.api.log_store import LogStore
from tradewind_services.refusal import Refusal
from tradewind_services.store import audit, logins, requests, retention, snapshots, sources, tokens
from tradewind_services.store.database import Database, DatabaseError

log = logging.getLogger(__name__)

_EVERY_SECONDS = 600


async def delete_expired(
    database: Database, logs: LogStore, kind: retention.Kind, scope: retention.Scope
) -> int:
    deleted, last = 0, None
    while keys := await database.run(retention.next_batch, kind, scope, last):
        number, attempts = await database.run(retention.delete_batch, kind, scope, keys)
        # Only now is it known which runs went: one that is kept must keep its logs.
        for team in {team for team, _ in attempts}:
            await logs.delete(team, [each for owner, each in attempts if owner == team])
        deleted += number
        last = keys[-1]
    return deleted


async def keep_history_short(backend: Backend, days: float | None) -> None:
    while days:
        scope = retention.Scope(datetime.now(UTC) - timedelta(days=days))
        try:
            for kind in retention.KINDS.values():
                if deleted := await delete_expired(backend.database, backend.logs, kind, scope):
                    log.info("Deleted %d old %ss", deleted, kind.noun)
        except (DatabaseError, Refusal) as error:
            log.warning("Old history stays for now: %s", error)
        # A very short retention would otherwise be overstayed many times over.
        await asyncio.sleep(min(_EVERY_SECONDS, max(timedelta(days=days).total_seconds(), 1)))


async def trim_audit_log(database: Database, days: float) -> None:
    while True:
        with suppress(DatabaseError):
            while await database.run(audit.delete_some, datetime.now(UTC) - timedelta(days=days)):
                pass
        await asyncio.sleep(_EVERY_SECONDS)


async def collect_garbage(backend: Backend) -> None:
    while True:
        await asyncio.sleep(_EVERY_SECONDS)
        with suppress(DatabaseError):
            await backend.leader.enrol()
            await backend.database.run(tokens.delete_abandoned)
            await backend.database.run(logins.delete_expired)
            await backend.database.run(requests.forget_old)
            await backend.database.run(sources.forget_old)
            while await backend.database.run(snapshots.collect_garbage):
                pass
