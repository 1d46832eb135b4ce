"""Which bundles there are, whose they are, and which parser serves each."""

import re

from tradewind.environments import NAME_PATTERN
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.schedule_pb2 import TimetableAnswer
from tradewind.v1.bundle_service_pb2 import Bundle as Declaration
from tradewind_services.common.permissions import DEFAULT_TEAM
from tradewind_services.engine import catalog
from tradewind_services.engine.events import FromParser
from tradewind_services.engine.needs import SUSPECT_AFTER_PULSES
from tradewind_services.engine.quarantine import Kind
from tradewind_services.engine.records import BundleRecord
from tradewind_services.engine.state import Bundle, State
from tradewind_services.engine.tenancy import includes, named_teams
from tradewind_services.refusal import Refusal


def on_declared(state: State, declarations: list[Declaration]) -> None:
    before, state.declarations = state.declarations, {each.name: each for each in declarations}
    for name, bundle in list(state.bundles.items()):
        declaration = state.declarations.get(name)
        if declaration.team != bundle.record.team if declaration else bundle.record.declared:
            _retire(state, bundle)
        elif declaration != before.get(name):
            _hang_up(state, bundle, "The bundle has been changed.")
    for name, declaration in state.declarations.items():
        record = (state.bundles.get(name) or _add(state, name, declaration.team)).record
        if not record.declared:
            record.declared = True
            state.effects.bundles[name] = record
    if state.declarations != before:
        for session in state.roster_sessions:
            _send_roster(state, session)


def on_parser_message(state: State, event: FromParser) -> None:
    message, session = event.message, event.session
    if message.hello.bundle:
        try:
            _seat(state, _bundle_for(state, event), event)
        except Refusal as refusal:
            state.effects.hang_ups[session] = refusal
    elif message.HasField("hello"):
        state.roster_sessions[session] = event.teams
        _send_roster(state, session)
    if bundle := state.parser_sessions.get(session):
        bundle.silent_pulses = 0
        if message.HasField("report"):
            catalog.apply_report(state, bundle, message.report)
        if then := bundle.questions.pop(message.question_id, None):
            then(message.answer)
    if message.heartbeat and (bundle or session in state.roster_sessions):
        reply = pb.ConnectParserResponse(heartbeat=message.heartbeat)
        state.effects.to_parsers.append((session, reply))


def on_pulse(state: State) -> None:
    for bundle in state.parser_sessions.values():
        bundle.silent_pulses += 1


def on_parser_gone(state: State, session: int) -> None:
    state.roster_sessions.pop(session, None)
    if bundle := state.parser_sessions.pop(session, None):
        bundle.session = None
        while bundle.questions:
            bundle.questions.popitem()[1](TimetableAnswer(error="the parser went away"))


def refresh(state: State, team: str, name: str, ticket: int) -> None:
    """The parser answers behind its reports, so the reply follows their commit."""

    def pass_on(answer: TimetableAnswer) -> None:
        state.effects.replies[ticket] = pb.ExecuteResponse(parser_answer=answer)

    bundle = state.bundles.get(name)
    if bundle is None or bundle.record.team != team or bundle.session is None:
        raise Refusal("UNAVAILABLE", f"No parser of the team {team} serves the bundle {name}.")
    bundle.questions[number := state.new_number()] = pass_on
    request = pb.ConnectParserResponse(question_id=number, refresh=True)
    state.effects.to_parsers.append((bundle.session, request))


def forget(state: State, team: str, name: str) -> None:
    """For a bundle that has no declaration, or whose declaration has just been deleted."""
    bundle = state.bundles.get(name)
    if bundle is None or bundle.record.team != team:
        return
    if bundle.session is not None and not bundle.record.declared:
        raise Refusal(
            "FAILED_PRECONDITION",
            f"A parser that is running was started with the bundle {name}, and would bring it "
            "back. Start that parser without the folder first.",
        )
    _retire(state, bundle)


def _bundle_for(state: State, event: FromParser) -> Bundle:
    hello = event.message.hello
    name, declaration = hello.bundle, state.declarations.get(hello.bundle)
    bundle = state.bundles.get(name)
    if bundle and not includes(event.teams, bundle.record.team):
        raise Refusal(
            "PERMISSION_DENIED",
            f"The bundle name {name} belongs to another team. Choose one with --bundle.",
        )
    if quarantine := state.quarantine_of(Kind.BUNDLE, name):
        raise quarantine.refusal(f"the bundle {name}")
    if declaration != (hello.declaration if hello.HasField("declaration") else None):
        raise Refusal("UNAVAILABLE", f"The bundle {name} is not declared as this parser has it.")
    if bundle:
        return bundle
    if not re.fullmatch(NAME_PATTERN, name):
        raise Refusal("INVALID_ARGUMENT", f"{name[:60]!r} cannot name a bundle.")
    named = named_teams(event.teams)
    team = hello.team or (named[0] if len(named) == 1 else DEFAULT_TEAM)
    if not includes(event.teams, team):
        raise Refusal(
            "PERMISSION_DENIED",
            f"This credential does not serve the team {team!r}. Name the folder's with --team.",
        )
    return _add(state, name, team)


def _add(state: State, name: str, team: str) -> Bundle:
    bundle = state.bundles[name] = Bundle(BundleRecord(name, team))
    state.effects.bundles[name] = bundle.record
    return bundle


def _seat(state: State, bundle: Bundle, event: FromParser) -> None:
    record = bundle.record
    if bundle.silent_pulses >= SUSPECT_AFTER_PULSES:
        _hang_up(state, bundle, "A standby has taken over.")
    if bundle.session is not None:
        raise Refusal(
            "UNAVAILABLE", f"Another parser serves the bundle {record.bundle}; standing by."
        )
    bundle.session = event.session
    state.parser_sessions[event.session] = bundle
    if record.origin != (origin := event.message.hello.origin):
        # Another folder holds other DAGs, whose dates must not follow the old one's version.
        record.origin, record.airflow_version = origin, 0
        record.commit, record.fetched_at = "", None
        state.effects.bundles[record.bundle] = record
    catalog.ask_for_everything(state, bundle)


def _hang_up(state: State, bundle: Bundle, why: str) -> None:
    if (session := bundle.session) is not None:
        state.effects.hang_ups[session] = Refusal("UNAVAILABLE", why)
        on_parser_gone(state, session)


def _retire(state: State, bundle: Bundle) -> None:
    name = bundle.record.bundle
    _hang_up(state, bundle, "The bundle has been deleted.")
    files = sorted({*bundle.dags_by_file, *bundle.errors_by_file})
    emptied = pb.BundleReport(files=[pb.FileReport(file=file) for file in files])
    catalog.apply_report(state, bundle, emptied)
    del state.bundles[name]
    state.effects.bundles[name] = None


def _send_roster(state: State, session: int) -> None:
    teams = state.roster_sessions[session]
    served = [each for each in state.declarations.values() if includes(teams, each.team)]
    roster = pb.ConnectParserResponse.Roster(bundles=served)
    state.effects.to_parsers.append((session, pb.ConnectParserResponse(roster=roster)))
