"""`connections test` and `query`, through unmodified providers to a real Postgres."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import grpc
import psycopg2
import pytest
from sqlalchemy import select

from tests.access.calls import Api
from tests.directory.helper import Directory
from tests.e2e.deployment import Deployment
from tests.providers import servers
from tests.standalone.running import eventually
from tradewind import limits
from tradewind.client import Client, ClientError
from tradewind.connections import from_fields, from_uri
from tradewind.query_results import to_json
from tradewind.v1.query_service_pb2 import RunQueryRequest
from tradewind.v1.query_service_pb2_grpc import QueryServiceStub
from tradewind_services.store.tables import audit_events

pytestmark = pytest.mark.timeout(600)

BACKEND = """
from airflow.secrets import BaseSecretsBackend

class Backend(BaseSecretsBackend):
    def get_conn_value(self, conn_id):
        return {uri!r} if conn_id == "from_backend" else None
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    with (
        servers.postgres(folder / "warehouse") as database,
        closing(psycopg2.connect(database.connection)) as direct,
        Deployment(folder, servers.with_providers()) as world,
    ):
        direct.autocommit = True
        world.direct, world.password = direct.cursor(), urlsplit(database.connection).password
        world.direct.execute("CREATE TABLE fruit AS SELECT 'fig' AS name")
        (world.dags / "own_secrets.py").write_text(BACKEND.format(uri=database.connection))
        world.start(env={"AIRFLOW__SECRETS__BACKEND": "own_secrets.Backend"})
        world.add("any", "dag = make('any')")
        world.client.set_connections(
            [
                from_uri("db", database.connection),
                from_uri("by_name", f"{database.connection}?cursor=dictcursor"),
                from_uri("wrong", database.connection.replace(world.password, "mistaken")),
                from_fields("folder", {"conn_type": "fs"}),
                from_fields("no_provider", {"conn_type": "mssql"}),
            ]
        )
        world.directory = Directory(world.state()["database_url"])
        yield world


def rows(world, sql, conn_id="db", **options):
    return json.loads(to_json(world.client.query(conn_id, sql, **options)))["rows"]


def refusal(call, *arguments, **options):
    with pytest.raises(ClientError) as raised:
        call(*arguments, **options)
    return raised.value


def directly(world, sql):
    world.direct.execute(sql)
    return world.direct.fetchone()[0]


def sleepers(world):
    return directly(world, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")


def test_a_connection_is_tested(world):
    assert "works" in world.run("connections", "test", "db").stdout
    tested = world.json("connections", "test", "wrong", status=1)
    assert not tested["ok"] and "password authentication failed" in tested["message"]


def try_unsaved(world, connection, token=None):
    token = token or (world.home / "admin.token").read_text().strip()
    api = Api(world.state()["grpc_address"])
    with api.channel:
        return api.attempt(token, "TestUnsavedConnection", connection=connection)


def shown(world, conn_id, /, **changes):
    (connection,) = (each for each in world.client.list_connections() if each.conn_id == conn_id)
    for field, value in changes.items():
        setattr(connection, field, value)
    return connection


def test_an_unsaved_connection_is_tested_as_given_whatever_has_its_id(world):
    before = list(world.client.list_connections(secrets=True))
    assert try_unsaved(world, shown(world, "db", conn_id="", password=world.password)).response.ok
    for conn_id in ("db", "from_backend"):
        wrong = shown(world, "db", conn_id=conn_id, password="mistaken")
        assert "password authentication failed" in try_unsaved(world, wrong).response.message
    assert try_unsaved(world, shown(world, "db", conn_id="new")).code == "INVALID_ARGUMENT"
    assert list(world.client.list_connections(secrets=True)) == before


def test_a_kept_secret_goes_only_where_it_is_stored_for_unless_it_may_be_read(world):
    world.directory.role("Tester", "connections.test")
    world.directory.role("Plumber", "connections.test", "connections.edit")
    tester, plumber = (world.directory.account(n.lower(), n) for n in ("Tester", "Plumber"))
    assert "connections.edit" in try_unsaved(world, shown(world, "db"), tester).message
    assert try_unsaved(world, shown(world, "by_name", description="New"), plumber).response.ok
    for change in (
        {"host": "localhost"},
        {"schema": "template1"},
        {"extra": '{"cursor": "***", "host": "localhost"}'},
        # A right guess at a secret must look like a wrong one.
        {"extra": '{"cursor": "dictcursor"}'},
        {"password": world.password},
    ):
        reply = try_unsaved(world, shown(world, "by_name", **change), plumber)
        assert reply.code == "PERMISSION_DENIED" and "secrets.reveal" in reply.message, change
    assert try_unsaved(world, shown(world, "by_name", schema="template1")).response.ok


def test_a_connection_is_found_as_a_task_finds_it(world):
    assert rows(world, "SELECT name FROM fruit;", "from_backend") == [["fig"]]


def test_values_keep_their_kinds_and_digits(world):
    sql = """SELECT 2::numeric ^ 70 AS n, -1.5::float8 AS n, NULL, true, '50% ''off''',
        'NaN'::float8, date '2024-03-01', '\\x00ff'::bytea, '{"a": [1]}'::jsonb"""
    assert (
        to_json(world.client.query("by_name", sql))
        .split('"rows": ')[1]
        .startswith(
            '[[1180591620717411303424.0000000000000000,-1.5,null,true,"50% \'off\'","nan",'
            '"2024-03-01","\\\\x00ff","{\\"a\\": [1]}"]]'
        )
    )


def test_the_command_reads_files_and_writes_csv(world, tmp_path):
    file = tmp_path / "q.sql"
    file.write_bytes(b"\xef\xbb\xbf-- Notes\r\nSELECT '=1+1' AS a,\r\n -2 AS b;\r\n")
    assert world.run("query", "db", "-f", file, "-o", "csv").stdout == '"a","b"\n"\'=1+1",-2\n'
    with world.spawn("query", "db", stdin=subprocess.PIPE) as process:
        assert process.communicate("TABLE fruit") == ("name\nfig\n", "1 row.\n")


def test_nothing_is_written_unless_that_is_asked_for(world):
    attempts = (
        "DELETE FROM fruit RETURNING name",
        "COMMIT; DELETE FROM fruit",
        "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM fruit; COMMIT",
        "SELECT set_config('transaction_read_only', 'off', true)",
    )
    with ThreadPoolExecutor(limits.MAX_ERRANDS_AT_ONCE) as pool:
        errors = pool.map(lambda sql: refusal(world.client.query, "db", sql), attempts)
        assert {error.reason for error in errors} == {"STATEMENT_FAILED"}
    assert directly(world, "SELECT count(*) FROM fruit") == 1
    done = world.client.query("db", "UPDATE fruit SET name = 'plum'", allow_writes=True)
    assert (done.affected_rows, directly(world, "TABLE fruit")) == (1, "plum")


def test_a_result_is_bounded(world):
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT {} FROM t"
    result = world.client.query("db", endless.format("n"), max_rows=7)
    assert (len(result.rows), result.truncated) == (7, True)
    cut = world.run("query", "db", endless.format("repeat('x', 100000)"), "-o", "csv", status=1)
    assert "cut after 31 rows" in cut.stderr


@pytest.mark.parametrize(
    ("conn_id", "sql", "options", "reason", "words"),
    [
        ("db", "SELECT 1,\n nope", {}, "STATEMENT_FAILED", '"nope" does not exist (line 2)'),
        ("absent", "SELECT 1", {}, "NOT_FOUND", "no connection 'absent'"),
        ("no_provider", "SELECT 1", {}, "PROVIDER_MISSING", "providers install microsoft-mssql"),
        ("folder", "SELECT 1", {}, "NOT_SUPPORTED", "runs no SQL"),
        ("db", "SELECT 1", {"bundle": "absent"}, "NOT_FOUND", "no bundle 'absent'"),
        ("db", " \n", {}, "INVALID_ARGUMENT", "empty"),
        ("db", "-" * 70_000, {}, "TOO_LARGE", "64 KiB"),
        ("db", "SELECT 1", {"timeout": 601}, "INVALID_ARGUMENT", "600 seconds"),
        ("db", "SELECT pg_sleep(500)", {"timeout": 0.3}, "TIMED_OUT", "0.3 s"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_failure_names_its_cause(world, conn_id, sql, options, reason, words):
    error = refusal(world.client.query, conn_id, sql, **options)
    assert error.reason == reason and words in error.message, error


def test_each_needs_its_own_permission(world):
    world.directory.role("Analyst", "queries.run")
    with Client(world.client.address, world.directory.user("op", "Op")) as op:
        assert "connections.test" in refusal(op.test_connection, "db").message
        assert "queries.run" in refusal(op.query, "db", "SELECT 1").message
    world.directory.team("other")
    with Client(world.client.address, world.directory.user("ann", "Analyst", "other")) as ann:
        assert "queries.write" in refusal(ann.query, "db", "SELECT 1", allow_writes=True).message
        assert refusal(ann.query, "db", "SELECT 1").code in ("NOT_FOUND", "FAILED_PRECONDITION")


def test_the_statement_is_audited_and_secrets_are_masked(world):
    assert rows(world, f"SELECT 'audited {world.password}'") == [["audited ***"]]
    error = refusal(world.client.query, "db", f"SELECT '{world.password}'::int")
    assert '"***"' in error.message
    logged = select(audit_events.c.details_json).where(audit_events.c.action == "RunQuery")
    details = world.directory.database.call(lambda db: db.scalars(logged).all())
    assert "SELECT 'audited ***'" in [json.loads(each).get("sql") for each in details]
    assert world.password not in str(details)


def test_queries_are_limited_in_number_and_end_with_their_callers(world):
    channel = grpc.insecure_channel(world.client.address)
    run, request = QueryServiceStub(channel).RunQuery, RunQueryRequest(conn_id="db")
    request.sql, request.timeout.seconds = "SELECT pg_sleep(500)", 500
    most = limits.MAX_ERRANDS_AT_ONCE
    calls = [run.future(request, metadata=world.client.metadata) for _ in range(most)]
    eventually(lambda: sleepers(world) == most)
    assert refusal(world.client.query, "db", "SELECT 1").code == "RESOURCE_EXHAUSTED"
    assert not any(call.done() for call in calls)
    channel.close()
    eventually(lambda: sleepers(world) == 0)
    # Their places are free once their processes have ended.
    eventually(lambda: refusal(world.client.query, "absent", "SELECT 1").code == "NOT_FOUND")


@pytest.mark.parametrize(("service", "code"), [("scheduler", "ABORTED"), ("api", "ALREADY_EXISTS")])
def test_a_crash_never_runs_a_statement_twice(world, service, code):
    world.direct.execute(f"CREATE SEQUENCE {service}")
    sql = f"SELECT nextval('{service}'), pg_sleep(500)"
    request = RunQueryRequest(conn_id="db", sql=sql, allow_writes=True, request_id=service)
    run = QueryServiceStub(world.client.channel).RunQuery
    # A new leader also lists the executors that have not dialled it yet.
    eventually(lambda: any(each.in_touch for each in world.client.list_executors()))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(refusal, world.client.call, run, request)
        eventually(lambda: sleepers(world) == 1)
        world.crash(service)
        # The client repeats its call by itself, unless the restart is very slow.
        assert call.result().code in (code, "UNAVAILABLE")
    eventually(lambda: sleepers(world) == 0)
    world.run("status")
    repeated = refusal(world.client.call, run, request)
    assert repeated.code == "ALREADY_EXISTS" and "may have taken effect" in repeated.message
    assert directly(world, f"SELECT last_value FROM {service}") == 1
