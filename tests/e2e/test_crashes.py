"""`kill -9` of each service and of Postgres, judged by what the tasks themselves recorded."""

import os
import signal
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.standalone.running import eventually, is_gone

VICTIMS = ["scheduler", "api", "parser", "postgres", "executor"]

CHAIN = """
def mark(name):
    with open({trace!r}, "a") as trace:
        trace.write(f"{dag_id} {{name}}\\n")

with make({dag_id!r}, default_args=dict(retries=1, retry_delay=0)):
    steps = [
        PythonOperator(task_id=f"t{{i}}", python_callable=mark, op_args=[i]) for i in range(10)
    ]
    for before, after in zip(steps, steps[1:]):
        before >> after
"""

# Each task holds its own lock until the test opens the gate, and says so if it finds it taken.
LOCKING = """
import fcntl

FOLDER = {folder!r}

def note(words):
    with open(f"{{FOLDER}}/trace", "a") as trace:
        trace.write(words + "\\n")

with make("locking", default_args=dict(retries=1, retry_delay=0), max_active_runs=1):
    @task
    def python(name):
        with open(f"{{FOLDER}}/{{name}}.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return note(f"{{name}} found-it-taken")
            note(f"{{name}} holds")
            wait_for(f"{{FOLDER}}/gate")

    for name in ("python0", "python1"):
        python.override(task_id=name)(name)
    for name, launcher in [("child", ""), ("session", "setsid -w"), ("deaf", "nohup setsid -w")]:
        hold = f"trap '' TERM; echo {{name}} holds >> trace; until [ -e gate ]; do sleep 0.05; done"
        BashOperator(
            task_id=name,
            cwd=FOLDER,
            bash_command=f'''{{launcher}} flock -n -E 7 {{name}}.lock bash -c "{{hold}}"
                [ $? != 7 ] || echo {{name}} found-it-taken >> trace''',
        )
"""
LOCKERS = 5


def lines(trace):
    return trace.read_text().splitlines() if trace.exists() else []


def test_the_many_workload_survives_each_kill_and_only_the_executors_costs_attempts(
    fresh, tmp_path
):
    trace = tmp_path / "trace"
    dag_ids = [f"many_{number}" for number in range(100)]
    for dag_id in dag_ids:
        fresh.write(dag_id, CHAIN.format(dag_id=dag_id, trace=str(trace)))
    fresh.start("--airflow-version", 2)
    fresh.wait_for_dags(*dag_ids)

    for victim in VICTIMS:
        trace.write_text("")
        runs = [fresh.trigger(dag_id) for dag_id in dag_ids]
        eventually(lambda: len(lines(trace)) >= 100)
        fresh.crash(victim)

        assert {fresh.report(run)["state"] for run in runs} == {"success"}, victim
        outcomes = Counter(attempt.outcome for run in runs for attempt in fresh.attempts(run))
        lost = outcomes.pop("lost", 0)
        assert outcomes == {"success": 1000}, victim
        assert len(set(lines(trace))) == 1000
        assert len(lines(trace)) <= 1000 + lost
        assert lost <= 32 if victim == "executor" else lost == 0


def start_locking(deployment, folder, **options):
    deployment.write("locking", LOCKING.format(folder=str(folder)))
    deployment.start("--airflow-version", 2, **options)
    deployment.wait_for_dags("locking")


def hold_locks(deployment, folder):
    (folder / "gate").unlink(missing_ok=True)
    (folder / "trace").write_text("")
    run = deployment.trigger("locking")
    eventually(lambda: len(lines(folder / "trace")) == LOCKERS)
    return run


def release_locks(deployment, folder, run, tries):
    eventually(lambda: len(lines(folder / "trace")) >= LOCKERS * tries)
    (folder / "gate").touch()
    report = deployment.report(run)
    assert [line.split()[1] for line in lines(folder / "trace")] == ["holds"] * LOCKERS * tries
    assert {(task["state"], task["try_number"]) for task in report["tasks"]} == {("success", tries)}


def test_no_attempt_finds_its_lock_taken_whatever_is_killed(fresh, tmp_path):
    start_locking(fresh, tmp_path)
    for victim in VICTIMS:
        run = hold_locks(fresh, tmp_path)
        fresh.crash(victim)
        release_locks(fresh, tmp_path, run, tries=2 if victim == "executor" else 1)


def test_an_executor_that_hangs_past_its_lease_loses_its_attempts_to_the_watchdog(fresh, tmp_path):
    start_locking(fresh, tmp_path, env={"TRADEWIND_ATTEMPT_LEASE_SECONDS": "3"})
    run = hold_locks(fresh, tmp_path)
    executor = psutil.Process(fresh.pid_of("executor"))
    family = executor.children(recursive=True)
    # This passes over one that ends meanwhile, as each `sleep` does.
    named = psutil.process_iter(["name"])
    holders = [each for each in named if each.info["name"] == "flock" and each in family]
    executor.suspend()
    try:
        eventually(lambda: any(attempt.outcome == "lost" for attempt in fresh.attempts(run)))
        assert len(holders) == 3
        assert all(map(is_gone, holders))
    finally:
        executor.resume()
    release_locks(fresh, tmp_path, run, tries=2)


@pytest.mark.parametrize("extent", ["supervisor", "every Python process"])
def test_what_was_acknowledged_survives_a_kill_of_everything(fresh, tmp_path, extent):
    start_locking(fresh, tmp_path)
    run = hold_locks(fresh, tmp_path)
    waiting = fresh.trigger("locking")
    doomed = [psutil.Process(fresh.process.pid)]
    if extent != "supervisor":
        for each in fresh.family():
            # One may have just ended.
            with suppress(psutil.NoSuchProcess):
                doomed += [each] if "python" in each.exe() or each.name() == "postgres" else []
    # Stopped first, so that none of them can clean up after another.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in doomed:
            os.kill(process.pid, number)
    fresh.process.wait()

    fresh.start("--airflow-version", 2)
    eventually(lambda: len(lines(tmp_path / "trace")) >= 2 * LOCKERS)
    (tmp_path / "gate").touch()
    assert fresh.report(run)["state"] == fresh.report(waiting)["state"] == "success"
    assert {line.split()[1] for line in lines(tmp_path / "trace")} == {"holds"}
