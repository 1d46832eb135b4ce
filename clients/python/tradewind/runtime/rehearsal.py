"""Runs made-up attempts in the warm process, by the very path that its forks take.

Python rewrites a function's code once it has run a few times, and caches each lookup of a class's
attribute. In a fork, each such write would copy a page.
"""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tradewind import supervisor
from tradewind.channel import frame
from tradewind.internal.v1.attempt_pb2 import Assignment, Result, XCom
from tradewind.internal.v1.child_pb2 import FromChild, Job, ToChild
from tradewind.runtime.dag_spec import describe_dag
from tradewind.runtime.link import receive
from tradewind.sdk import scope, templates
from tradewind.sdk.configuration import conf
from tradewind.sdk.context import ENV_VAR_FORMAT_PREFIX, set_current_context

_ROUNDS = 10
_ROOT = "/rehearsal"
_DAG_FILE = b"""
import os
from datetime import datetime, timedelta

from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator


def work(text, ti=None):
    with open(os.devnull, "a") as file:
        file.write(text)


@task
def report(given, text):
    print(text)
    return {"items": [1.5]}


usual = {"owner": "me", "retries": 1, "retry_delay": timedelta(minutes=1), "email": None}
for name, defaults in (("other", usual), ("d", None)):
    with DAG(name, schedule="@daily", start_date=datetime(2024, 1, 1), default_args=defaults):
        plain = PythonOperator(task_id="plain", python_callable=work, op_args=["{{ ti.task_id }}"])
        shell = BashOperator(task_id="shell", bash_command="true")
        plain >> [shell] >> report(plain.output, "{{ ds }} {{ logical_date.year | string }}")
"""


def rehearse(serve: Callable[[int], None]) -> list[Result]:
    results = []
    ours, theirs = socket.socketpair()
    with ours, theirs, open(os.memfd_create("rehearsal"), "wb", buffering=0) as file, _unheard():
        file.write(_DAG_FILE)
        # Nobody would answer a query.
        theirs.setblocking(False)
        job = Job(code_root="/proc/self/fd", visible_root=_ROOT, file=str(file.fileno()))
        for task_id in ("report", "plain") * _ROUNDS:
            job.assignment.CopyFrom(_assignment(task_id))
            ours.sendall(frame(ToChild(job=job)))
            with _forgotten(job.file):
                serve(theirs.fileno())
                # For the forks that parse.
                with suppress(Exception):
                    describe_dag(scope.registered_dags[-1])
            while not (message := receive(ours.fileno(), FromChild)).HasField("result"):
                pass
            results.append(message.result)
    return results


def _assignment(task_id: str) -> Assignment:
    assignment = Assignment(task_id=task_id, map_index=-1, try_number=1)
    assignment.run.dag_id, assignment.run.run_id = "d", "r"
    assignment.run.logical_date.GetCurrentTime()
    assignment.xcoms.append(XCom(task_id="plain", key="return_value", value=b"[1]", map_index=-1))
    return assignment


@contextmanager
def _unheard() -> Iterator[None]:
    with open(os.dup(1), "wb") as output, open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(output.fileno(), 1)


@contextmanager
def _forgotten(file: str) -> Iterator[None]:
    """Undo what a job does to its process."""
    variables, copies = _context_variables(), templates.copies_of_folder
    folder = conf.get("core", "dags_folder")
    yield
    for name in _context_variables():
        del os.environ[name]
    os.environ.update(variables)
    conf.set("core", "dags_folder", folder)
    templates.copies_of_folder = copies
    sys.path.remove(_ROOT)
    del sys.path_hooks[0]
    sys.modules.pop(f"dag_file_{file}", None)
    scope.forget_file()
    scope.parsing_context = scope.ParsingContext()
    supervisor.attach(None)
    set_current_context(None)


def _context_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith(ENV_VAR_FORMAT_PREFIX)}
