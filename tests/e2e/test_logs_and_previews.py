"""Parts of a long log, and what the API says before something is started."""

import urllib.request
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from tests.access.calls import Api
from tests.standalone.running import eventually
from tradewind.limits import MIB
from tradewind.v1.log_service_pb2 import LOG_LEVEL_ERROR, LOG_LEVEL_WARNING

DAGS = """
import logging
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

class Query(PythonOperator):
    template_fields_renderers = {"op_kwargs.query": "sql"}

def talk():
    logging.warning("Großer Ärger")
    print("".join(f"row {n:07} of the table\\n" for n in range(150_000)), end="")
    print("x" * 3_000_000 + "needle" + "x" * 1000)
    logging.info("This is no ERROR")
    raise ValueError("jammed")

def complain(context):
    logging.error("Paging someone")

with make("talks", on_failure_callback=complain):
    Query(task_id="talk", python_callable=talk, on_failure_callback=complain)

class Yearly(Timetable):
    def infer_manual_data_interval(self, run_after):
        return DataInterval.exact(run_after)

    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        return DagRunInfo.exact(last.end.add(years=1) if last else restriction.earliest)

for name, schedule, catchup in [
    ("yearly", "@yearly", True),
    ("latest", "@yearly", False),
    ("hourly", "@hourly", True),
    ("custom", Yearly(), True),
]:
    with make(name, schedule=schedule, catchup=catchup, is_paused_upon_creation=True):
        EmptyOperator(task_id="only")
"""


@pytest.fixture(scope="module")
def api(shared):
    shared.write("dags", DAGS)
    shared.wait_for_dags("talks", "custom")
    api, token = Api(shared.client.address), shared.client.metadata[0][1].removeprefix("Bearer ")
    with api.channel:
        yield lambda method, **fields: api.attempt(token, method, **fields)


@pytest.fixture(scope="module")
def log(shared, api):
    """The fields that name a failed attempt, and all that it wrote."""
    run = shared.trigger("talks")
    shared.report(run)
    attempt = next(each for each in shared.attempts(run) if not each.callback)
    named = {"dag_id": "talks", "run_id": run.run_id, "attempt_id": attempt.attempt_id}
    return named, shared.task_log(run, "talk").encode()


def test_a_log_has_a_size_ranges_and_the_place_of_its_error(api, log):
    named, whole = log
    found = api("GetLog", **named).response
    assert (found.size, found.complete) == (len(whole), True)
    assert whole[found.error_offset :].split(b"\n")[0].endswith(b"] ERROR The task failed")
    for offset, length, most in [(5, 10, 10), (7, 0, MIB), (9, 2**30, MIB), (2**62, 1, 0)]:
        data = api("GetLogRange", **named, offset=offset, length=length).response.data
        assert data == whole[offset : offset + most]
    assert api("GetLogRange", **named, offset=-1).code == "INVALID_ARGUMENT"
    assert api("GetLog", **named | {"attempt_id": "0" * 20}).code == "NOT_FOUND"
    late = api("StreamLog", **named, offset=len(whole) - 50).response
    assert late.data == whole[-50:]


def test_a_search_finds_each_line_once_in_any_letter_case(api, log):
    named, whole = log

    def search(**fields):
        matches, offset = [], 0
        while True:
            found = api("SearchLog", **named, **fields, offset=offset).response
            matches += found.matches
            if not found.HasField("next_offset"):
                return matches
            offset = found.next_offset

    rows = [match.excerpt for match in search(text="00 OF the")]
    assert rows == [f"row {n:07} of the table" for n in range(0, 150_000, 100)]
    (needle,) = search(text="needle")
    assert needle.offset == whole.index(b"needle")
    assert "xneedlex" in needle.excerpt
    assert len(search(text="ärger")) == 1
    assert search(text="r.w") == search(text="row", level=LOG_LEVEL_ERROR) == []
    grave = [match.excerpt.partition("] ")[2] for match in search(level=LOG_LEVEL_WARNING)]
    assert grave == ["WARNING Großer Ärger", "ERROR The task failed", "ERROR Paging someone"]
    for text in ("", "a\nb", "a" * 201):
        assert api("SearchLog", **named, text=text).code == "INVALID_ARGUMENT"


def test_a_log_is_downloaded_only_by_one_who_may_read_it(shared, log):
    named, whole = log
    url = f"{shared.state()['http_url']}/download/log?{urlencode(named)}"
    request = urllib.request.Request(url, headers=dict(shared.client.metadata))
    with urllib.request.urlopen(request) as response:
        assert response.headers["Content-Disposition"] == "attachment"
        assert response.read() == whole
    with urllib.request.urlopen(url) as response:
        assert "/login" in response.url


def test_a_task_names_the_languages_of_its_fields(api):
    (task,) = api("GetDag", dag_id="talks").response.dag.tasks
    assert task.field_renderers == {"op_kwargs.query": "sql"}


def test_callbacks_are_listed_apart(shared, api, log):
    run = {"dag_id": "talks", "run_id": log[0]["run_id"]}
    attempts = eventually(lambda: api("ListAttempts", **run, only_callbacks=True).response.attempts)
    assert [each.callback for each in attempts] == ["dag_failure"]


@pytest.mark.parametrize("dag_id", ["yearly", "latest", "custom"])
def test_unpausing_starts_the_runs_that_were_foretold(shared, api, dag_id):
    taken = datetime(2021, 1, 1, tzinfo=UTC)
    shared.trigger(dag_id, logical_date=taken)
    told = api("ExplainUnpause", dag_id=dag_id).response
    assert told.queued_run_count == 1
    dates = [date.ToDatetime(UTC) for date in told.due_dates]
    assert (len(dates) == 1) if dag_id == "latest" else (len(dates) > 3)
    api("UnpauseDag", dag_id=dag_id)
    if not told.more_are_due:
        eventually(
            lambda: api("GetDag", dag_id=dag_id).response.dag.next_run_after == told.next_run_after
        )

    def started():
        runs = [run for run in shared.client.list_runs(dag_id) if run.run_type == "scheduled"]
        found = sorted(run.logical_date.ToDatetime(UTC) for run in runs)
        return found[: len(dates) if told.more_are_due else None]

    eventually(lambda: started() == dates)


def test_a_long_catchup_is_counted_only_so_far(api):
    told = api("ExplainUnpause", dag_id="hourly").response
    assert (len(told.due_dates), told.more_are_due) == (1000, True)


def test_many_dates_are_listed_and_too_many_are_refused(api):
    last = datetime(2020, 1, 1, tzinfo=UTC)

    def preview(first):
        return api("CreateBackfill", dag_id="hourly", from_date=first, to_date=last, dry_run=True)

    dates = preview(last - timedelta(hours=999)).response.dates
    expected = [last - timedelta(hours=n) for n in reversed(range(1000))]
    assert [date.logical_date.ToDatetime(UTC) for date in dates] == expected
    refused = preview(datetime(1500, 1, 1, tzinfo=UTC))
    assert refused.code == "INVALID_ARGUMENT"
    assert "more than 100,000 runs" in refused.message
