"""A short load test. It asserts what ran and what that cost in counts, and never a time."""

import asyncio
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from loadtests.load.figures import build_report
from loadtests.load.plan import Arrival, Plan
from loadtests.load.session import apply_load
from loadtests.load.targets import own_standalone
from loadtests.rig.programs import wait_for
from loadtests.rig.standalone import clean_environment
from tradewind.client import Client
from tradewind.settings import Settings
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.bundle_service_pb2 import ListBundlesRequest
from tradewind.v1.bundle_service_pb2_grpc import BundleServiceStub

PATIENCE = 120


@pytest.fixture(scope="module")
def target():
    plan = Plan(shape="many", dags=1, tasks=1, arrival=Arrival.BURST, count_statements=True)
    with own_standalone(plan) as target:
        yield target


@pytest.fixture(scope="module")
def home(target):
    return target.trace.with_name("home")


@pytest.fixture(scope="module")
def client(home):
    with Client.connect(Settings(home=home)) as client:
        yield client


@pytest.fixture
def load(target):
    def load(shape, arrival, **sizes):
        plan = Plan(shape=shape, arrival=arrival, count_statements=True, **sizes)
        samples = asyncio.run(apply_load(plan, target))
        report = build_report(plan, samples, is_soak=False, target="standalone")
        assert report.faults == []
        return report.figures

    handlers = {
        each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    yield load
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_task_in_a_line_costs_one_commit(load):
    figures = load("chain", Arrival.BURST, dags=1, tasks=200, simulated=1)
    assert figures["tasks"] == 200
    # The rest is the run's own, and a heartbeat or a look now and then.
    assert 1 <= figures["commits_per_task"] < 1.5
    assert figures["statements_per_task"] < 5


def test_tasks_side_by_side_share_their_commits(load):
    figures = load("layers", Arrival.HELD, dags=5, tasks=200, runs=5, simulated=2)
    assert figures["tasks"] == 5000
    assert figures["commits_per_task"] < 0.1
    assert figures["statements_per_task"] < 0.5


def test_real_tasks_arrive_at_a_rate_beside_readers(load):
    figures = load("mapped", Arrival.STEADY, dags=2, tasks=6, rate=24, seconds=1, reads=10)
    assert figures["offered_tasks_per_s"] == 24


def holdings(client):
    bundles = client.call(BundleServiceStub(client.channel).ListBundles, ListBundlesRequest())
    return (
        [each.name for each in bundles.bundles],
        [(each.dag_id, each.paused) for each in client.list_dags(include_inactive=True)],
        [(each.name, each.slots) for each in client.list_pools()],
        [(each.dag_id, each.run_id, each.state) for each in client.list_runs()],
    )


@pytest.fixture
def visit(home, client, tmp_path):
    """Runs the command on the deployment, as on anyone's, and sees that it is left as it was."""

    @contextmanager
    def visit(*words, status):
        command = [sys.executable, "-m", "loadtests", "run", *map(str, words)]
        with subprocess.Popen(
            [*command, "--out", tmp_path / "report"],
            cwd=Path(__file__).parents[2],
            env=clean_environment() | {"TRADEWIND_HOME": str(home)},
        ) as tool:
            try:
                yield tool
                assert tool.wait(PATIENCE) == status
            finally:
                tool.kill()

    client.set_pools([pb.Pool(name="default_pool", slots=128)])
    before = holdings(client)
    yield visit
    assert holdings(client) == before


def running(client, task_id, try_number=1):
    """Waits for that task of the tool's run, and returns the run's key."""

    def find():
        instances = client.list_task_instances(states=[pb.TASK_STATE_RUNNING], task_ids=[task_id])
        return [(each.dag_id, each.run_id) for each in instances if each.try_number == try_number]

    assert wait_for(find, PATIENCE)
    return find()[0]


def test_a_deployment_gets_its_load_through_git(visit, home, tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "dags.git"], check=True)
    [api] = (
        each
        for each in json.loads((home / "standalone.json").read_text())["services"]
        if each["name"] == "api"
    )
    where = ["--via", (tmp_path / "dags.git").as_uri(), "--metrics", f"api={api['metrics_url']}"]
    with visit("many", "--dags", 3, "--tasks", 4, "--isolation=reuse", *where, status=0):
        pass
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["figures"]["tasks"] == 12
    assert report["latencies"]["between_tasks"]["count"] == 9
    assert report["services"]["api"]["peak_descriptors"] > 0
    assert "Passed" in (tmp_path / "report.html").read_text()
    assert not subprocess.check_output(["git", "-C", tmp_path / "dags.git", "for-each-ref"])


def test_it_sees_a_task_repeated_and_one_passed_over_and_cleans_up_on_a_signal(
    visit, client, tmp_path
):
    with visit("chain", "--tasks", 3, "--task-seconds", 600, "--via", tmp_path, status=130) as tool:
        dag_id, run_id = running(client, "t0")
        client.clear(client.select(dag_id, run_id=run_id, task_ids=["t0"]))
        running(client, "t0", try_number=2)
        client.mark(client.select(dag_id, run_id=run_id, task_ids=["t1"]), "success")
        running(client, "t2")
        tool.send_signal(signal.SIGTERM)
    assert json.loads((tmp_path / "report.json").read_text())["faults"] == [
        "The test was interrupted.",
        f"{dag_id} {run_id}: t0 ran 2 times",
        f"{dag_id} {run_id}: t2 did not wait for t1",
    ]
    assert {each.name for each in tmp_path.iterdir()} == {"report.json", "report.html"}
