"""A fresh standalone with default settings."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtests.rig.programs import Programs
from tradewind.client import Client
from tradewind.private_files import read_secret
from tradewind.standalone_state import ADMIN_TOKEN_FILE, read_state, wait_until_ready


def clean_environment(*also_dropped: str) -> dict[str, str]:
    """Without this shell's deployment, and with bytecode cached, as it is in production."""
    dropped: tuple[str, ...] = (
        "TRADEWIND_",
        "AIRFLOW",
        "PYTHONDONTWRITEBYTECODE",
        "GRPC_ENABLE_FORK_SUPPORT",
    )
    dropped += also_dropped
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)}


@contextmanager
def standalone(
    folder: Path, dags: Path, dag_count: int, **variables: str
) -> Iterator[tuple[Client, Programs]]:
    """Its home is `home` in the folder."""
    home = folder / "home"
    variables["TRADEWIND_HOME"] = str(home)
    with Programs(folder, clean_environment() | variables) as programs:
        command = [sys.executable, "-m", "tradewind_services.main", "standalone"]
        programs.start(*command, "--dags", str(dags), "--port", "0")
        programs.require(lambda: read_state(home), "standalone to start")
        address = wait_until_ready(home).grpc_address
        with Client(address, read_secret(home / ADMIN_TOKEN_FILE)) as client:
            programs.require(lambda: len(list(client.list_dags())) >= dag_count, "the DAGs")
            yield client, programs
