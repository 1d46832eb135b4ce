"""A variable or a connection without its secrets, and what it means to write that back."""

import json
from typing import Any, TypeVar

from tradewind.connections import FIELDS
from tradewind.v1 import resources_pb2 as pb
from tradewind_services.refusal import Refusal

Secret = TypeVar("Secret", pb.Variable, pb.Connection)

MASK = "***"


def masked(secret: Secret) -> Secret:
    """The keys of an `extra` stay, so that one can be changed without the others' values."""
    shown = type(secret)()
    shown.CopyFrom(secret)
    if isinstance(shown, pb.Variable):
        shown.value = MASK
        return shown
    if shown.password:
        shown.password = MASK
    if shown.extra:
        options = _options(shown.extra)
        shown.extra = MASK if options is None else json.dumps(dict.fromkeys(options, MASK))
    return shown


def has_mask(secret: Secret) -> bool:
    if isinstance(secret, pb.Variable):
        return secret.value == MASK
    return MASK in (secret.password, secret.extra, *(_options(secret.extra) or {}).values())


def changes_nothing(given: pb.Connection, stored: pb.Connection) -> bool:
    """Any field but the description may tell some hook where the secrets go.

    It compares with the masks, or its answer would confirm a guess at a secret.
    """
    shown = masked(stored)
    has_same_extra = (_options(given.extra) or given.extra) in (
        _options(shown.extra) or shown.extra,
        MASK,
    )
    others = (name for name in FIELDS if name not in ("description", "extra"))
    return has_same_extra and all(getattr(given, name) == getattr(shown, name) for name in others)


def unmask(given: Secret, stored: Secret | None, name: str) -> None:
    """Put the stored value in the place of each mask."""
    nothing_kept = Refusal(
        "INVALID_ARGUMENT",
        f"{MASK} stands for a stored value, and {name!r} has none in its place. Give the value.",
    )
    if stored is None:
        raise nothing_kept
    if isinstance(given, pb.Variable):
        given.value = stored.value
        return
    for field in ("password", "extra"):
        if getattr(given, field) == MASK:
            if not getattr(stored, field):
                raise nothing_kept
            setattr(given, field, getattr(stored, field))
    options, before = _options(given.extra) or {}, _options(stored.extra) or {}
    if hidden := {key for key, value in options.items() if value == MASK}:
        if not hidden <= before.keys():
            raise nothing_kept
        options |= {key: before[key] for key in hidden}
        given.extra = stored.extra if options == before else json.dumps(options)


def _options(extra: str) -> dict[str, Any] | None:
    try:
        options = json.loads(extra)
    except (ValueError, RecursionError):
        return None
    return options if isinstance(options, dict) else None
