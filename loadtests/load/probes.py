"""Reading what the services use. Each call blocks, so it is made in a thread."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import Connection, text

from loadtests.errors import LoadTestError
from loadtests.load.samples import Usage
from tradewind_services.common.certificates import internal_name

# The tool's own, which are shown but are not what is tested.
OWN_PROCESSES = GENERATOR, SIMULATED = "generator", "simulated executors"
_INTERNAL = ("scheduler", "parser", "executor")
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_METRICS = ("process_cpu_seconds_total", "process_resident_memory_bytes", "process_open_fds")


class Probe(Protocol):
    def __call__(self) -> dict[str, Usage]: ...


def _status(pid: int) -> list[bytes]:
    """The fields of its `stat` that follow its name. psutil is too slow to ask every second."""
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        return file.read(1024).rpartition(b")")[2].split()


def _children() -> dict[int, list[int]]:
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(OSError, IndexError):
            children[int(_status(pid)[1])].append(pid)
    return children


def _usage(pid: int, only_sockets: bool) -> Usage:
    """CPU time includes that of children that have ended."""
    folder = Path(f"/proc/{pid}")
    ticks = _status(pid)[11:15]
    sizes, descriptors = Counter[bytes](), 0
    # One that is just ending has only its CPU time left.
    with suppress(OSError):
        for line in (folder / "smaps_rollup").read_bytes().splitlines():
            if line.startswith(b"Pss"):
                name, kilobytes, _ = line.split()
                sizes[name] = int(kilobytes) * 1024
        for number in os.listdir(folder / "fd"):
            with suppress(FileNotFoundError):
                descriptors += not only_sockets or os.readlink(f"{folder}/fd/{number}").startswith(
                    "socket:"
                )
    # Shared memory is Postgres' cache, which has a fixed size and fills as it is used.
    size, own_size = sizes[b"Pss:"] - sizes[b"Pss_Shmem:"], sizes[b"Pss_Anon:"]
    return Usage(sum(map(int, ticks)) / _TICKS_PER_SECOND, size / 1e6, descriptors, own_size / 1e6)


class Processes:
    """Programs of this machine by name, each with all that it started.

    The executor's descendants count apart, as `tasks`. Those in `alone` count without theirs.
    """

    def __init__(self, families: Mapping[str, int], alone: Mapping[str, int]) -> None:
        self._families, self._alone = families, alone

    def __call__(self) -> dict[str, Usage]:
        children = _children() if self._families else {}

        def descendants(pid: int) -> Iterator[int]:
            for child in children.get(pid, ()):
                yield child
                yield from descendants(child)

        groups = {name: [pid, *descendants(pid)] for name, pid in self._families.items()}
        if executor := groups.get("executor"):
            groups |= {"executor": executor[:1], "tasks": executor[1:]}
        groups |= {name: [pid] for name, pid in self._alone.items()}
        for name, pid in {**self._families, **self._alone}.items():
            if not psutil.pid_exists(pid):
                raise LoadTestError(f"The process of the {name} ended during the test.")
        # Postgres keeps a bounded cache of open table files, which would look like a leak.
        return {
            name: _total(pids, only_sockets=name == "postgres") for name, pids in groups.items()
        }


def _total(pids: list[int], only_sockets: bool) -> Usage:
    each = [Usage(0, 0, 0, 0)]
    for pid in pids:
        with suppress(OSError, IndexError):
            each.append(_usage(pid, only_sockets))
    return Usage(*map(sum, zip(*each, strict=True)))


class Metrics:
    """Services elsewhere, by their `/metrics`: each one's own process, without its children."""

    def __init__(self, urls: Mapping[str, str], client: httpx2.Client) -> None:
        self._urls, self._client = urls, client

    def __call__(self) -> dict[str, Usage]:
        return {name: self._scrape(name, url) for name, url in self._urls.items()}

    def _scrape(self, name: str, url: str) -> Usage:
        # Only the API's certificate holds its host's name.
        service = next((each for each in _INTERNAL if name.startswith(each)), None)
        extensions = {"sni_hostname": internal_name(service)} if service else {}
        try:
            page = self._client.get(url, extensions=extensions).raise_for_status().text
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise LoadTestError(f"Cannot read {url}: {error}") from None
        # The leader's page has ten series for each DAG, which are slow to parse.
        lines = "\n".join(line for line in page.splitlines() if line.startswith(_METRICS))
        families = text_string_to_metric_families(lines)
        values = {each.name: each.value for family in families for each in family.samples}
        if values.keys() != set(_METRICS):
            raise LoadTestError(f"{url} is not the /metrics of a service.")
        cpu_seconds, size, descriptors = (values[name] for name in _METRICS)
        return Usage(cpu_seconds, size / 1e6, int(descriptors), size / 1e6)


def database_totals(connection: Connection, with_statements: bool) -> dict[str, float]:
    """Only a transaction that writes takes an id, so ids count the durable commits."""
    totals = {
        "commits": "pg_snapshot_xmax(pg_current_snapshot())::text::bigint",
        "wal_bytes": "pg_current_wal_insert_lsn() - '0/0'",
    }
    if with_statements:
        totals["statements"] = "(SELECT sum(calls) FROM pg_stat_statements(false))"
    row = connection.execute(text(f"SELECT {', '.join(totals.values())}")).one()
    return dict(zip(totals, map(float, row), strict=True))
