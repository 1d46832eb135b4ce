import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from loadtests.bench.on_tradewind import run_tradewind
from loadtests.bench.report import Results, summarize
from loadtests.bench.timing import Allowance, time_engine
from loadtests.bench.trace import Mark, Measurement, measure
from loadtests.bench.workloads import FAN, WORKLOADS, Workload
from loadtests.errors import LoadTestError
from tradewind.isolation import Isolation

SMALL = Workload("small", dags=1, tasks=4, shape=FAN, figure="tasks_per_s")


def marks(*rows):
    return [Mark("small_0", task, pid, at) for task, pid, at in rows]


def test_figures_come_from_the_trace():
    trace = marks(("t0", 1, 10.0), ("t2", 2, 10.1), ("t1", 3, 10.2), ("t3", 4, 10.5))
    assert measure(SMALL, trace) == Measurement(4, True, tasks_per_s=6, gap_p50_ms=100)
    assert not measure(SMALL, trace[:3]).complete


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([("t0", 1, 1), ("t0", 2, 2)], "t0 ran 2 times"),
        ([("t0", 1, 1), ("t1", 1, 2)], "Process 1 ran 2 tasks"),
        ([("t1", 1, 1), ("t0", 2, 2)], "t1 did not wait for t0"),
        ([("t0", 1, 1), ("t1", 2, 2), ("t3", 3, 3)], "t3 did not wait for t2"),
    ],
)
def test_a_wrong_trace_gives_no_figure(rows, fault):
    with pytest.raises(LoadTestError, match=fault):
        measure(SMALL, marks(*rows))


def test_a_ratio_above_one_means_that_tradewind_is_faster():
    ours = [Measurement(1, True, rate, gap) for rate, gap in [(100, 9), (300, 5), (200, 4)]]
    theirs = [Measurement(1, True, 10, 150)]
    summary = summarize(
        [Results("a", True, {"chain": ours, "fan": ours})],
        [Results("b", True, {"chain": theirs, "fan": theirs})],
    )
    assert (summary["chain"]["ratio"], summary["fan"]["ratio"]) == (30, 20)


def test_the_command_runs_a_workload():
    command = [sys.executable, "-m", "loadtests", "chain", "--repeat", "2", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    [runs] = result["workloads"]["chain"]["runs"].values()
    assert [run["tasks"] for run in runs] == [40, 40]
    assert result["forks_per_s"] > 0


def test_a_task_leaves_its_mark_however_it_is_written():
    workloads = [replace(WORKLOADS[name], tasks=4) for name in ("taskflow", "bash")]
    results = time_engine(partial(run_tradewind, Isolation.FRESH), workloads, Allowance(1, 60))
    assert [run.tasks for [run] in results.runs.values()] == [4, 4]


def test_an_engine_that_is_to_reuse_processes_is_held_to_that():
    assert measure(SMALL, marks(("t0", 1, 1), ("t1", 1, 2)), isolated=False).tasks == 2
    with pytest.raises(LoadTestError, match="each task had its own"):
        measure(SMALL, marks(("t0", 1, 1), ("t1", 2, 2)), isolated=False)
