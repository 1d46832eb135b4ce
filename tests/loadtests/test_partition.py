import json
import subprocess
import sys
from pathlib import Path

from tests.needs import program, root


def test_an_executor_that_is_cut_off_loses_nothing_and_runs_nothing_twice_at_once():
    root()
    for name in ("bwrap", "ip", "nsenter"):
        program(name)
    command = [sys.executable, "-m", "loadtests", "drill", "partition", "--dags", "10"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["long_cut"]["attempts"] > report["tasks"] == 100
