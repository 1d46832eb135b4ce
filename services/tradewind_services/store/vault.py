"""Variables and connections, and the keys that seal teams' deferrals, encrypted with Fernet."""

from collections.abc import Iterable
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import ColumnElement, Connection, and_, delete, exc, select, update
from sqlalchemy.dialects.postgresql import insert

from tradewind.limits import MAX_ID_LENGTH, MAX_VARIABLE_BYTES, MIB
from tradewind.settings import SettingsError
from tradewind.v1 import resources_pb2 as pb
from tradewind_services.common.permissions import Permission
from tradewind_services.common.rules import Denial
from tradewind_services.refusal import Refusal
from tradewind_services.store.filters import containing
from tradewind_services.store.masks import Secret, has_mask, unmask
from tradewind_services.store.paging import Page, PageRequest, read_page
from tradewind_services.store.tables import SEALING_KEY, login_proofs, secrets

_SEALING_KEY = {"kind": SEALING_KEY, "name": "deferrals"}


def name_of(secret: pb.Variable | pb.Connection) -> str:
    return secret.key if isinstance(secret, pb.Variable) else secret.conn_id


def _kind(of: type[Secret]) -> str:
    return of.DESCRIPTOR.name.lower()


def _owned(team: str, of: type[Secret]) -> ColumnElement[bool]:
    return and_(secrets.c.team == team, secrets.c.kind == _kind(of))


def _usable(team: str, of: type[Secret]) -> ColumnElement[bool]:
    return and_((secrets.c.team == team) | secrets.c.shared, secrets.c.kind == _kind(of))


def _sharing_denied(kind: str, name: str) -> Denial:
    message = (
        f"Every team's tasks can read a shared {kind}, so to share, change or delete {name!r} "
        f"takes the permission {Permission.SECRETS_SHARE}."
    )
    return Denial("PERMISSION_DENIED", message)


class Vault:
    """The first key encrypts; any decrypts. With no key, nothing can be stored."""

    def __init__(self, keys: str | None) -> None:
        try:
            self._keys = [Fernet(key.strip()) for key in keys.split(",")] if keys else []
        except ValueError:
            raise SettingsError(
                "TRADEWIND_FERNET_KEY must be Fernet keys (32 bytes in URL-safe base64), "
                "separated by commas."
            ) from None

    @property
    def _fernet(self) -> MultiFernet:
        if not self._keys:
            message = (
                "Stored variables, connections and the arguments of triggers need "
                "TRADEWIND_FERNET_KEY on the API."
            )
            raise Refusal("FAILED_PRECONDITION", message)
        return MultiFernet(self._keys)

    @property
    def has_key(self) -> bool:
        return bool(self._keys)

    def seal(self, plain: bytes) -> bytes:
        """For a secret that another table keeps."""
        return self._fernet.encrypt(plain)

    def unseal(self, sealed: bytes) -> bytes | None:
        """None if no key opens it."""
        try:
            return self._fernet.decrypt(sealed) if self._keys else None
        except InvalidToken:
            return None

    def _open(self, row: Any) -> bytes:
        try:
            return self._fernet.decrypt(row.sealed)
        except InvalidToken:
            message = f"No key in TRADEWIND_FERNET_KEY decrypts the {row.kind} {row.name!r}."
            raise Refusal("FAILED_PRECONDITION", message) from None

    def _secret(self, of: type[Secret], row: Any) -> Secret:
        secret = of.FromString(self._open(row))
        secret.team, secret.shared = row.team, row.shared
        return secret

    def get(
        self, connection: Connection, team: str, of: type[Secret], name: str, *, lock: bool = False
    ) -> Secret | None:
        query = select(secrets).where(_owned(team, of), secrets.c.name == name)
        row = connection.execute(query.with_for_update() if lock else query).first()
        return None if row is None else self._secret(of, row)

    def resolve(
        self, connection: Connection, team: str, of: type[Secret], name: str
    ) -> Secret | None:
        """What a task gets: its team's own, or else the shared one of that name."""
        query = select(secrets).where(_usable(team, of), secrets.c.name == name)
        row = connection.execute(query.order_by(secrets.c.team != team).limit(1)).first()
        return None if row is None else self._secret(of, row)

    def page(
        self,
        connection: Connection,
        team: str,
        of: type[Secret],
        request: PageRequest,
        part_of_name: str = "",
        *,
        descending: bool = False,
    ) -> tuple[list[Secret], Page]:
        query = select(secrets).where(_owned(team, of), *containing(secrets.c.name, part_of_name))
        page = read_page(connection, query, [secrets.c.name], request, descending=descending)
        return [self._secret(of, row) for row in page.rows], page

    def every(self, connection: Connection, team: str, of: type[Secret]) -> list[Secret]:
        rows = connection.execute(select(secrets).where(_owned(team, of)))
        return [self._secret(of, row) for row in rows]

    def names(self, connection: Connection, team: str, of: type[Secret], prefix: str) -> list[str]:
        """Of those that the team's tasks can resolve."""
        begins = secrets.c.name.startswith(prefix, autoescape=True)
        query = select(secrets.c.name).distinct().where(_usable(team, of), begins)
        return list(connection.scalars(query.order_by(secrets.c.name)))

    def put(
        self,
        connection: Connection,
        team: str,
        items: Iterable[Secret],
        *,
        keep: bool = False,
        may_share: bool = False,
        honour_masks: bool = True,
    ) -> list[str]:
        """Returns the names of those that `keep` left alone. A mask keeps what is stored."""
        kept = []
        for item in items:
            kind, name = _kind(type(item)), name_of(item)
            if not 0 < len(name) <= MAX_ID_LENGTH or not name.isprintable():
                message = f"A {kind}'s name must be 1 to {MAX_ID_LENGTH} printable characters."
                raise Refusal("INVALID_ARGUMENT", message)
            if item.shared and not may_share:
                raise _sharing_denied(kind, name)
            whole = type(item)()
            whole.CopyFrom(item)
            if honour_masks and has_mask(item):
                unmask(whole, self.get(connection, team, type(item), name, lock=True), name)
            if not self._store(connection, team, whole, keep=keep, may_share=may_share):
                if not keep:
                    raise _sharing_denied(kind, name)
                kept.append(name)
        return kept

    def _store(
        self, connection: Connection, team: str, item: Secret, *, keep: bool, may_share: bool
    ) -> bool:
        kind, name, shared = _kind(type(item)), name_of(item), item.shared
        item.team, item.shared = "", False
        if item.ByteSize() > MAX_VARIABLE_BYTES:
            message = f"The {kind} {name!r} is larger than {MAX_VARIABLE_BYTES // MIB} MiB."
            raise Refusal("INVALID_ARGUMENT", message)
        values = {"sealed": self._fernet.encrypt(item.SerializeToString()), "shared": shared}
        new = insert(secrets).values(team=team, kind=kind, name=name, **values)
        statement = (
            new.on_conflict_do_nothing(secrets.primary_key)
            if keep
            else new.on_conflict_do_update(
                secrets.primary_key, set_=values, where=None if may_share else ~secrets.c.shared
            )
        )
        try:
            return connection.scalar(statement.returning(secrets.c.name)) is not None
        except exc.IntegrityError:
            message = f"Another team already shares a {kind} {name!r}."
            raise Refusal("ALREADY_EXISTS", message) from None

    def delete(
        self,
        connection: Connection,
        team: str,
        of: type[Secret],
        name: str,
        *,
        may_share: bool = False,
    ) -> bool:
        statement = delete(secrets).where(_owned(team, of), secrets.c.name == name)
        was_shared = connection.scalar(statement.returning(secrets.c.shared))
        if was_shared and not may_share:
            # This rolls the deletion back.
            raise _sharing_denied(_kind(of), name)
        return was_shared is not None

    def seal_for_team(self, connection: Connection, team: str, plain: bytes) -> bytes:
        return self._sealer(connection, team).encrypt(plain)

    def unseal_for_team(self, connection: Connection, team: str, sealed: bytes) -> bytes:
        try:
            return self._sealer(connection, team).decrypt(sealed)
        except InvalidToken:
            raise Refusal("INVALID_ARGUMENT", "This was not sealed for this team.") from None

    def _sealer(self, connection: Connection, team: str) -> Fernet:
        """A key for each team, so that none opens another's and a rotation rewrites one row."""
        query = select(secrets).filter_by(team=team, **_SEALING_KEY)
        if (row := connection.execute(query).first()) is None:
            sealed = self._fernet.encrypt(Fernet.generate_key())
            new = insert(secrets).values(team=team, sealed=sealed, shared=False, **_SEALING_KEY)
            connection.execute(new.on_conflict_do_nothing())
            row = connection.execute(query).one()
        return Fernet(self._open(row))

    def rotate(self, connection: Connection) -> int:
        rows = connection.execute(select(secrets).with_for_update()).all()
        for row in rows:
            same = update(secrets).filter_by(team=row.team, kind=row.kind, name=row.name)
            connection.execute(same.values(sealed=self._fernet.encrypt(self._open(row))))
        self._rotate_proofs(connection)
        return len(rows)

    def _rotate_proofs(self, connection: Connection) -> None:
        """One that no key opens is left: it only ends its user's sessions."""
        stored = select(login_proofs).where(login_proofs.c.sealed.is_not(None))
        for row in connection.execute(stored.with_for_update()).all():
            if plain := self.unseal(row.sealed):
                same = update(login_proofs).filter_by(username=row.username)
                connection.execute(same.values(sealed=self.seal(plain)))
