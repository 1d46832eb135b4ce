"""Paging and filters, against Postgres with a long history."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import insert, text

from tradewind.v1.resources_pb2 import (
    RUN_STATE_FAILED,
    RUN_STATE_RUNNING,
    TASK_STATE_FAILED,
    TASK_STATE_RUNNING,
)
from tradewind.v1.run_service_pb2 import ListRunsRequest, ListTaskInstancesRequest
from tradewind_services.common.permissions import EVERYTHING, Reach
from tradewind_services.engine.records import DagRecord
from tradewind_services.refusal import Refusal
from tradewind_services.store import history, paging, schema, tables
from tradewind_services.store.database import Database

RUNS = 12_000
START = datetime(2020, 1, 1, tzinfo=UTC)
# Three runs share each date. The oldest are the rare ones, so a scan would be slow to find them.
FILL = f"""
INSERT INTO runs (dag_id, run_id, team, run_type, logical_date, run_after, queued_at, conf_json,
    state, dag_version, started_at, ended_at, reason, marked_as, commit, snapshot, file)
SELECT 'd' || n % 3, 'r' || n, CASE WHEN n < 30 THEN 'rare' ELSE 'usual' END,
    CASE WHEN n % 97 = 0 THEN 'manual' ELSE 'scheduled' END, at, at, at, '{{}}',
    CASE WHEN n < 9 THEN 'running' WHEN n < 60 THEN 'failed' ELSE 'success' END, '', at,
    CASE WHEN n >= 9 THEN at + n % 7 * interval '1 day' END, '', '', '', '', ''
FROM generate_series(0, {RUNS - 1}) n,
    LATERAL (SELECT timestamptz '2020-01-01 00:00Z' + n / 3 * interval '1 hour' AS at) dated;
INSERT INTO task_instances (run_key, task_id, iteration, map_index, max_tries, state, try_number,
    reschedule_count, result_length, skipped_task_ids, reason)
SELECT run_key, task, 0, -1, 0, state, 1, 0, 0, '', '' FROM runs, unnest(ARRAY['a', 'b']) task;
ANALYZE;
-- So small a table is otherwise cheaper to read whole.
SET LOCAL random_page_cost = 1
"""
SOME_DAYS = {"earliest": START + timedelta(days=20), "latest": START + timedelta(days=25)}


@pytest.fixture(scope="module")
def db(postgres):
    """In a schema of its own, and rolled back."""
    database = Database(postgres.url)
    with database.engine.connect() as connection:
        connection.execute(text("CREATE SCHEMA lists; SET LOCAL search_path = lists"))
        schema.upgrade(connection)
        dags = [asdict(DagRecord(f"d{number}", "usual", "dags", False)) for number in range(3)]
        connection.execute(insert(tables.dags), dags)
        connection.execute(text(FILL))
        yield connection
    database.engine.dispose()


@pytest.fixture
def short_sighted(monkeypatch):
    monkeypatch.setattr(paging, "MAX_ROWS_EXAMINED", 500)


def read(db, request, reach=EVERYTHING):
    if request.dag_id:
        reach = Reach.of_dag(request.dag_id)
    if isinstance(request, ListRunsRequest):
        return history.page_of_runs(db, reach, request)
    return history.page_of_instances(db, reach, request)[0]


def walk(db, request):
    while True:
        page = read(db, request)
        yield from page.rows
        if not page.next_token:
            return
        request.page_token, request.skip = page.next_token, 0


def rows_read(db):
    counts = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    return db.scalar(text(counts))


@pytest.mark.parametrize(
    ("request_", "reach"),
    [
        *(
            (ListRunsRequest(dag_id="d1", order_by=f"{field} {direction}"), None)
            for field in ("logical_date", "run_after", "started_at", "ended_at", "queued_at")
            for direction in ("asc", "desc")
        ),
        (ListRunsRequest(), EVERYTHING),
        (ListRunsRequest(order_by="ended_at desc"), EVERYTHING),
        (ListRunsRequest(), Reach.of_team("rare")),
        (ListRunsRequest(states=[RUN_STATE_FAILED]), EVERYTHING),
        (ListRunsRequest(dag_id="d1", states=[RUN_STATE_FAILED]), None),
        (ListRunsRequest(states=[RUN_STATE_RUNNING]), EVERYTHING),
        (ListRunsRequest(ended_at={"latest": START + timedelta(hours=9)}), EVERYTHING),
        (ListRunsRequest(ended_at=SOME_DAYS), EVERYTHING),
        (ListRunsRequest(logical_date=SOME_DAYS, order_by="ended_at desc"), EVERYTHING),
        (ListRunsRequest(ended_at={"latest": START + timedelta(days=40)}), EVERYTHING),
        (ListRunsRequest(run_id_contains="nowhere"), EVERYTHING),
        (ListRunsRequest(dag_id="d1", include_total_size=True), None),
        (ListTaskInstancesRequest(), EVERYTHING),
        (ListTaskInstancesRequest(dag_id="d1", order_by="logical_date desc"), None),
        (
            ListTaskInstancesRequest(states=[TASK_STATE_FAILED], order_by="logical_date desc"),
            EVERYTHING,
        ),
    ],
    ids=lambda value: " ".join(str(value).split())[:50],
)
def test_no_page_reads_the_whole_history(db, short_sighted, request_, reach):
    for _ in range(2):
        before = rows_read(db)
        page = read(db, request_, reach)
        assert rows_read(db) - before < 2000
        request_.page_token = page.next_token


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.integers(0, 150),
    st.integers(20, 200),
    st.sampled_from(["ended_at", "logical_date"]),
    st.booleans(),
)
def test_a_sparse_filter_finds_each_match_once_whatever_is_skipped(db, skip, size, field, down):
    def key(number):
        late = timedelta(days=number % 7) if number >= 9 else timedelta(days=10**6)
        return timedelta(hours=number // 3) + late * (field == "ended_at"), number

    request = ListRunsRequest(
        run_types=["manual"], skip=skip, page_size=size, order_by=field + " desc" * down
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paging, "MAX_ROWS_EXAMINED", 3000)
        found = [int(row.run_id[1:]) for row in walk(db, request)]
    assert found == sorted(range(0, RUNS, 97), key=key, reverse=down)[skip:]


def test_task_instances_are_paged_across_runs(db, short_sighted):
    request = ListTaskInstancesRequest(states=[TASK_STATE_FAILED], page_size=7)
    request.logical_date.latest.FromDatetime(START + timedelta(days=10))
    found = [(row.run_id, row.task_id) for row in walk(db, request)]
    assert found == [(f"r{number}", task) for number in range(9, 60) for task in "ab"]


@pytest.mark.parametrize("days", [2, 30])
def test_a_range_of_another_time_than_the_order_finds_the_same_runs(db, short_sighted, days):
    span = {"earliest": START + timedelta(days=10), "latest": START + timedelta(days=10 + days)}
    by_end = list(walk(db, ListRunsRequest(ended_at=span, order_by="ended_at")))
    by_date = list(walk(db, ListRunsRequest(ended_at=span, order_by="logical_date")))
    assert len(by_end) > 60 * days
    assert [row.run_key for row in by_date] == sorted(row.run_key for row in by_end)


def test_running_instances_are_found_in_one_call_however_old_their_run(db, short_sighted):
    row = {
        each.name: each.type.python_type()
        for each in tables.attempts.c
        if not each.nullable and each.name != "queued_at"
    }
    run_key = db.scalar(text("SELECT min(run_key) FROM runs WHERE state = 'running'"))
    row |= {"run_key": run_key, "task_id": "b", "map_index": -1, "queued_at": START}
    db.execute(insert(tables.attempts).values(row))
    page = read(
        db, ListTaskInstancesRequest(states=[TASK_STATE_RUNNING], order_by="logical_date desc")
    )
    assert ([row.run_key for row in page.rows], page.next_token) == ([run_key], "")


def test_the_instances_of_named_runs_are_found_wherever_they_lie(db):
    def found(*run_ids):
        request = ListTaskInstancesRequest(dag_id="d1", run_ids=run_ids, task_ids=["a"])
        return [row.run_id for row in walk(db, request)]

    assert found("r9001", "r301", "r300", "absent") == ["r301", "r9001"]
    assert found("absent") == []


def test_a_count_is_exact_or_says_that_it_is_not(db):
    def total(**fields):
        page = read(db, ListRunsRequest(include_total_size=True, page_size=10, **fields))
        return page.total_size, page.total_size_capped

    assert total(dag_id="d1") == total(dag_id="d1", skip=5000) == (4000, False)
    assert total(states=[RUN_STATE_RUNNING], skip=3) == (9, False)
    assert total() == (10_000, True)
    assert total(skip=9000) == (RUNS, False)


def test_a_count_costs_no_more_on_a_later_page(db, short_sighted):
    request = ListRunsRequest(run_id_contains="nowhere", include_total_size=True)
    for _ in range(8):
        before = rows_read(db)
        page = read(db, request)
        assert rows_read(db) - before < 3000 and page.total_size_capped
        request.page_token = page.next_token


def test_a_page_is_cut_short_by_its_bytes(db):
    with db.begin_nested() as savepoint:
        db.execute(text("UPDATE runs SET conf_json = repeat('x', 1000000) WHERE run_key <= 8"))
        request = ListRunsRequest(order_by="logical_date", states=[RUN_STATE_RUNNING])
        assert len(read(db, request).rows) == 3
        assert [row.run_id for row in walk(db, request)] == [f"r{n}" for n in range(9)]
        savepoint.rollback()


@pytest.mark.parametrize(
    ("fields", "at_fault"),
    [
        ({"order_by": "conf"}, "order_by"),
        ({"order_by": "started_at"}, "order_by"),
        ({"skip": 100_001}, "skip"),
        ({"page_size": -1}, "page_size"),
        ({"states": [99]}, "states"),
        ({"page_token": "W10="}, "page_token"),
    ],
)
def test_a_bad_request_names_its_field(db, fields, at_fault):
    with pytest.raises(Refusal) as refused:
        read(db, ListRunsRequest(**fields))
    assert (refused.value.code, refused.value.field) == ("INVALID_ARGUMENT", at_fault)


def test_a_token_is_for_one_set_of_filters(db):
    token = read(db, ListRunsRequest(dag_id="d1")).next_token
    assert read(db, ListRunsRequest(dag_id="d1", page_token=token, page_size=3)).rows
    with pytest.raises(Refusal, match="these filters"):
        read(db, ListRunsRequest(dag_id="d2", page_token=token))
