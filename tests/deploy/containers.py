"""A stand-in for Docker Compose, which gives each service what the file says and nothing more.

Users, capabilities, variables, mounts, networks, health checks and the order of starting are the
file's. In place of each image there are this machine's programs.
"""

import json
import os
import re
import signal
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from loadtests.rig.hosts import Mount, Network
from loadtests.rig.programs import wait_for
from tests.needs import program, root
from tradewind_services.standalone.postgres_programs import find_programs
from tradewind_services.standalone.processes import end, spawn

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = DEPLOY / "compose"
# What the official image's entry point does.
_POSTGRES = """
export PGDATA=/var/lib/postgresql/data
if [ ! -s $PGDATA/PG_VERSION ]; then
    initdb --no-sync --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE"
    echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf
    printf "listen_addresses = '*'\\nunix_socket_directories = ''\\n" >>$PGDATA/postgresql.conf
    echo "CREATE DATABASE $POSTGRES_USER" | postgres --single -F postgres
fi
exec "$@"
"""


def _image_of(service):
    """Its entry point, user and variables, and the folders that its user owns."""
    if "build" in service:
        text = (DEPLOY / "Dockerfile").read_text()
        last = dict(re.findall(r"^([A-Z]+) (.*)", text, re.M))
        # Here tini is not the first process.
        variables = dict(each.split("=") for each in last["ENV"].split()) | {"TINI_SUBREAPER": "1"}
        return json.loads(last["ENTRYPOINT"]), last["USER"], variables, [last["WORKDIR"]]
    name = service["image"].partition(":")[0].rpartition("/")[2]
    if name == "postgres":
        return ["sh", "-ec", _POSTGRES, "-"], "0:0", {}, ["/var/lib/postgresql/data"]
    return [program(name, f"prometheus-{name}")], "65534:65534", {}, [f"/{name}"]


class Compose:
    def __init__(self, folder, without=()):
        root()
        for name in ("bwrap", "ip", "nsenter", "setpriv", "tini", "curl"):
            program(name)
        text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", (COMPOSE / "compose.yaml").read_text())
        declared = yaml.safe_load(text)["services"]
        self.services = {name: each for name, each in declared.items() if name not in without}
        self.folder, self._processes = folder, {}

    def __enter__(self):
        self._network = Network()
        self.hosts = {
            name: self._network.add_host(*service.get("networks", ()))
            for name, service in self.services.items()
        }
        return self

    def __exit__(self, *_):
        end(list(self._processes.values()), signal.SIGKILL, 30)
        self._network.__exit__()

    def up(self):
        """As `up --wait`."""
        needs = {name: each.get("depends_on", {}) for name, each in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, how in needs[name].items():
                self._await(other, how["condition"])
            if name not in self._processes or self._processes[name].poll() is not None:
                self._start(name)
        for name, service in self.services.items():
            if "healthcheck" in service:
                self._await(name, "service_healthy")

    def execute(self, name, *command, **variables):
        command, environment = self._command(name, command, variables)
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    def _start(self, name):
        service = self.services[name]
        entry = service.get("entrypoint") or _image_of(service)[0]
        command, environment = self._command(name, [*entry, *service["command"]], {})
        with (self.folder / f"{name}.log").open("a") as log:
            options = {"env": environment, "stdout": log, "stderr": log}
            self._processes[name] = spawn(command, signal.SIGKILL, **options)

    def _await(self, name, condition):
        process = self._processes[name]
        if condition == "service_completed_successfully":
            is_met = process.wait(120) == 0
        else:
            kind, *test = self.services[name]["healthcheck"]["test"]
            test = ["sh", "-c", *test] if kind == "CMD-SHELL" else test

            def is_settled():
                return process.poll() is not None or self.execute(name, *test).returncode == 0

            is_met = wait_for(is_settled, 120) and process.poll() is None
        assert is_met, f"{name} is not {condition}:\n{(self.folder / f'{name}.log').read_text()}"

    def _command(self, name, words, variables):
        service = self.services[name]
        _, user, of_image, owned = _image_of(service)
        uid, gid = service.get("user", user).split(":")
        # Every host has a /tmp of its own.
        volumes = [each for each in service["volumes"] if each != "/tmp"]
        mounts = [self._mount(each, owned, int(uid)) for each in volumes]
        command = self.hosts[name].confine([*self._files_in_etc(name, uid, gid), *mounts])
        if service.get("read_only"):
            command += ["--remount-ro", "/"]
            command += [] if "/tmp" in service["volumes"] else ["--remount-ro", "/tmp"]
        assert service["cap_drop"] == ["ALL"]
        kept = "".join(f",+{each.lower()}" for each in service.get("cap_add", ()))
        command += ["--chdir", "/", "setpriv", f"--bounding-set=-all{kept}", "--inh-caps=-all"]
        command += [f"--reuid={uid}", f"--regid={gid}", "--clear-groups", *words]
        path = f"{Path(sys.executable).parent}:{find_programs()}:/usr/bin:/bin"
        return command, {"PATH": path} | of_image | service.get("environment", {}) | variables

    def _mount(self, text, owned, uid):
        source, target, *options = text.split(":")
        if source.startswith("."):
            return Mount((COMPOSE / source).resolve(strict=True), Path(target), options != ["ro"])
        if not (volume := self.folder / "volumes" / source).exists():
            volume.mkdir(parents=True)
            # A new volume takes its owner from the image.
            os.chown(volume, uid if target in owned else 0, 0)
        return Mount(volume, Path(target), options != ["ro"])

    def _files_in_etc(self, name, uid, gid):
        """A service can look up only those with which it shares a network."""
        known = "".join(
            f"{address} {other}\n"
            for other, host in self.hosts.items()
            for segment, address in host.addresses.items()
            if segment in self.hosts[name].addresses
        )
        texts = {"hosts": f"127.0.0.1 localhost\n{known}", "passwd": f"{name}:x:{uid}:{gid}::/:\n"}
        for file, text in texts.items():
            if not (path := self.folder / f"{name}.{file}").exists():
                path.write_text(text)
                path.chmod(0o644)
            yield Mount(path, Path("/etc", file))
