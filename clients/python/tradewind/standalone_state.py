"""What a running standalone leaves in its home, so that other commands can find it."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tradewind.private_files import write_private

ADMIN_TOKEN_FILE = "admin.token"
FERNET_KEY_FILE = "fernet.key"
STATE_FILE = "standalone.json"

_POLL_SECONDS = 0.02
# A command typed right after `tradewind standalone &` may look before the state is written.
_APPEAR_SECONDS = 1
_READY_SECONDS = 120


class NotRunningError(Exception):
    """No standalone is ready in a home. The message is for the user."""


def start_time(pid: int) -> int | None:
    """When a live process began, in clock ticks. It tells apart two processes with one pid."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] in (b"Z", b"X") else int(fields[19])


@dataclass(frozen=True)
class ProcessId:
    pid: int
    started: int | None

    def is_alive(self) -> bool:
        return self.started is not None and start_time(self.pid) == self.started


@dataclass(frozen=True)
class ServiceState(ProcessId):
    name: str
    metrics_url: str


@dataclass(frozen=True)
class StandaloneState(ProcessId):
    ready: bool = False
    grpc_address: str = ""
    http_url: str = ""
    database_url: str = field(default="", repr=False)
    owner_link_key: str = field(default="", repr=False)
    services: tuple[ServiceState, ...] = ()

    def write(self, home: Path) -> None:
        write_private(home / STATE_FILE, json.dumps(asdict(self)))


def read_state(home: Path) -> StandaloneState | None:
    """None unless a standalone is starting or running there now."""
    try:
        fields = json.loads((home / STATE_FILE).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise NotRunningError(f"Cannot read {home / STATE_FILE}: {error}") from None
    services = tuple(ServiceState(**service) for service in fields.pop("services"))
    state = StandaloneState(**fields, services=services)
    return state if state.is_alive() else None


def wait_until_ready(home: Path) -> StandaloneState:
    began = time.monotonic()
    while not ((state := read_state(home)) and state.ready):
        waited = time.monotonic() - began
        if state is None and waited > _APPEAR_SECONDS:
            raise NotRunningError(
                f"Tradewind is not running in {home}. Start it with `tradewind standalone`, "
                "or set TRADEWIND_HOME to the home of one that is."
            )
        if waited > _READY_SECONDS:
            raise NotRunningError(f"Tradewind is still starting in {home}. Its output says why.")
        time.sleep(_POLL_SECONDS)
    return state
