"""What a driver is to run. The drivers run in the peers' environments, which lack Tradewind."""

import json
import os
import time

_ORDER = json.loads(os.environ["ORDER"])
DAG_IDS: list[str] = _ORDER["dag_ids"]
TASKS: int = _ORDER["tasks"]
# One task, then all but the last side by side, then the last. Otherwise they are in a line.
IS_FAN: bool = _ORDER["is_fan"]
# A line that runs first and leaves no marks, so that imports and connections are not timed.
WARM_UP, WARM_UP_TASKS = "warm_up", 5


def mark(dag_id: str, number: int) -> None:
    if dag_id != WARM_UP:
        with open(_ORDER["trace"], "a") as trace:
            trace.write(f"{dag_id} t{number} {os.getpid()} {time.time()}\n")
