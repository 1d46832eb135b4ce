"""Attempts that share a process keep the guarantees, and see nothing of each other's state."""

import json
import math
import os
import subprocess
import textwrap
import time
from datetime import timedelta
from itertools import count

import psutil
import pytest

from tests.sandbox.support import TASKS, assignment, is_locked, wait_for
from tests.standalone.running import TRADEWIND
from tradewind import wire
from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.internal.v1.child_pb2 import Limits
from tradewind.settings import Settings
from tradewind_services.sandbox import attempt, reuse
from tradewind_services.sandbox.job import Roots

PID = "print(os.getpid())"
numbers = count()


@pytest.fixture(scope="module")
def settings():
    # Attempts would move to another warm process, once that had their imports.
    return Settings(
        isolation=" Reuse",
        parallelism=4,
        task_memory_mb=2000,
        reuse_memory_mb=150,
        never_preload=["*"],
    )


def start(bench, code, task_id="code", run_id="r", team="", **fields):
    message = assignment(attempt_id := str(next(numbers)), code, **fields)
    message.task_id, message.run.run_id, message.source.team = task_id, run_id, team
    bench.call(bench.runner.start, message, bench.roots)
    return attempt_id


def output(bench, code, **fields):
    attempt_id = start(bench, code, **fields)
    result, log = bench.result(attempt_id), bench.logs[attempt_id].decode()
    assert result.outcome == pb.OUTCOME_SUCCESS, log
    assert result.log_bytes == len(log.encode())
    return log.strip()


def wait_until_gone(bench, pid):
    bench.until(lambda: not psutil.pid_exists(int(pid)))


def test_only_attempts_of_one_team_and_snapshot_share_a_process(bench, tmp_path_factory):
    first = output(bench, PID)
    assert output(bench, PID, run_id="another") == first
    assert output(bench, PID, isolation="fresh") != first
    assert output(bench, PID, team="others") != first
    assert output(bench, PID) == first
    (edited := tmp_path_factory.mktemp("edited")).joinpath("tasks.py").write_text(TASKS)
    bench.roots = Roots(str(edited), str(bench.root))
    assert output(bench, PID) != first


def test_each_attempt_gets_its_own_output_to_the_last_byte(bench):
    code = """
        print("{0}" * 100_000)
        print("{0}", end="")
        ctypes.CDLL(None).printf(b"{0}")
    """
    for letter in "abc":
        assert output(bench, code.format(letter)) == f"{letter * 100_000}\n{letter * 2}"


def test_a_secret_stays_masked_for_as_long_as_its_process_lives(bench):
    output(bench, "supervisor.mask('hunter' + '2'); sys.kept = 'hunter' + '2'")
    assert output(bench, "print(sys.kept, 'hun', end='')") == "*** hun"
    assert output(bench, "print('ter2')") == "ter2"


def test_what_an_attempt_changes_is_put_back(bench):
    look = """
        import decimal, json, logging, tempfile, warnings
        from airflow.configuration import conf
        print(json.dumps([
            os.getpid(), dict(os.environ), subprocess.getoutput("env | sort"), os.getcwd(),
            os.umask(0o22), sys.path, sys.argv, time.tzname, socket.getdefaulttimeout(),
            str(signal.getsignal(signal.SIGUSR1)), decimal.getcontext().prec, tempfile.tempdir,
            conf.get("core", "default_timezone"), len(warnings.filters), logging.root.level,
            len(logging.root.handlers), len(logging.getLogger("mine").handlers),
        ]))
    """
    before = json.loads(output(bench, look))
    change = """
        import decimal, io, logging, tempfile, warnings
        from airflow.configuration import conf
        os.environ.update(ADDED="1", PATH="/nowhere", TZ="Asia/Tokyo")
        del os.environ["TRADEWIND_SANDBOX"]
        time.tzset()
        os.chdir("/")
        os.umask(0o77)
        sys.path.insert(0, "/nowhere")
        sys.argv.append("--flag")
        socket.setdefaulttimeout(1)
        signal.signal(signal.SIGUSR1, print)
        decimal.getcontext().prec = 3
        tempfile.tempdir = "/nowhere"
        conf.set("core", "default_timezone", "Asia/Tokyo")
        warnings.simplefilter("error")
        logging.basicConfig(level="ERROR", force=True)
        logging.getLogger("mine").addHandler(logging.StreamHandler())
        sys.stdout = io.StringIO()
    """
    output(bench, change, run_id="another")
    assert json.loads(output(bench, look)) == before
    assert "INFO heard" in output(bench, "import logging; logging.info('heard')")
    draw = "import random; print(random.random()); random.seed(1)"
    assert len({output(bench, draw) for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("change", "look"),
    [
        (
            "import asyncio; asyncio.run(asyncio.sleep(0))",
            "import asyncio; asyncio.get_event_loop().close()",
        ),
        (
            "import multiprocessing as m; m.get_context()",
            "import multiprocessing as m; m.set_start_method('fork')",
        ),
        (
            "import locale as l; l.setlocale(l.LC_TIME, 'C.UTF-8')",
            "import locale as l; assert l.setlocale(l.LC_TIME) == 'C'",
        ),
        ("import gc; gc.disable()", "import gc; assert gc.isenabled()"),
        (
            "import logging.config as c; c.dictConfig({'version': 1})",
            "import logging; assert not logging.getLogger('tradewind.sdk.variables').disabled",
        ),
    ],
)
def test_the_standard_library_starts_each_attempt_as_in_a_fresh_process(bench, change, look):
    assert output(bench, f"{change}; {PID}") == output(bench, f"{look}; {PID}").splitlines()[-1]


@pytest.mark.parametrize(
    "code",
    [
        "leave_daemon(LOCK)",
        "fcntl.flock(os.open(LOCK, os.O_CREAT), fcntl.LOCK_EX)",
        "import threading; threading.Thread(target=time.sleep, args=[600]).start()",
        "signal.alarm(600)",
        "os.nice(1)",
        "sys.stderr.close()",
        "os.dup2(os.open(os.devnull, os.O_WRONLY), 2)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])",
        "raise MemoryError",
        "os._exit(0)",
    ],
)
def test_a_process_that_is_left_unfit_is_dead_before_its_attempt_ends(bench, code):
    pid, lock, seen = output(bench, PID), bench.root / "lock", []
    bench.on_result = lambda: seen.append((is_locked(lock), psutil.pid_exists(int(pid))))
    bench.result(start(bench, f"LOCK = {str(lock)!r}\n{code}"))
    assert seen == [(False, False)]


def test_failures_programs_and_garbage_do_not_cost_the_process(bench):
    pid = output(bench, PID)
    assert "ValueError: no" in bench.result(start(bench, "raise ValueError('no')")).reason
    output(bench, "subprocess.run('true'); cycle = [open(os.devnull)]; cycle.append(cycle)")
    assert output(bench, PID) == pid


def test_a_blocked_attempt_holds_nobody_back_and_is_stopped_alone(bench):
    pid = output(bench, PID)
    blocked = [start(bench, f"{PID}; time.sleep(600)") for _ in range(6)]
    bench.until(lambda: all(bench.logs[each] for each in blocked))
    other = output(bench, PID)
    for each in blocked:
        bench.call(bench.runner.stop, each, "It was cleared.")
    assert {bench.result(each).outcome for each in blocked} == {pb.OUTCOME_STOPPED}
    assert not psutil.pid_exists(int(pid))
    assert output(bench, PID) == other


def test_a_stop_that_comes_too_late_never_reaches_the_next_attempt(bench):
    for _ in range(10):
        output(bench, "")
        late = start(bench, "")
        bench.call(bench.runner.stop, late, "It was cleared.")
        bench.result(late)


def test_timeouts_hold_and_retire_the_process(bench, monkeypatch):
    monkeypatch.setattr(attempt, "TIMEOUT_GRACE_SECONDS", 0.05)
    timed = '    code.override(task_id="timed", execution_timeout=0.05)()\n'
    (bench.root / "tasks.py").write_text(TASKS + timed)
    pid = output(bench, PID)
    assert "timed out" in bench.result(start(bench, "time.sleep(600)", "timed")).reason
    assert not psutil.pid_exists(int(pid))
    output(bench, "")
    limit = wire.duration(timedelta(seconds=0.05))
    result = bench.result(start(bench, "time.sleep(600)", execution_timeout=limit))
    assert "overstayed its execution_timeout" in result.reason


def test_the_executors_limits_hold_for_later_attempts_too(bench, monkeypatch):
    monkeypatch.setattr(bench.sandbox.limiter, "_default", Limits(memory_bytes=100 << 20))
    output(bench, "")
    result = bench.result(start(bench, "held = b'x' * (120 << 20); time.sleep(600)"))
    assert "went over its memory limit of 100 MiB" in result.reason


def test_processes_are_recycled_by_count_memory_age_and_idleness(bench, settings, monkeypatch):
    monkeypatch.setattr(settings, "reuse_attempts", 3)
    pids = [output(bench, PID) for _ in range(4)]
    assert pids[0] == pids[2] != pids[3]
    assert output(bench, f"held = b'x' * (160 << 20); {PID}") == pids[3]
    wait_until_gone(bench, pids[3])
    with monkeypatch.context() as patch:
        patch.setattr(settings, "reuse_seconds", 1e-6)
        assert output(bench, PID) != output(bench, PID)
    monkeypatch.setattr(reuse, "IDLE_SECONDS", 0)
    wait_until_gone(bench, output(bench, PID))


def test_an_idle_process_that_dies_is_replaced(bench):
    psutil.Process(pid := int(output(bench, PID))).kill()
    wait_for(lambda: not psutil.pid_exists(pid))
    assert int(output(bench, PID)) != pid


SEVERAL = """
    import helper
    print("loading")
    with DAG("d", schedule=None) as dag:
        for name in "abc":
            code.override(task_id=name)()
    from airflow.providers.standard.operators.bash import BashOperator
    BashOperator(task_id="shell", bash_command="echo {{ run_id }}", dag=dag)
"""


def several(bench, helper=""):
    (bench.root / "helper.py").write_text(f"seen = []\n{helper}")
    text = TASKS.replace('DAG("d",', 'DAG("unused",') + textwrap.dedent(SEVERAL)
    (bench.root / "tasks.py").write_text(text)


def test_a_file_is_executed_once_for_a_run_and_again_for_a_task_that_repeats(bench):
    several(bench)
    code = "import helper as again; again.seen.append(1); print(len(helper.seen))"
    order = [("r", "a"), ("s", "a"), ("r", "b"), ("s", "c"), ("r", "c"), ("r", "b")]
    logs = [output(bench, code, run_id=run, task_id=task) for run, task in order]
    assert logs == ["loading\n1", "loading\n1", "2", "2", "3", "loading\n1"]


def test_no_task_sees_what_another_did_to_its_params(bench):
    several(bench)
    file = bench.root / "tasks.py"
    file.write_text(file.read_text().replace('DAG("d",', 'DAG("d", params={"x": {"y": []}},'))
    code = """
        from airflow.sdk import get_current_context
        print(items := get_current_context()["params"]["x"]["y"])
        items.append(1)
    """
    assert [output(bench, code, task_id=name) for name in "ab"] == ["loading\n[]", "[]"]


def test_no_task_sees_the_rendered_fields_of_another(bench):
    several(bench)
    assert "Running echo r\n" in output(bench, "", task_id="shell")
    code = "print(dag.get_task('shell').bash_command)"
    assert output(bench, code, task_id="a") == "echo {{ run_id }}"


@pytest.mark.parametrize(
    ("helper", "code", "expected"),
    [
        ("from airflow.sdk import Variable; x = Variable.get('x')", "helper.x[:3]", "for"),
        ("import os; os.environ['SET'] = 'yes'", "os.environ['SET']", "yes"),
        ("import sys; sys.path.append('/more')", "sys.path.count('/more')", "1"),
        ("import airflow.sdk as s; x = s.get_parsing_context().dag_id", "helper.x", "d"),
        ("import random; random.seed(1)", "helper.random.randrange(1000)", "137"),
        ("import decimal; decimal.getcontext().prec = 3", "helper.decimal.Decimal(1) / 3", "0.333"),
        ("from airflow.sdk import Variable; x = Variable.get('in_env')", "helper.x", "there"),
    ],
)
def test_a_file_that_depends_on_its_attempt_is_executed_for_each(bench, helper, code, expected):
    several(bench, helper)
    logs = [output(bench, f"print({code}, os.getpid())", task_id=name) for name in "ab"]
    assert logs[0] == logs[1]
    assert logs[0].startswith(f"loading\n{expected} ")


def test_a_module_starts_anew_although_a_plugin_keeps_its_package(bench):
    for name in ("plugins/mine.py", "common/__init__.py", "common/state.py"):
        (bench.root / name).parent.mkdir(exist_ok=True)
        (bench.root / name).write_text("import common  # Plugin\nseen = []")
    several(bench, "from common import state")
    code = "import common.state; common.state.seen.append(1); print(len(helper.state.seen))"
    order = [("r", "a"), ("s", "a"), ("r", "b")]
    logs = [output(bench, code, run_id=run, task_id=task) for run, task in order]
    assert logs == ["loading\n1", "loading\n1", "2"]


def test_a_file_that_can_be_executed_only_once_gets_a_new_process(bench):
    several(bench, "import sys\nassert not hasattr(sys, 'registered')\nsys.registered = True")
    assert output(bench, PID, task_id="a") != output(bench, PID, task_id="a")


CHOOSING = """
import os
from airflow.sdk import DAG, chain, task

with DAG("d", default_args={"executor_config": {"isolation": "Reuse"}}):
    pid = task(lambda: os.getpid(), task_id="pid")
    chain(
        pid.override(task_id="a")(),
        pid.override(task_id="b_alone", executor_config={"isolation": "fresh"})(),
        pid.override(task_id="c_limited", resources={"ram": 500})(),
        pid.override(task_id="d")(),
    )
"""


def test_a_dag_and_its_tasks_choose_for_themselves(tmp_path):
    def run(source):
        (file := tmp_path / "dag.py").write_text(source)
        command = [TRADEWIND, "dags", "test", "d", "-f", file, "-o", "json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    a, alone, limited, d = (t["return_value"] for t in json.loads(run(CHOOSING).stdout)["tasks"])
    assert a == d and len({a, alone, limited}) == 3
    assert "must be 'fresh' or 'reuse'" in run(CHOOSING.replace("Reuse", "shared")).stderr


def test_attempts_that_need_each_other_all_get_to_run(bench):
    """None of them ever sleeps, so none gives up its turn."""
    crowd = len(os.sched_getaffinity(0)) + 3
    (folder := bench.root / "here").mkdir()
    code = f"""
        Path({str(folder)!r}, str(os.getpid())).touch()
        while len(os.listdir({str(folder)!r})) < {crowd}:
            pass
    """
    bench.sandbox.turns._blocking_share = 0
    together = [start(bench, code) for _ in range(crowd)]
    assert {bench.result(each).outcome for each in together} == {pb.OUTCOME_SUCCESS}


@pytest.mark.parametrize("outcome", [pb.OUTCOME_STOPPED, pb.OUTCOME_LOST])
def test_an_attempt_that_is_given_up_while_it_waits_never_starts(bench, monkeypatch, outcome):
    pid, sandbox = output(bench, PID), bench.sandbox
    monkeypatch.setattr(sandbox.turns, "width", 0)
    sandbox.turns._blocking_share = 0

    def start_and_give_up():
        bench.runner.start(assignment("waits", "print('ran')"), bench.roots)
        if outcome == pb.OUTCOME_STOPPED:
            bench.runner.stop("waits", "It was cleared.")
        else:
            # The lease lapses and is renewed, both unseen by the watchdog.
            sandbox._deadline = time.clock_gettime(time.CLOCK_BOOTTIME) - 1
            sandbox.hold_until(math.inf)

    bench.call(start_and_give_up)
    assert bench.result("waits").outcome == outcome
    assert bench.logs["waits"].startswith(b"[tradewind]")
    assert output(bench, PID) == pid


def test_an_attempt_goes_elsewhere_if_its_process_cannot_be_put_back(bench):
    pid = output(bench, f"import random; random.seed = None; {PID}")
    assert output(bench, PID) != pid
