"""How long a folder of new DAG files takes to load, and what it then costs to watch."""

import argparse
import json
import time
from dataclasses import replace

from loadtests.bench.workloads import WORKLOADS
from loadtests.rig.idling import idle_cost
from loadtests.rig.scratch import scratch_folder
from loadtests.rig.standalone import standalone
from tradewind.v1.dag_service_pb2 import ListDagsRequest
from tradewind.v1.dag_service_pb2_grpc import DagServiceStub

# A fresh file is read once more when this has passed, which is not yet idling.
_SETTLING_SECONDS = 3


def _time(files: int, tasks: int) -> dict[str, float]:
    """From when the files are moved into the DAG folder until the API lists the last DAG."""
    with scratch_folder() as folder:
        (folder / "dags").mkdir()
        replace(WORKLOADS["many"], dags=files, tasks=tasks).write(folder / "new", folder / "trace")
        with standalone(folder, folder / "dags", 0) as (client, programs):
            list_dags = DagServiceStub(client.channel).ListDags
            last = ListDagsRequest(skip=files - 1, page_size=1)
            began = time.monotonic()
            (folder / "new").rename(folder / "dags" / "new")
            programs.require(lambda: client.call(list_dags, last).dags, "the DAGs")
            seconds = round(time.monotonic() - began, 1)
            time.sleep(_SETTLING_SECONDS)
            return {"seconds": seconds, **idle_cost(folder / "home")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, nargs="*", default=[1_000, 10_000])
    parser.add_argument("--tasks", type=int, default=10, help="in each file")
    arguments = parser.parse_args()
    print(json.dumps({files: _time(files, arguments.tasks) for files in arguments.files}))


if __name__ == "__main__":
    main()
