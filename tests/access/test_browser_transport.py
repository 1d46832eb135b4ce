"""The API as a browser reaches it, and the link by which a standalone's owner gets in."""

import re
import time
from datetime import datetime

import psutil
import pytest
from google.rpc import error_details_pb2

from tests.access.calls import METHODS
from tests.api.grpc_web import HEADERS, call, framed, frames, sending
from tests.login.servers import Browser, problem
from tests.standalone.running import eventually
from tradewind import owner_link
from tradewind.limits import MAX_REQUEST_BYTES

FAR = {"X-Forwarded-For": "192.0.2.7"}
WATCH = "/tradewind.v1.RunService/WatchChanges"


@pytest.fixture(scope="module")
def run(site):
    body = """
        with make("talks"):
            PythonOperator(task_id="talk", python_callable=lambda: print("a line\\n" * 30_000))
    """
    site.add("talks", body)
    run = site.trigger("talks")
    site.report(run)
    return run


def browser_of(site, token=None):
    browser = Browser(site.state()["http_url"])
    if token:
        browser.cookies["tradewind_session"] = token
    return browser


@pytest.fixture(scope="module")
def admin(site):
    return browser_of(site, site.directory.user("ada", "Admin"))


def test_every_public_method_answers_as_it_does_over_grpc(site, run):
    token = site.directory.account("looks", "Viewer")
    browser = browser_of(site, token)
    for path, method in METHODS.items():
        if not path.startswith("/tradewind.v1."):
            answer = browser.post(f"/rpc{path}", content=framed(b""), headers=HEADERS)
            assert b"grpc-status: 5\r\n" in answer.content
        elif path != WATCH:
            ending = call(browser, method.name).ending
            assert ending[:2] == site.api.attempt(token, method.name)[:2], path
            assert call(browser_of(site), method.name).ending.code == "UNAUTHENTICATED"


def test_a_refusal_has_its_details_and_a_denial_is_audited_once(site, admin, run):
    ending = call(admin, "TriggerRun", dag_id="talks", conf_json="[é").ending
    violations = error_details_pb2.BadRequest()
    assert any(each.Unpack(violations) for each in ending.status.details)
    assert violations.field_violations[0].description == ending.message

    viewer = browser_of(site, site.directory.user("vic", "Viewer"))
    assert call(viewer, "PauseDag", dag_id="talks").ending.code == "PERMISSION_DENIED"
    events = eventually(
        lambda: site.api.call(site.admin, "ListAuditEvents", actor="vic").audit_events
    )
    assert [event.action for event in events] == ["PauseDag"]


def test_rule_9_another_site_cannot_call(admin):
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}):
        assert call(admin, "GetCaller", headers=headers).ending.code == "PERMISSION_DENIED"
    assert (
        admin.post("/rpc/tradewind.v1.UserService/GetCaller", data={"a": "form"}).status_code == 415
    )


@pytest.mark.parametrize("name", ["GetDag", "StreamLog"])
def test_a_request_that_is_not_one_message_is_refused(admin, name):
    for content in (b"", b"\0\0\0\0\x09x", framed(b"") * 2, b"\1\0\0\0\0", framed(b"\xff")):
        assert call(admin, name, content=content).ending.code == "INVALID_ARGUMENT"
    ending = call(admin, name, dag_id="x" * MAX_REQUEST_BYTES).ending
    assert "at most 4 MiB" in ending.message


def test_answers_for_a_distant_browser_are_compressed_unless_they_hold_secrets(admin, run):
    def encoding(name, **options):
        reply = call(admin, name, **options)
        assert reply.ending.code == "OK"
        return reply.headers.get("content-encoding")

    log = {"dag_id": "talks", "run_id": run.run_id, "task_id": "talk", "map_index": -1}
    eventually(
        lambda: (
            b"".join(m.data for m in call(admin, "StreamLog", headers=FAR, **log).messages).count(
                b"a line\n"
            )
            == 30_000
        )
    )
    assert encoding("StreamLog", headers=FAR, **log) == "gzip"
    assert encoding("StreamLog", **log) is None
    variable = {"key": "k", "value": "v" * 5000, "description": "d" * 2000}
    assert encoding("CreateVariable", variable=variable) is None
    assert encoding("ListVariables", headers=FAR) == "gzip"
    assert encoding("ListVariables", headers=FAR, include_secrets=True) is None


def test_a_stream_ends_when_its_browser_leaves_or_its_session_does(site, run):
    def cancelled():
        counted = site.metrics("api").items()
        return sum(
            n for key, n in counted if {WATCH, "CANCELLED"} <= set(key) and "total" in key[0]
        )

    token, before = site.directory.user("wes", "Viewer"), cancelled()
    browser = browser_of(site, token)
    with browser.stream(**sending("WatchChanges")) as response:
        next(frames("WatchChanges", response))
    eventually(lambda: cancelled() == before + 1)

    with browser.stream(**sending("WatchChanges", headers=FAR)) as response:
        changes = frames("WatchChanges", response)
        next(changes)
        started = site.trigger("talks")
        assert any(started.run_id in str(each) for each in changes)
        site.directory.revoke_token(token)
        assert list(changes)[-1].code == "UNAUTHENTICATED"


def test_signing_in_leads_back_to_the_address(site):
    address = "/dags/d/runs/a%2Fb%2Bc/tasks/t?find=x%26y"
    to_sign_in = browser_of(site).get(address, follow_redirects=True)
    assert to_sign_in.url.params["next"] == address


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("/home?tags=x", "/dags"),
        ("/variable/list/", "/admin/variables"),
        ("/dags/d/code", "/dags/d/source"),
        ("/tree?dag_id=d", "/dags/d/grid"),
        ("/dags/d/grid?tab=graph", "/dags/d/graph"),
        ("/dags/d/grid?dag_run_id=a%2Fb", "/dags/d/runs/a%2Fb"),
        (
            "/dags/d/grid?dag_run_id=r&task_id=t&map_index=2&tab=logs",
            "/dags/d/runs/r/tasks/t/mapped/2",
        ),
        (
            "/log?dag_id=talks&task_id=t&map_index=-1&execution_date=2021-02-03T05:00:00+01:00",
            "/dags/talks/runs/dated/tasks/t",
        ),
        ("/log?dag_id=talks&task_id=t&execution_date=never", "/dags/talks"),
        ("/dags/d/tasks/t", "/dags/d"),
        ("/dags/d/runs/r/details", "/dags/d/runs/r"),
        ("/dags/d/runs/r/tasks/t/mapped/0/xcom", "/dags/d/runs/r/tasks/t/mapped/0"),
        ("/dags/d/grid?run=r", None),
        ("/dags/d/runs/details", None),
        ("/dags/d/runs/r/tasks/xcom", None),
        ("/dags/d/runs/r/tasks/group/mapped/1", None),
        ("/runs?dag_id=d", None),
    ],
)
def test_airflows_addresses_lead_to_ours(site, admin, run, theirs, ours):
    if "2021" in theirs:
        site.trigger("talks", run_id="dated", logical_date=datetime(2021, 2, 3, 4))
    assert admin.get(theirs).headers.get("location") == ours


def test_the_owners_link_works_once(site):
    (printed,) = re.findall(r"http://\S+/enter\S+", site.log.read_text())
    for link in (printed, site.run("ui").stdout.strip()):
        first, second = browser_of(site), browser_of(site)
        assert first.get(link).headers["location"] == "/"
        assert first.name() == "owner"
        assert call(first, "ListUsers").ending.code == "OK"
        assert first.get(link).headers["location"] == "/"
        assert "tradewind ui" in problem(second.get(link))
        assert second.name() is None


def test_no_other_code_signs_anyone_in(site, monkeypatch):
    url, key = site.state()["http_url"], site.state()["owner_link_key"]
    unused = owner_link.new_link(url, key)
    with monkeypatch.context() as patched:
        long_ago = time.time() - owner_link.LIFETIME_SECONDS - 1
        patched.setattr(time, "time", lambda: long_ago)
        expired = owner_link.new_link(url, key)
    others = (owner_link.new_link(url, "another key"), unused.replace("=", "=1"), "/enter?code=é")
    for link in (expired, *others, "/enter"):
        assert browser_of(site).get(link).status_code == 401
    assert browser_of(site, unused.partition("=")[2]).name() is None


def test_a_server_that_stops_tells_its_streams_to_call_again(site, admin):
    with admin.stream(**sending("WatchChanges")) as response:
        changes = frames("WatchChanges", response)
        next(changes)
        psutil.Process(site.pid_of("api")).terminate()
        assert list(changes)[-1].code == "UNAVAILABLE"
    site.stop()
    assert "Traceback" not in site.log.read_text()
