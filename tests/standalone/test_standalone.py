import os
import signal
import socket
import stat
import urllib.request
from contextlib import suppress

import psutil
import pytest

from tests.standalone.running import Standalone, eventually, is_gone
from tradewind_services.standalone.keeper import restart_delay
from tradewind_services.standalone.options import Options
from tradewind_services.standalone.postgres import Postgres

DAG = """
from airflow.sdk import dag, task

@dag(is_paused_upon_creation=False)
def answer():
    @task
    def give(ti):
        print(ti.log_url)
        return 42

    give()

answer()
"""


def make(folder):
    standalone = Standalone(folder)
    (standalone.dags / "answer.py").write_text(DAG)
    return standalone


def assert_works(standalone):
    standalone.wait_for_dags("answer")
    report = standalone.json("dags", "trigger", "answer", "--wait")
    assert report["tasks"][0]["return_value"] == 42


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with make(tmp_path_factory.mktemp("standalone")) as standalone:
        standalone.home.mkdir(mode=0o755)
        standalone.launch()
        # With no wait of its own: a command given during start-up waits for it.
        assert [dag["dag_id"] for dag in standalone.json("dags", "list")] == ["answer"]
        yield standalone


def test_status_names_four_live_services_and_their_metrics(running):
    status = running.json("status")
    assert status.keys() == {"grpc_address", "http_url", "services"}
    names = [service["name"] for service in status["services"]]
    assert sorted(names) == ["api", "executor", "parser", "scheduler"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for service in status["services"]:
        assert psutil.Process(service["pid"]).ppid() == running.process.pid
        with direct.open(service["metrics_url"]) as response:
            assert b"tradewind_heartbeat_latency_seconds" in response.read()
    assert status["grpc_address"] in running.log.read_text()


def test_a_tasks_link_leads_to_this_standalone(running):
    running.run("dags", "trigger", "answer", "--run-id", "linked", "--wait")
    link = f"{running.state()['http_url']}/dags/answer/runs/linked/tasks/give"
    assert link in running.run("tasks", "logs", "answer", "give", "linked").stdout.splitlines()


def test_everything_listens_on_loopback(running):
    hosts = {
        connection.laddr.ip.removeprefix("::ffff:")
        for pid in running.pids().values()
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}


def test_secrets_are_private(running):
    assert stat.S_IMODE(running.home.stat().st_mode) == 0o700
    for name in ("admin.token", "fernet.key", "standalone.json", "postgres/password"):
        assert stat.S_IMODE((running.home / name).stat().st_mode) == 0o600


def test_each_service_gets_only_its_own_credentials(running):
    credentials = {"TRADEWIND_DATABASE_URL", "TRADEWIND_FERNET_KEY", "TRADEWIND_TOKEN"}
    given = {
        name: credentials & psutil.Process(pid).environ().keys()
        for name, pid in running.pids().items()
    }
    assert given["api"] == {"TRADEWIND_DATABASE_URL", "TRADEWIND_FERNET_KEY"}
    assert given["scheduler"] == {"TRADEWIND_DATABASE_URL"}
    assert given["parser"] | given["executor"] <= {"TRADEWIND_TOKEN"}


def test_a_home_holds_one_standalone(running):
    refused = running.run("standalone", "--port", 0, status=1)
    assert f"already running in {running.home} (pid {running.process.pid})" in refused.stderr
    running.run("status")


def test_whatever_dies_comes_back_on_the_same_ports(running):
    before = running.json("status")
    postmaster = (running.home / "postgres/data/postmaster.pid").read_text().split()[0]
    old = running.pids()
    for pid in (*old.values(), int(postmaster)):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not set(running.pids().values()) & set(old.values()))
    after = running.json("status")
    assert [s["metrics_url"] for s in after["services"]] == [
        s["metrics_url"] for s in before["services"]
    ]
    assert_works(running)


@pytest.mark.parametrize("kill_children_too", [False, True])
def test_the_next_start_recovers_from_sigkill(running, kill_children_too):
    runs = running.json("dags", "list-runs", "answer")
    family, zombie = running.family(), running.process
    zombie.kill()
    for process in family if kill_children_too else ():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    running.start()
    eventually(lambda: all(map(is_gone, family)))
    zombie.wait()
    assert running.json("dags", "list-runs", "answer") == runs
    assert_works(running)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_everything(running, number):
    family = running.family()
    running.process.send_signal(number)
    assert running.process.wait(60) == 0
    eventually(lambda: all(map(is_gone, family)))
    assert "Traceback" not in running.log.read_text()
    assert "not running" in running.run("status", status=1).stderr
    running.start()


def test_a_given_database_replaces_the_private_one(tmp_path):
    postgres = Postgres(tmp_path / "elsewhere")
    postgres.start()
    try:
        with make(tmp_path) as standalone:
            standalone.start(env={"TRADEWIND_DATABASE_URL": postgres.url})
            assert_works(standalone)
            assert not (standalone.home / "postgres").exists()
    finally:
        postgres.stop()
    refused = standalone.run("standalone", "--port", 0, "--database-url", postgres.url, status=1)
    assert "The database is not available" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = Standalone(tmp_path).run("standalone", "--port", port, status=1)
    assert f"Port {port} is in use" in refused.stderr


def test_a_service_that_cannot_start_ends_the_start(tmp_path):
    standalone = Standalone(tmp_path)
    refused = standalone.run("standalone", "--port", 0, env={"TRADEWIND_FERNET_KEY": "x"}, status=1)
    assert "The api exited" in refused.stderr
    assert not (standalone.home / "postgres/data/postmaster.pid").exists()


def test_a_missing_dag_folder_is_wrong_usage(tmp_path):
    refused = Standalone(tmp_path).run("standalone", "--dags", "nowhere", status=2)
    assert "nowhere is not a folder" in refused.stderr


def test_ports_follow_the_first(tmp_path):
    options = Options(tmp_path, None, 9000, None, None, None)
    assert options.ports_of("api") == (9000, 9001)
    assert options.ports_of("executor") == (9006, 9007)


def test_only_a_crash_loop_is_slowed():
    assert [restart_delay(lives) for lives in (0, 3, 4, 5, 1000)] == [0, 0, 0.5, 1, 15]
