"""Whom a standalone's link signs in."""

from datetime import timedelta

from sqlalchemy import Connection, select

from tradewind import owner_link
from tradewind_services.api.login.provider import Vouched
from tradewind_services.refusal import Refusal
from tradewind_services.store import logins
from tradewind_services.store.directory import grants, users
from tradewind_services.store.directory.authority import DATABASE_OWNER
from tradewind_services.store.directory.resolving import Grant
from tradewind_services.store.directory.sessions import Identity
from tradewind_services.store.tables import users as user_rows

_OWNER = Identity("standalone", "the owner of its home")
_SPENT_FOR = timedelta(seconds=2 * owner_link.LIFETIME_SECONDS)


def vouch_for_owner(connection: Connection, code: str, key: str) -> Vouched:
    """Spends the code. Whoever can make one can also read the home's admin token."""
    if not (
        owner_link.is_current(code, key)
        and logins.count(connection, f"link {code}", _SPENT_FOR)[0] == 1
    ):
        message = "That link has expired or was used. `tradewind ui` prints a new one."
        raise Refusal("UNAUTHENTICATED", message)
    known = {"provider": _OWNER.provider, "subject": _OWNER.subject}
    username = connection.scalar(select(user_rows.c.username).filter_by(**known))
    if username is None:
        is_taken = connection.scalar(select(user_rows.c.username).filter_by(username="owner"))
        username = f"owner@{_OWNER.provider}" if is_taken else "owner"
        users.create(
            connection, DATABASE_OWNER, username, provider=_OWNER.provider, subject=_OWNER.subject
        )
    grants.add(connection, DATABASE_OWNER, Grant(f"user:{username}", "Admin"))
    return Vouched(_OWNER)
