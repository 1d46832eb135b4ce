"""What a standalone costs while it has nothing to do."""

import time
from pathlib import Path

import psutil

from tradewind.standalone_state import wait_until_ready

_IDLE_SECONDS = 20


def idle_cost(home: Path) -> dict[str, float]:
    """Memory leaves Postgres out, and CPU takes it in."""
    supervisor = psutil.Process(wait_until_ready(home).pid)
    family = [supervisor, *supervisor.children(recursive=True)]
    before = sum(sum(process.cpu_times()[:2]) for process in family if process.is_running())
    time.sleep(_IDLE_SECONDS)
    family = [process for process in family if process.is_running()]
    used = sum(sum(process.cpu_times()[:2]) for process in family) - before
    memory = sum(each.memory_full_info().pss for each in family if each.name() != "postgres")
    return {"mb": round(memory / 1e6), "percent_of_a_core": round(100 * used / _IDLE_SECONDS, 1)}
