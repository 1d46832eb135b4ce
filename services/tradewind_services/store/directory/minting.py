"""Issuing and revoking tokens on somebody's authority."""

import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, or_, select, true

from tradewind_services.common.permissions import Caller, Permission
from tradewind_services.refusal import Refusal
from tradewind_services.store import tokens as stored
from tradewind_services.store.directory import accounts, grants, names, roles, teams
from tradewind_services.store.directory.authority import (
    ADMIN,
    require,
    require_to_hold,
    require_to_outrank,
)
from tradewind_services.store.directory.resolving import Grant, Limit
from tradewind_services.store.filters import one_of
from tradewind_services.store.tables import service_accounts, tokens
from tradewind_services.store.tokens import Issued, TokenKind

USUAL_LIFETIME = timedelta(days=90)
LONGEST_LIFETIME = timedelta(days=3660)
CREDENTIALS = (TokenKind.PARSER, TokenKind.EXECUTOR)


def for_account(
    connection: Connection,
    actor: Caller,
    name: str,
    limit: Limit,
    lifetime: timedelta | None = None,
    description: str = "",
) -> Issued:
    account = accounts.find(connection, actor, name, to_change=True)
    team, dag_id = grants.checked_place(connection, actor, limit.team, limit.dag_id)
    permissions = roles.checked_permissions(limit.permissions)
    limit = Limit(frozenset(permissions), team, dag_id)
    require_to_outrank(connection, actor, [accounts.subject_of(account.name)], limit)
    return stored.issue(
        connection,
        TokenKind.SERVICE_ACCOUNT,
        service_account=account.name,
        permissions=permissions,
        team=team and teams.find(connection, team).name,
        dag_id=dag_id,
        **_about(actor, description, USUAL_LIFETIME if lifetime is None else lifetime),
    )


def for_teams(
    connection: Connection,
    actor: Caller,
    kind: TokenKind,
    served: Iterable[str],
    *,
    trust_each_other: bool = False,
    lifetime: timedelta | None = None,
    description: str = "",
) -> Issued:
    """A parser's or an executor's credential. It does not expire unless it is told to."""
    served = sorted({names.slug("team", team) for team in served})
    if not served:
        raise names.invalid("A credential needs a team to serve.")
    if len(served) > 1 and not trust_each_other:
        raise Refusal(
            "FAILED_PRECONDITION",
            f"With one credential for {', '.join(served)}, the code of each team can read the "
            "others' secrets. Give each its own, or say that they trust each other "
            "(--trust-each-other).",
        )
    _require_to_serve(connection, actor, served)
    for team in served:
        teams.find(connection, team)
    return stored.issue(
        connection,
        kind,
        token_id=f"{served[0] if len(served) == 1 else 'shared'}-{kind}-{secrets.token_hex(6)}",
        teams=served,
        **_about(actor, description, lifetime),
    )


def revoke(connection: Connection, actor: Caller, token_id: str) -> None:
    token = find(connection, actor, token_id)
    if not connection.execute(
        visible_to(actor, Permission.ACCESS_EDIT).where(tokens.c.token_id == token.token_id)
    ).first():
        raise Refusal("PERMISSION_DENIED", f"This needs the permission {Permission.ACCESS_EDIT}.")
    if token.token_id == f"{stored.OF_STANDALONE}{token.kind}":
        raise Refusal(
            "FAILED_PRECONDITION",
            f"Standalone runs on this token. To replace it, delete {token.kind}.token from its "
            "home and start it again.",
        )
    stored.revoke(connection, token.token_id)


def find(connection: Connection, actor: Caller, token_id: str) -> Row[Any]:
    for permission in (Permission.ACCESS_READ, Permission.ACCESS_EDIT):
        query = visible_to(actor, permission).where(tokens.c.token_id == token_id.strip())
        if token := connection.execute(query).first():
            return token
    raise names.missing("token", token_id)


def visible_to(actor: Caller, permission: Permission) -> Select[Any]:
    """Sessions, and what a service has given itself, are not listed."""
    reach = actor.reach(permission)
    is_listed = tokens.c.kind.in_([TokenKind.SERVICE_ACCOUNT, TokenKind.ADMIN, *CREDENTIALS])
    query = select(tokens).where(is_listed, tokens.c.parent_id.is_(None))
    return query.where(true() if reach.everything else of_teams(reach.teams))


def of_teams(some: Iterable[str]) -> ColumnElement[bool]:
    """A credential is theirs if it serves any of them: each may stop trusting the others."""
    owned = select(service_accounts.c.name).where(one_of(service_accounts.c.team, some))
    return or_(tokens.c.service_account.in_(owned), tokens.c.teams.overlap(list(some)))


def _about(actor: Caller, description: str, lifetime: timedelta | None) -> dict[str, Any]:
    if lifetime is not None and not timedelta() < lifetime <= LONGEST_LIFETIME:
        raise names.invalid("A token's lifetime must be more than nothing, and at most ten years.")
    return {
        "description": names.prose("description", description),
        "created_by": actor.name,
        "expires_at": lifetime and func.now() + lifetime,
    }


def _require_to_serve(connection: Connection, actor: Caller, served: list[str]) -> None:
    """A credential reads its teams' secrets and runs their tasks, so it takes their Admin."""
    for team in served:
        require(actor, Permission.ACCESS_EDIT, team)
    as_admin = [Grant("", ADMIN, team) for team in served]
    require_to_hold(connection, actor, as_admin, "A team's credential")
