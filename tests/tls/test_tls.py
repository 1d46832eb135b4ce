"""The services apart, with the certificates of `tradewind certs create`."""

import os
import shutil
import socket
import ssl
import subprocess
import sys

import grpc
import pytest
from cryptography import x509
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from loadtests.rig.cluster import KINDS, run_cluster
from loadtests.rig.standalone import clean_environment
from tests import needs
from tests.e2e.deployment import HEADER
from tests.standalone.running import eventually
from tradewind.client import Client, ClientError
from tradewind.internal.v1.data_service_pb2 import GetSnapshotRequest
from tradewind.internal.v1.data_service_pb2_grpc import DataServiceStub
from tradewind.tls import resolve
from tradewind_services.authority import issue_all

DAG = """
with make("d"):
    @task
    def speak():
        from airflow.models import Variable
        print("said", Variable.get("missing", "aloud"))
    speak()
"""


def tradewind(*arguments, **settings):
    variables = {f"TRADEWIND_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "tradewind_services.main", *map(str, arguments)]
    environment = clean_environment() | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tls")


@pytest.fixture(scope="module")
def cluster(folder):
    (folder / "dags").mkdir()
    (folder / "dags/d.py").write_text(HEADER + DAG)
    with run_cluster(folder, folder / "dags", {}, copies=1, proxied=False, tls=True) as cluster:
        eventually(lambda: list(cluster.client.list_dags()))
        yield cluster


def member(cluster, kind):
    return cluster.members[kind][0]


def assert_runs(client):
    run = client.trigger_and_wait("d")
    assert b"said aloud" in b"".join(client.read_log("d", run.run_id, "speak"))


def channel_to(port, name, trusting, showing=None):
    pair = [(showing / file).read_bytes() for file in ("tls.key", "tls.crt")] if showing else []
    credentials = grpc.ssl_channel_credentials((trusting / "ca.crt").read_bytes(), *pair)
    options = [
        ("grpc.default_authority", f"{name}.tradewind.internal"),
        ("grpc.enable_http_proxy", 0),
    ]
    return grpc.secure_channel(f"127.0.0.1:{port}", credentials, options)


def answers(channel):
    with channel:
        try:
            HealthStub(channel).Check(HealthCheckRequest(), timeout=30)
        except grpc.RpcError as error:
            assert error.code() is grpc.StatusCode.UNAVAILABLE
            return False
    return True


def shown_on(port):
    pem = ssl.get_server_certificate(("127.0.0.1", port))
    return x509.load_pem_x509_certificate(pem.encode())


def test_a_dag_runs_and_a_command_finds_the_api(cluster, folder):
    assert_runs(cluster.client)
    settings = {"api_address": member(cluster, "api").grpc.address, "token": "unknown"}
    refused = tradewind("dags", "list", ca_file=folder / "certs/ca.crt", **settings)
    assert "does not accept this token" in refused.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_no_port_speaks_plaintext(cluster, kind):
    one = member(cluster, kind)
    for port in {one.grpc.port, one.port_for_peers}:
        assert not answers(grpc.insecure_channel(f"127.0.0.1:{port}"))
    with socket.create_connection(("127.0.0.1", one.http.port)) as line:
        line.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert b"HTTP" not in line.recv(100)
    assert 'tradewind_certificate_expiry_timestamp_seconds{use="internal"}' in one.get("/metrics")


@pytest.mark.parametrize("kind", KINDS)
def test_services_admit_only_their_authoritys_certificates(cluster, folder, tmp_path, kind):
    issue_all(tmp_path, (), ["default"], days=1)
    port, certs = member(cluster, kind).port_for_peers, folder / "certs"
    assert answers(channel_to(port, kind, certs, certs / "team-default"))
    assert not answers(channel_to(port, kind, certs))
    assert not answers(channel_to(port, kind, certs, tmp_path / "team-default"))
    assert not answers(channel_to(port, kind, tmp_path, certs / "team-default"))


def test_a_teams_certificate_passes_for_no_central_service(cluster, folder):
    port, certs = member(cluster, "executor").grpc.port, folder / "certs"
    for name in ("api", "scheduler"):
        assert not answers(channel_to(port, name, certs, certs / name))


def test_the_public_port_has_nothing_internal(cluster, folder):
    with channel_to(member(cluster, "api").grpc.port, "api", folder / "certs") as channel:
        with pytest.raises(grpc.RpcError) as refused:
            DataServiceStub(channel).GetSnapshot(GetSnapshotRequest())
        assert refused.value.code() is grpc.StatusCode.UNIMPLEMENTED

    parser, api = member(cluster, "parser"), member(cluster, "api")
    misdirected = {"api_address": api.grpc.address, "bundle": "other", "home": folder / "other"}
    ended = tradewind("parser", "--port", 0, **parser.settings | misdirected)
    assert ended.returncode == 1
    assert "its internal port" in ended.stderr


def test_renewals_need_no_restart_and_broken_files_change_nothing(cluster, folder):
    api, certs = member(cluster, "api"), folder / "certs"
    ports = (api.grpc.port, api.http.port, member(cluster, "executor").http.port)
    before = [shown_on(port) for port in ports]
    good = (certs / "api/tls.crt").read_text()
    shutil.copy(certs / "scheduler/tls.crt", certs / "api/tls.crt")
    log = folder / "output.log"
    eventually(lambda: shown_on(api.http.port) and "Keeping the old certificate" in log.read_text())
    assert [shown_on(port) for port in ports] == before
    (certs / "api/tls.crt").write_text(good)

    assert tradewind("certs", "create", certs, "--host", "Wind.example.com").returncode == 0
    for port, old in zip(ports, before, strict=True):
        eventually(lambda port=port, old=old: shown_on(port) != old)
    names = shown_on(api.grpc.port).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    assert {"wind.example.com", "localhost"} <= set(names.value.get_values_for_type(x509.DNSName))
    assert_runs(cluster.client)


def test_services_follow_a_change_of_authority(cluster, folder):
    """Last, since the others trust the first. Only the API restarts: its peers must redial."""
    api = member(cluster, "api")
    issue_all(folder / "next", (), ["default"], days=30)
    shutil.copytree(folder / "next", folder / "certs", dirs_exist_ok=True)
    api.kill()
    api.start()
    cluster.wait_until_whole()
    token = cluster.admin_token
    with Client(api.grpc.address, token, ca_file=folder / "certs/ca.crt") as client:
        assert_runs(client)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--host", "0.0.0.0", "--api-address", "127.0.0.1:1"], "Listening on 0.0.0.0 needs TLS"),
        (["--api-address", "api.invalid:7400"], "Calling the api at api.invalid needs TLS"),
    ],
)
def test_plaintext_is_refused_off_loopback(tmp_path, arguments, complaint):
    settings = {"token": "t", "scheduler_addresses": "127.0.0.1:1", "home": tmp_path, "port": 0}
    ended = tradewind("executor", *arguments, **settings)
    assert (ended.returncode, complaint in ended.stderr) == (1, True)


def test_a_client_is_plain_only_on_loopback_or_when_told(tmp_path):
    issue_all(tmp_path, (), (), days=1)
    for address in ("127.0.0.1:1", "LOCALHOST:1", "[::1]:1", "http://a.invalid:1/"):
        assert resolve(address, None)[1] is None
    for address in ("a.invalid:1", "localhost.invalid:1", "HTTPS://localhost:1"):
        assert resolve(address, None)[1]
    assert resolve(" localhost:1", tmp_path / "ca.crt")[1]
    with pytest.raises(ClientError, match=r"missing\.crt"):
        Client("localhost:1", "t", ca_file=tmp_path / "missing.crt")


def test_keys_are_private(tmp_path):
    assert tradewind("certs", "create", tmp_path).returncode == 0
    keys = {str(path.relative_to(tmp_path)): os.stat(path) for path in tmp_path.rglob("*.key")}
    assert set(keys) == {"ca.key", "api/tls.key", "scheduler/tls.key", "team-default/tls.key"}
    assert {status.st_mode & 0o777 for status in keys.values()} == {0o600}


def test_a_team_cannot_have_a_renewal_sign_other_names(tmp_path):
    before = issue_all(tmp_path, ["wind.example.com"], ["sales"], days=1)
    shutil.copy(tmp_path / "api/tls.crt", tmp_path / "team-sales/tls.crt")
    assert issue_all(tmp_path, (), (), days=1) == before


def test_a_renewal_by_root_leaves_a_folder_readable_by_its_service(tmp_path):
    needs.root()
    issue_all(tmp_path, (), (), days=1)
    files = list((tmp_path / "api").iterdir())
    for path in (tmp_path / "api", *files):
        os.chown(path, 4242, 4242)
    issue_all(tmp_path, (), ["sales"], days=1)
    assert {path.stat().st_uid for path in files} == {4242}
