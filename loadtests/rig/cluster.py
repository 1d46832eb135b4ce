"""The services, started apart: by default two of each, calling out through proxies of their own."""

import os
import secrets
import shutil
import signal
import socket
import ssl
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.fernet import Fernet

from loadtests.rig.hosts import Host, Mount, Network
from loadtests.rig.programs import Programs
from loadtests.rig.proxy import Proxy
from loadtests.rig.standalone import clean_environment
from tradewind.client import Client
from tradewind_services.authority import issue_all
from tradewind_services.common.certificates import internal_name
from tradewind_services.standalone.postgres import Postgres
from tradewind_services.standalone.processes import LOOPBACK, Process, Reservation, end
from tradewind_services.store.admin import enrol
from tradewind_services.store.database import Database
from tradewind_services.store.leadership import leader_address

KINDS = ("scheduler", "api", "parser", "executor")
_SEGMENT = "lan"


@dataclass(eq=False)
class Member:
    kind: str
    programs: Programs
    grpc: Reservation = field(default_factory=Reservation)
    http: Reservation = field(default_factory=Reservation)
    internal: Reservation = field(default_factory=Reservation)
    settings: dict[str, object] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    proxies: list[Proxy] = field(default_factory=list)
    # With a host of its own, it sees only these of the machine's files.
    host: Host | None = None
    mounts: list[Mount] = field(default_factory=list)
    process: Process = field(init=False)

    @property
    def ip(self) -> str:
        return self.host.addresses[_SEGMENT] if self.host else LOOPBACK

    def start(self) -> None:
        settings = self.settings | {
            "port": self.grpc.port,
            "http_port": self.http.port,
            "internal_port": self.internal.port,
        }
        variables = {f"TRADEWIND_{name.upper()}": str(value) for name, value in settings.items()}
        command = self.host.confine(self.mounts) if self.host else []
        command += [sys.executable, "-m", "tradewind_services.launch", self.kind]
        self.process = self.programs.start(*command, variables=self.variables | variables)

    def kill(self) -> None:
        self.programs.kill(self.process)

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def is_ready(self) -> bool:
        with suppress(OSError):
            self.get("/health")
            return True
        return False

    def get(self, path: str) -> str:
        with ExitStack() as stack:
            line = stack.enter_context(socket.create_connection((self.ip, self.http.port), 1))
            if folder := self.settings.get("tls_folder"):
                trust = ssl.create_default_context(cafile=f"{folder}/ca.crt")
                line = stack.enter_context(
                    trust.wrap_socket(line, server_hostname=internal_name(self._service))
                )
            connection = HTTPConnection(self.http.address)
            connection.sock = line
            connection.request("GET", path)
            if (response := connection.getresponse()).status != HTTPStatus.OK:
                raise OSError(f"The {self.kind} answers {path} with {response.status}.")
            return response.read().decode()

    @property
    def _service(self) -> str:
        return "executor" if self.kind == "worker" else self.kind

    @property
    def port_for_peers(self) -> int:
        is_apart = self.kind == "api" and "tls_folder" in self.settings
        return (self.internal if is_apart else self.grpc).port

    def line_to(self, ip: str, port: int, proxied: bool) -> str:
        if not proxied:
            return f"{ip}:{port}"
        self.proxies.append(Proxy(port))
        return self.proxies[-1].address


@dataclass
class Cluster:
    postgres: Postgres
    database: Database
    programs: Programs
    members: dict[str, list[Member]]
    client: Client
    admin_token: str

    def leader(self) -> Member:
        address = self.database.call(leader_address)
        return next(each for each in self.members["scheduler"] if each.grpc.address == address)

    def wait_for_dags(self, count: int) -> None:
        self.programs.require(lambda: len(list(self.client.list_dags())) == count, "the DAGs")

    def wait_until_whole(self) -> None:
        def is_whole() -> bool:
            ready = {kind: sum(map(Member.is_ready, self.members[kind])) for kind in KINDS}
            # The other parser stands by.
            return ready == {kind: len(self.members[kind]) for kind in KINDS} | {"parser": 1}

        self.programs.require(is_whole, "the services")


@contextmanager
def run_cluster(
    folder: Path,
    dags: Path,
    settings: Mapping[str, object],
    *,
    copies: int | Mapping[str, int] = 2,
    proxied: bool = True,
    tls: bool = False,
    network: Network | None = None,
    for_tasks: Sequence[Path] = (),
) -> Iterator[Cluster]:
    """With `tls`, the certificates are in `certs` in the folder.

    A `network` needs `tls` and no proxies. This thread and Postgres then move to its switch, and
    each service gets a host. They share no folder, except that executors have `for_tasks`.
    """
    with ExitStack() as stack:
        database_ip = network.join(_SEGMENT) if network else LOOPBACK
        postgres = Postgres(folder / "postgres")
        stack.callback(postgres.stop)
        postgres.start()
        url = urlsplit(postgres.url)
        tokens = {kind: secrets.token_hex() for kind in ("admin", "parser", "executor")}
        enrol(postgres.url, tokens)
        programs = Programs(folder, clean_environment())
        counts = dict.fromkeys(KINDS, copies) if isinstance(copies, int) else copies
        members = {kind: [Member(kind, programs) for _ in range(counts[kind])] for kind in KINDS}
        for member in chain(*members.values()):
            member.host = network.add_host(_SEGMENT) if network else None
        shared = {"logs_url": folder / "logs", "dags_folder": dags, "airflow_version": 2}
        certs, fernet_key = folder / "certs", Fernet.generate_key().decode()
        if tls:
            issue_all(certs, [each.ip for each in members["api"]], ["default"], 30, database_ip)
        if network:
            _serve_the_network(postgres, certs / "postgres", database_ip)
        for kind in KINDS:
            for number, member in enumerate(members[kind]):
                member.settings = {"home": folder / f"{kind}{number}", **shared, **settings}
                is_central = kind in ("scheduler", "api")
                if tls:
                    member.settings["tls_folder"] = certs / (kind if is_central else "team-default")
                if kind == "api":
                    member.settings["fernet_key"] = fernet_key
                if is_central:
                    line = member.line_to(database_ip, url.port or 0, proxied)
                    member.settings["database_url"] = postgres.url.replace(
                        f"{url.hostname}:{url.port}", line
                    )
                else:
                    member.settings["token"] = tokens[kind]
                    for name, peer in (
                        ("api_address", "api"),
                        ("scheduler_addresses", "scheduler"),
                    ):
                        lines = [
                            member.line_to(each.ip, each.port_for_peers, proxied)
                            for each in members[peer]
                        ]
                        member.settings[name] = ",".join(lines)
                if network:
                    _keep_apart(member, for_tasks)
                for proxy in member.proxies:
                    stack.callback(proxy.close)
        stack.enter_context(programs)
        for kind in KINDS:
            for member in members[kind]:
                member.start()
                stack.callback(member.resume)
        # They go first, while there is a scheduler to take their last results.
        executors = members["executor"]
        stack.callback(lambda: end([each.process for each in executors], signal.SIGTERM, 10))
        database = Database(postgres.url)
        stack.callback(database.engine.dispose)
        apis = ",".join(f"{each.ip}:{each.grpc.port}" for each in members["api"])
        client = stack.enter_context(
            Client(apis, tokens["admin"], ca_file=certs / "ca.crt" if tls else None)
        )
        cluster = Cluster(postgres, database, programs, members, client, tokens["admin"])
        cluster.wait_until_whole()
        yield cluster


def _serve_the_network(postgres: Postgres, certificates: Path, ip: str) -> None:
    postgres.stop()
    owner = postgres.data.stat()
    for ours, theirs in (("tls.crt", "server.crt"), ("tls.key", "server.key")):
        copy = shutil.copy(certificates / ours, postgres.data / theirs)
        os.chown(copy, owner.st_uid, owner.st_gid)
    with (postgres.data / "pg_hba.conf").open("a") as rules:
        rules.write("hostssl all all samenet scram-sha-256\n")
    postgres.start(listen_addresses=f"{LOOPBACK},{ip}", ssl="on")


def _keep_apart(member: Member, for_tasks: Sequence[Path]) -> None:
    home = Path(str(member.settings["home"]))
    certificates = shutil.copytree(str(member.settings["tls_folder"]), home / "certs")
    member.settings |= {"host": member.ip, "tls_folder": certificates, "logs_url": home / "logs"}
    member.variables["PGSSLROOTCERT"] = f"{certificates}/ca.crt"
    own = {"parser": [Path(str(member.settings["dags_folder"]))], "executor": for_tasks}
    member.mounts = [Mount(path, path, True) for path in (home, *own.get(member.kind, ()))]
