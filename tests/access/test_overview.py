"""What the home page and the list of DAGs are drawn from."""

from datetime import UTC, datetime
from functools import partial

import pytest

from tests.standalone.running import eventually
from tradewind.v1.resources_pb2 import TASK_STATE_NONE, TASK_STATE_UP_FOR_RETRY


def day(number):
    return datetime(2024, 3, number, tzinfo=UTC)


@pytest.fixture(scope="module")
def ask(site):
    site.add(
        "flaky",
        """
        with make("flaky", tags=["Überblick", 'a"b'], dag_display_name="Nightly sales"):
            @task
            def load(dag_run=None):
                if dag_run.conf.get("fail"):
                    raise ValueError("no rows")
            load()
        with make("stuck", tags=["core"], max_active_runs=1):
            @task(retries=1, retry_delay=timedelta(hours=1))
            def wait():
                raise ValueError
            wait() >> EmptyOperator(task_id="end")
        """,
    )
    site.wait_for_dags("stuck")
    for number in (1, 2, 3):
        site.trigger("stuck", run_id=f"s{number}", logical_date=day(number))
        conf = {"fail": number > 1}
        site.report(site.trigger("flaky", run_id=f"f{number}", logical_date=day(number), conf=conf))
    return partial(site.api.call, site.admin)


def listed(ask, **filters):
    return [dag.dag_id for dag in ask("ListDags", **filters).dags]


def test_the_overview_has_the_error_the_progress_and_the_queue(ask):
    waiting = {TASK_STATE_UP_FOR_RETRY: 1, TASK_STATE_NONE: 1}
    eventually(lambda: [dict(each.task_counts) for each in ask("GetOverview").running] == [waiting])
    found = ask("GetOverview")
    (failure,) = found.failures
    assert (failure.run.run_id, failure.consecutive_failures) == ("f3", 2)
    assert (failure.task_instance.task_id, failure.failed_task_count) == ("load", 1)
    assert "no rows" in failure.task_instance.reason
    assert [run.run_id for run in found.queued] == ["s2"]
    assert (found.failure_count, found.running_count, found.queued_count) == (1, 1, 2)
    assert (listed(ask, failing=True), listed(ask, running=True)) == (["flaky"], ["stuck"])


def test_activity_counts_the_runs_that_ended(ask):
    hours = ask("GetActivity").hours
    totals = sum(hour.succeeded for hour in hours[-2:]), sum(hour.failed for hour in hours[-2:])
    assert (len(hours), totals) == (24, (1, 2))


def test_recent_runs_are_the_latest_of_each_dag(site, ask):
    found = ask("GetRecentRuns", dag_ids=["stuck", "flaky", "none"], runs_per_dag=2)
    assert [run.run_id for run in found.runs] == ["f2", "f3", "s2", "s3"]
    for fields in ({"runs_per_dag": 26}, {"runs_per_dag": -1}, {"dag_ids": ["d"] * 101}):
        assert site.api.attempt(site.admin, "GetRecentRuns", **fields).code == "INVALID_ARGUMENT"


def test_a_search_finds_each_word_in_an_id_a_name_or_a_tag(site, ask):
    assert ask("ListTags").tags == ['a"b', "core", "Überblick"]
    for search in ("FLA", " sales  night ", "überB flaky", 'a"b'):
        assert listed(ask, search=search) == ["flaky"], search
    for search in ("tag", "flaky core", "00dc", ".*", "(", "%", "\\", "x" * 300):
        assert listed(ask, search=search) == [], search
    assert site.api.attempt(site.admin, "ListDags", search="x" * 301).code == "INVALID_ARGUMENT"


def test_a_dag_is_no_longer_failing_once_its_failed_run_is_gone(ask):
    for run_id in ("f3", "f2"):
        ask("DeleteRun", dag_id="flaky", run_id=run_id)
    assert (ask("GetOverview").failure_count, listed(ask, failing=True)) == (0, [])
