"""Reading many callers in a few queries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from math import inf
from typing import Any

from sqlalchemy import Connection, func, select

from tradewind_services.common.permissions import DEFAULT_TEAM, EVERYTHING, Caller, Kind, Permission
from tradewind_services.store.directory.names import SubjectKind, subjects_of_user
from tradewind_services.store.directory.resolving import Limit, Resolver, read_grants
from tradewind_services.store.filters import one_of
from tradewind_services.store.tables import launches, service_accounts, tokens, users
from tradewind_services.store.tokens import EVERY_TEAM, IS_LIVE, TokenKind

# A key is this and a token's digest, or else a subject: a team's tasks, or anonymous.
BY_DIGEST = "digest:"
ANONYMOUS = SubjectKind.ANONYMOUS.value
ALMIGHTY = dict.fromkeys(Permission, EVERYTHING)
_USE_IS_NOTED_EVERY = timedelta(minutes=1)

_TOKENS = (
    select(
        tokens,
        users.c.provider,
        func.coalesce(tokens.c.own_groups, users.c.groups).label("groups"),
        (tokens.c.expires_at - func.now()).label("time_left"),
        func.coalesce(tokens.c.used_at < func.now() - _USE_IS_NOTED_EVERY, True).label("is_due"),
    )
    .select_from(tokens.outerjoin(users).outerjoin(service_accounts))
    .where(IS_LIVE, users.c.disabled.is_not(True), service_accounts.c.disabled.is_not(True))
)


@dataclass(slots=True)
class Found:
    caller: Caller
    subjects: list[str] = field(default_factory=list)
    limit: Limit | None = None
    seconds_left: float = inf
    # The id of its token, if that one's last use should be written down again.
    to_note: str = ""


def look_up(connection: Connection, keys: Collection[str]) -> dict[str, Found]:
    """What is unknown, expired or disabled is left out."""
    found = dict(_find(connection, keys))
    if subjects := {subject for each in found.values() for subject in each.subjects}:
        resolver = Resolver(connection, read_grants(connection, subjects))
        for each in found.values():
            if each.subjects:
                each.caller = replace(
                    each.caller, reaches=resolver.reaches(each.subjects, each.limit)
                )
    return found


def _find(connection: Connection, keys: Collection[str]) -> Iterator[tuple[str, Found]]:
    def named(prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]

    if digests := named(BY_DIGEST):
        for row in connection.execute(_TOKENS.where(one_of(tokens.c.digest, digests))).all():
            found = _holder_of(row)
            found.seconds_left = inf if row.time_left is None else row.time_left.total_seconds()
            found.to_note = row.token_id if row.is_due else ""
            yield BY_DIGEST + row.digest, found
            digests.remove(row.digest)
    if digests:
        for row in connection.execute(
            select(launches).where(one_of(launches.c.token_digest, digests))
        ):
            yield BY_DIGEST + row.token_digest, _attempt(row)
    for team in named(SubjectKind.TASKS.of("")):
        subject = SubjectKind.TASKS.of(team)
        caller = Caller(subject, Kind.TASK, teams=frozenset([team]), subject=subject)
        yield subject, Found(caller, [subject])
    if ANONYMOUS in keys:
        yield ANONYMOUS, Found(Caller(ANONYMOUS, Kind.ANONYMOUS), [ANONYMOUS])


def _attempt(launch: Any) -> Found:
    name, teams = f"attempt:{launch.attempt_id}", frozenset([launch.team])
    return Found(
        Caller(name, Kind.ATTEMPT, teams=teams, subject=name, attempt_id=launch.attempt_id)
    )


def _user(row: Any) -> Found:
    subjects = subjects_of_user(row.username, row.provider, row.groups)
    # Signing in must not take away what everybody may do.
    return Found(Caller(row.username, Kind.USER, subject=subjects[0]), [*subjects, ANONYMOUS])


def _holder_of(token: Any) -> Found:
    match token.kind:
        case TokenKind.SESSION:
            return _user(token)
        case TokenKind.SERVICE_ACCOUNT:
            subject = SubjectKind.SERVICE_ACCOUNT.of(token.service_account)
            caller = Caller(token.service_account, Kind.SERVICE_ACCOUNT, subject=subject)
            limit = Limit(frozenset(token.permissions), token.team, token.dag_id)
            return Found(caller, [subject, ANONYMOUS], limit)
        case TokenKind.ADMIN:
            subject = f"token:{token.token_id}"
            return Found(Caller(token.token_id, Kind.SERVICE_ACCOUNT, ALMIGHTY, subject=subject))
    serves_all = EVERY_TEAM in token.teams
    served = frozenset([DEFAULT_TEAM] if serves_all else token.teams)
    kind, subject = Kind(token.kind), f"token:{token.token_id}"
    return Found(Caller(token.token_id, kind, teams=served, subject=subject, serves_all=serves_all))
