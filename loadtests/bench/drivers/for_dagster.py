"""A DAG is a job. It is executed directly, with no daemon to queue it, one job to a core."""

import multiprocessing
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import dagster
from order import DAG_IDS, IS_FAN, TASKS, WARM_UP, WARM_UP_TASKS, mark

_QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
_FORKSERVER: dict[str, Any] = {
    "execution": {"config": {"multiprocess": {"start_method": {"forkserver": {}}}}}
}


def _op(dag_id: str, number: int) -> Any:
    nothing = dagster.Nothing
    describe = dagster.op(
        name=f"t{number}", ins={"after": dagster.In(nothing)}, out=dagster.Out(nothing)
    )
    return describe(lambda: mark(dag_id, number))


def build(dag_id: str, tasks: int, is_fan: bool) -> Any:
    def wire() -> None:
        last = _op(dag_id, 0)()
        if is_fan:
            branches = [_op(dag_id, number)(after=last) for number in range(1, tasks - 1)]
            _op(dag_id, tasks - 1)(after=branches)
        else:
            for number in range(1, tasks):
                last = _op(dag_id, number)(after=last)

    return dagster.job(name=dag_id)(wire)


def _execute(dag_ids: Sequence[str], in_process: bool) -> None:
    with dagster.DagsterInstance.get() as instance:
        warm_up = build(WARM_UP, WARM_UP_TASKS, False)
        warm_up.execute_in_process(instance=instance, run_config=_QUIET)
        for dag_id in dag_ids:
            shape = (dag_id, TASKS, IS_FAN)
            if in_process:
                build(*shape).execute_in_process(instance=instance, run_config=_QUIET)
            else:
                job = dagster.build_reconstructable_job(
                    "for_dagster", "build", shape, None, os.path.dirname(__file__)
                )
                dagster.execute_job(job, instance, _QUIET | _FORKSERVER, raise_on_error=True)


def main() -> None:
    # Its tables are made here, once.
    dagster.DagsterInstance.get().dispose()
    workers = min(len(DAG_IDS), len(os.sched_getaffinity(0)))
    shares = [DAG_IDS[first::workers] for first in range(workers)]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_execute, shares, [sys.argv[1] == "in process"] * workers))


if __name__ == "__main__":
    main()
