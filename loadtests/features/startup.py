"""How soon standalone is ready, what it holds, and how long the commands take."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from loadtests.bench.workloads import WORKLOADS
from loadtests.rig.idling import idle_cost
from loadtests.rig.scratch import scratch_folder
from loadtests.rig.standalone import clean_environment, standalone

_HELLO = Path(__file__).parents[2] / "examples" / "hello.py"
_WORKLOADS = ("chain", "fan")
_REPEATS = 9
_COMMANDS = {
    "--help": ["--help"],
    "dags list": ["dags", "list"],
    "dags test": ["dags", "test", "hello", "-f", str(_HELLO)],
}


def _median_seconds(arguments: list[str], home: Path) -> float:
    command = [str(Path(sys.executable).with_name("tradewind")), *arguments]
    environment = clean_environment() | {"TRADEWIND_HOME": str(home)}
    times = []
    for _ in range(_REPEATS):
        began = time.monotonic()
        subprocess.run(command, env=environment, capture_output=True, check=True)
        times.append(time.monotonic() - began)
    return round(statistics.median(times), 2)


def main() -> None:
    with scratch_folder() as folder:
        dags, home = folder / "dags", folder / "home"
        for name in _WORKLOADS:
            WORKLOADS[name].write(dags, folder / "trace")
        began = time.monotonic()
        with standalone(folder, dags, len(_WORKLOADS)):
            figures = {"first start": round(time.monotonic() - began, 1)}
        began = time.monotonic()
        with standalone(folder, dags, len(_WORKLOADS)):
            figures["second start"] = round(time.monotonic() - began, 1)
            figures |= idle_cost(home)
            figures |= {name: _median_seconds(each, home) for name, each in _COMMANDS.items()}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
