"""Timing workloads on an engine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from loadtests.bench.engine import TRACE, Engine, RunEngine
from loadtests.bench.report import Results
from loadtests.bench.trace import Measurement, measure, read_marks
from loadtests.bench.workloads import Workload
from loadtests.rig.programs import wait_for
from loadtests.rig.scratch import scratch_folder
from tradewind.cli.output import notice


@dataclass(frozen=True)
class Allowance:
    repeat: int
    # For one run of a workload.
    timeout: float
    # A workload is not repeated once it has taken this long.
    enough_seconds: float = inf


def _time_once(engine: Engine, workload: Workload, trace: Path, timeout: float) -> Measurement:
    trace.write_text("")
    engine.trigger(workload)
    complete = wait_for(lambda: trace.read_bytes().count(b"\n") >= workload.total_tasks, timeout)
    at_the_deadline = read_marks(trace)
    engine.settle(complete)
    # Read again, so that a task that ran twice at the very end is caught too.
    marks = read_marks(trace) if complete else at_the_deadline
    measurement = measure(workload, marks, isolated=engine.isolated)
    figure = f"{getattr(measurement, workload.figure)} {workload.figure}"
    notice(f"  {workload.name}: {figure}{'' if complete else f', cut off at {len(marks)} tasks'}")
    return measurement


def _time(
    engine: Engine, workload: Workload, trace: Path, allowance: Allowance
) -> list[Measurement]:
    deadline = time.monotonic() + allowance.enough_seconds
    runs = [_time_once(engine, workload, trace, allowance.timeout)]
    while len(runs) < allowance.repeat and time.monotonic() < deadline:
        runs.append(_time_once(engine, workload, trace, allowance.timeout))
    return runs


def time_engine(
    run_engine: RunEngine, workloads: Sequence[Workload], allowance: Allowance
) -> Results:
    with scratch_folder() as folder:
        for workload in workloads:
            workload.write(folder / "dags", folder / TRACE)
        with run_engine(folder, folder / "dags", sum(each.dags for each in workloads)) as engine:
            notice(engine.name)
            runs = {each.name: _time(engine, each, folder / TRACE, allowance) for each in workloads}
            return Results(engine.name, engine.isolated, runs)
