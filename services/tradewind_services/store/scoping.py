"""Who owns what, and the filter that keeps a list within a caller's reach."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Text,
    and_,
    any_,
    bindparam,
    false,
    func,
    or_,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY

from tradewind.limits import MAX_ID_LENGTH
from tradewind_services.common.permissions import Reach
from tradewind_services.common.rules import Noun, Owner
from tradewind_services.store.database import Database
from tradewind_services.store.filters import one_of
from tradewind_services.store.tables import backfills, bundle_states, bundles, dags, teams

# An owner that has changed meanwhile does no harm: queries and commands are bound to the team
# that was authorized, and so find nothing.
_TRUST_SECONDS = 3
_MOST_REMEMBERED = 50_000

# Those that are declared, and the folders that parsers were started with.
ALL_BUNDLES = (
    select(
        func.coalesce(bundles.c.name, bundle_states.c.bundle).label("name"),
        func.coalesce(bundles.c.team, bundle_states.c.team).label("team"),
        bundles.c.declaration,
        *bundle_states.c["origin", "airflow_version", "commit", "fetched_at"],
    )
    .join_from(bundles, bundle_states, bundles.c.name == bundle_states.c.bundle, full=True)
    .where(bundles.c.name.is_not(None) | ~bundle_states.c.declared)
    .subquery("all_bundles")
)


def _by_names(name: ColumnElement[str], *owner: ColumnElement[str]) -> Select[*tuple[Any, ...]]:
    return select(name, *owner).where(name == any_(bindparam("names", type_=ARRAY(Text))))


_OWNERS: Mapping[Noun, Select[*tuple[Any, ...]]] = {
    "DAG": _by_names(dags.c.dag_id, dags.c.team, dags.c.dag_id),
    "backfill": _by_names(*backfills.c["backfill_id", "team", "dag_id"]),
    "bundle": _by_names(ALL_BUNDLES.c.name, ALL_BUNDLES.c.team),
    "team": _by_names(teams.c.name, teams.c.name),
}


def within(
    reach: Reach, team: ColumnElement[str], dag_id: ColumnElement[str] | None = None
) -> ColumnElement[bool]:
    """With no `dag_id` the rows are a whole team's, and a grant for one DAG shows none of them."""
    parts: list[ColumnElement[bool]] = [true()] if reach.everything else []
    if reach.teams:
        parts.append(_among(team, reach.teams))
    if reach.dags and dag_id is not None:
        parts.append(_among(dag_id, reach.dags))
    reached = or_(false(), *parts)
    return and_(reached, team == reach.only_team) if reach.only_team else reached


def _among(column: ColumnElement[str], values: frozenset[str]) -> ColumnElement[bool]:
    # Only with a plain equality does an index on (team, ...) also give the order.
    if len(values) == 1:
        return column == next(iter(values))
    return one_of(column, values)


def _find_owners(connection: Connection, noun: Noun, names: list[str]) -> dict[str, Owner]:
    rows = connection.execute(_OWNERS[noun], {"names": names})
    return {name: Owner(*owner) for name, *owner in rows}


class Owners:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[tuple[Noun, str], tuple[Owner, float]] = {}
        # One query is in flight, and the next takes all the names that came up meanwhile.
        self._turn = asyncio.Lock()
        self._next: dict[Noun, tuple[list[str], asyncio.Task[dict[str, Owner]]]] = {}

    async def __call__(self, noun: Noun, name: str) -> Owner | None:
        owner, until = self._known.get((noun, name), (None, 0))
        if time.monotonic() < until:
            return owner
        if len(name) > MAX_ID_LENGTH:
            return None
        if b"\0" in name.encode():
            # As the driver would, but without failing the others' query.
            raise ValueError("A name holds a NUL.")
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        if noun not in self._next:
            self._next[noun] = [], asyncio.create_task(self._find_next(noun))
        names, finding = self._next[noun]
        names.append(name)
        if owner := (await asyncio.shield(finding)).get(name):
            self._known[noun, name] = (owner, time.monotonic() + _TRUST_SECONDS)
        return owner

    async def _find_next(self, noun: Noun) -> dict[str, Owner]:
        async with self._turn:
            names, _ = self._next.pop(noun)
            return await self._database.run(_find_owners, noun, names)
