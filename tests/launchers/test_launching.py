"""Real Celery workers on Redis, and real pods' commands under a stand-in Kubernetes, with TLS."""

import base64
import json
import os
import signal
import textwrap
from contextlib import contextmanager

import grpc
import psutil
import pytest
import redis
from kombu.exceptions import OperationalError

from loadtests.features.launchers import IMAGE, NAMESPACE, run_with_launchers
from tests.e2e.deployment import HEADER, Deployment
from tests.needs import program
from tests.standalone.running import eventually, is_gone
from tradewind.internal.v1 import data_service_pb2 as data
from tradewind.internal.v1.data_service_pb2_grpc import DataServiceStub
from tradewind.settings import Settings
from tradewind.v1.resources_pb2 import Variable
from tradewind_services.common.certificates import internal_name
from tradewind_services.common.peers import bearer
from tradewind_services.executor.celery.broker import TASK_NAME, celery_app

BIG_IMAGE = "registry.example.com/big:2"
ALLOW = {"images": ["registry.example.com/*"], "node_selectors": ["gpu"], "secrets": ["sales-*"]}

DAGS = {
    "mixed": f"""
        from airflow.models import Variable

        @task
        def forked():
            return 1

        @task(queue="celery")
        def on_worker(number):
            assert not {{"TRADEWIND_TOKEN", "TRADEWIND_BROKER_URL"}} & set(os.environ)
            print("the password is", Variable.get("db_password"))
            return number + 1

        @task(
            executor="KubernetesExecutor",
            executor_config={{"KubernetesExecutor": {{"image": "{BIG_IMAGE}", "limit_cpu": 2}}}},
        )
        def in_pod(number, ti=None):
            assert "TRADEWIND_TOKEN" not in os.environ
            print("the password is", Variable.get("db_password"))
            ti.xcom_push("large", "x" * 100_000)
            return [number + 1, os.environ["HOSTNAME"]]

        @task(executor="CeleryExecutor")
        def last(pair, ti=None):
            return [pair[0] + 1, len(ti.xcom_pull("in_pod", key="large"))]

        with make("mixed"):
            last(in_pod(on_worker(forked())))
    """,
    "held": """
        def hold(ti, dag_run):
            folder = dag_run.conf["folder"]
            with open(f"{folder}/starts", "a") as starts:
                starts.write(f"{os.getpid()}\\n")
            wait_for(f"{folder}/go")
            return ti.try_number

        for queue in ("celery", "kubernetes"):
            with make(f"held_{queue}"):
                retry = {"retries": 1, "retry_delay": timedelta(0)}
                PythonOperator(task_id="t", python_callable=hold, queue=queue, **retry)
    """,
    "troubled": """
        def pod(**spec):
            return {"executor": "kubernetes", "executor_config": {"pod_override": {"spec": spec}}}

        with make("refused"):
            for name, options in {
                "typo": pod(containers=[{"image": "registry.example.com/typo"}]),
                "escape": pod(volumes=[{"name": "root", "hostPath": {"path": "/"}}]),
                "invalid": pod(activeDeadlineSeconds="soon"),
            }.items():
                BashOperator(task_id=name, bash_command="true", **options)
        with make("unplaced"):
            BashOperator(task_id="t", bash_command="true", **pod(nodeSelector={"gpu": "yes"}))
        with make("slow"):
            limit = {"execution_timeout": timedelta(seconds=0.2)}
            BashOperator(task_id="t", bash_command="sleep 99", queue="celery", **limit)
    """,
}


class Running(Deployment):
    def __init__(self, launchers):
        self.launchers, self.client = launchers, launchers.cluster.client
        self.kubernetes = launchers.kubernetes
        self.pods, self.sender = launchers.launcher("kubernetes"), launchers.launcher("celery")
        self.workers = [launchers.worker(name, parallelism=2) for name in ("one", "two")]
        members = (self.pods, self.sender, *self.workers)
        launchers.cluster.programs.require(lambda: all(m.is_ready() for m in members), "them")
        self.wait_for_dags("mixed", "held_celery", "refused")

    def hold(self, queue, folder):
        run = self.trigger(f"held_{queue}", conf={"folder": str(folder)})
        eventually(lambda: starts(folder))
        return run

    def outcomes(self, run):
        return [(each.try_number, each.outcome) for each in self.attempts(run)]

    def why(self, run):
        return " ".join(each.message for each in self.client.explain(run.dag_id, run.run_id, "t"))

    def wait_until_tidy(self):
        """Only the team's certificates are left."""
        eventually(lambda: len(self.kubernetes.all("pods") + self.kubernetes.all("secrets")) == 1)

    def broker(self, **changes):
        folder = self.launchers.settings["broker_tls_folder"]
        usual = {"broker_url": self.launchers.broker_url, "broker_tls_folder": folder}
        return celery_app(Settings(**usual | changes))

    @contextmanager
    def redis(self):
        folder = self.launchers.settings["broker_tls_folder"]
        files = {"ca_certs": "ca.crt", "certfile": "tls.crt", "keyfile": "tls.key"}
        options = {f"ssl_{key}": str(folder / name) for key, name in files.items()}
        with redis.Redis.from_url(self.launchers.broker_url, **options) as connection:
            yield connection


def starts(folder):
    file = folder / "starts"
    return [int(pid) for pid in file.read_text().split()] if file.exists() else []


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    program("redis-server")
    folder = tmp_path_factory.mktemp("launchers")
    (dags := folder / "dags").mkdir()
    for name, body in DAGS.items():
        (dags / f"{name}.py").write_text(HEADER + textwrap.dedent(body))
    with run_with_launchers(folder, dags, ALLOW, {BIG_IMAGE}) as launchers:
        yield Running(launchers)


def test_one_dag_mixes_all_three(running):
    running.client.set_variables([Variable(key="db_password", value="hunter2hunter2")])
    run = running.trigger("mixed")
    results = running.results(run)
    assert results["last"] == ("success", [4, 100_000])
    for task_id in ("on_worker", "in_pod"):
        assert "the password is ***" in running.task_log(run, task_id)

    secret, pod = running.kubernetes.created[-2:]
    (container,) = pod["spec"]["containers"]
    assert results["in_pod"][1] == [3, pod["metadata"]["name"]]
    assert (container["image"], container["resources"]) == (BIG_IMAGE, {"limits": {"cpu": "2"}})
    running.wait_until_tidy()
    seen = [json.dumps(pod), running.kubernetes.kubelet.output_of(pod["metadata"]["name"])]
    seen.append((running.launchers.folder / "output.log").read_text())
    password = running.launchers.broker_url.split(":")[2].partition("@")[0]
    for hidden in (secret["stringData"]["token"], running.launchers.settings["token"], password):
        assert not any(hidden in text for text in seen)


def test_a_message_holds_only_an_id_and_runs_once_however_often_it_comes(running, tmp_path):
    run = running.hold("celery", tmp_path)
    (attempt,) = running.attempts(run)
    with running.redis() as broker:
        (held,) = (each for each in broker.hvals("unacked") if attempt.attempt_id.encode() in each)
        message, _, queue = json.loads(held)
        assert (queue, message["content-type"]) == ("tradewind.default.celery", "application/json")
        assert json.loads(base64.b64decode(message["body"]))[:2] == [[attempt.attempt_id], {}]

        def deliver_again():
            for number in range(4):
                message["properties"]["delivery_tag"] = f"again {number}"
                broker.lpush(queue, json.dumps(message))
            eventually(lambda: not broker.llen(queue) and broker.hlen("unacked") <= 1)

        deliver_again()
        (tmp_path / "go").touch()
        assert running.results(run) == {"t": ("success", 1)}
        deliver_again()
        eventually(lambda: not broker.hlen("unacked"))
    assert len(starts(tmp_path)) == 1


def test_a_run_survives_a_killed_worker(running, tmp_path):
    run = running.hold("celery", tmp_path)
    task = psutil.Process(starts(tmp_path)[0])
    above = {each.pid for each in task.parents()}
    (worker,) = (each for each in running.workers if each.process.pid in above)
    worker.kill()
    eventually(lambda: is_gone(task))
    worker.start()
    eventually(lambda: len(starts(tmp_path)) == 2)
    (tmp_path / "go").touch()
    assert running.results(run) == {"t": ("success", 2)}
    assert running.outcomes(run) == [(1, "lost"), (2, "success")]


def test_a_worker_that_is_told_to_stop_finishes_its_task(running, tmp_path):
    run = running.hold("celery", tmp_path)
    above = {each.pid for each in psutil.Process(starts(tmp_path)[0]).parents()}
    (worker,) = (each for each in running.workers if each.process.pid in above)
    worker.process.send_signal(signal.SIGTERM)
    eventually(lambda: not worker.is_ready())
    (tmp_path / "go").touch()
    assert running.results(run) == {"t": ("success", 1)}
    assert worker.process.wait(30) == 0
    worker.kill()


def test_a_timeout_reaches_a_worker(running):
    run = running.trigger("slow")
    assert running.results(run) == {"t": ("failed", None)}
    assert "timeout" in running.attempts(run)[0].reason.lower()


def test_the_broker_is_verified(running, tmp_path):
    certs = running.launchers.folder / "certs"
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).write_bytes((certs / "team-default" / name).read_bytes())
    elsewhere = running.launchers.broker_url.replace("127.0.0.1", "127.0.0.2")
    for changes in ({"broker_tls_folder": tmp_path}, {"broker_url": elsewhere}):
        with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            running.broker(**changes).send_task(TASK_NAME, ["0"], ignore_result=True)


def test_rule_5_a_pod_outlives_its_launcher_and_its_token_covers_it_alone(running, tmp_path):
    run = running.hold("kubernetes", tmp_path)
    own = running.attempts(run)[0].attempt_id
    token = running.kubernetes.created[-2]["stringData"]["token"]
    running.pods.kill()

    folder = running.launchers.settings["tls_folder"]
    files = [(folder / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt")]
    channel = grpc.secure_channel(
        running.launchers.settings["api_address"],
        grpc.ssl_channel_credentials(*files),
        [("grpc.ssl_target_name_override", internal_name("api"))],
    )

    def code(method, request):
        try:
            getattr(DataServiceStub(channel), method)(request, metadata=bearer(token))
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    def ask(attempt_id):
        return code("Ask", data.AskRequest(attempt_id=attempt_id, query={"get_variable": "x"}))

    with channel:
        other = data.AppendLogsRequest(chunks=[{"attempt_id": "0" * 26, "data": b"x"}])
        refusals = [ask("0" * 26), ask(""), code("AppendLogs", other)]
        refusals.append(code("PutBlobs", data.PutBlobsRequest()))
        assert (ask(own), set(refusals)) == ("OK", {"PERMISSION_DENIED"})
        (tmp_path / "go").touch()
        assert running.results(run) == {"t": ("success", 1)}
        running.pods.start()
        running.wait_until_tidy()
        eventually(lambda: ask(own) == "UNAUTHENTICATED")


def test_a_pod_that_is_killed_is_retried_at_once_and_a_mark_stops_the_next(running, tmp_path):
    run = running.hold("kubernetes", tmp_path)
    running.kubernetes.end_watches()
    (pod,) = running.kubernetes.all("pods")
    os.kill(running.kubernetes.kubelet.processes[pod["metadata"]["name"]].pid, signal.SIGKILL)
    eventually(lambda: len(starts(tmp_path)) == 2)
    task = psutil.Process(starts(tmp_path)[1])
    running.client.mark_run(run.dag_id, run.run_id, "failed")
    eventually(lambda: running.outcomes(run) == [(1, "lost"), (2, "stopped")])
    assert is_gone(task)
    assert "exit code 137" in running.attempts(run)[0].reason
    running.wait_until_tidy()


def test_a_pod_that_cannot_start_says_why(running):
    run = running.trigger("refused")
    assert {state for state, _ in running.results(run).values()} == {"failed"}
    assert 'ErrImagePull. failed to pull image "registry.example.com/typo"' in running.task_log(
        run, "typo"
    )
    assert "hostPath.path to '/', which is not in `allow.host_paths`" in running.task_log(
        run, "escape"
    )
    assert "soon" in running.task_log(run, "invalid")
    running.wait_until_tidy()


def test_a_pod_that_waits_says_why_and_is_replaced_if_it_is_deleted(running):
    running.kubernetes.is_over_quota = True
    run = running.trigger("unplaced")
    eventually(lambda: "exceeded quota" in running.why(run))
    running.kubernetes.is_over_quota = False
    eventually(lambda: "Unschedulable. 0/1 nodes are available" in running.why(run))
    (pod,) = running.kubernetes.all("pods")
    assert pod["spec"]["containers"][0]["image"] == IMAGE
    running.kubernetes.delete_pod(NAMESPACE, pod["metadata"]["name"])
    eventually(lambda: running.outcomes(run) == [(1, "stopped"), (1, "")])
    running.client.mark_run(run.dag_id, run.run_id, "failed")
    eventually(lambda: running.outcomes(run) == [(1, "stopped"), (1, "stopped")])
    running.wait_until_tidy()
