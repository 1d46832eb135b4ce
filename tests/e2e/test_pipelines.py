"""What users do every day, on the four services."""

import hashlib
from datetime import UTC, datetime

import pytest

from tests.standalone.running import eventually
from tradewind.v1.resources_pb2 import Connection, Pool, Variable


def test_a_new_dag_is_paused_and_catches_up_once_unpaused(shared):
    shared.add(
        "daily",
        """
        dates = dict(start_date=datetime(2020, 1, 1), end_date=datetime(2020, 1, 3))
        with DAG("daily", schedule="@daily", default_args=dict(depends_on_past=True), **dates):
            BashOperator(task_id="t", bash_command="echo {{ ds }}")
        """,
    )
    assert (shared.client.get_dag("daily").paused, list(shared.client.list_runs("daily"))) == (
        True,
        [],
    )
    first = shared.client.unpause("daily")
    assert first.next_run_after.ToDatetime(UTC) == datetime(2020, 1, 2, tzinfo=UTC)
    runs = eventually(lambda: (runs := list(shared.client.list_runs("daily")))[2:] and runs)
    printed = [shared.results(run)["t"][1] for run in runs]
    assert printed == ["2020-01-03", "2020-01-02", "2020-01-01"]


def test_an_edit_goes_live_and_a_broken_one_leaves_the_last_good_version(shared):
    helper = shared.dags / "greeting_helper.py"
    helper.write_text("WORD = 'first'\n")
    body = """
        from greeting_helper import WORD
        with make("edited", description=WORD):
            PythonOperator(task_id="t", python_callable=lambda: WORD)
        """
    shared.add("edited", body)
    helper.write_text("WORD = 'second'\n")
    eventually(lambda: shared.client.get_dag("edited").description == "second")
    helper.write_text("WORD = \n")
    eventually(lambda: shared.client.get_dag("edited").stale)
    assert shared.results(shared.trigger("edited")) == {"t": ("success", "second")}
    helper.write_text("WORD = 'third'\n")
    eventually(lambda: not shared.client.get_dag("edited").stale)
    assert shared.results(shared.trigger("edited")) == {"t": ("success", "third")}


def test_tasks_read_and_write_files_beside_their_dag(shared):
    shared.add(
        "beside",
        """
        from pathlib import Path
        note = Path(__file__).with_name("note.txt")
        with make("beside"):
            write = task(lambda: note.write_text("kept"), task_id="write")
            write() >> task(lambda: note.read_text(), task_id="read")()
        """,
    )
    assert shared.results(shared.trigger("beside"))["read"] == ("success", "kept")
    assert (shared.dags / "note.txt").read_text() == "kept"


def test_a_pool_is_never_exceeded(shared, tmp_path):
    shared.client.set_pools([Pool(name="single", slots=1)])
    shared.add(
        "pooled",
        f"""
        with make("pooled"):
            for number in range(20):
                command = "flock -n {tmp_path}/lock sleep 0.02"
                BashOperator(task_id=f"t{{number}}", bash_command=command, pool="single")
        """,
    )
    assert shared.report(shared.trigger("pooled"))["state"] == "success"


def test_a_large_xcom_arrives_whole(shared):
    shared.add(
        "large",
        """
        import hashlib
        with make("large"):
            text = task(lambda: "tide" * 2_500_000, task_id="make")()
            task(lambda text: hashlib.sha256(text.encode()).hexdigest(), task_id="digest")(text)
        """,
    )
    results = shared.results(shared.trigger("large"))
    assert results["digest"][1] == hashlib.sha256(b"tide" * 2_500_000).hexdigest()
    assert len(results["make"][1]) == 10_000_000


def test_a_large_xcom_replaces_another_under_any_key(shared):
    shared.add(
        "replaced",
        """
        @task
        def push(ti):
            found, key = [], "it's 100% \\\\ é"
            for value in ("small", "é\\n" * 200_000, list(range(100_000)), "small again"):
                ti.xcom_push(key, value)
                found.append(ti.xcom_pull(ti.task_id, key=key) == value)
            return found

        with make("replaced"):
            push()
        """,
    )
    assert shared.results(shared.trigger("replaced"))["push"][1] == [True] * 4


def test_a_log_is_followed_live_and_each_try_has_its_own(shared, tmp_path):
    shared.add(
        "chatty",
        f"""
        with make("chatty"):
            @task(retries=1, retry_delay=timedelta(0))
            def talk(ti=None):
                print("try", ti.try_number, "begins")
                wait_for("{tmp_path}/gate")
                assert ti.try_number == 2
                print("the end")
            talk()
        """,
    )
    run = shared.trigger("chatty")
    stream = shared.client.read_log("chatty", run.run_id, "talk", follow=True)
    seen = b""
    while b"try 1 begins" not in seen:
        seen += next(stream)
    (tmp_path / "gate").touch()
    assert b"AssertionError" in b"".join(stream)
    shared.report(run)
    assert "the end" in shared.task_log(run, "talk")
    assert "the end" not in shared.task_log(run, "talk", try_number=1)


@pytest.fixture(scope="module")
def unruly(shared):
    shared.add(
        "unruly",
        """
        import ctypes, signal, sys
        def flood():
            for _ in range(1024):
                sys.stdout.buffer.write(b"x" * 1023 * 1024 + b"\\n" * 1024)
            raise ValueError("the last words")
        def stray_nul():
            raise ValueError("a\\0b")
        with make("unruly"):
            for name, deed in dict(
                segfault=lambda: ctypes.string_at(0),
                killed=lambda: os.kill(os.getpid(), signal.SIGKILL),
                exits=lambda: os._exit(3),
                flood=flood,
                stray_nul=stray_nul,
                bystander=lambda: "fine",
            ).items():
                PythonOperator(task_id=name, python_callable=deed)
        """,
    )
    pids = shared.pids()
    run = shared.trigger("unruly")
    assert shared.results(run)["bystander"] == ("success", "fine")
    assert shared.pids() == pids
    return run


@pytest.mark.parametrize(
    ("task_id", "words"),
    [
        ("segfault", "SIGSEGV"),
        ("killed", "SIGKILL"),
        ("exits", "3"),
        ("flood", "the last words"),
        ("stray_nul", "ValueError"),
    ],
)
def test_an_unruly_task_harms_only_itself_and_its_attempt_says_why(shared, unruly, task_id, words):
    (attempt,) = shared.client.list_attempts("unruly", unruly.run_id, task_id)
    assert (attempt.outcome, words in attempt.reason) == ("failed", True), attempt.reason
    log = shared.task_log(unruly, task_id)
    assert words in log[-10_000:]
    assert len(log) < 65 * 1024 * 1024


def test_stored_secrets_reach_tasks_and_appear_in_no_log_or_table(shared):
    shared.client.set_variables([Variable(key="api_token", value="planted-one")])
    shared.client.set_connections([Connection(conn_id="db", password="planted-two")])
    shared.add(
        "secrets",
        """
        with make("secrets"):
            echo = "echo {{ var.value.api_token }} {{ conn.db.password }}"
            BashOperator(task_id="t", bash_command=f"{echo}; {echo} | wc -c")
            BashOperator(task_id="env", bash_command="env")
        """,
    )
    run = shared.trigger("secrets")
    assert shared.results(run)["t"] == ("success", "24")
    assert "*** ***" in shared.task_log(run, "t")
    environment = shared.task_log(run, "env")
    assert not any(f"TRADEWIND_{name}" in environment for name in ("TOKEN", "DATABASE", "FERNET"))
    for path in shared.home.rglob("*"):
        if path.is_file():
            assert b"planted-" not in path.read_bytes(), path


def test_an_asset_event_starts_its_consumer(shared):
    shared.add(
        "producer",
        """
        from airflow.datasets import Dataset
        orders = Dataset("s3://orders")
        with make("producer"):
            BashOperator(task_id="t", bash_command="true", outlets=[orders])
        with make("consumer", schedule=[orders]):
            @task
            def sources(triggering_dataset_events=None):
                return [event.source_dag_id for event in triggering_dataset_events["s3://orders"]]
            sources()
        """,
    )
    shared.trigger("producer")
    (run,) = eventually(lambda: list(shared.client.list_runs("consumer")))
    assert shared.results(run) == {"sources": ("success", ["producer"])}


def test_a_callback_runs_with_its_own_log_after_its_task_was_killed(shared):
    shared.add(
        "alerts",
        """
        import signal
        def say(words):
            return lambda context: print(words, context["dag"].dag_id)
        with make("alerts", on_failure_callback=say("run failed:")):
            PythonOperator(
                task_id="t",
                python_callable=lambda: os.kill(os.getpid(), signal.SIGKILL),
                on_failure_callback=say("task failed:"),
            )
        """,
    )
    run = shared.trigger("alerts")
    shared.report(run)
    logs = {
        attempt.callback: shared.task_log(run, attempt_id=attempt.attempt_id, follow=True)
        for attempt in shared.attempts(run)
    }
    assert "task failed: alerts" in logs["failure"]
    assert "run failed: alerts" in logs["dag_failure"]


def test_every_service_exports_its_heartbeat_latency_and_the_scheduler_counts_attempts(shared):
    shared.add(
        "counted", 'BashOperator(task_id="t", bash_command="exit 99", dag=(d := make("counted")))'
    )
    skipped = ("tradewind_task_attempts_total", "skipped")
    before = shared.metrics("scheduler")[skipped]
    shared.report(shared.trigger("counted"))
    eventually(lambda: shared.metrics("scheduler")[skipped] == before + 1)
    for name in ("parser", "scheduler", "executor", "api"):
        beats = ("tradewind_heartbeat_latency_seconds_bucket", "+Inf")
        eventually(lambda name=name, beats=beats: shared.metrics(name)[beats] > 0)
