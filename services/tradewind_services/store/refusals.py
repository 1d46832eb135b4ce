"""Finding the rows for whose sake Postgres refused a commit."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

import psycopg2

from tradewind_services.engine.effects import Effects
from tradewind_services.engine.quarantine import Owner, owner_of
from tradewind_services.store.batches import Statement
from tradewind_services.store.database import DatabaseError

Writes = Sequence[tuple[Statement, list[object]]]
# Runs the statements and rolls them back.
TryOut = Callable[[Writes], Awaitable[None]]

# The classes of SQLSTATE that a row can cause: one row twice, a bad value, a constraint, one of
# Postgres's limits, a trigger's exception, and a damaged page. All others pass, or hit every row.
# Among them is XX000, by which poolers and hosted servers report their own troubles.
_OF_ROWS = ("21", "22", "23", "54", "P0", "XX001", "XX002")


class RefusedError(DatabaseError):
    """Nothing was committed, and the same rows would be refused again."""

    def __init__(self, cause: str, blamed: dict[Owner, str]) -> None:
        super().__init__(f"The database refuses a row: {cause}")
        self.blamed = blamed


def cause_of(error: Exception) -> str | None:
    """In words, if rows are to blame. The details are left out, since they quote the row."""
    if isinstance(error, psycopg2.Error):
        return error.diag.message_primary if (error.pgcode or "").startswith(_OF_ROWS) else None
    # A value that could not even be written down.
    return type(error).__name__ if isinstance(error, TypeError | ValueError) else None


async def blame(effects: Effects, writes: Writes, try_out: TryOut) -> dict[Owner, str]:
    """Each owner whose rows are refused by themselves, with the cause."""
    blamed: dict[Owner, str] = {}

    async def bisect(statement: Statement, groups: list[tuple[Owner | None, list[object]]]) -> None:
        try:
            await try_out([(statement, [row for _, rows in groups for row in rows])])
        except Exception as error:
            if (cause := cause_of(error)) is None:
                raise
            if middle := len(groups) // 2:
                await bisect(statement, groups[:middle])
                await bisect(statement, groups[middle:])
            elif owner := groups[0][0]:
                blamed[owner] = cause

    for statement, rows in writes:
        by_owner = defaultdict(list)
        for row in rows:
            by_owner[owner_of(row, effects)].append(row)
        await bisect(statement, list(by_owner.items()))
    return blamed
