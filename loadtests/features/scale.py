"""What large maps and many deferred sensors cost Tradewind."""

import json
import time

from loadtests.errors import LoadTestError
from loadtests.rig.idling import idle_cost
from loadtests.rig.scratch import scratch_folder, write_dag_file
from loadtests.rig.standalone import standalone
from tradewind.client import Client
from tradewind.v1 import resources_pb2 as pb

_SIZES = (1_000, 10_000)
# The last triggers start, and write to their logs, after their tasks are deferred.
_SETTLING_SECONDS = 10
_DAGS = """
from datetime import datetime, timedelta, timezone

from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.sdk import DAG, task

with DAG("mapped", is_paused_upon_creation=False):

    @task
    def paths(dag_run):
        return [f"s3://bucket/year=2024/part-{n:08}.parquet" for n in range(dag_run.conf["size"])]

    @task
    def load(path):
        return len(path)

    load.expand(path=paths())

with DAG("sensors", is_paused_upon_creation=False):

    @task
    def times(dag_run):
        tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
        return [str(tomorrow + timedelta(seconds=n)) for n in range(dag_run.conf["size"])]

    DateTimeSensorAsync.partial(task_id="wait").expand(target_time=times())
"""


def _ms_per_mapped_task(client: Client, size: int) -> float:
    run = client.trigger_and_wait("mapped", conf={"size": size})
    ran = list(client.list_task_instances(run.dag_id, run.run_id))
    if [each.state for each in ran] != [pb.TASK_STATE_SUCCESS] * (size + 1):
        raise LoadTestError(f"The map of {size} did not succeed.")
    return round((run.ended_at.ToNanoseconds() - run.started_at.ToNanoseconds()) / 1e6 / size, 2)


def _defer_sensors(client: Client, size: int) -> None:
    run = client.trigger("sensors", conf={"size": size}).run
    deferred = 0
    while deferred < size:
        time.sleep(5)
        states = [each.state for each in client.list_task_instances(run.dag_id, run.run_id)]
        if pb.TASK_STATE_FAILED in states:
            raise LoadTestError("A sensor failed.")
        deferred = states.count(pb.TASK_STATE_DEFERRED)
    time.sleep(_SETTLING_SECONDS)


def main() -> None:
    with scratch_folder() as folder:
        dags = write_dag_file(folder, "scale.py", _DAGS)
        limit = {"AIRFLOW__CORE__MAX_MAP_LENGTH": str(max(_SIZES))}
        with standalone(folder, dags, 2, **limit) as (client, _):
            idle = idle_cost(folder / "home")
            maps = {size: _ms_per_mapped_task(client, size) for size in _SIZES}
            _defer_sensors(client, max(_SIZES))
            waiting = idle_cost(folder / "home")
    print(json.dumps({"ms_per_mapped_task": maps, "idle": idle, "sensors_waiting": waiting}))


if __name__ == "__main__":
    main()
