"""The two calls that the sandbox makes: once in the warm process, and once in each fork of it."""

import logging
import socket
import sys
from functools import partial

from tradewind import supervisor
from tradewind.compat import finder
from tradewind.internal.v1.child_pb2 import FromChild, Job, Limits, ToChild
from tradewind.internal.v1.schedule_pb2 import TimetableAnswer
from tradewind.rules import choose_airflow_version
from tradewind.runtime import extensions, markers, timetables
from tradewind.runtime.assignments import flush_output, load_dag, load_extensions, run_assignment
from tradewind.runtime.bundle import Bundle
from tradewind.runtime.libraries import ImportWatch, reseed_libraries
from tradewind.runtime.link import Link, receive
from tradewind.runtime.parse import FileParse
from tradewind.runtime.rehearsal import rehearse
from tradewind.runtime.tracebacks import summary
from tradewind.runtime.warm_up import import_common_modules
from tradewind.sdk import plugins, scope
from tradewind.sdk.configuration import conf
from tradewind.sdk.dag import DAG


def preload() -> None:
    """Do once what every job would otherwise do for itself."""
    finder.install()
    extensions.preload()
    import_common_modules()
    logging.basicConfig(
        stream=sys.stdout,
        level=conf.get("logging", "logging_level").upper(),
        format="[%(asctime)s] %(levelname)s %(message)s",
    )
    logging.captureWarnings(True)
    rehearse(partial(serve, is_rehearsal=True))


def serve(fd: int, is_rehearsal: bool = False) -> None:
    """Wait for one job on the socket, and do it."""
    try:
        job = receive(fd, ToChild).job
    except ConnectionError:  # A spare that was never needed.
        return
    choose_airflow_version(job.airflow_version)
    reseed_libraries()
    bundle = Bundle(job.code_root, job.visible_root, job.assignment.source.stale)
    bundle.install()
    kind = job.WhichOneof("kind")
    if kind == "run_triggers":
        from tradewind.runtime import triggers

        triggers.serve(socket.socket(fileno=fd), lambda: plugins.load_plugins(bundle.visible_root))
        flush_output()
        return
    supervisor.attach(link := Link(fd))
    if is_rehearsal:
        bundle.takes_extensions = False
    else:
        link.share_with_forks()
    if kind == "errand":
        from tradewind.runtime.errands.hooks import run_errand

        # Its imports are not watched, so that they are never preloaded for tasks.
        run_errand(job.errand, bundle, link)
    elif job.is_reused:
        from tradewind.runtime.reuse.serving import ReusedProcess

        ReusedProcess(bundle, link).serve(job)
    else:
        imports = ImportWatch(link)
        bundle.on_loaded = imports.loaded
        if kind == "assignment":
            _run_assignment(job, bundle, link)
        elif kind == "name_question":
            from tradewind.inspection.names import answer

            link.report(FromChild(name_answer=answer(job.name_question, bundle.visible_root)))
        elif kind == "parse" and job.parse.inspect:
            from tradewind.inspection.parse import InspectingParse

            InspectingParse(job, bundle, link).run()
        elif kind == "parse":
            FileParse(job, bundle, link).run()
        else:
            link.report(FromChild(timetable_answer=_ask_timetable(job, bundle)))
        imports.report()
    flush_output()


def _load_dag(job: Job, bundle: Bundle, dag_id: str) -> DAG:
    return load_dag(bundle, job.file, dag_id, load_extensions(bundle))


def _run_assignment(job: Job, bundle: Bundle, link: Link) -> None:
    if job.is_limited:
        link.limit(Limits())
    result = run_assignment(job, link, lambda: _load_dag(job, bundle, job.assignment.run.dag_id))
    link.report(FromChild(result=result))


def _ask_timetable(job: Job, bundle: Bundle) -> TimetableAnswer:
    question = job.timetable_question
    scope.parsing_context = scope.ParsingContext(question.dag_id)
    try:
        dag = _load_dag(job, bundle, question.dag_id)
        if question.HasField("marker"):
            return markers.answer(dag, question.marker)
        return timetables.answer(dag, question)
    except BaseException as error:
        return TimetableAnswer(error=summary(error))
