"""What grants add up to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, select

from tradewind_services.common.permissions import (
    BUILT_IN_ROLES,
    EVERYTHING,
    NOWHERE,
    Permission,
    Reach,
    narrowed,
    reaches_of,
)
from tradewind_services.store import dag_shares, tables
from tradewind_services.store.filters import one_of

Reaches = Mapping[Permission, Reach]
# The team of each DAG.
Owners = Mapping[str, str]
# A role, and where.
_Held = tuple[str, Reach]


class Grant(NamedTuple):
    subject: str
    role: str
    team: str = ""
    dag_id: str = ""

    def __str__(self) -> str:
        return f"{self.role} for {self.subject} {place(self.team, self.dag_id)}"


@dataclass(frozen=True, slots=True)
class Limit:
    """What a token is narrowed to. An empty part narrows nothing."""

    permissions: frozenset[str] = frozenset()
    team: str = ""
    dag_id: str = ""


def place(team: str, dag_id: str = "") -> str:
    if dag_id:
        return f"on the DAG {dag_id}" + (f" of the team {team}" if team else "")
    return f"in the team {team}" if team else "everywhere"


def scope_of(team: str, dag_id: str, owners: Owners) -> Reach:
    """A DAG's id may pass to another team, and what the first team granted must not follow it."""
    if dag_id:
        return Reach.of_dag(dag_id) if owners.get(dag_id) == team else NOWHERE
    return Reach.of_team(team) if team else EVERYTHING


def limited(reaches: Reaches, limit: Limit, owners: Owners) -> dict[Permission, Reach]:
    def part(permission: Permission, reach: Reach) -> Reach:
        if limit.permissions and permission not in limit.permissions:
            return NOWHERE
        if not limit.team:
            return reach
        if reach.covers(limit.team, limit.dag_id):
            return narrowed(permission, scope_of(limit.team, limit.dag_id, owners))
        if limit.dag_id:
            return NOWHERE
        return Reach(dags=frozenset(each for each in reach.dags if owners.get(each) == limit.team))

    return {each: left for each, reach in reaches.items() if (left := part(each, reach))}


def dags_in(reaches: Reaches) -> set[str]:
    return {dag_id for reach in reaches.values() for dag_id in reach.dags}


def read_owners(connection: Connection, dag_ids: Collection[str]) -> Owners:
    if not dag_ids:
        return {}
    dags = tables.dags.c
    query = select(dags.dag_id, dags.team).where(one_of(dags.dag_id, dag_ids))
    return {row.dag_id: row.team for row in connection.execute(query)}


def read_roles(connection: Connection, names: Iterable[str]) -> dict[str, frozenset[Permission]]:
    found = dict(BUILT_IN_ROLES)
    if custom := set(names) - found.keys():
        for row in connection.execute(
            select(tables.roles).where(one_of(tables.roles.c.name, custom))
        ):
            # A newer server may have stored a permission that this one does not know.
            found[row.name] = frozenset(each for each in Permission if each in row.permissions)
    return found


def read_grants(connection: Connection, subjects: Iterable[str]) -> list[Grant]:
    columns = tables.grants.c
    query = select(*columns[Grant._fields]).where(one_of(columns.subject, subjects))
    return [Grant(*row) for row in connection.execute(query)]


class Resolver:
    """Reads what some grants refer to once, and then answers for any of their subjects."""

    def __init__(self, connection: Connection, grants: Collection[Grant]) -> None:
        self._connection = connection
        self._roles = read_roles(connection, (grant.role for grant in grants))
        self._shares: dict[tuple[frozenset[_Held], bool], list[tuple[list[Permission], Reach]]] = {}
        self.owners = read_owners(connection, {grant.dag_id for grant in grants if grant.dag_id})
        self._held: defaultdict[str, list[_Held]] = defaultdict(list)
        for grant in grants:
            if scope := scope_of(grant.team, grant.dag_id, self.owners):
                self._held[grant.subject].append((grant.role, scope))

    def reaches(
        self, subjects: Iterable[str], limit: Limit | None = None, *, with_team_shares: bool = True
    ) -> Reaches:
        """Team shares are what DAGs' `access_control` gives to a role in some particular team."""
        held = [each for subject in subjects for each in self._held.get(subject, ())]
        named = (frozenset(held), with_team_shares)
        if named not in self._shares:
            self._shares[named] = dag_shares.grants_for(
                self._connection, held, across_teams=with_team_shares
            )
        granted = [(self._roles.get(role, ()), scope) for role, scope in held]
        reaches = reaches_of([*granted, *self._shares[named]])
        return limited(reaches, limit, self._owners_for(reaches, limit)) if limit else reaches

    def _owners_for(self, reaches: Reaches, limit: Limit) -> Owners:
        if not limit.team:
            return {}
        dag_ids = {limit.dag_id} if limit.dag_id else dags_in(reaches)
        return read_owners(self._connection, dag_ids)
