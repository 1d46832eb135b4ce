"""How fast a task's output reaches the log store, and a large XCom the next task.

Logs: a task prints 50 MB in lines of 100 bytes, with five secrets being masked, one of them in
every thousandth line. The time runs from its first line until the store has its last.
XComs: the time from one task's return until the next has the value, which is 10 MB as JSON.
Each figure is the median of three runs.
"""

import json
import statistics
import time
from pathlib import Path

from loadtests.errors import LoadTestError
from loadtests.rig.scratch import scratch_folder, write_dag_file
from loadtests.rig.standalone import standalone
from tradewind.client import Client
from tradewind.v1 import resources_pb2 as pb

_RUNS = 3
_LINES = 500_000
_WAYS = ("blocks", "print", "logging", "program")
_SHAPES = ("text", "names", "records")
_PATIENCE_SECONDS = 60
_DAGS = """
import json, logging, random, subprocess, sys, tempfile, time

from airflow.sdk import DAG, task
from airflow.sdk.log import mask_secret

SECRETS = [f"{word}-7f3a9c1e5b" for word in ("password", "token", "key", "secret", "0")]


def words(count):
    digits = random.Random(0).randbytes(count * 10).hex()
    return [digits[start : start + 20] for start in range(0, len(digits), 20)]


with DAG("logs", is_paused_upon_creation=False):

    @task
    def write(dag_run):
        way, count = dag_run.conf["way"], dag_run.conf["lines"]
        mask_secret(SECRETS)
        width = 68 if way == "logging" else 99
        lines = [f"loaded {word} into the table".ljust(width, ".") for word in words(999)]
        lines.append(f"signed in with {SECRETS[0]}".ljust(width, "."))
        block = "".join(f"{line}\\n" for line in lines)
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(block * (count // 1000) if way == "program" else "")
            file.flush()
            began = time.time()
            if way == "program":
                subprocess.run(["cat", file.name])
            elif way == "blocks":
                for _ in range(count // 1000):
                    sys.stdout.write(block)
            else:
                emit = print if way == "print" else logging.getLogger(__name__).info
                for line in lines * (count // 1000):
                    emit(line)
        return began

    write()

with DAG("xcoms", is_paused_upon_creation=False):

    @task
    def produce(dag_run):
        make = {
            "text": lambda: "".join(words(500_000)),
            "names": lambda: words(435_000),
            "records": lambda: [
                {"id": 10**6 + n, "name": word, "price": n % 9000 / 8, "paid": True}
                for n, word in enumerate(words(140_000))
            ],
        }
        return {"value": make[dag_run.conf["shape"]](), "at": time.time()}

    @task
    def consume(given):
        seconds = time.time() - given["at"]
        return [seconds, len(json.dumps(given, separators=(",", ":")))]

    consume(produce())
"""


def _returned(client: Client, dag_id: str, task_id: str, **conf: object) -> str:
    run = client.trigger_and_wait(dag_id, conf=conf)
    if run.state != pb.RUN_STATE_SUCCESS:
        raise LoadTestError(f"The run of {dag_id} with {conf} failed.")
    return client.get_xcom(dag_id, run.run_id, task_id).value_json


def _log_mb_per_s(client: Client, logs: Path, way: str) -> float:
    before = set(logs.rglob("*.log"))
    began = float(_returned(client, "logs", "write", way=way, lines=_LINES))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        for file in set(logs.rglob("*.log")) - before:
            if b"Returned" in (log := file.read_bytes())[-100:]:
                if log.count(b"\n") <= _LINES or log.count(b"with ***") != _LINES // 1000:
                    raise LoadTestError("A log lacks lines, or shows a secret.")
                seconds = file.stat().st_mtime - began
                file.unlink()
                return len(log) / 1e6 / seconds
        time.sleep(0.2)
    raise LoadTestError("A log did not arrive.")


def _xcom_seconds(client: Client, shape: str) -> float:
    seconds, size = json.loads(_returned(client, "xcoms", "consume", shape=shape))
    if size < 10e6:
        raise LoadTestError(f"Only {size:,} bytes arrived.")
    return float(seconds)


def main() -> None:
    with scratch_folder() as folder:
        dags = write_dag_file(folder, "payloads.py", _DAGS)
        logs = folder / "logs"
        with standalone(folder, dags, 2, TRADEWIND_LOGS_URL=str(logs)) as (client, _):
            rates = {way: [_log_mb_per_s(client, logs, way) for _ in range(_RUNS)] for way in _WAYS}
            times = {each: [_xcom_seconds(client, each) for _ in range(_RUNS)] for each in _SHAPES}
    figures = {
        "log_mb_per_s": {way: round(statistics.median(each)) for way, each in rates.items()},
        "xcom_seconds": {shape: round(statistics.median(each), 3) for shape, each in times.items()},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
