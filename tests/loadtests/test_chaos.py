import json
import subprocess
import sys
from pathlib import Path

import pytest

from loadtests.drills.chaos_trace import violations


def test_a_short_chaos_run_breaks_no_guarantee():
    command = [
        sys.executable,
        "-m",
        "loadtests",
        "drill",
        "chaos",
        "--tasks",
        "900",
        "--faults",
        "6",
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["attempts"] >= 900


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["twin d r t0_0 2"], "two attempts ran at once"),
        (["pool d r t0_0 1"], "a pool was exceeded"),
        (["begin d r t0_0 1"] * 2, "a try began twice"),
        (["begin d r t0_0 1", "begin d r t0_1 1"], "did not wait"),
        (["end d r t0_0 1", "begin d r t0_1 1", "begin d r t0_0 2"], "again after its success"),
        ([f"{word} d {run} t0_0 1" for word in ("begin", "end") for run in "rst"], "active_runs"),
        ([], "did not run all its tasks"),
    ],
)
def test_the_verdict_names_what_is_wrong_with_a_trace(lines, words):
    assert words in violations("\n".join(lines), ["r"])[0]
