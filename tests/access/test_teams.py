"""Two teams on one deployment: `default`, and `sales` with a parser and an executor of its own."""

import json
import socket
import subprocess
import textwrap
import threading
import time
from contextlib import ExitStack

import grpc
import pytest
from sqlalchemy import select, text

from tests.access.calls import path_of, request_of
from tests.e2e.deployment import HEADER
from tests.standalone.running import eventually
from tradewind.internal.v1.query_pb2 import Query
from tradewind.v1.dependency_service_pb2 import DependencyNodeKind
from tradewind_services.store import tables

SECRET = "pl4nted-s3cret"

OF_DEFAULT = """
from airflow.sensors.external_task import ExternalTaskMarker
with make("ledger"):
    PythonOperator(task_id="total", python_callable=lambda: 42)
with make("offered", access_control={"sales/Viewer": {"can_read"}, "Op": {"can_edit"}}):
    EmptyOperator(task_id="only")
with make("hog"):
    PythonOperator(task_id="hold", python_callable=wait_for, op_args=[GATE], pool="narrow")
with make("waiter"):
    PythonOperator(task_id="wait", python_callable=print, pool="narrow")
with make("marked"):
    ExternalTaskMarker(task_id="marker", external_dag_id="ledger", external_task_id="total")
with make("plain"):
    PythonOperator(task_id="print", python_callable=print, op_args=["{{ run_id }}"])
"""
OF_SALES = """
from airflow.models import Variable
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor
with make("reaching"):
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="ledger")
    TriggerDagRunOperator(task_id="trigger_missing", trigger_dag_id="legend")
    ExternalTaskSensor(task_id="sense", external_dag_id="ledger", poke_interval=0.1)
    @task
    def pull(ti):
        return ti.xcom_pull(dag_id="ledger", task_ids="total", include_prior_dates=True)
    pull()
with make("resolving"):
    @task
    def read():
        return [Variable.get(key, None) for key in ("private", "common", "both")]
    read()
with make("usurper", default_args={"team": "default"}, tags=["team:default"]):
    EmptyOperator(task_id="only")
"""
LINKED = """
from airflow.datasets import Dataset, DatasetAlias
from airflow.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
with make("linked", schedule=[Dataset("awaited")]):
    EmptyOperator(task_id="first", outlets=[Dataset("made"), DatasetAlias("chosen")])
    EmptyOperator(task_id="second", outlets=[Dataset("made")], inlets=[Dataset("read")])
    Trigger.partial(task_id="each").expand(trigger_dag_id=["hog", "plain"])
    Trigger.partial(task_id="rows").expand_kwargs([{"trigger_dag_id": "plain"}])
    Trigger(task_id="later", trigger_dag_id="{{ params.target }}")
"""


@pytest.fixture(scope="module")
def sales(site, tmp_path_factory):
    """The folder of its DAGs."""
    site.directory.team("sales")
    folder = tmp_path_factory.mktemp("sales")
    (folder / "dags").mkdir()
    (folder / "dags/sales.py").write_text(HEADER + OF_SALES)
    peers = ["--api-address", site.address_of("api")]
    peers += ["--scheduler-addresses", site.address_of("scheduler"), "--port", 0]
    with ExitStack() as stack:
        log = stack.enter_context((site.home.parent / "sales.log").open("w"))
        for name, flags in (("parser", ["--dags", folder / "dags"]), ("executor", [])):
            env = {
                "TRADEWIND_TOKEN": site.directory.credential(name, "sales"),
                "TRADEWIND_HOME": str(folder / name),
                "TRADEWIND_BUNDLE": "sales",
                "TRADEWIND_AIRFLOW_VERSION": "2",
            }
            service = site.spawn(
                name, *peers, *flags, env=env, stdout=log, stderr=subprocess.STDOUT
            )
            stack.enter_context(service)
            stack.callback(service.terminate)
        site.write("default", f"GATE = {str(site.dags.parent / 'gate')!r}\n{OF_DEFAULT}")
        site.wait_for_dags("ledger", "reaching")
        yield folder / "dags"


def dag_ids(site, token):
    return {dag.dag_id for dag in site.api.call(token, "ListDags").dags}


def events(site, token=None, **filters):
    return list(site.api.call(token or site.admin, "ListAuditEvents", **filters).audit_events)


def test_rule_2_lists_hold_what_is_in_reach_and_access_control_shares_one_dag(site, sales):
    own = {"reaching", "resolving", "usurper"}
    viewer = site.directory.user("vera", "Viewer", "sales")
    assert dag_ids(site, viewer) == own | {"offered"}
    assert site.api.attempt(viewer, "ListRuns", dag_id="offered").code == "OK"
    assert site.api.attempt(viewer, "PauseDag", dag_id="offered").code == "PERMISSION_DENIED"
    assert site.api.attempt(viewer, "ListPools", team="default").code == "PERMISSION_DENIED"
    # A bare role's name means those who hold it for the DAG's own team.
    op = site.directory.user("otto", "Op", "sales")
    assert dag_ids(site, op) == own
    assert site.api.attempt(op, "PauseDag", dag_id="offered").code == "NOT_FOUND"
    single = site.directory.user("sid", "Admin", dag_id="ledger")
    assert dag_ids(site, single) == {"ledger"}
    assert site.api.attempt(single, "ListVariables").code == "PERMISSION_DENIED"


def dependencies(site, token, **filters):
    graph = site.api.call(token, "GetDependencyGraph", **filters)
    kinds = DependencyNodeKind.Name
    nodes = [f"{kinds(n.kind).split('KIND_')[1].lower()} {n.team}/{n.name}" for n in graph.nodes]
    return {(nodes[edge.source], nodes[edge.target], *edge.task_ids) for edge in graph.edges}


def test_dependencies_are_those_of_dags_in_reach_and_hidden_looks_like_missing(site, sales):
    site.add("linked", LINKED)
    hidden = {
        ("dag sales/reaching", "unknown_dag /ledger", "trigger"),
        ("dag sales/reaching", "unknown_dag /legend", "trigger_missing"),
        ("unknown_dag /ledger", "dag sales/reaching", "sense"),
    }
    assert dependencies(site, site.directory.account("mapper", "Viewer", "sales")) == hidden
    assert dependencies(site, site.admin, team="sales") == {
        tuple(part.replace("unknown_dag /ledger", "dag default/ledger") for part in edge)
        for edge in hidden
    }
    assert dependencies(site, site.admin, team="default") == {
        ("dag default/marked", "dag default/ledger", "marker"),
        ("dag default/linked", "asset default/made", "first", "second"),
        ("dag default/linked", "asset_alias default/chosen", "first"),
        ("asset default/read", "dag default/linked", "second"),
        ("asset default/awaited", "dag default/linked"),
        ("dag default/linked", "dag default/hog", "each"),
        ("dag default/linked", "dag default/plain", "each", "rows"),
    }
    (site.dags / "linked.py").unlink()
    eventually(lambda: len(dependencies(site, site.admin, team="default")) == 1)


def test_variables_are_imported_from_a_file_and_exported_only_by_who_may_read_them(site):
    site.directory.team("movers")
    op, admin = (site.directory.account(f"{r.lower()}_mover", r, "movers") for r in ("Op", "Admin"))

    def send(name, content, **options):
        return site.api.attempt(
            op, "ImportVariables", file_name=name, file_content=content, **options
        )

    content = (
        b'\xef\xbb\xbf{"big": 12345678901234567890,\r\n"a": {"value": "x", "description": "d"}}'
    )
    assert send("v.JSON", content).response.imported == ["a", "big"]
    second = send("v.env", b"a=other\r\nb=2\r\n", keep_existing=True).response
    assert (second.imported, second.kept) == (["b"], ["a"])
    nested = "[" * 500 + "0," * 9000 + "0" + "]" * 500
    for name, content, cause in (
        ("v.json", b'{"c": "hunter2",\n}', "line 2 is not valid JSON"),
        ("v.env", b"c=hunter2\xff", "not UTF-8"),
        ("v.env", b'c="hunter2"', "quotes or `#` in 'c'"),
        ("v.yaml", b"c: hunter2", "tradewind variables import"),
        ("v.json", f'{{"c": {nested}, "d": {nested}}}'.encode(), "over 16 MiB"),
    ):
        reply = send(name, content)
        assert cause in reply.message and "hunter2" not in reply.message
    assert "secrets.reveal" in site.api.attempt(op, "ExportVariables").message
    assert json.loads(site.api.call(admin, "ExportVariables").json) == {
        "a": {"value": "x", "description": "d"},
        "b": 2,
        "big": 12345678901234567890,
    }
    assert events(site, actor="admin_mover", actions=["ExportVariables"])
    eventually(lambda: any('"big"' in e.details_json for e in events(site, actor="op_mover")))


def test_rule_3_a_dags_team_is_its_bundles_and_its_id_cannot_be_taken(site, sales):
    assert site.client.get_dag("usurper").team == "sales"
    (sales / "thief.py").write_text(f"{HEADER}dag = make('ledger')")
    viewer = site.directory.user("thea", "Viewer", "sales")
    (error,) = eventually(lambda: site.api.call(viewer, "ListImportErrors").import_errors)
    assert "has a DAG with this id" in error.message
    assert site.client.get_dag("ledger").team == "default"
    outsider = site.directory.user("olga", "Viewer", "default")
    assert not site.api.call(outsider, "ListImportErrors", page_size=1).import_errors


def test_tasks_cross_teams_only_with_a_grant(site, sales):
    ledger = site.trigger("ledger", run_id="same")
    site.report(ledger)
    date = ledger.logical_date.ToDatetime()
    run = site.api.call(
        site.admin, "TriggerRun", dag_id="reaching", run_id="same", logical_date=date
    ).run
    assert {state for state, _ in site.results(run).values()} == {"failed"}
    reasons = {attempt.task_id: attempt.reason for attempt in site.attempts(run)}
    assert all("grant tasks:sales" in reason for reason in reasons.values()), reasons
    assert reasons["trigger"] == reasons["trigger_missing"].replace("legend", "ledger")
    denied = events(site, dag_id="ledger", only_denied=True)
    assert ("task.trigger_run", "task") in {(each.action, each.actor_kind) for each in denied}

    site.directory.grant("tasks:sales", "User", dag_id="ledger")
    executor, ask = site.directory.credential("executor", "sales"), Query(get_dag="ledger")
    eventually(lambda: site.api.call(executor, "Ask", query=ask).answer.HasField("dag"))
    site.api.call(site.admin, "ClearTaskInstances", selection={"dag_id": "reaching"})
    assert site.results(run) == {
        "trigger": ("success", None),
        "trigger_missing": ("failed", None),
        "sense": ("success", None),
        "pull": ("success", 42),
    }
    assert not site.api.call(executor, "Ask", query=Query(get_dag="hog")).answer.HasField("dag")


def test_a_task_gets_its_teams_secrets_and_then_the_shared_ones(site, sales):
    def put(token, team, key, value, shared=False):
        variables = [{"key": key, "value": value, "shared": shared}]
        return site.api.attempt(token, "SetVariables", team=team, variables=variables).code

    lead = site.directory.user("lena", "Admin", "sales")
    assert put(site.admin, "default", "private", "theirs") == "OK"
    assert put(site.admin, "default", "common", "shared", shared=True) == "OK"
    assert put(site.admin, "default", "both", "shared", shared=True) == "OK"
    assert put(lead, "", "both", "own") == "OK"
    assert site.results(site.trigger("resolving"))["read"][1] == [None, "shared", "own"]

    # No team can plant one on the others, or change one that they rely on.
    assert put(lead, "sales", "planted", "x", shared=True) == "PERMISSION_DENIED"
    assert put(site.admin, "sales", "common", "x", shared=True) == "ALREADY_EXISTS"
    owner = site.directory.user("dora", "Admin", "default")
    assert put(owner, "default", "common", "x") == "PERMISSION_DENIED"
    assert site.api.attempt(owner, "DeleteVariable", key="common").code == "PERMISSION_DENIED"
    executor = site.directory.credential("executor", "default")
    query = Query(set_variable={"key": "common", "value": "x"})
    assert site.api.call(executor, "Ask", query=query).answer.refusal.code == "PERMISSION_DENIED"
    assert site.run("variables", "get", "common").stdout == "shared\n"


def test_rule_5_an_executor_acts_only_for_open_attempts_of_its_teams(site, sales):
    run = site.trigger("plain")
    site.report(run)
    attempt_id, log = site.attempts(run)[0].attempt_id, site.task_log(run, "print")
    own, other = (site.directory.credential("executor", team) for team in ("default", "sales"))
    chunks = [{"attempt_id": attempt_id, "offset": len(log.encode()), "data": b"forged"}]
    refused = site.api.attempt(other, "AppendLogs", chunks=chunks)
    assert (refused.code, "default" in refused.message) == ("PERMISSION_DENIED", False)
    assert site.task_log(run, "print") == log
    write = Query(put_xcom={"key": "late", "value": b"1"})
    for token in (own, other):
        answer = site.api.call(token, "Ask", attempt_id=attempt_id, query=write).answer
        assert answer.refusal.code == "FAILED_PRECONDITION"
    sealed = site.api.call(own, "Ask", query=Query(seal=b"x")).answer.state
    assert site.api.call(own, "Ask", query=Query(unseal=sealed)).answer.state == b"x"
    assert site.api.call(other, "Ask", query=Query(unseal=sealed)).answer.HasField("refusal")


def test_explain_and_a_recursive_clear_stop_at_dags_out_of_reach(site, sales):
    site.api.call(site.admin, "SetPools", pools=[{"name": "narrow", "slots": 1}])
    hog = site.trigger("hog")
    eventually(lambda: site.attempts(hog))
    waiter = site.trigger("waiter")
    single = site.directory.user("wanda", "User", dag_id="waiter")

    def explained(token):
        return str(site.api.call(token, "Explain", dag_id="waiter", run_id=waiter.run_id))

    eventually(lambda: "hog.hold" in explained(site.admin))
    assert "may not see" in explained(single)
    assert "hog" not in explained(single)
    (site.dags.parent / "gate").touch()

    site.report(site.trigger("marked"))
    clear = {"selection": {"dag_id": "marked"}, "recursive": True, "dry_run": True}
    single = site.directory.user("mark", "User", dag_id="marked")
    assert "may not clear" in site.api.attempt(single, "ClearTaskInstances", **clear).message
    assert site.api.attempt(site.admin, "ClearTaskInstances", **clear).code == "OK"


def test_rendered_fields_take_the_permission_to_read_logs(site, sales):
    site.report(site.trigger("plain", run_id="rendered"))
    site.directory.role("States", "runs.read")
    for role, expected in (("Viewer", True), ("States", False)):
        token = site.directory.user(f"a-{role}", role, dag_id="plain")
        (attempt,) = site.api.call(
            token, "ListAttempts", dag_id="plain", run_id="rendered"
        ).attempts
        assert ("rendered" in attempt.rendered_fields_json) == expected


def test_a_watch_shows_only_what_is_in_reach(site, sales):
    token, path = site.directory.user("wendy", "User", "sales"), path_of("WatchChanges")
    watch = site.api.open(path, iter([b""]), token)
    next(watch)
    site.report(site.trigger("plain"))
    site.trigger("usurper")
    assert {run.dag_id for run in next(watch).runs} == {"usurper"}
    watch.cancel()


def test_open_streams_end_within_five_seconds_of_losing_access(site, sales):
    directory, done = site.directory, threading.Event()

    def hello():
        request = request_of(path_of("ConnectExecutor"), hello={"executor_id": "e", "sequence": 1})
        request.hello.incarnation, request.heartbeat = "first", 1
        yield request.SerializeToString()
        done.wait()

    def watch(token):
        return site.api.open(path_of("WatchChanges"), iter([b""]), token)

    session, credential = (
        directory.user("sam", "User", "sales"),
        directory.credential("executor", "sales"),
    )
    narrowed = directory.user("nora", "User", "sales")
    directory.grant("user:nora", "User", "default")
    streams = [
        ("UNAUTHENTICATED", watch(session)),
        ("PERMISSION_DENIED", watch(directory.user("gus", "User", "sales"))),
        ("UNAVAILABLE", watch(narrowed)),
        ("UNAUTHENTICATED", site.scheduler.open(path_of("ConnectExecutor"), hello(), credential)),
    ]
    for _, stream in streams:
        next(stream)
    for token in (session, credential):
        directory.revoke_token(token)
    directory.revoke("user:gus", "User", "sales")
    directory.revoke("user:nora", "User", "default")
    revoked_at = time.monotonic()
    for code, stream in streams:
        with pytest.raises(grpc.RpcError):
            list(stream)
        assert stream.code().name == code
    done.set()
    assert time.monotonic() - revoked_at < 5


def test_rule_4_revealing_is_a_permission_of_its_own_and_is_audited(site, sales, tmp_path):
    whole = {"conn_id": "db", "host": "a", "password": "hunter2", "extra": '{"key": "k3y"}'}
    op = site.directory.user("opal", "Op", "sales")
    site.api.call(op, "SetConnections", connections=[whole])
    (shown,) = site.api.call(op, "ListConnections").connections
    assert "hunter2" not in str(shown)
    assert "k3y" not in str(shown)

    env = {"TRADEWIND_TOKEN": op, "TRADEWIND_API_ADDRESS": site.address_of("api")}
    refused = site.run("connections", "export", tmp_path / "out.json", env=env, status=1)
    assert "secrets.reveal" in refused.stderr
    assert not (tmp_path / "out.json").exists()

    shown.host = "b"
    site.api.call(op, "SetConnections", connections=[shown])
    shown.conn_id = "copy"
    assert site.api.attempt(op, "SetConnections", connections=[shown]).code == "INVALID_ARGUMENT"
    lead = site.directory.user("rita", "Admin", "sales")
    (stored,) = site.api.call(lead, "ListConnections", include_secrets=True).connections
    assert (stored.host, stored.password, stored.extra) == ("b", "hunter2", whole["extra"])
    site.api.call(lead, "ListConnections")
    (event,) = events(site, actor="rita")
    assert (event.action, event.team, event.outcome) == ("ListConnections", "sales", "OK")


def test_a_stranger_is_refused_before_the_request_is_read(site):
    over = threading.Event()
    call = site.api.open(path_of("SetVariables"), iter(over.wait, True), "guess")
    try:
        assert call.code() == grpc.StatusCode.UNAUTHENTICATED
    finally:
        over.set()


def test_the_audit_log_says_who_what_when_and_from_where(site, sales):
    user = site.directory.user("una", "User", "default")
    path, began = path_of("TriggerRun"), time.time()
    forwarded = [("x-forwarded-for", "10.9.9.9, 192.0.2.7")]
    for _ in range(2):
        site.api.send(path, request_of(path, dag_id="plain", run_id="once"), user, forwarded)
    site.api.attempt(user, "PauseDag", dag_id="usurper")
    site.api.call(user, "GetDag", dag_id="plain")

    denial, again, change = site.json("audit", "--actor", "una")
    assert change["details"] == {"dag_id": "plain", "run_id": "once"}
    assert [change[name] for name in ("action", "address", "team", "dag_id", "outcome")] == (
        ["TriggerRun", "192.0.2.7", "default", "plain", "OK"]
    )
    assert again["outcome"] == "ALREADY_EXISTS"
    assert (denial["denied"], denial["team"], denial["address"]) == (True, "sales", "127.0.0.1")
    assert len(events(site, actor="una", since={"seconds": int(began)})) == 3
    assert not events(site, actor="una", until={"seconds": int(began)})
    lead = site.directory.user("leo", "Admin", "sales")
    assert [each.action for each in events(site, lead, actor="una")] == ["PauseDag"]
    table = site.run("audit", "--actor", "una", "--action", "triggerrun", "--limit", 1)
    assert "ALREADY_EXISTS" in table.stdout
    assert "older events" in table.stderr


def test_rule_1_a_conf_is_plain_data_and_rule_8_a_run_id_is_never_a_path(site, sales):
    conf = {"x": {"__classname__": "os.system", "__data__": "false", "__version__": 1}}
    run = site.trigger("plain", run_id="../../escaped", conf=conf)
    assert site.report(run)["state"] == "success"
    assert json.loads(site.client.get_run("plain", run.run_id).conf_json) == conf
    assert "../../escaped" in site.task_log(run, "print")
    assert not list(site.home.parent.parent.glob("**/*escaped*"))
    named = {"dag_id": "plain", "run_id": run.run_id, "attempt_id": "../../admin.token"}
    assert site.api.attempt(site.admin, "StreamLog", **named).code == "NOT_FOUND"


def test_rule_7_no_key_is_a_default_and_secret_files_are_private(site):
    files = [*site.home.glob("*.token"), site.home / "fernet.key", site.home / "postgres/password"]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert site.api.attempt("", "ListDags").code == "UNAUTHENTICATED"
    assert not site.directory.database.call(
        lambda c: c.execute(
            select(tables.users).where(tables.users.c.password_hash.is_not(None))
        ).all()
    )


def test_rule_10_the_api_calls_no_address_that_a_user_names(site):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/"
        site.add(
            "baited",
            f"""
            from airflow.models import Param
            dag = make("baited", params={{"p": Param(schema={{"$ref": {url!r}}})}})
            """,
        )
        refused = site.api.attempt(site.admin, "TriggerRun", dag_id="baited", conf_json='{"p": 1}')
        assert "cannot follow" in refused.message
        site.run("connections", "add", "bait", "--conn-uri", url)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_a_team_whose_tasks_have_deferred_can_be_deleted(site):
    site.directory.team("brief")
    executor = site.directory.credential("executor", "brief")
    assert site.api.call(executor, "Ask", query=Query(seal=b"x")).answer.state
    site.api.call(site.admin, "DeleteTeam", name="brief")


PLANTED = """
import logging
from airflow.hooks.base import BaseHook
from airflow.models import BaseOperator, Variable
from airflow.triggers.base import StartTriggerArgs
from echo import Echo

top = Variable.get("api_key")

class Defers(BaseOperator):
    def __init__(self, how, **options):
        super().__init__(**options)
        self.how = how

    def execute(self, context):
        password = BaseHook.get_connection("planted").password
        self.defer(trigger=Echo(password, self.how), method_name="back", kwargs={"kept": password})

    def back(self, context, event, kept=None):
        print(event, kept)
        return event == top

class Starts(Defers):
    start_from_trigger = True
    start_trigger_args = StartTriggerArgs(
        trigger_cls="echo.Echo", trigger_kwargs={"secret": top, "how": "wait"}, next_method="back"
    )

with make("planted", doc_md=top, description=top, params={"key": top}):
    BashOperator(task_id="rendered", bash_command="echo {{ conn.planted.password }}; exit 1")
    Defers(task_id="waits", how="wait")
    Defers(task_id="raises", how="raise")
    Starts(task_id="starts", how="")
    @task(on_failure_callback=lambda context: print(context["exception"]))
    def fails(params):
        logging.info("It is %s", params["key"])
        raise ValueError(params["key"])
    fails()
"""
ECHO = """
import asyncio, os
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Echo(BaseTrigger):
    def __init__(self, secret, how):
        self.secret, self.how = secret, how

    def serialize(self):
        return "echo.Echo", {"secret": self.secret, "how": self.how}

    async def run(self):
        print(self.secret)
        if self.how == "raise":
            raise ValueError(self.secret)
        while not os.path.exists(GATE):
            await asyncio.sleep(0.02)
        yield TriggerEvent(self.secret)
"""


def dump(connection):
    return repr(
        [
            [bytes(value) if isinstance(value, memoryview) else value for value in row]
            for table in tables.metadata.tables
            for row in connection.execute(text(f'SELECT * FROM "{table}"'))
        ]
    )


def test_rule_4_a_planted_secret_is_in_no_log_error_metric_audit_row_or_table(site):
    site.run("variables", "set", "api_key", SECRET)
    site.run("connections", "add", "planted", "--conn-uri", f"http://user:{SECRET}@host")
    gate = site.dags.parent / "planted-gate"
    (site.dags / "echo.py").write_text(f"GATE = {str(gate)!r}{ECHO}")
    site.write(
        "leaky", "from airflow.models import Variable\nraise OSError(Variable.get('api_key'))"
    )
    site.add("planted", textwrap.dedent(PLANTED))
    eventually(lambda: [each for each in site.client.list_import_errors() if "leaky" in each.file])
    refused = site.api.attempt(site.admin, "SetVariables", variables=[{"value": SECRET}])
    assert site.api.attempt(SECRET, "ListDags").code == "UNAUTHENTICATED"

    run = site.trigger("planted")
    eventually(lambda: sum(each.outcome == "deferred" for each in site.attempts(run)) == 3)
    while_deferred = site.directory.database.call(dump)
    gate.touch()
    results = site.results(run)
    assert (results["waits"], results["starts"]) == (("success", True),) * 2
    logs = [site.task_log(run, attempt_id=each.attempt_id) for each in site.attempts(run)]
    assert sum("***" in log for log in logs) >= 5
    events(site)
    for place, content in {
        "the tables, while deferred": while_deferred,
        "the tables": site.directory.database.call(dump),
        "the tasks' logs": "".join(logs),
        "the services' logs": site.log.read_text(),
        "an error": refused.message,
        "the metrics": repr([site.metrics(name) for name in site.pids()]),
    }.items():
        at = content.find(SECRET)
        assert at < 0, f"{place}: {content[max(at - 200, 0) : at + 50]}"
        assert site.admin not in content, place
