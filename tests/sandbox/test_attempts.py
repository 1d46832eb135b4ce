"""Whatever a task does, its attempt ends with a result that says why, and nothing is left."""

import json
import os
import subprocess
import sys
from datetime import timedelta

import pytest

from tests.sandbox.support import TASKS, is_locked
from tradewind import wire
from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.limits import KIB, MIB
from tradewind_services.sandbox import attempt, runner


def test_a_task_prints_asks_and_succeeds(bench):
    result = bench.run("print(Variable.get('x')); print('é', file=sys.stderr)")
    assert result.outcome == pb.OUTCOME_SUCCESS
    assert "for a\né\n" in bench.log
    assert result.log_bytes == len(bench.logs["a"])
    assert 0 < result.started_at.ToNanoseconds() < result.ended_at.ToNanoseconds()


def test_a_child_holds_no_credential_and_no_descriptor_but_its_own(bench):
    bench.start_and_hold("", "sibling")
    bench.run("""
        import json
        print(json.dumps({
            "fds": sorted(os.readlink(link).partition(":")[0]
                          for link in list(Path("/proc/self/fd").iterdir()) if link.exists()),
            "leaked": [name for name, value in os.environ.items() if value == "a credential"],
            "own_group": os.getpgid(0) == os.getpid(),
            "blocked": list(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
            "oom": int(Path("/proc/self/oom_score_adj").read_text()) > 0,
            "cwd_on_path": "" in sys.path,
            "heavy": sorted({"grpc", "psutil", "pydantic"} & set(sys.modules)),
        }))
    """)
    bench.call(bench.runner.stop, "sibling", "Done.")
    bench.result("sibling")
    assert json.loads(bench.log.splitlines()[0]) == {
        "fds": ["/dev/null", "pipe", "pipe", "socket"],
        "leaked": [],
        "own_group": True,
        "blocked": [],
        "oom": True,
        "cwd_on_path": False,
        "heavy": [],
    }


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ctypes.string_at(0)", "was killed by SIGSEGV (Segmentation fault)"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "out of memory"),
        ("os.killpg(0, signal.SIGHUP)", "was killed by SIGHUP"),
        ("os._exit(3)", "exited with code 3"),
        ("os._exit(0)", "exited with code 0 before the task had ended"),
        ("os.write(own_socket(), b'not a message'); time.sleep(600)", "a message of over 128 MiB"),
        (r"os.write(own_socket(), b'\0\0\0\1\7'); time.sleep(600)", "it wrote garbage"),
        (r"os.write(own_socket(), b'\0\0\0\0'); time.sleep(600)", "is no result"),
    ],
)
def test_a_process_that_gives_no_result_fails_with_the_cause(bench, code, words):
    result = bench.run(code)
    assert result.outcome == pb.OUTCOME_FAILED
    assert words in result.reason
    assert bench.log.endswith(f"[tradewind] {result.reason}\n")


def test_a_crash_leaves_what_was_printed_and_the_stack(bench):
    bench.run("print('so far'); ctypes.string_at(0)")
    assert "so far\n" in bench.log
    assert 'tasks.py", line' in bench.log


@pytest.mark.parametrize("end", ["pass", "os._exit(0)", "ctypes.string_at(0)"])
def test_no_result_is_given_while_a_daemon_of_the_task_lives(bench, end):
    lock = bench.root / "lock"
    seen = []
    bench.on_result = lambda: seen.append(is_locked(lock))
    bench.run(f"leave_daemon({str(lock)!r}); {end}")
    assert seen == [False]


def test_the_daemon_of_a_running_task_outlives_other_tasks(bench):
    lock = bench.root / "lock"
    bench.start_and_hold(f"leave_daemon({str(lock)!r})")
    bench.run("os._exit(1)", "other")
    assert is_locked(lock)
    bench.call(bench.runner.stop, "a", "It was cleared.")
    assert (bench.result().outcome, bench.result().reason) == (
        pb.OUTCOME_STOPPED,
        "It was cleared.",
    )
    assert not is_locked(lock)


def test_only_attempts_that_want_a_core_are_a_backlog(bench, monkeypatch):
    monkeypatch.setattr(runner, "_RECENT_NANOSECONDS", 10**12)
    monkeypatch.setattr(bench.sandbox.turns, "width", 1)
    go = bench.root / "go"
    for name in "abc":
        bench.start(f"while not os.path.exists({str(go)!r}): pass\ntime.sleep(600)", name)
    bench.until(lambda: bench.runner.backlog() == 1)
    go.touch()
    bench.until(lambda: bench.runner.backlog() == 0)
    for name in "abc":
        bench.call(bench.runner.stop, name, "Done.")
        bench.result(name)


def test_a_task_that_ignores_a_stop_is_killed(bench):
    bench.start_and_hold("signal.signal(signal.SIGTERM, signal.SIG_IGN)")
    bench.call(bench.runner.stop, "a", "It was cleared.", grace_seconds=0.05)
    assert bench.result().outcome == pb.OUTCOME_STOPPED


def test_a_stop_that_overtakes_the_start_still_stops(bench):
    for number in range(6):
        bench.start("time.sleep(600)", str(number))
        bench.call(bench.runner.stop, str(number), "It was cleared.")
    assert {bench.result(str(number)).outcome for number in range(6)} == {pb.OUTCOME_STOPPED}


def test_a_task_that_escapes_its_timeout_is_killed(bench, monkeypatch):
    monkeypatch.setattr(attempt, "TIMEOUT_GRACE_SECONDS", 0.05)
    (bench.root / "tasks.py").write_text("import time\ntime.sleep(600)")
    result = bench.run("", execution_timeout=wire.duration(timedelta(seconds=0.1)))
    assert result.outcome == pb.OUTCOME_FAILED
    assert "execution_timeout of 0.1 s" in result.reason


def test_a_result_stands_when_its_callback_hangs(bench, monkeypatch):
    monkeypatch.setattr(attempt, "CALLBACK_SECONDS", 0.1)
    hanging = "@task(on_success_callback=lambda _: time.sleep(600))\n"
    (bench.root / "tasks.py").write_text(TASKS.replace("@task\n", hanging))
    result = bench.run("pass")
    assert (result.outcome, result.callbacks_ran) == (pb.OUTCOME_SUCCESS, False)
    assert "its callbacks ran for 0.1 s" in bench.log


def test_a_flood_keeps_its_beginning_and_its_end(bench):
    result = bench.run("""
        print("first")
        for _ in range(100):
            print("x" * 1_000_000)
        print("last")
    """)
    assert result.outcome == pb.OUTCOME_SUCCESS
    assert "first\n" in bench.log[:KIB] and "last\n" in bench.log[-KIB:]
    assert "limit of 1 MiB" in bench.log and "bytes are left out here" in bench.log
    assert result.log_bytes < 1 * MIB + 65 * KIB


def test_secrets_are_masked_in_the_log_and_the_reason(bench):
    result = bench.run("""
        supervisor.mask("hunter" + "2")
        os.write(1, b"split hun")
        Variable.get("between")
        os.write(1, b"ter2 up")
        raise ValueError("bad hunter" + "2")
    """)
    assert "split *** up" in bench.log
    assert "hunter2" not in bench.log + result.reason
    assert "bad ***" in result.reason


def test_hundreds_of_attempts_at_once_leak_no_descriptor(bench):
    bench.run("pass")
    before = len(os.listdir("/proc/self/fd"))
    (bench.root / "tasks.py").write_text("import os\nos._exit(7)")
    for number in range(200):
        bench.start("", str(number))
    assert all("code 7" in bench.result(str(number)).reason for number in range(200))
    assert len(os.listdir("/proc/self/fd")) <= before


def test_forks_draw_their_own_numbers_and_show_nothing_of_the_rehearsal(bench):
    code = """
        import random
        print(random.random())
        print([each for each in (*sys.path, *os.environ.values()) if "rehearsal" in each])
        print([name for name in sys.modules if name.startswith("dag_file")], len(sys.path_hooks))
    """
    bench.run(code)
    bench.run(code, "b")
    first, second = (bench.logs[each].decode().splitlines() for each in "ab")
    assert first[0] != second[0]
    assert first[1:] == ["[]", "['dag_file_tasks'] 3"]


def test_the_rehearsed_tasks_succeed():
    code = """if True:
        from tradewind.runtime import child, rehearsal
        child.preload()
        results = rehearsal.rehearse(lambda fd: child.serve(fd, is_rehearsal=True))
        print({(result.outcome, result.reason) for result in results})
    """
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == f"{{({pb.OUTCOME_SUCCESS}, '')}}\n"
