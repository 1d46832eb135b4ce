from datetime import UTC, datetime, timedelta

import pytest

from tests.engine.world import TEAM, World, dag, day, task
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind.internal.v1.schedule_pb2 import AssetCondition, AssetRef
from tradewind.internal.v1.scheduler_service_pb2 import ExecuteRequest
from tradewind.schedules.plan import PlannedRun
from tradewind_services.engine import events, starting
from tradewind_services.engine.events import Command
from tradewind_services.messages import dates_message
from tradewind_services.refusal import Refusal


def dates(world, dag_id="d"):
    return [run.logical_date for run in world.runs(dag_id)]


def test_daily_under_2_first_runs_on_the_second_day_dated_the_first():
    world = World(dag("d", task("t"), schedule="@daily"), now=day(2) - timedelta(seconds=1))
    assert (dates(world), world.engine.wake_at) == ([], day(2))
    world.wait(seconds=1)
    assert dates(world) == [day(1)]
    assert world.runs("d")[0].run_id == "scheduled__2020-01-01T00:00:00+00:00"


def test_mondays_under_2_first_run_a_week_after_the_first_monday():
    spec = dag("d", task("t"), schedule="0 10 * * 1")
    spec.schedule.start_date.FromDatetime(datetime(2020, 3, 1))
    world = World(spec, now=datetime(2020, 3, 9, 9, 59, tzinfo=UTC))
    assert dates(world) == []
    world.wait(minutes=1)
    assert dates(world) == [datetime(2020, 3, 2, 10, tzinfo=UTC)]


def test_catchup_keeps_to_max_active_runs_and_ends_at_end_date():
    world = World(dag("d", task("t"), schedule="@daily", max_active_runs=2, end_date=day(5)))
    assert dates(world) == [day(1), day(2)]
    world.end_all()
    assert dates(world) == [day(number) for number in range(1, 6)]


@pytest.mark.parametrize(("version", "latest"), [(2, 129), (3, 130)])
def test_unpausing_without_catchup_runs_only_the_latest_and_says_so(version, latest):
    options = {"catchup": False, "paused_upon_creation": True, "version": version}
    world = World(dag("d", task("t"), schedule="@daily", **options), now=day(100, 6))
    world.wait(days=30)
    assert dates(world) == []
    reply = world.set_paused("d", False)
    assert dates(world) == [day(latest)] == [reply.next_run.logical_date.ToDatetime(UTC)]


def test_editing_the_schedule_repeats_no_date():
    world = World(dag("d", task("t"), schedule="@daily"), now=day(4, 1))
    for schedule in ("0 */12 * * *", "@daily", timedelta(hours=18), "@daily"):
        world.end_all()
        world.report(dag("d", task("t"), schedule=schedule))
        world.wait(days=2)
    assert len(dates(world)) > 10
    assert dates(world) == sorted(set(dates(world)))


def test_a_manual_run_on_a_scheduled_date_takes_that_date():
    world = World(dag("d", task("t"), schedule="@daily"), now=day(1, 5))
    world.trigger("d", day(1))
    world.wait(days=2)
    assert [(run.logical_date, run.run_type) for run in world.runs("d")] == [
        (day(1), "manual"),
        (day(2), "scheduled"),
    ]


def test_a_new_leader_goes_on_from_the_last_scheduled_run():
    world = World(dag("d", task("t"), schedule="@daily"), now=day(3))
    world.restart()
    world.wait(days=1)
    assert dates(world) == [day(1), day(2), day(3)]


def test_a_continuous_dag_runs_again_when_its_run_ends():
    world = World(dag("d", task("t"), schedule="@continuous", max_active_runs=1))
    world.wait(seconds=5)
    assert len(dates(world)) == 1
    world.end("t")
    assert [run.state for run in world.runs("d")] == ["success", "running"]


def test_a_repeated_request_makes_one_run_and_a_taken_id_or_date_is_refused():
    world = World(dag("d", task("t")))
    first = world.trigger("d", day(5), request_id="r", run_id="mine")
    assert world.trigger("d", request_id="r") == first
    with pytest.raises(Refusal, match="with that id: mine"):
        world.trigger("d", run_id="mine")
    with pytest.raises(Refusal, match="with that logical date: mine"):
        world.trigger("d", day(5))
    assert len(world.runs("d")) == 1


def test_a_manual_run_is_dated_now_under_2_and_not_at_all_under_3():
    world = World(dag("two", task("t")), dag("three", task("t"), version=3))
    assert world.run(world.trigger("two")).logical_date == world.now
    assert world.run(world.trigger("three")).logical_date is None


@pytest.mark.parametrize(("version", "named_by"), [(2, day(5)), (3, day(100))])
def test_a_dated_manual_run_is_named_by_its_date_under_2_and_by_now_under_3(version, named_by):
    world = World(dag("d", task("t"), version=version))
    run = world.run(world.trigger("d", day(5)))
    assert (run.run_id, run.run_after) == (f"manual__{named_by.isoformat()}", named_by)


def test_a_run_that_is_dated_ahead_waits_for_its_date():
    world = World(dag("d", task("t")))
    world.trigger("d", world.now + timedelta(hours=1))
    assert world.running() == []
    world.wait(hours=1)
    assert world.running() == ["t"]


def test_a_run_before_the_start_date_has_no_tasks_and_says_so():
    world = World(dag("d", task("t")))
    run = world.run(world.trigger("d", day(-5)))
    assert (run.state, "start_date" in run.reason) == ("success", True)


def test_a_dag_pauses_itself_after_too_many_failed_runs_in_a_row():
    world = World(dag("d", task("t"), max_consecutive_failed_dag_runs=2))
    for outcome in ("failed", "success", "failed", "failed"):
        assert not world.store.dags["d"].paused
        world.trigger("d")
        world.end("t", outcome)
    assert world.store.dags["d"].paused


def test_a_custom_timetable_is_asked_of_the_parser_and_holds_up_no_other_dag():
    spec = dag("d", task("custom"))
    spec.schedule.timetable.custom.class_name = "plugins.Workdays"
    world = World(spec, dag("other", task("plain"), schedule="@once"))
    assert world.running() == ["plain"]

    def answer(**answer):
        reply = pb.ConnectParserRequest(question_id=world.to_parser[-1].question_id, answer=answer)
        world.step(events.FromParser(world.parser, TEAM, reply))

    answer(dates=dates_message(PlannedRun(day(6), day(6), day(7), day(7))), run_id="workday 6")
    assert [run.run_id for run in world.runs("d")] == ["workday 6"]
    assert world.to_parser[-1].question.next.last.logical_date.ToDatetime(UTC) == day(6)
    answer(error="ZeroDivisionError")
    assert "ZeroDivisionError" in world.store.dags["d"].schedule_error


def asset(name):
    return AssetCondition(asset=AssetRef(name=name, uri=f"s3://{name}"))


def consumer(condition, version=2, **schedule):
    spec = dag("d", task("consume"), max_active_runs=1, version=version)
    spec.schedule.MergeFrom(type(spec.schedule)(assets=condition, **schedule))
    return spec


def produce(world, name):
    world.trigger("producer")
    world.end("produce", asset_events=[{"asset": asset(name).asset}])


def consumed(world):
    run_ids = [update.run_id for update in world.store.updates.values()]
    return [run_ids.count(run.run_id) for run in world.runs("d")]


@pytest.mark.parametrize(("one_each", "events_per_run"), [(False, [1, 3]), (True, [1, 1, 1, 1])])
def test_events_that_arrive_at_max_active_runs_are_each_consumed_once(one_each, events_per_run):
    world = World(
        dag("producer", task("produce")), consumer(asset("a"), 3, run_per_asset_event=one_each)
    )
    for _ in range(4):
        produce(world, "a")
    world.restart()
    world.end_all()
    assert consumed(world) == events_per_run


def test_a_condition_waits_for_all_of_its_parts():
    either = AssetCondition(any={"conditions": [asset("b"), asset("c")]})
    both = AssetCondition(all={"conditions": [asset("a"), either]})
    world = World(dag("producer", task("produce")), consumer(both))
    for name in "bcb":
        produce(world, name)
    assert consumed(world) == []
    produce(world, "a")
    assert consumed(world) == [4]


def test_a_crowd_of_runs_starts_over_several_commits_and_none_is_left_queued(monkeypatch):
    monkeypatch.setattr(starting, "_INSTANCES_AT_ONCE", 4)
    tasks = task("a", "b"), task("b")
    world = World(*(dag(f"d{n}", *tasks, schedule="@daily") for n in range(9)), now=day(1))
    sizes, commit = [], world.store.commit
    world.store.commit = lambda effects: sizes.append(len(effects.instances)) or commit(effects)
    world.wait(days=3)
    assert world.running() == ["a"] * 27
    assert max(sizes) <= 8


def test_a_run_that_is_found_queued_as_soon_as_it_is_created_starts_once():
    world = World(dag("d", task("t")))
    world.set_paused("d", True)
    world.trigger("d")
    commands = {"set_paused": {"dag_id": "d"}}, {"trigger_run": {"dag_id": "d"}}
    commit = world.store.commit

    def commit_each_run_once(effects):
        assert len({run.run_key for run in effects.runs}) == len(effects.runs)
        return commit(effects)

    world.store.commit = commit_each_run_once
    world.step(*(Command(-n, ExecuteRequest(team=TEAM, **c)) for n, c in enumerate(commands)))
    assert world.running() == ["t", "t"]
