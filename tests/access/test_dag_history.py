"""What a DAG's page is drawn from: its grid, durations, timeline, calendar and earlier sources."""

from collections import namedtuple
from datetime import UTC, datetime, timedelta

import pytest

from tests.standalone.running import eventually
from tradewind.v1.resources_pb2 import (
    RUN_STATE_FAILED,
    TASK_STATE_FAILED,
    TASK_STATE_RUNNING,
    TASK_STATE_SUCCESS,
    TASK_STATE_UPSTREAM_FAILED,
)
from tradewind_services.api.history import grid_message
from tradewind_services.store import snapshots, sources

DAY = datetime(2024, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def ask(site):
    site.add(
        "charted",
        """
        with make("charted"):
            @task(retries=1, retry_delay=timedelta())
            def slow(ti=None):
                assert ti.try_number > 1
                time.sleep(1)
            @task
            def each(number):
                assert number != 2
            slow() >> each.expand(number=[1, 2, 3]) >> EmptyOperator(task_id="end")
        """,
    )
    dates = {"a": DAY, "b": DAY + timedelta(hours=24)}
    for run in [site.trigger("charted", run_id=id, logical_date=at) for id, at in dates.items()]:
        site.report(run)
    return lambda method, dag_id="charted", **fields: site.api.call(
        site.admin, method, dag_id=dag_id, **fields
    )


def test_the_grid_has_a_state_for_each_task_and_a_tally_for_a_mapped_one(ask):
    grid = ask("GetGrid", run_ids=["b", "none", "a"])
    assert [column.run_id for column in grid.columns] == ["b", "a"]
    for column in grid.columns:
        states = dict(zip(grid.task_ids, column.states, strict=True))
        assert states == {"slow": TASK_STATE_SUCCESS, "each": 0, "end": TASK_STATE_UPSTREAM_FAILED}
        (tally,) = column.tallies
        assert (grid.task_ids[tally.task], tally.is_expanded) == ("each", True)
        assert dict(tally.counts) == {TASK_STATE_SUCCESS: 2, TASK_STATE_FAILED: 1}
    assert ask("GetGrid", run_ids=["a"], task_ids=["end"]).task_ids == ["end"]


def test_a_loop_shows_its_latest_iteration():
    row = namedtuple("Row", "run_key state iteration is_expanded tallied_id total plain_ids")
    rows = [row(7, state, n, False, "t", 1, None) for n, state in ((1, "success"), (2, "running"))]
    (tally,) = grid_message({"r": 7}, rows).columns[0].tallies
    assert (tally.iteration, dict(tally.counts)) == (2, {TASK_STATE_RUNNING: 1})


def test_durations_follow_the_order_of_the_runs(ask):
    found = ask("GetTaskDurations", run_ids=["a", "none", "b"])
    seconds = {each.task_id: list(each.seconds) for each in found.tasks}
    assert (seconds.keys(), found.total_size) == ({"slow", "each"}, 2)
    assert [min(each, 1) for each in seconds["slow"]] == [1, -1, 1]
    assert len(ask("GetTaskDurations", run_ids=["a"], task_id_contains="SLO").tasks) == 1


def test_the_timeline_has_every_try(ask):
    spans = ask("GetTimeline", run_id="a").spans
    tries = [(each.task_id, each.try_number, each.outcome) for each in spans]
    assert tries[:2] == [("slow", 1, "failed"), ("slow", 2, "success")]
    assert sorted(each.map_index for each in spans[2:]) == [0, 1, 2]
    assert all(0 < each.queued_at <= each.started_at <= each.ended_at for each in spans)


def test_the_calendar_counts_past_and_coming_runs(site, ask):
    def days(first, number):
        return [first + timedelta(days=each) for each in range(number + 1)]

    past = ask("GetCalendar", boundaries=days(DAY - timedelta(days=1), 2))
    assert [dict(each.counts) for each in past.periods] == [{}, {RUN_STATE_FAILED: 1}]

    site.add(
        "hourly", 'with make("hourly", schedule="@hourly", start_date=datetime(2100, 1, 2)): 0'
    )
    eventually(lambda: site.client.get_dag("hourly").HasField("next_run_after"))
    first = datetime(2100, 1, 1, tzinfo=UTC)
    near = ask("GetCalendar", "hourly", boundaries=days(first, 3))
    assert [each.planned for each in near.periods] == [0, 24, 24]
    assert not near.HasField("planned_until")
    far = ask("GetCalendar", "hourly", boundaries=days(first, 365))
    assert sum(each.planned for each in far.periods) == 1000
    assert far.planned_until.ToDatetime(UTC) == first + timedelta(days=1, hours=999)


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("GetGrid", {"run_ids": ["a"] * 101}),
        ("GetCalendar", {"boundaries": [DAY]}),
        ("GetCalendar", {"boundaries": [DAY, DAY]}),
        ("GetCalendar", {"boundaries": [DAY, {"seconds": 2**50}]}),
    ],
)
def test_too_much_or_nonsense_is_refused(site, ask, method, fields):
    reply = site.api.attempt(site.admin, method, dag_id="charted", **fields)
    assert reply.code == "INVALID_ARGUMENT"


def test_a_dag_can_be_read_as_a_run_knew_it(site, ask):
    site.add("redrawn", 'with make("redrawn"): EmptyOperator(task_id="old")')
    first = ask("GetDag", "redrawn").dag.version
    site.write("redrawn", 'with make("redrawn"): EmptyOperator(task_id="new")')
    eventually(lambda: ask("GetDag", "redrawn").dag.tasks[0].task_id == "new")
    before = ask("GetDag", "redrawn", version=first).dag
    assert (before.version, before.tasks[0].task_id) == (first, "old")
    of_another = site.api.attempt(site.admin, "GetDag", dag_id="charted", version=first)
    assert of_another.code == "NOT_FOUND"


def test_earlier_sources_outlive_their_snapshots_and_hide_other_dags(site, ask, monkeypatch):
    def edit(body):
        site.write("edited", f'with make("edited"): EmptyOperator(task_id="t")\n{body}')
        asked = {"dag_id": "edited"}
        eventually(lambda: body in str(site.api.attempt(site.admin, "GetDagSource", **asked)))

    edit("neighbour = make(dag_id=str(1))")
    edit("second = 2")
    edit("third = 3")
    site.directory.database.call(snapshots.collect_garbage, timedelta())
    third, second, first = (each.digest for each in ask("ListDagSources", "edited").sources)
    assert "neighbour" in ask("GetDagSource", "edited", digest=first).source

    token = site.directory.user("reader", "Viewer", dag_id="edited")

    def read(digest):
        return site.api.attempt(token, "GetDagSource", dag_id="edited", digest=digest)

    assert "second = 2" in read(second).response.source
    assert read(first).code == "PERMISSION_DENIED"
    assert read(ask("ListDagSources").sources[0].digest).code == "NOT_FOUND"

    monkeypatch.setattr(sources, "KEPT_FOR_EACH_DAG", 2)
    site.directory.database.call(sources.forget_old)
    assert [each.digest for each in ask("ListDagSources", "edited").sources] == [third, second]
