"""Two of each service, with some frozen, the database refusing writes, or a disk full."""

import os
import subprocess
import tempfile
import textwrap
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import pytest
import sqlalchemy

from loadtests.rig.cluster import run_cluster
from tests.e2e.deployment import HEADER
from tests.standalone.running import eventually
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.run_service_pb2 import TriggerRunRequest
from tradewind.v1.run_service_pb2_grpc import RunServiceStub

DAG = """
with make({dag_id!r}):
    @task
    def first(dag_run):
        wait_for(dag_run.conf.get("gate", "/"))
        print("x" * dag_run.conf.get("printed", 0))
        return os.urandom(20_000).hex()

    @task
    def second(value):
        assert len(value) == 40_000

    second(first())
"""


def write_dag(cluster, dag_id):
    folder = cluster.members["parser"][0].settings["dags_folder"]
    (folder / "draft").write_text(HEADER + textwrap.dedent(DAG.format(dag_id=dag_id)))
    (folder / "draft").replace(folder / f"{dag_id}.py")
    eventually(lambda: dag_id in {dag.dag_id for dag in cluster.client.list_dags()})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def cluster(folder):
    (folder / "dags").mkdir()
    (folder / "dags" / "helper.py").touch()
    with run_cluster(folder, folder / "dags", {"leader_lease_seconds": 3}) as cluster:
        write_dag(cluster, "d")
        yield cluster
        assert "Traceback" not in (folder / "output.log").read_text()


def start_held_run(cluster, gate, **conf):
    cluster.wait_until_whole()
    run = cluster.client.trigger("d", conf={"gate": str(gate), **conf}).run
    eventually(lambda: any(each.HasField("started_at") for each in attempts(cluster, run)))
    return run


def attempts(cluster, run):
    return list(cluster.client.list_attempts(run.dag_id, run.run_id))


def assert_succeeds_without_a_retry(cluster, run):
    eventually(lambda: cluster.client.get_run(run.dag_id, run.run_id).HasField("ended_at"))
    assert [attempt.outcome for attempt in attempts(cluster, run)] == ["success"] * 2


def execute(cluster, *statements):
    engine = cluster.database.engine.execution_options(isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        for statement in statements:
            connection.execute(sqlalchemy.text(statement))


@contextmanager
def small_disk(path):
    """Gives a function that fills the disk and returns the filling."""
    command = ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root.")

    def fill():
        with suppress(OSError):
            (path / "filling").write_bytes(bytes(32 << 20))
        return path / "filling"

    try:
        yield fill
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def test_work_goes_on_with_the_leader_an_api_server_and_the_parser_frozen(cluster, tmp_path):
    run = start_held_run(cluster, tmp_path / "gate")
    leader = cluster.leader()
    parser = next(each for each in cluster.members["parser"] if each.is_ready())
    with ExitStack() as frozen:
        for member in (leader, cluster.members["api"][0], parser):
            member.pause()
            frozen.callback(member.resume)
        (tmp_path / "gate").touch()
        assert_succeeds_without_a_retry(cluster, run)
        write_dag(cluster, "new")
        assert cluster.client.trigger_and_wait("new").state == pb.RUN_STATE_SUCCESS
    cluster.wait_until_whole()
    assert cluster.leader() is not leader


def test_a_read_only_database_is_named_as_the_cause_and_loses_nothing(cluster, tmp_path):
    run = start_held_run(cluster, tmp_path / "gate")
    switch, reload = "ALTER SYSTEM SET default_transaction_read_only = ", "SELECT pg_reload_conf()"
    execute(cluster, f"{switch}on", reload)
    try:
        eventually(lambda: not any(each.is_ready() for each in cluster.members["scheduler"]))
        (tmp_path / "gate").touch()
        # One call, without the client's own patience.
        with pytest.raises(grpc.RpcError, match=r"refuses writes: .* read-only transaction"):
            metadata = cluster.client.metadata
            RunServiceStub(cluster.client.channel).TriggerRun(
                TriggerRunRequest(dag_id="d"), metadata=metadata
            )
        assert cluster.client.get_run("d", run.run_id).state == pb.RUN_STATE_RUNNING
    finally:
        execute(cluster, f"{switch}off", reload)
    assert_succeeds_without_a_retry(cluster, run)


def test_a_result_that_a_full_database_refuses_is_stored_once_there_is_room(cluster, folder):
    # Postgres may run as a user who cannot enter the tests' own folders.
    with tempfile.TemporaryDirectory() as name, small_disk(disk := Path(name)) as fill:
        owner = cluster.postgres.data.stat()
        os.chown(disk, owner.st_uid, owner.st_gid)
        move = "ALTER TABLE xcoms SET TABLESPACE"
        execute(cluster, f"CREATE TABLESPACE small LOCATION '{disk}'", f"{move} small")
        filling = fill()
        try:
            run = cluster.client.trigger("d").run
            said = "The database refuses writes: could not extend file"
            eventually(lambda: said in (folder / "output.log").read_text())
            filling.unlink()
            assert_succeeds_without_a_retry(cluster, run)
        finally:
            execute(cluster, f"{move} pg_default", "DROP TABLESPACE small")


def test_a_full_disk_under_the_logs_holds_no_task_up_and_loses_no_line(cluster, folder):
    (folder / "logs").mkdir(exist_ok=True)
    with small_disk(folder / "logs") as fill:
        filling = fill()
        run = cluster.client.trigger("d", conf={"printed": 10_000_000}).run
        assert_succeeds_without_a_retry(cluster, run)
        assert "logs: No space left on device" in (folder / "output.log").read_text()
        filling.unlink()
        line = b"x" * 10_000_000
        eventually(lambda: line in b"".join(cluster.client.read_log("d", run.run_id, "first")))
