"""The shapes that a rule can have, and the decision that each makes.

A request only names its target. Who owns that is read from the store, and what the caller may not
see gets the same answer as what does not exist.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from google.protobuf.message import Message

from tradewind.reasons import Reason
from tradewind_services.common.permissions import (
    BUILT_IN_ROLES,
    DEFAULT_TEAM,
    NOWHERE,
    Caller,
    Kind,
    Permission,
    Reach,
)
from tradewind_services.refusal import Code, Refusal

Noun = Literal["DAG", "backfill", "bundle", "team"]


class Owner(NamedTuple):
    team: str
    dag_id: str = ""


# None if there is no such thing.
FindOwner = Callable[[Noun, str], Awaitable[Owner | None]]

# One who holds this knows that the thing exists, and may be told what else they lack.
_SEEN_WITH: Mapping[Noun, Permission] = {
    "DAG": Permission.DAGS_READ,
    "backfill": Permission.RUNS_READ,
    "bundle": Permission.BUNDLES_READ,
}
_OF_OPERATORS = BUILT_IN_ROLES["Admin"] - BUILT_IN_ROLES["User"]


class Target(Enum):
    OPEN = auto()
    NOTHING = auto()
    STORED = auto()
    TEAM = auto()
    FILTERED = auto()
    SOMEWHERE = auto()
    EVERYWHERE = auto()


@dataclass(frozen=True, slots=True)
class Rule:
    target: Target
    permission: Permission | None = None
    # With no permission: who may call.
    kinds: frozenset[Kind] = frozenset()
    noun: Noun = "DAG"
    # The path to the request's field that names the target.
    named_by: str = ""
    # What is needed too, in the same place, if the request sets this field.
    also: Mapping[str, Permission] = field(default_factory=dict)
    # What is always needed too, in the same place.
    further: tuple[Permission, ...] = ()
    always_audited: bool = False

    def needs(self, request: Any) -> list[Permission]:
        more = [each for path, each in self.also.items() if attrgetter(path)(request)]
        return [self.permission, *self.further, *more] if self.permission else more

    def is_audited(self, request: Any) -> bool:
        if getattr(request, "dry_run", False):
            return False
        return self.always_audited or not all(each.only_reads for each in self.needs(request))


Also = Mapping[str, Permission] | None

OPEN = Rule(Target.OPEN)
SIGNED_IN = Rule(Target.NOTHING, kinds=frozenset(Kind) - {Kind.ANONYMOUS, Kind.ATTEMPT})


def audited(rule: Rule) -> Rule:
    """For a change that needs no permission."""
    return replace(rule, always_audited=True)


def along_with(permission: Permission, rule: Rule) -> Rule:
    return replace(rule, further=(*rule.further, permission))


def for_services(*kinds: Kind) -> Rule:
    return Rule(Target.NOTHING, kinds=frozenset(kinds))


def for_served_team(*kinds: Kind) -> Rule:
    """For parsers and executors, within the one of their teams that the request's `team` names."""
    return Rule(Target.NOTHING, kinds=frozenset(kinds), named_by="team")


def on_stored(permission: Permission, noun: Noun, named_by: str, also: Also = None) -> Rule:
    return Rule(Target.STORED, permission, noun=noun, named_by=named_by, also=also or {})


def on_dag(permission: Permission, named_by: str = "dag_id", also: Also = None) -> Rule:
    return on_stored(permission, "DAG", named_by, also)


def on_team(permission: Permission, named_by: str = "team", also: Also = None) -> Rule:
    """For what a team owns by name."""
    return Rule(Target.TEAM, permission, named_by=named_by, also=also or {})


def filtered(permission: Permission, also: Also = None) -> Rule:
    """For a list or a watch, which shows what is in reach. `team` and `dag_id` narrow that."""
    return Rule(Target.FILTERED, permission, named_by="dag_id", also=also or {})


def somewhere(permission: Permission) -> Rule:
    """For a handler that must itself compare what is asked with what the caller holds."""
    return Rule(Target.SOMEWHERE, permission)


def everywhere(permission: Permission) -> Rule:
    return Rule(Target.EVERYWHERE, permission)


class Scope(NamedTuple):
    """What an allowed call acts on."""

    team: str = ""
    dag_id: str = ""
    # What a list may show.
    reach: Reach = NOWHERE


class Denial(Refusal):
    """A refusal for want of a credential or a permission, whatever its code says to the caller."""

    def __init__(
        self, code: Code, message: str, owner: Owner | None = None, reason: str = ""
    ) -> None:
        super().__init__(code, message, reason=reason)
        self.owner = owner or Owner("")


def missing(noun: Noun, name: str) -> Refusal:
    reason = Reason.DAG_NOT_FOUND if noun == "DAG" else ""
    return Refusal("NOT_FOUND", f"There is no {noun} {name[:300]!r}.", reason=reason)


def lacking(caller: Caller, permission: Permission, where: str, owner: Owner | None) -> Denial:
    if caller.kind is Kind.ANONYMOUS:
        return unauthenticated(owner)
    message = f"{caller.name} lacks the permission {permission}{where}."
    return Denial("PERMISSION_DENIED", message, owner)


def unauthenticated(owner: Owner | None = None) -> Denial:
    message = "This call needs a valid `authorization: Bearer` token."
    return Denial("UNAUTHENTICATED", message, owner)


async def authorize(rule: Rule, caller: Caller, request: Any, find_owner: FindOwner) -> Scope:
    if caller.kind is Kind.ATTEMPT:
        _confine_to_attempt(caller, request)
    if rule.permission is None:
        if rule.target is Target.OPEN or caller.kind in rule.kinds:
            return Scope(served_team(caller, request.team) if rule.named_by else "")
        if caller.kind is Kind.ANONYMOUS:
            raise unauthenticated()
        raise Denial("PERMISSION_DENIED", f"This call is not for the {caller.kind} {caller.name}.")

    needs = rule.needs(request)
    if rule.target is Target.STORED:
        name = attrgetter(rule.named_by)(request)
        return await authorize_stored(caller, needs, rule.noun, name, find_owner)
    if rule.target is Target.FILTERED and (dag_id := getattr(request, rule.named_by, "")):
        scope = await authorize_stored(caller, needs, "DAG", dag_id, find_owner)
        return scope._replace(reach=_narrowed(scope.reach, request))

    for permission in needs:
        if not caller.reach(permission):
            raise lacking(caller, permission, "", None)
    reach = caller.reach(rule.permission)
    match rule.target:
        case Target.TEAM:
            if not (team := attrgetter(rule.named_by)(request)):
                team = _implied_team(caller, reach)
                _refuse_other_teams_items(team, request)
            _require(caller, needs, f" in the team {team[:100]!r}", Owner(team))
            if await find_owner("team", team) is None:
                raise missing("team", team)
            return Scope(team, reach=Reach.of_team(team))
        case Target.FILTERED:
            for permission in needs[1:]:
                if not caller.reach(permission).includes(reach):
                    raise lacking(caller, permission, " for some of this list", None)
            return Scope(reach=_narrowed(reach, request))
        case Target.EVERYWHERE if not reach.everything:
            raise lacking(caller, rule.permission, " for everything", None)
    return Scope(reach=reach)


def _confine_to_attempt(caller: Caller, request: Any) -> None:
    for part in getattr(request, "chunks", [request]):
        if getattr(part, "attempt_id", caller.attempt_id) != caller.attempt_id:
            raise Denial("PERMISSION_DENIED", "An attempt's token covers that attempt only.")


async def authorize_stored(
    caller: Caller, needs: list[Permission], noun: Noun, name: str, find_owner: FindOwner
) -> Scope:
    owner = await find_owner(noun, name)
    if owner and all(caller.may(permission, *owner) for permission in needs):
        reach = Reach.of_dag(owner.dag_id) if owner.dag_id else Reach.of_team(owner.team)
        return Scope(*owner, replace(reach, only_team=owner.team))
    for permission in needs:
        if not caller.reach(permission):
            raise lacking(caller, permission, "", owner)
    if owner is None:
        raise missing(noun, name)
    if caller.may(_SEEN_WITH[noun], *owner):
        _require(caller, needs, f" on the {noun} {name!r}", owner)
    alike = missing(noun, name)
    raise Denial(alike.code, str(alike), owner, alike.reason)


def _require(caller: Caller, needs: list[Permission], where: str, owner: Owner) -> None:
    for permission in needs:
        if not caller.may(permission, *owner):
            raise lacking(caller, permission, where, owner)


def _narrowed(reach: Reach, request: Any) -> Reach:
    team = getattr(request, "team", "")
    if team and reach.only_team not in ("", team):
        return NOWHERE
    return replace(reach, only_team=team) if team else reach


def _implied_team(caller: Caller, reach: Reach) -> str:
    # Any team's Admin can grant anyone a role, and must not thereby be sent an operator's secrets.
    is_operator = any(caller.reach(each).everything for each in _OF_OPERATORS)
    if is_operator and reach.covers(DEFAULT_TEAM):
        return DEFAULT_TEAM
    # Over all permissions, so that a read and a write without a team mean the same one.
    own = {team for each in caller.reaches.values() for team in each.teams}
    if len(own) == 1:
        return own.pop()
    if reach.covers(DEFAULT_TEAM):
        return DEFAULT_TEAM
    raise Refusal("INVALID_ARGUMENT", f"Name a team (--team): one of {', '.join(sorted(own))}.")


def _refuse_other_teams_items(team: str, request: Message) -> None:
    """Or a secret that was read from one team and sent back would quietly land in another."""
    for described, value in request.ListFields():
        if described.message_type and "team" in described.message_type.fields_by_name:
            items: Any = [value] if isinstance(value, Message) else value
            if other := next((each.team for each in items if each.team not in ("", team)), ""):
                message = (
                    f"`{described.name}` is of the team {other[:100]!r}, but a request that names "
                    f"no team is for {team!r}. Set its `team` (--team)."
                )
                raise Refusal("INVALID_ARGUMENT", message, field="team")


def served_team(caller: Caller, named: str) -> str:
    """The team for which a parser or an executor acts. It need not name its only one."""
    if not named and len(caller.teams) == 1:
        return next(iter(caller.teams))
    if not named:
        raise Refusal("INVALID_ARGUMENT", "This credential serves several teams: name one.")
    if named not in caller.teams and not caller.serves_all:
        # The team is not named: it may be the hidden owner of an attempt whose id was guessed.
        message = f"The credential {caller.name} does not serve the team that this call is for."
        raise Denial("PERMISSION_DENIED", message, Owner(named))
    return named
