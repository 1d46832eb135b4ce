"""Timing workloads on an engine."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from loadtests.bench.report import Results
from loadtests.bench.trace import Measurement, measure, read_marks
from loadtests.bench.workloads import Workload
from loadtests.rig.programs import Engine, wait_for
from tradewind.cli.output import notice

# Takes a scratch folder, the DAG folder and the number of DAGs in it.
RunEngine = Callable[[Path, Path, int], AbstractContextManager[Engine]]


def _time_once(engine: Engine, workload: Workload, trace: Path, timeout: float) -> Measurement:
    trace.write_text("")
    engine.trigger(workload.dag_ids)
    complete = wait_for(lambda: trace.read_bytes().count(b"\n") >= workload.total_tasks, timeout)
    at_the_deadline = read_marks(trace)
    engine.settle(complete)
    # Read again, so that a task that ran twice at the very end is caught too.
    measurement = measure(workload, read_marks(trace) if complete else at_the_deadline)
    notice(f"  {workload.name}: {getattr(measurement, workload.figure)} {workload.figure}")
    return measurement


def time_engine(
    run_engine: RunEngine, workloads: Sequence[Workload], repeat: int, timeout: float
) -> tuple[str, Results]:
    with tempfile.TemporaryDirectory(prefix="tradewind-loadtest-") as scratch:
        folder = Path(scratch)
        trace = folder / "trace.txt"
        for workload in workloads:
            workload.write(folder / "dags", trace)
        with run_engine(folder, folder / "dags", sum(each.dags for each in workloads)) as engine:
            notice(engine.name)
            return engine.name, {
                each.name: [_time_once(engine, each, trace, timeout) for _ in range(repeat)]
                for each in workloads
            }
