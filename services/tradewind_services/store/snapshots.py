"""Bundle snapshots and the file contents that they name, both by digest."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import Connection, any_, bindparam, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import ARRAY, insert

from tradewind.internal.v1.data_service_pb2 import Snapshot
from tradewind_services.refusal import Refusal
from tradewind_services.store.tables import Name, blobs, dag_sources, dags, runs, snapshots

# Time for a parser to report what it has uploaded, and for an executor to fetch what it was sent.
KEPT_UNUSED_FOR = timedelta(hours=1)
_DELETED_AT_ONCE = 200


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def put_blobs(connection: Connection, team: str, contents: Iterable[bytes]) -> None:
    rows = [{"team": team, "digest": _digest(content), "content": content} for content in contents]
    if rows:
        connection.execute(
            insert(blobs).values(stored_at=func.now()).on_conflict_do_nothing(), rows
        )


def put_snapshot(connection: Connection, team: str, snapshot: Snapshot) -> tuple[str, list[str]]:
    """Its digest or, if it cannot be stored yet, those of the blobs that are missing."""
    needed = sorted({file.digest for file in snapshot.files})
    listed = blobs.c.digest == any_(bindparam("digests", needed, ARRAY(Name)))
    # The lock keeps `collect_garbage` from deleting them until this snapshot names them.
    held = select(blobs.c.digest).where(blobs.c.team == team, listed)
    present = set(connection.scalars(held.with_for_update(read=True, key_share=True)))
    if missing := [digest for digest in needed if digest not in present]:
        return "", missing
    manifest = snapshot.SerializeToString(deterministic=True)
    new = insert(snapshots).values(
        team=team,
        digest=_digest(manifest),
        manifest=manifest,
        blob_digests=needed,
        used_at=func.now(),
    )
    connection.execute(
        new.on_conflict_do_update(snapshots.primary_key, set_={"used_at": func.now()})
    )
    return _digest(manifest), []


def get_snapshot(connection: Connection, team: str, digest: str) -> Snapshot:
    manifest = connection.scalar(select(snapshots.c.manifest).filter_by(team=team, digest=digest))
    if manifest is None:
        raise Refusal("NOT_FOUND", f"There is no snapshot {digest!r}.")
    return Snapshot.FromString(manifest)


def get_blobs(
    connection: Connection, team: str, digests: list[str], most_bytes: int
) -> list[bytes]:
    """The first few of these: one at least, and as many as fit."""
    owned = select(blobs.c.digest).where(blobs.c.team == team)
    sized = owned.add_columns(func.length(blobs.c.content)).where(blobs.c.digest.in_(digests))
    sizes: dict[str, int] = dict(connection.execute(sized).all())
    chosen: list[str] = []
    for digest in digests:
        if digest not in sizes:
            raise Refusal("NOT_FOUND", f"There is no blob {digest!r}.")
        if (most_bytes := most_bytes - sizes[digest]) < 0 and chosen:
            break
        chosen.append(digest)
    query = owned.add_columns(blobs.c.content).where(blobs.c.digest.in_(chosen))
    contents: dict[str, bytes] = dict(connection.execute(query).all())
    return [contents[digest] for digest in chosen]


def collect_garbage(connection: Connection, unused_for: timedelta = KEPT_UNUSED_FOR) -> int:
    """Delete a batch of what nothing has used for a while. Returns how many rows went."""
    in_use = exists().where(dags.c.team == snapshots.c.team, dags.c.snapshot == snapshots.c.digest)
    connection.execute(update(snapshots).where(in_use).values(used_at=func.now()))
    long_ago = func.now() - unused_for
    # A run may be cleared for as long as it is kept. The first condition is for the index.
    is_pinned = exists().where(runs.c.snapshot != "", runs.c.snapshot == snapshots.c.digest)
    outdated = delete(snapshots).where(snapshots.c.used_at < long_ago, ~is_pinned)
    gone = connection.execute(outdated).rowcount

    named = select(
        snapshots.c.team, func.unnest(snapshots.c.blob_digests).label("digest")
    ).subquery()
    is_named = exists().where(named.c.team == blobs.c.team, named.c.digest == blobs.c.digest)
    is_source = exists().where(
        dag_sources.c.team == blobs.c.team, dag_sources.c.digest == blobs.c.digest
    )
    unused = select(blobs.c.digest).where(blobs.c.stored_at < long_ago, ~is_named, ~is_source)
    # Locked first and checked again, since a snapshot that names one may just have been stored.
    locked = list(
        connection.scalars(
            unused.limit(_DELETED_AT_ONCE).with_for_update(of=blobs, skip_locked=True)
        )
    )
    still_unused = delete(blobs).where(
        blobs.c.digest.in_(locked), blobs.c.stored_at < long_ago, ~is_named
    )
    return gone + connection.execute(still_unused).rowcount
