"""Declared bundles, who may serve them, and runs that are pinned to a commit."""

from dataclasses import replace

import pytest

from tests.engine.world import TEAM, World, dag, day, task
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.attempt_pb2 import Outcome, Result
from tradewind.v1.bundle_service_pb2 import Bundle
from tradewind_services.engine import events
from tradewind_services.engine.quarantine import Kind, Owner, Quarantine
from tradewind_services.refusal import Refusal

OLD = dag("etl", task("a", "b", retries=1), task("b"), callbacks=["dag_success"])
NEW = dag("etl", task("a", "c"), task("c"))


def work_off(world, outcome=Outcome.OUTCOME_SUCCESS, most=100):
    """End attempts one by one, and say what each ran and from which snapshot and file."""
    ran = []
    while world.assigned and len(ran) < most:
        each = world.assigned.pop(next(iter(world.assigned)))
        ran.append((each.task_id, each.source.snapshot, each.source.file))
        world.say(results=[Result(attempt_id=each.attempt_id, outcome=outcome)])
    return ran


def declare(world, *bundles):
    world.store.declarations = list(bundles)
    world.step(events.BundlesDeclared(list(bundles)))


def hello(world, session, teams, **fields):
    world.step(events.FromParser(session, teams, pb.ConnectParserRequest(hello=fields)))


def report(world, session, teams, spec):
    message = pb.ConnectParserRequest(report={"files": [{"file": "x.py", "dags": [spec]}]})
    world.step(events.FromParser(session, teams, message))


@pytest.mark.parametrize("restarts", [False, True])
def test_a_run_keeps_its_commit_through_a_push_a_retry_and_its_callback(restarts):
    world = World()
    old = world.report(OLD, commit="c1")
    key = world.trigger("etl")
    new = world.report(NEW, file="moved.py", commit="c2")
    if restarts:
        world.restart()
    ran = work_off(world, Outcome.OUTCOME_FAILED, most=1)
    world.wait(seconds=1)
    assert ran + work_off(world) == [(each, old, "etl.py") for each in ("a", "a", "b", "")]
    assert (world.store.runs[key].state, world.store.runs[key].commit) == ("success", "c1")

    later = world.trigger("etl")
    assert work_off(world) == [(each, new, "moved.py") for each in "ac"]
    assert world.store.runs[later].commit == "c2"
    assert not world.engine.state.dags["etl"].earlier


@pytest.mark.parametrize("latest", [False, True])
def test_a_cleared_run_keeps_its_commit_unless_told(latest):
    world = World()
    old = world.report(OLD, commit="c1")
    key = world.trigger("etl")
    work_off(world)
    new = world.report(NEW, commit="c2")
    world.restart()
    world.repair(key, clear={"on_latest_version": latest})
    ran = [each[:2] for each in work_off(world)]
    assert ran == ([("a", new), ("c", new)] if latest else [("a", old), ("b", old), ("", old)])
    run = world.store.runs[key]
    assert (run.state, run.commit) == ("success", "c2" if latest else "c1")


@pytest.mark.parametrize("option", ["disable_bundle_versioning", "rerun_with_latest_version"])
def test_a_dag_may_ask_for_the_latest_commit(option):
    world, spec = World(), dag("etl", task("a"), **{option: True})
    world.report(spec, commit="c1")
    key = world.trigger("etl")
    work_off(world)
    new = world.report(spec, commit="c2")
    world.clear(key)
    assert work_off(world) == [("a", new, "etl.py")]


def test_a_parser_is_told_of_its_own_teams_bundles_only():
    world = World()
    red, blue = (Bundle(name=team, team=team, folder="/dags") for team in ("red", "blue"))
    hello(world, 900, "red", bundle="")
    declare(world, blue, red)
    assert list(world.to_parser[-1].roster.bundles) == [red]
    hello(world, 901, "*", bundle="")
    assert list(world.to_parser[-1].roster.bundles) == [blue, red]

    hello(world, 902, "red", bundle="blue", declaration=blue)
    hello(world, 903, "red", bundle="new", team="blue")
    hello(world, 904, "blue,red", bundle="blue", declaration=blue)
    assert {each: why.code for each, why in world.hang_ups.items()} == {
        902: "PERMISSION_DENIED",
        903: "PERMISSION_DENIED",
    }
    assert world.to_parser[-1].welcome.team == "blue"


def test_a_deleted_bundles_name_does_not_bring_its_dag_ids_to_another_team():
    world = World()
    for session, team in enumerate(("red", "blue"), 900):
        declare(world)
        declare(world, bundle := Bundle(name="shared", team=team, folder="/dags"))
        hello(world, session, team, bundle="shared", declaration=bundle)
        report(world, session, team, NEW)
    world.restart()
    record = world.store.dags["etl"]
    assert (record.team, record.active) == ("red", False)
    assert "another team has" in world.store.errors["shared", "x.py"][0].message


def test_a_dag_moves_to_a_bundle_that_was_refused_it():
    world = World(NEW)
    hello(world, 900, TEAM, bundle="second")
    report(world, 900, TEAM, NEW)
    assert "the bundle dags already has" in world.store.errors["second", "x.py"][0].message
    with pytest.raises(Refusal, match="would bring it back"):
        world.command(forget_bundle="dags")

    world.step(events.Disconnected(world.parser))
    world.to_parser.clear()
    world.command(forget_bundle="dags")
    assert [each.welcome.files for each in world.to_parser] == [["x.py"]]
    report(world, 900, TEAM, NEW)
    assert (world.store.dags["etl"].bundle, world.store.dags["etl"].active) == ("second", True)


@pytest.mark.parametrize(("teams", "is_sent"), [("*", True), ("default,red", True), ("red", False)])
def test_an_executor_gets_the_work_of_the_teams_that_it_serves(teams, is_sent):
    world = World(NEW, capacity=0)
    world.trigger("etl")
    request = pb.ConnectExecutorRequest(hello={"executor_id": "other", "capacity": 1})
    world.step(events.FromExecutor(900, teams, request))
    assert bool(world.store.attempts) == is_sent


def test_a_dag_in_quarantine_gets_its_runs_and_its_edit_once_that_is_over():
    world = World(dag("d", task("t"), schedule="@daily"), now=day(1))
    stored, load = Quarantine("why", day(3)), world.store.load
    world.store.load = lambda: replace(load(), quarantines={Owner(Kind.DAG, "d"): stored})
    world.restart()
    world.report(dag("d", task("new"), schedule="@daily"))
    world.wait(days=1.5)
    assert world.runs("d") == []
    assert "refused a change (why)" in world.store.errors["dags", "d.py"][0].message
    world.to_parser.clear()
    world.wait(days=0.5)
    assert len(world.runs("d")) == 2
    assert world.to_parser[0].HasField("welcome")
