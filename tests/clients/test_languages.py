"""The Go, Java and TypeScript clients, held to the same tests. Python has e2e/test_client.py."""

import json
import os
import socket
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from loadtests.rig.client_drivers import LANGUAGES, DriverError, build, drive
from loadtests.rig.cluster import run_cluster
from loadtests.rig.proxy import Proxy
from tests import needs
from tests.clients.scripted import serving
from tests.directory.helper import Directory
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1 import run_service_pb2 as runs
from tradewind.v1.dag_service_pb2 import GetDagResponse
from tradewind_services.authority import issue_all
from tradewind_services.refusal import Refusal

# The first test of a language may have to build it.
pytestmark = pytest.mark.timeout(600)

TOOLS = {
    "go": ["go", "protoc-gen-go-grpc"],
    "java": ["mvn", "javac", "protoc", "grpc_java_plugin"],
    "typescript": ["npm"],
}
DAGS = """\
import os, time
from airflow import DAG
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator

def say(dag_run):
    print(f"Hello, {dag_run.conf['name']}!", flush=True)
    while not os.path.exists(dag_run.conf.get("gate", "/")):
        time.sleep(0.02)
    print("Goodbye.")

with DAG("hello", schedule=None, is_paused_upon_creation=False):
    PythonOperator(task_id="say", python_callable=say)

for name in ("go", "java", "typescript"):
    with DAG(f"paused_{name}", schedule=None, is_paused_upon_creation=True) as dag:
        EmptyOperator(task_id="nothing")
    globals()[name] = dag
"""
SUCCESS, FAILED, QUEUED = map(str, (pb.RUN_STATE_SUCCESS, pb.RUN_STATE_FAILED, pb.RUN_STATE_QUEUED))
AWAY = Refusal("UNAVAILABLE", "No scheduler leads.", reason="NO_LEADER")
RUN = pb.Run(dag_id="d", run_id="r", state=pb.RUN_STATE_QUEUED, conf_json='{"n": 1}')


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    (folder / "dags").mkdir()
    (folder / "dags" / "dags.py").write_text(DAGS)
    with run_cluster(folder, folder / "dags", {}, copies=1, proxied=False, tls=True) as cluster:
        cluster.programs.require(lambda: len(list(cluster.client.list_dags())) == 4, "the DAGs")
        yield SimpleNamespace(
            client=cluster.client,
            until=cluster.programs.require,
            port=cluster.members["api"][0].grpc.port,
            address=cluster.client.address,
            ca_file=folder / "certs" / "ca.crt",
            admin=cluster.admin_token,
            viewer=Directory(cluster.database).account("onlooker", "Viewer"),
        )


@pytest.fixture(scope="module", params=LANGUAGES)
def built(request):
    for tool in TOOLS[request.param]:
        needs.program(tool)
    return build(request.param)


@pytest.fixture(scope="module")
def driver(built):
    with drive(built) as driver:
        yield driver


@pytest.fixture
def admin(driver, site):
    driver.connect(site.address, site.admin, site.ca_file)
    return driver


@pytest.fixture
def script(driver):
    with serving() as script:
        driver.connect(script.address, " secret ")
        yield script


def refusal(call, *words, **options):
    with pytest.raises(DriverError) as caught:
        call(*words, **options)
    return caught.value


def text_of(pieces):
    return bytes.fromhex("".join(pieces)).decode()


def test_a_run_is_triggered_with_conf_and_followed_and_its_log_read(admin, site):
    run_id, state, conf = admin.ask("run", "hello", '{"name": "Zoë"}')
    assert (state, json.loads(conf)) == (SUCCESS, {"name": "Zoë"})
    log = text_of(admin.ask("log", "hello", run_id, "say"))
    assert "Hello, Zoë!" in log
    assert log == b"".join(site.client.read_log("hello", run_id, "say")).decode()


def test_a_wait_ends_when_the_run_fails_or_its_dag_is_paused(admin, built):
    assert admin.ask("run", "hello", "{}")[1] == FAILED
    assert admin.ask("run", f"paused_{built.name}", "{}")[1] == QUEUED


def test_the_same_request_id_twice_makes_one_run(admin, built, site):
    dag_id = f"paused_{built.name}"
    before = len(list(site.client.list_runs(dag_id)))
    first, second, other = (admin.ask("trigger", dag_id, "{}", each)[0] for each in "aab")
    assert first == second != other
    assert len(list(site.client.list_runs(dag_id))) == before + 2


def test_a_list_is_read_page_by_page(admin, built, site):
    dag_id = f"paused_{built.name}"
    for _ in range(6):
        admin.ask("trigger", dag_id, "{}")
    pages = admin.ask("list", dag_id, 2, 1)
    assert len(pages) >= 3
    assert " ".join(pages).split() == [run.run_id for run in site.client.list_runs(dag_id)][1:]


def test_errors_are_typed(driver, site):
    driver.connect(site.address, site.viewer, site.ca_file)
    error = refusal(driver.ask, "trigger", "hello", "{}")
    assert (error.code, error.reason) == ("PERMISSION_DENIED", "PERMISSION_DENIED")
    assert "runs.create" in error.message
    error = refusal(driver.ask, "log", "hello", "absent", "say")
    assert (error.code, error.reason) == ("NOT_FOUND", "RUN_NOT_FOUND")
    for token in ("unknown", "nön-ascii"):
        driver.connect(site.address, token, site.ca_file)
        assert refusal(driver.ask, "list", "hello", 0, 0).code == "UNAUTHENTICATED"


def test_a_wait_outlasts_a_broken_connection(driver, built, site, tmp_path):
    gate, run_id = tmp_path / "gate", f"cut_{built.name}"

    def is_running():
        found = site.client.list_task_instances("hello", run_ids=[run_id])
        return any(each.state == pb.TASK_STATE_RUNNING for each in found)

    with closing(Proxy(site.port)) as proxy:
        driver.connect(proxy.address, site.admin, site.ca_file)
        driver.tell("run", "hello", json.dumps({"name": "Ada", "gate": str(gate)}), run_id)
        site.until(is_running, "the task")
        proxy.stall()
        gate.touch()
        site.client.wait("hello", run_id)
        proxy.break_connections()
        proxy.resume()
        assert driver.answer()[:2] == [run_id, SUCCESS]


def test_a_server_that_is_down_is_left_for_the_next(driver, site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        both = f"127.0.0.1:{deaf.getsockname()[1]}, https://localhost:{site.port}/"
        driver.connect(both, site.admin, site.ca_file)
        assert driver.ask("run", "hello", '{"name": "Ada"}')[1] == SUCCESS


def test_a_certificate_from_another_authority_is_refused(driver, site, tmp_path):
    issue_all(tmp_path, (), [], days=1)
    for ca_file in (tmp_path / "ca.crt", ""):
        driver.connect(f"https://{site.address}", site.admin, ca_file, retry_ms=1)
        assert refusal(driver.ask, "list", "hello", 0, 0).code == "UNAVAILABLE"


# 0.0.0.0 is no loopback address, yet on Linux it leads to this machine's own listener.
@pytest.mark.parametrize(
    ("address", "is_tls"),
    [
        ("127.0.0.1", False),
        ("LOCALHOST", False),
        ("https://127.0.0.1", True),
        ("0.0.0.0", True),
        ("HTTP://0.0.0.0", False),
    ],
)
def test_plaintext_is_only_for_loopback_or_when_asked_for(driver, address, is_tls):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        driver.connect(f"{address}:{listener.getsockname()[1]}", "secret", retry_ms=1)
        driver.tell("list", "d", 0, 0)
        with listener.accept()[0] as line:
            first = line.recv(1)
    assert refusal(driver.answer).code == "UNAVAILABLE"
    # A TLS handshake, or HTTP/2's "PRI".
    assert first == (b"\x16" if is_tls else b"P")


@pytest.mark.parametrize("address", ["", "grpc://127.0.0.1:1"])
def test_a_bad_address_is_refused(driver, address):
    assert refusal(driver.connect, address, "secret").code == "INVALID_ARGUMENT"


def test_retries_keep_one_request_id_and_wait_as_told(driver, script):
    limited = Refusal("RESOURCE_EXHAUSTED", "Too many.", reason="RATE_LIMITED", retry_after=0.3)
    done = runs.TriggerRunResponse(run=RUN)
    script.answers["TriggerRun"] = [AWAY, limited, Refusal("CANCELLED", "Swamped."), done, done]
    driver.ask("trigger", "d", "{}")
    driver.ask("trigger", "d", "{}")
    *tries, other = (request.request_id for request in script.requests["TriggerRun"])
    assert tries[0] and tries == [tries[0]] * 4 and other != tries[0]
    times = script.times["TriggerRun"]
    assert times[2] - times[1] >= 0.3
    assert {each["authorization"] for each in script.headers["TriggerRun"]} == {"Bearer secret"}


@pytest.mark.parametrize(
    "answer",
    [
        Refusal("INVALID_ARGUMENT", "No.", reason="BAD_CONF", field="conf_json"),
        Refusal("INTERNAL", "No."),
        Refusal("RESOURCE_EXHAUSTED", "No."),
        Refusal("RESOURCE_EXHAUSTED", "Too long a wait.", reason="RATE_LIMITED", retry_after=60),
    ],
    ids=lambda answer: answer.reason,
)
def test_other_errors_are_not_retried(driver, script, answer):
    script.answers["TriggerRun"] = [answer, runs.TriggerRunResponse(run=RUN)]
    error = refusal(driver.ask, "trigger", "d", "{}")
    assert (error.code, error.reason, error.field) == (answer.code, answer.reason, answer.field)


def test_an_empty_page_is_not_the_end(driver, script):
    pages = [runs.ListRunsResponse(next_page_token="on"), runs.ListRunsResponse(runs=[RUN])]
    script.answers["ListRuns"] = pages
    assert driver.ask("list", "d", 0, 5) == ["", "r"]
    asked = [(each.page_size, each.page_token, each.skip) for each in script.requests["ListRuns"]]
    assert asked == [(1000, "", 5), (1000, "on", 0)]


def test_a_watch_resumes_and_reads_again_when_told(driver, script):
    change = runs.WatchChangesResponse
    ended = pb.Run(dag_id="d", run_id="r", state=pb.RUN_STATE_FAILED, conf_json=RUN.conf_json)
    script.answers |= {
        "TriggerRun": [runs.TriggerRunResponse(run=RUN)],
        "GetDag": [GetDagResponse(dag=pb.Dag(dag_id="d"))] * 2,
        "GetRun": [runs.GetRunResponse(run=RUN), runs.GetRunResponse(run=ended)],
        "WatchChanges": [
            [change(resume_token="1"), change(resume_token="2"), AWAY],
            [change(resume_token="3", read_again=True)],
        ],
    }
    assert driver.ask("run", "d", "{}") == ["r", FAILED, RUN.conf_json]
    assert [each.resume_token for each in script.requests["WatchChanges"]] == ["", "2"]


def test_a_log_resumes_at_its_offset_in_the_same_try(driver, script):
    data = "naïve".encode()
    head, tail = (runs.StreamLogResponse(data=each, try_number=2) for each in (data[:3], data[3:]))
    script.answers |= {
        "GetRun": [runs.GetRunResponse(run=RUN)],
        "StreamLog": [[head, AWAY], [tail]],
    }
    assert text_of(driver.ask("log", "d", "r", "t")) == "naïve"
    asked = [(each.offset, each.try_number) for each in script.requests["StreamLog"]]
    assert asked == [(0, 0), (3, 2)]


def test_the_readmes_example_works(built, site):
    def run(token):
        settings = {"API_ADDRESS": site.address, "TOKEN": token, "CA_FILE": str(site.ca_file)}
        variables = os.environ | {f"TRADEWIND_{name}": value for name, value in settings.items()}
        return subprocess.check_output([built / "example"], env=variables, text=True, timeout=120)

    output = run(site.admin)
    assert output.splitlines()[0].endswith("SUCCESS") and "Hello, Ada!" in output
    assert next(iter(site.client.list_runs("hello"))).run_id in output.splitlines()
    assert run(site.viewer) == "Refused: PERMISSION_DENIED\n"
