"""The time from one task to the next, with each launcher.

The services run apart with TLS, beside a real Redis and a stand-in for Kubernetes.
"""

import json
import secrets
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from cryptography.fernet import Fernet

from loadtests.bench.trace import measure, read_marks
from loadtests.bench.workloads import WORKLOADS
from loadtests.rig.cluster import Cluster, Member, run_cluster
from loadtests.rig.scratch import scratch_folder
from loadtests.standins.kubernetes_api import Kubernetes
from tradewind.launchers import Launcher
from tradewind_services.standalone.processes import LOOPBACK, Reservation, end

IMAGE, NAMESPACE = "registry.example.com/tradewind:1", "tasks"


@dataclass
class Launchers:
    folder: Path
    cluster: Cluster
    kubernetes: Kubernetes
    broker_url: str
    settings: dict[str, object]
    members: list[Member] = field(default_factory=list)

    def start(self, kind: str, home: str, **settings: object) -> Member:
        """An executor or a worker with the team's credential. It may not be ready yet."""
        member = Member(kind, self.cluster.programs)
        member.settings = self.settings | {"home": self.folder / home} | settings
        member.variables = {"KUBECONFIG": str(self.kubernetes.kubeconfig)}
        member.start()
        self.members.append(member)
        return member

    def launcher(self, kind: str) -> Member:
        return self.start("executor", kind, launcher=kind, queues=kind)

    def worker(self, home: str, **settings: object) -> Member:
        return self.start("worker", home, **{"queues": "celery,default"} | settings)


@contextmanager
def run_with_launchers(
    folder: Path, dags: Path, allow: Mapping[str, object], images: set[str]
) -> Iterator[Launchers]:
    """Only the executor that forks is started. It takes the queues `default` and `fork`."""
    with ExitStack() as stack:
        key = Fernet.generate_key().decode()
        shared = {"queues": "default,fork", "fernet_key": key}
        cluster = stack.enter_context(
            run_cluster(folder, dags, shared, copies=1, proxied=False, tls=True)
        )
        certs, team = folder / "certs", folder / "certs/team-default"
        kubernetes = stack.enter_context(closing(Kubernetes(folder, certs, {IMAGE, *images})))
        files = {file.name: file.read_text() for file in team.iterdir()}
        kubernetes.objects["secrets", NAMESPACE, "tls"] = {"metadata": {}, "stringData": files}
        pod = {"namespace": NAMESPACE, "image": IMAGE, "tls_secret": "tls", "allow": allow}
        (policy := folder / "kubernetes.yaml").write_text(json.dumps({"teams": {"default": pod}}))
        broker_url = _start_redis(cluster, certs)
        settings = cluster.members["executor"][0].settings | {
            "kubernetes_file": policy,
            "broker_url": broker_url,
            "broker_tls_folder": team,
        }
        running = Launchers(folder, cluster, kubernetes, broker_url, settings)
        # They go first, while there is a scheduler to take their leave.
        stack.callback(lambda: end([each.process for each in running.members], signal.SIGTERM, 10))
        yield running


def _start_redis(cluster: Cluster, certs: Path) -> str:
    """It wants a password and a client's certificate. Its own does not name its second address."""
    place, password = Reservation(), secrets.token_hex()
    cluster.programs.start(
        *("redis-server", "--bind", LOOPBACK, "127.0.0.2", "--port", "0", "--save", ""),
        *("--tls-port", str(place.port), "--tls-ca-cert-file", str(certs / "ca.crt")),
        *("--tls-cert-file", str(certs / "api/tls.crt")),
        *("--tls-key-file", str(certs / "api/tls.key")),
        *("--requirepass", password, "--loglevel", "warning"),
    )

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, place.port)) == 0

    cluster.programs.require(is_listening, "Redis")
    return f"rediss://:{password}@{place.address}/0"


def main() -> None:
    with scratch_folder("launchers") as folder:
        folder.chmod(0o711)
        workloads = [
            replace(WORKLOADS[shape], name=f"{shape}_{kind}", queue=kind.value)
            for kind in Launcher
            for shape in ("chain", "fan")
            if (shape, kind) != ("fan", Launcher.KUBERNETES)
        ]
        workloads = [
            replace(w, tasks=10) if w.queue == Launcher.KUBERNETES else w for w in workloads
        ]
        for workload in workloads:
            workload.write(folder / "dags", folder / workload.name)
        with run_with_launchers(folder, folder / "dags", {}, set()) as running:
            client, programs = running.cluster.client, running.cluster.programs
            members = [*map(running.launcher, ("celery", "kubernetes")), running.worker("worker")]
            programs.require(lambda: all(map(Member.is_ready, members)), "the launchers")
            running.cluster.wait_for_dags(len(workloads))
            for workload in workloads:
                client.trigger_and_wait(workload.dag_ids[0])
                result = measure(workload, read_marks(folder / workload.name))
                figure = f"{workload.figure} {getattr(result, workload.figure)}"
                print(f"{workload.name}: {figure} ({result.tasks} of {workload.total_tasks} tasks)")


if __name__ == "__main__":
    main()
