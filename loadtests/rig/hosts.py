"""Several hosts on one machine, each with its own network, processes and files. It takes root.

All of it lies in namespaces that end with their processes, and none of it has a way out.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from loadtests.errors import LoadTestError
from tradewind_services.standalone.processes import Process, end, spawn

_ROOT = Path(__file__).parents[2]
_VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
# Tradewind and its Python, wherever they are installed.
_INSTALLED = [
    str(Path(getattr(sys, "_base_executable", sys.executable)).parents[2]),
    sys.base_prefix,
    sys.prefix,
    str(_ROOT / "clients/python"),
    str(_ROOT / "services"),
]


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    is_writable: bool = False


class Namespace:
    """A network namespace, held by a process that does nothing."""

    def __init__(self) -> None:
        command = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && exec sleep inf"]
        self.holder: Process = spawn(
            command, signal.SIGKILL, stdout=subprocess.PIPE, env=_VARIABLES
        )
        assert self.holder.stdout
        with self.holder.stdout as said:
            if not said.readline():
                raise LoadTestError("Cannot make a network namespace. This needs root and `ip`.")
        self.path = f"/proc/{self.holder.pid}/ns/net"

    def ip(self, *commands: str) -> None:
        command = ["nsenter", f"--net={self.path}", "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(commands).encode(), env=_VARIABLES, check=True)


@dataclass
class Host:
    switch: Namespace
    namespace: Namespace = field(default_factory=Namespace)
    # By the name of the segment.
    addresses: dict[str, str] = field(default_factory=dict)
    cables: dict[str, str] = field(default_factory=dict)

    def cut(self) -> None:
        """Its packets vanish, and nobody is told."""
        self.switch.ip(*(f"link set {cable} nomaster" for cable in self.cables.values()))

    def mend(self) -> None:
        self.switch.ip(*(f"link set {cable} master {to}" for to, cable in self.cables.items()))

    def confine(self, mounts: Sequence[Mount]) -> list[str]:
        """What to put before a command. It sees the machine's programs, these, and nothing else."""
        command = ["nsenter", f"--net={self.namespace.path}", "bwrap", "--die-with-parent"]
        command += ["--unshare-pid", "--unshare-ipc", "--proc", "/proc", "--dev", "/dev"]
        for folder in ("/tmp", "/dev/shm"):
            command += ["--perms", "1777", "--tmpfs", folder]
        shared = [Mount(Path(path), Path(path)) for path in (*_SYSTEM, *_INSTALLED)]
        for mount in (*(each for each in shared if each.source.exists()), *mounts):
            # Left to itself, it would make the folders above for root alone.
            command += ["--dir", str(mount.target.parent)]
            kind = "--bind" if mount.is_writable else "--ro-bind"
            command += [kind, str(mount.source), str(mount.target)]
        return command


class Network:
    """A switch with segments that are not joined to each other."""

    def __init__(self) -> None:
        self._switch = Namespace()
        self._namespaces = [self._switch]
        self._prefixes: dict[str, str] = {}
        self._numbers = count(2)

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        end([each.holder for each in self._namespaces], signal.SIGKILL, 10)

    def add_host(self, *segments: str) -> Host:
        host = Host(self._switch)
        self._namespaces.append(host.namespace)
        for segment in segments:
            number, prefix = next(self._numbers), self._prefix(segment)
            cable = host.cables[segment] = f"cable{number}"
            host.addresses[segment] = f"{prefix}.{number}"
            peer = f"peer name {segment} netns {host.namespace.holder.pid}"
            self._switch.ip(f"link add name {cable} up master {segment} type veth {peer}")
            host.namespace.ip(
                f"address add {prefix}.{number}/24 dev {segment}", f"link set dev {segment} up"
            )
        return host

    def join(self, segment: str) -> str:
        """Move this thread, and all that it starts, to the switch for good. Returns its address."""
        with open(self._switch.path) as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise LoadTestError(f"Cannot join the network: {os.strerror(ctypes.get_errno())}.")
        return f"{self._prefix(segment)}.1"

    def _prefix(self, segment: str) -> str:
        if segment not in self._prefixes:
            prefix = self._prefixes[segment] = f"10.74.{len(self._prefixes)}"
            # With no fixed address, a bridge takes one of its ports', and a cut would change it.
            address = f"02:00:00:00:00:{len(self._prefixes):02x}"
            self._switch.ip(
                f"link add name {segment} address {address} up type bridge",
                f"address add {prefix}.1/24 dev {segment}",
            )
        return self._prefixes[segment]
