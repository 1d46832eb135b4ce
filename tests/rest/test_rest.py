"""Airflow's REST API on a real deployment. Each JSON response is checked against its schema."""

import os
import re
import socket
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import httpx2
import jsonschema
import psutil
import pytest
from pydantic import ValidationError

from tests.directory.helper import Directory
from tests.e2e.deployment import Deployment
from tests.login.servers import running
from tests.rest.outside import filled, openapi, openapi_file, operations, tool
from tests.standalone.running import eventually
from tradewind.limits import MIB
from tradewind_services.api.rest.app import find_operation
from tradewind_services.api.rest.inputs import TIME
from tradewind_services.api.rest.routes import NOT_SERVED, OPERATIONS
from tradewind_services.api.rest.versions import V1, V2

PASSWORD = "correct horse battery"
VERSIONS = {"v1": V1, "v2": V2}
OPEN = ("/health", "/monitor/health", "/version")
DAGS = """
from airflow import Dataset

with make("etl", tags=["a"], catchup=False, dagrun_timeout=timedelta(hours=1), params={"word": ""}):
    @task(outlets=[Dataset("s3://bucket/table")])
    def speak(params=None):
        print("said", params["word"])
        return {"word": params["word"]}

    @task
    def each(n):
        return n

    speak() >> each.expand(n=[1, 2])

with make("consumer", schedule=[Dataset("s3://bucket/table")]):
    EmptyOperator(task_id="nothing")

for name in ("daily", "doomed_v1", "doomed_v2"):
    with make(name, schedule="@daily", catchup=False, is_paused_upon_creation=True):
        EmptyOperator(task_id="nothing")

with make("loud"):
    @task
    def flood():
        for _ in range(60):
            print(("x" * 1023 + "\\n") * 1024, end="")

    flood()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("rest")) as site:
        site.write("broken", "raise ValueError('on purpose')")
        site.write("etl", DAGS)
        site.start("--airflow-version", 2)
        site.wait_for_dags("etl")
        site.url, site.directory = site.state()["http_url"], Directory(site.state()["database_url"])
        site.token = site.directory.user("ann", "Admin", password=PASSWORD)
        site.report(site.trigger("etl", run_id="first"))
        yield site
        site.directory.database.engine.dispose()


class Api(httpx2.Client):
    def __init__(self, site, version, token=None):
        headers = {"Authorization": f"Bearer {token or site.token}"}
        url = f"{site.url}/api/{version}"
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False)
        self.version, self.is_v1, self.checked = version, version == "v1", set()
        self._described = {
            self.operation(method, filled(path)): description
            for method, path, description in operations(version)
            if path not in OPEN
        }

    def operation(self, method, path):
        return find_operation(VERSIONS[self.version], method, path)[0]

    def __call__(self, line, body=None, status=None, **query):
        method, path = line.split()
        headers = {"Accept": "application/json"}
        response = self.request(method, path, json=body, params=query, headers=headers)
        assert response.status_code == status if status else response.is_success, response.text
        if not response.is_success:
            return str(response.json()["detail"])
        self.checked.add(operation := self.operation(method, path))
        if not response.content:
            return None
        described = self._described[operation]["responses"][str(response.status_code)]
        schema = described["content"]["application/json"]["schema"]
        whole = schema | {"components": openapi(self.version)["components"]}
        jsonschema.Draft202012Validator(whole).validate(response.json())
        return response.json()


@pytest.fixture(params=VERSIONS)
def api(site, request):
    with Api(site, request.param) as api:
        yield api


@pytest.mark.parametrize("major", "23")
def test_airflows_own_client(site, major):
    script = Path(__file__).with_name("clients_script.py")
    command = [tool(f"client{major}/bin/python"), script, major, site.url, "ann", PASSWORD]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr


def test_every_served_route_answers_in_airflows_shape(site, api):
    for part in (dags, runs_and_instances, stored, assets, backfills):
        part(api)
    served = {each for each in OPERATIONS if each.handler and each.version.name == api.version}
    assert not served - api.checked


def dags(api):
    assert [dag["dag_id"] for dag in api("GET /dags", tags="a")["dags"]] == ["etl"]
    page = api("GET /dags", limit=1, offset=1, order_by="-dag_id", dag_id_pattern="%L%")
    assert ([dag["dag_id"] for dag in page["dags"]], page["total_entries"]) == (["etl"], 3)
    assert api("GET /dags/daily")["is_paused"]
    assert api("GET /dags/etl/details")["params"]["word"]["value"] == ""
    assert "s3://bucket/table" in str(api("GET /dags/consumer/details"))
    assert api("GET /dags/etl/tasks")["tasks"][0] == api("GET /dags/etl/tasks/each")
    assert "def speak" in api("GET /dagSources/etl")["content"]
    assert api("PATCH /dags/loud", {"is_paused": True, "x": 1}, update_mask="is_paused")[
        "is_paused"
    ]
    (dag,) = api("PATCH /dags", {"is_paused": False}, dag_id_pattern="loud")["dags"]
    assert not dag["is_paused"]
    api(f"DELETE /dags/doomed_{api.version}", status=204)
    (error,) = api("GET /importErrors")["import_errors"]
    assert "on purpose" in api(f"GET /importErrors/{error['import_error_id']}")["stack_trace"]
    api("GET /importErrors/0", status=404)


def runs_and_instances(api):
    run_id, date = f"a+b:c/{api.version}%2F", f"2021-01-0{api.version[1]}T00:00:00+00:00"
    new = {"dag_run_id": run_id, "logical_date": date, "conf": {"word": "hi", "n": 2**70}}
    run = f"/dags/etl/dagRuns/{quote(run_id, safe='')}"
    speak, each = f"{run}/taskInstances/speak", f"{run}/taskInstances/each"

    def until_done():
        eventually(lambda: api(f"GET {run}")["end_date"])

    assert api("POST /dags/etl/dagRuns", new)["conf"] == new["conf"]
    api("POST /dags/etl/dagRuns", new, 409)
    until_done()
    assert api("GET /dags/etl/dagRuns", order_by="-id")["dag_runs"][0]["dag_run_id"] == run_id
    word = VERSIONS[api.version].word("logical_date")
    on_date = {"dag_ids": ["etl"], f"{word}_gte": date, f"{word}_lte": date}
    assert api("POST /dags/~/dagRuns/list", on_date)["dag_runs"] == [api(f"GET {run}")]
    assert api("POST /dags/~/dagRuns/~/taskInstances/list", on_date)["total_entries"] == 3
    assert api(f"GET {run}/taskInstances", state="failed")["total_entries"] == 0
    assert api(f"GET {each}/listMapped")["task_instances"][1]["map_index"] == 1
    assert api(f"GET {speak}/xcomEntries")["total_entries"] == 1
    value = api(f"GET {each}/xcomEntries/return_value", map_index=1)["value"]
    assert value == ("2" if api.is_v1 else 2)
    api(f"GET {speak}/links")
    log = api(f"GET {speak}/logs/1")
    assert "said hi" in str(log["content"])
    assert "said hi\n" in api.get(f"{speak}/logs/1", headers={"Accept": "text/plain"}).text
    if api.is_v1:
        assert "said" not in api(f"GET {speak}/logs/1", token=log["continuation_token"])["content"]

    clear = {"dag_run_id": run_id, "task_ids": ["speak", ["each", 1]], "only_failed": False}
    assert len(api("POST /dags/etl/clearTaskInstances", clear)["task_instances"]) == 2
    assert api(f"GET {run}")["state"] == "success"
    api("POST /dags/etl/clearTaskInstances", clear | {"dry_run": False})
    until_done()
    assert api(f"GET {each}/0")["try_number"] == 1
    for path in (speak, f"{each}/1"):
        assert api(f"GET {path}/tries")["total_entries"] == api(f"GET {path}")["try_number"] == 2
        assert api(f"GET {path}/tries/1")["state"] == "success"
        assert api(f"GET {path}/dependencies") == {"dependencies": []}
        if api.is_v1:
            api(f"PATCH {path}/setNote", {"note": "why"})
            api(f"PATCH {path}", {"new_state": "failed", "dry_run": False})
        else:
            api(f"PATCH {path}/dry_run", {"new_state": "failed"})
            assert api(f"GET {path}")["state"] == "success"
            api(f"PATCH {path}", {"new_state": "failed", "note": "why"})
        assert api(f"GET {path}").items() >= {"state": "failed", "note": "why"}.items()
    if api.is_v1:
        mark = {"task_id": "speak", "execution_date": date, "new_state": "success"}
        assert api("POST /dags/etl/updateTaskInstancesState", mark)["task_instances"]
        assert api(f"PATCH {run}/setNote", {"note": "n"})["note"] == "n"
        assert api(f"GET {run}", fields="note") == {"note": "n"}
    assert len(api(f"POST {run}/clear", {})["task_instances"]) == 3
    api(f"POST {run}/clear", {"dry_run": False})
    until_done()
    assert api(f"PATCH {run}", {"state": "failed"})["state"] == "failed"
    api(f"DELETE {run}", status=204)
    api(f"GET {run}", status=404)


def stored(api):
    for kind, key, new, field, value in (
        ("variables", "key", {"value": "1"}, "value", "2"),
        ("connections", "connection_id", {"conn_type": "http", "port": 1}, "port", 2),
        ("pools", "name", {"slots": 1}, "slots", 2),
    ):
        api(f"POST /{kind}", {key: "mine", "description": "kept", **new})
        api(
            f"PATCH /{kind}/mine", {key: "mine", field: value, "description": ""}, update_mask=field
        )
        assert api(f"GET /{kind}/mine").items() >= {field: value, "description": "kept"}.items()
        assert "mine" in [each[key] for each in api(f"GET /{kind}")[kind]]
        api(f"PATCH /{kind}/mine", {key: "renamed"}, 400)
        api(f"DELETE /{kind}/mine", status=204)
        api(f"GET /{kind}/mine", status=404)
    api("DELETE /pools/default_pool", status=400)


def assets(api):
    noun = "dataset" if api.is_v1 else "asset"
    (asset,) = api(f"GET /{noun}s")[f"{noun}s"]
    assert (
        api(f"GET /{noun}s/{quote(asset['uri'], safe='') if api.is_v1 else asset['id']}") == asset
    )
    named = {"dataset_uri": asset["uri"]} if api.is_v1 else {"asset_id": asset["id"]}
    event = api(f"POST /{noun}s/events", named | {"extra": {"rows": 1}})
    latest = api(f"GET /{noun}s/events", order_by="-timestamp", **{f"{noun}_id": asset["id"]})
    assert latest[f"{noun}_events"][0]["id"] == event["id"]
    run = eventually(lambda: api("GET /dags/consumer/dagRuns")["dag_runs"])[0]
    assert run["run_type"] == f"{noun}_triggered"
    path = f"/dags/consumer/dagRuns/{run['dag_run_id']}/upstream{noun.title()}Events"
    assert api(f"GET {path}")[f"{noun}_events"][0]["created_dagruns"]


def backfills(api):
    if api.is_v1:
        return
    new = {"dag_id": "daily", "from_date": "2020-01-01T00:00Z", "to_date": "2020-01-03T00:00Z"}
    assert api("POST /backfills/dry_run", new)["total_entries"] == 3
    path = f"/backfills/{api('POST /backfills', new)['id']}"
    api("POST /backfills", new, 409)
    assert api(f"PUT {path}/pause")["is_paused"]
    assert not api(f"PUT {path}/unpause")["is_paused"]
    api(f"PUT {path}/cancel")
    assert api("GET /backfills", dag_id="daily")["backfills"][0]["id"] == api(f"GET {path}")["id"]


def test_all_else_answers_501_and_is_in_the_docs(api):
    for method, path, _ in operations(api.version):
        if path in OPEN:
            assert httpx2.get(f"{api.base_url}{path[1:]}", trust_env=False).is_success
        elif not api.operation(method, filled(path)).handler:
            api(f"{method} {filled(path)}", status=501)
    api("GET /nothing", status=404)
    api("PUT /dags", status=405)
    page = (Path(__file__).parents[2] / "docs" / "rest-api.md").read_text()
    section = page.partition("## Not served")[2].partition("\n## ")[0]
    listed = set()
    for versions, methods, paths in re.findall(r"^\| (v.*?) \| (.*?) \| (.*?) \|$", section, re.M):
        for path in re.findall("`(.*?)`", paths):
            path = path.replace("TASK", "RUN/taskInstances/{task_id}")
            path = path.replace("RUN", "DAG/dagRuns/{run_id}").replace("DAG", "/dags/{dag_id}")
            listed.add((versions, methods.replace("Any", "GET POST PUT PATCH DELETE"), path))
    assert listed == {
        (", ".join(each.name for each in versions), methods, path.replace(":int", ""))
        for versions, methods, paths in NOT_SERVED
        for path in paths.split()
    }


def test_what_is_not_understood_is_refused_before_anything_is_done(api):
    malformed = VERSIONS[api.version].malformed_status
    assert "updated_at_gte" in api("GET /dags/etl/dagRuns", status=400, updated_at_gte="2020-01-01")
    assert "order_by" in api("GET /dags/etl/dagRuns", status=400, order_by="conf")
    assert "limit" in api("GET /dags", status=malformed, limit=-1)
    api("POST /dags/loud/dagRuns", {"dag_run_id": "never", "partition_key": "p"}, 400)
    api("GET /dags/loud/dagRuns/never", status=404)
    for empty in ({"task_ids": []}, {"dag_run_id": ""}):
        api("POST /dags/etl/clearTaskInstances", empty, malformed)


@pytest.mark.parametrize(
    "spelled",
    ["2024-03-01", "20240301", 20240301, "20240301T000000Z", 1709251200, "2024-03-01 01:00 01:00"],
)
def test_a_time_is_read_as_it_was_meant(spelled):
    assert TIME.validate_python(spelled) == datetime(2024, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize("digits", ["2024", "202403", "202403011200", "20240301120000", "20241301"])
def test_digits_that_are_no_date_are_not_taken_for_seconds(digits):
    with pytest.raises(ValidationError):
        TIME.validate_python(digits)


def test_a_null_does_not_wipe_what_must_have_a_value(site, api):
    name, version = f"nulls_{api.version}", VERSIONS[api.version]
    api("POST /variables", {"key": name, "value": None}, version.malformed_status)
    site.run("variables", "set", name, "kept")
    api(f"PATCH /variables/{name}", {"key": name, "value": None, "description": "new"})
    assert site.client.get_variable(name).value == "kept"
    site.run("connections", "add", name, "--conn-uri", "http://host")
    api(f"PATCH /connections/{name}", {"port": 65536}, version.malformed_status)
    api(f"PATCH /connections/{name}", {"conn_type": None, "host": None})
    stored = site.client.get_connection(name)
    assert (stored.conn_type, stored.host) == ("http", "")
    site.client.delete_variable(name)
    site.client.delete_connection(name)


def test_oversized_and_deep_requests_are_refused(api):
    path, malformed = "POST /dags/loud/dagRuns", VERSIONS[api.version].malformed_status
    assert "1 MiB" in api(path, {"conf": {"x": "x" * MIB}}, 413)
    assert "4,096 KiB" in api(path, {"conf": {"x": "x" * 4 * MIB}}, 413)
    assert api.post(path[5:], content=iter([b" " * MIB] * 5)).status_code == 413
    for depth, status in ((150, 400), (100_000, malformed)):
        response = api.post(path[5:], content='{"conf":{"x":' + "[" * depth + "]" * depth + "}}")
        assert (response.status_code, "nested" in response.text) == (status, True)


def test_too_frequent_requests_are_refused(tmp_path):
    with running(tmp_path, "api_rate_limit = 0.2") as servers, servers.api.browser() as client:
        client.headers["Authorization"] = f"Bearer {servers.directory.account('bot', 'Viewer')}"
        responses = [client.get("/api/v2/dags") for _ in range(12)]
    assert [each.status_code for each in responses[:4]] == [200] * 4
    refused = next(each for each in responses if not each.is_success)
    assert (refused.status_code, "Too many" in refused.text) == (429, True)
    assert int(refused.headers["Retry-After"]) >= 1


def test_slow_readers_of_a_log_cost_bounded_memory(site):
    site.report(site.trigger("loud", run_id="flood"))
    path = "/dags/loud/dagRuns/flood/taskInstances/flood/logs/1"
    server, url = psutil.Process(site.pid_of("api")), httpx2.URL(site.url)
    before = server.memory_info().rss
    readers = [socket.create_connection((url.host, url.port)) for _ in range(6)]
    for reader, version in zip(readers, [*VERSIONS] * 3, strict=True):
        head = f"Host: x\r\nAuthorization: Bearer {site.token}\r\nAccept: application/json"
        reader.sendall(f"GET /api/{version}{path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
    # By the time that this one has all 60 MiB, the server could have read theirs too.
    with Api(site, "v1") as api, api.stream("GET", path) as whole:
        assert sum(map(len, whole.iter_bytes())) >= 60 * MIB
    assert server.memory_info().rss - before < 100 * MIB
    for reader in readers:
        reader.close()


def test_a_cookie_needs_proof_of_origin_and_a_password_does_not(site):
    url, body = f"{site.url}/api/v1/dags/etl/clearTaskInstances", {"dag_run_id": "first"}

    def status(**options):
        return httpx2.post(url, json=body, trust_env=False, **options).status_code

    cookie = {"Cookie": f"tradewind_session={site.token}"}
    assert status(headers=cookie) == 403
    assert status(headers=cookie | {"Sec-Fetch-Site": "same-origin"}) == 200
    assert (status(auth=("ann", PASSWORD)), status(auth=("ann", "no")), status()) == (200, 401, 401)


def test_secrets_are_shown_only_to_those_who_may_reveal_them(site, api):
    name = f"shown_{api.version}"
    site.directory.role(name, "variables.read", "connections.read")
    api("POST /variables", {"key": name, "value": "hush"})
    extra = '{"region": "hush", "api_key": "never"}'
    new = {"connection_id": name, "conn_type": "http", "password": "never", "extra": extra}
    api("POST /connections", new)
    with Api(site, api.version, site.directory.account(name, name)) as reader:
        for path in ("/variables", f"/variables/{name}", f"/connections/{name}"):
            assert "hush" not in str(reader(f"GET {path}"))
            assert "hush" in (shown := str(api(f"GET {path}")))
            assert "never" not in shown


@pytest.mark.parametrize("version", VERSIONS)
def test_schemathesis_finds_no_server_error(site, version, tmp_path):
    """Last, since it changes things. REST_EXAMPLES=5 makes it thorough."""
    names = {"dag_id": "etl", "dag_run_id": "first", "task_id": "speak"}
    examples = os.environ.get("REST_EXAMPLES")
    with Api(site, version) as api:
        served = [
            described["operationId"]
            for method, path, described in sorted(operations(version), key=lambda each: each[:2])
            if path in OPEN or api.operation(method, filled(path)).handler
            # The others need what these would delete. A short run tries those that take a body.
            if not (method == "DELETE" and "dag_id" in path)
            if examples or "requestBody" in described
        ]
    settings = "".join(f'"path.{name}" = "{value}"\n' for name, value in names.items())
    # Other methods on a served path belong to what is not served, and answer 501.
    settings += "[phases.coverage]\nunexpected-methods = []\n"
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{settings}")
    command = [
        *(tool("schemathesis/bin/schemathesis"), "run", openapi_file(version), "--seed", "1"),
        *("--url", site.url + "/api/v1" * (version == "v1"), "--checks", "not_a_server_error"),
        *("--header", f"Authorization: Bearer {site.token}", "--max-examples", examples or "2"),
        *("--phases", "coverage,fuzzing" if examples else "fuzzing"),
        *(
            "--suppress-health-check",
            "all",
            "--include-operation-id-regex",
            f"^({'|'.join(served)})$",
        ),
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    print(done.stdout[-1500:])
    assert done.returncode == 0, done.stdout + done.stderr
