import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select, text, update

from tests.store.test_leadership import commit
from tradewind.internal.v1.data_service_pb2 import AppendLogsRequest
from tradewind.v1.run_service_pb2 import ListRunsRequest
from tradewind_services.api.cleaning import delete_expired
from tradewind_services.api.log_store import LogStore
from tradewind_services.common.permissions import Reach
from tradewind_services.engine import records
from tradewind_services.engine.effects import Effects
from tradewind_services.store import history, recall, retention, tables, tokens

TEAM = "default"


def day(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number)


CUTOFF = day(100)


def run(number, state="success", kind="scheduled", ended=None, dag_id="d"):
    date = day(number)
    ended_at = None if state in ("queued", "running") else ended or date
    fields = {"state": state, "ended_at": ended_at}
    return records.RunRecord(dag_id, str(number), TEAM, kind, *[date] * 5, **fields)


def dag(**fields):
    return {records.DagRecord("d", TEAM, "dags", False, **fields): None}


def column(database, column):
    return set(database.call(lambda connection: connection.scalars(select(column)).all()))


@pytest.fixture
def clean(database, tmp_path):
    def clean(name="dag_run", **scope):
        kind, scope = retention.KINDS[name], retention.Scope(CUTOFF, batch_size=2, **scope)
        expected = database.call(retention.count, kind, scope)
        deleted = asyncio.run(delete_expired(database, LogStore(str(tmp_path)), kind, scope))
        assert deleted == expected
        return deleted

    return clean


def test_the_latest_runs_and_unfinished_work_stay(database, clean):
    runs = [run(0), run(1), run(2, "failed"), run(3), run(4, "running"), *map(run, range(5, 10))]
    commit(database, Effects(new_runs=runs))
    callback = records.AttemptRecord("open", runs[6].run_key, TEAM, day(6))
    commit(database, Effects(attempts={callback: None}))
    assert clean(excluded_dag_ids=["d"]) == clean(dag_ids=["other"]) == 0
    clean()
    assert column(database, tables.runs.c.run_id) == {"2", "3", "4", "6", "9"}


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
@given(
    history=st.lists(
        st.tuples(
            st.sampled_from(["success", "success", "failed", "failed", "queued"]),
            st.sampled_from(["scheduled", "manual"]),
            st.sampled_from([None, None, None, day(200)]),
        ),
        min_size=6,
        max_size=20,
    ),
    next_day=st.integers(0, 20),
)
def test_depends_on_past_reads_the_same_run_afterwards(database, clean, history, next_day):
    database.call(lambda connection: connection.execute(delete(tables.runs)))
    runs = [run(number, *rest) for number, rest in enumerate(history)]
    commit(database, Effects(new_runs=runs, dags=dag(next_logical_date=day(next_day + 0.5))))
    readers = [each for each in runs if not each.ended_at or each.ended_at > CUTOFF]
    readers += [run(number + 0.5) for number in range(next_day, 21)]

    def previous_runs():
        questions = [Effects(find_previous_runs=dict.fromkeys(readers, skip)) for skip in (0, 1)]
        return [database.call(recall.answer, each) for each in questions]

    before = previous_runs()
    clean()
    assert previous_runs() == before


def test_a_run_that_the_leader_is_writing_is_passed_over(database, tmp_path):
    runs, logs = [run(0), run(1), run(2)], LogStore(str(tmp_path))
    commit(database, Effects(new_runs=runs))
    for each in runs:
        attempt = records.AttemptRecord(each.run_id * 20, each.run_key, TEAM, day(0))
        attempt.ended_at = day(0)
        commit(database, Effects(attempts={attempt: None}))
        chunk = AppendLogsRequest.Chunk(attempt_id=attempt.attempt_id, data=b"said")
        asyncio.run(logs.append(TEAM, [chunk]))
    with database.engine.begin() as leader:
        leader.execute(update(tables.runs).filter_by(run_id="0").values(ended_at=None))
        kind, scope = retention.KINDS["dag_run"], retention.Scope(CUTOFF)
        assert asyncio.run(delete_expired(database, logs, kind, scope)) == 1
    assert column(database, tables.runs.c.run_id) == {"0", "2"}
    assert {path.name[0] for path in tmp_path.rglob("*.log")} == {"0", "2"}


def test_versions_and_asset_events_stay_while_something_uses_them(database, clean):
    used = run(0)
    used.dag_version = "used"
    names = ("current", "used", "unused")
    versions = {name: records.DagVersionRecord("d", name, b"", b"") for name in names}
    events = [
        records.AssetEventRecord(name, TEAM, "asset", *[""] * 5, day(number), "d", "", "", -1)
        for number, name in enumerate(["1 old", "2 pending", "3 latest"])
    ]
    pending = records.AssetUpdateRecord("d", "asset", "2 pending", *[day(1)] * 3)
    rows = {"dag_versions": versions, "asset_events": events, "asset_updates": {pending: None}}
    commit(database, Effects(new_runs=[used], dags=dag(version="current"), **rows))
    assert clean("dag_version") == clean("asset_event") == 1
    assert column(database, tables.dag_versions.c.version) == {"current", "used"}
    assert column(database, tables.asset_events.c.event_id) == {"2 pending", "3 latest"}


def test_earlier_sources_go_once_replaced_for_long_enough_or_with_their_dag(database, clean):
    def found(dag_id, digest, number):
        source = records.DagSourceRecord(dag_id, TEAM, "f.py", digest, "", day(number), True)
        commit(database, Effects(dag_sources={dag_id: source}))

    commit(database, Effects(dags=dag(active=True)))
    for digest, number in {"secret": 1, "replaced lately": 2, "recent": 101, "now": 102}.items():
        found("d", digest, number)
    found("gone", "its last", 3)
    assert clean("dag_code", excluded_dag_ids=["d", "gone"]) == 0
    assert clean("dag_code") == 2
    assert column(database, tables.dag_sources.c.digest) == {"replaced lately", "recent", "now"}

    commit(database, Effects(deleted_dags=list(dag())))
    assert column(database, tables.dag_sources.c.digest) == set()
    commit(database, Effects(dags=dag(active=True)))
    found("d", "never edited", 1)
    assert clean("dag_code") == 0


def test_only_the_token_of_an_api_server_that_is_gone_is_deleted(database):
    for name in ("api on gone", "made by hand"):
        database.call(tokens.issue, tokens.TokenKind.API, token_id=name)
    database.call(lambda c: c.execute(update(tables.tokens).values(created_at=day(0))))
    database.call(tokens.issue, tokens.TokenKind.API, token_id="api on here")
    database.call(tokens.delete_abandoned)
    assert column(database, tables.tokens.c.token_id) == {"api on here", "made by hand"}


def test_a_page_of_a_long_history_reads_only_its_own_rows(database):
    commit(database, Effects(new_runs=[run(number) for number in range(8000)], dags=dag()))
    database.call(lambda connection: connection.execute(text("ANALYZE runs")))
    rows_read = text(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'runs'"
    )
    request = ListRunsRequest(dag_id="d", page_size=500)
    with database.engine.begin() as connection:
        for _ in range(16):
            before = connection.scalar(rows_read)
            page = history.page_of_runs(connection, Reach.of_dag("d"), request)
            assert len(page.rows) == 500 <= connection.scalar(rows_read) - before < 1100
            request.page_token = page.next_token
