"""From an assignment to its result: load the DAG, and run the task or the callback."""

import logging
import sys
from collections.abc import Callable

from tradewind.internal.v1.attempt_pb2 import OUTCOME_FAILED, Result
from tradewind.internal.v1.child_pb2 import Job
from tradewind.runtime import extensions
from tradewind.runtime.attempt import Attempt
from tradewind.runtime.bundle import Bundle, with_subdags
from tradewind.runtime.callbacks import run_callback_job
from tradewind.runtime.link import Link
from tradewind.runtime.task_instance import RunningTaskInstance
from tradewind.runtime.task_limits import limits_of
from tradewind.runtime.tracebacks import summary, users_traceback
from tradewind.sdk import plugins, scope
from tradewind.sdk.dag import DAG
from tradewind.sdk.exceptions import DagNotFound
from tradewind.sdk.policies import apply_policies


def load_extensions(bundle: Bundle) -> bool:
    """Says whether there may be any."""
    if is_extended := extensions.may_exist(bundle) and bundle.takes_extensions:
        plugins.load_plugins(bundle.visible_root)
    return is_extended


def load_dag(bundle: Bundle, file: str, dag_id: str, is_extended: bool) -> DAG:
    for dag in with_subdags(bundle.load(file)):
        if dag.dag_id == dag_id:
            if is_extended:
                apply_policies(dag)
            return dag
    raise DagNotFound(f"{file} did not define the DAG {dag_id!r} this time")


def run_assignment(job: Job, link: Link, find_dag: Callable[[], DAG]) -> Result:
    assignment = job.assignment
    scope.parsing_context = scope.ParsingContext(assignment.run.dag_id, assignment.task_id or None)
    try:
        dag = find_dag()
        if assignment.HasField("callback"):
            return run_callback_job(dag, assignment, job.test_mode)
        ti = RunningTaskInstance(assignment, dag.get_task(assignment.task_id), job.test_mode)
        if limits := limits_of(ti.task):
            scope.spoils_process = True
            link.limit(limits)
    except BaseException as error:
        link.end_if_fork(error)
        scope.spoils_process = True
        logging.error("The DAG file failed to load\n%s", users_traceback(error).rstrip())
        return Result(outcome=OUTCOME_FAILED, reason=f"{summary(error)} (while loading {job.file})")
    return Attempt(ti, link).run()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if not getattr(stream, "closed", True):  # User code may have closed or replaced it.
            stream.flush()
