"""The parse job: run one DAG file, and say what it defines or what is wrong with it."""

import os
import resource
import signal
import sys
import traceback
from collections import Counter
from types import FrameType

from tradewind import supervisor
from tradewind.internal.v1.child_pb2 import FromChild, Job, Parsed
from tradewind.limits import MIB
from tradewind.runtime import extensions
from tradewind.runtime.bundle import Bundle, with_subdags
from tradewind.runtime.dag_spec import describe_dag
from tradewind.runtime.inputs import Inputs
from tradewind.runtime.link import Link
from tradewind.runtime.tracebacks import one_line, summary, users_frames, users_traceback
from tradewind.sdk import scope
from tradewind.sdk.dag import DAG
from tradewind.sdk.exceptions import AirflowClusterPolicySkipDag
from tradewind.sdk.plugins import load_plugins, plugin_warnings
from tradewind.sdk.policies import apply_policies, policy_warnings


class FileParse:
    def __init__(self, job: Job, bundle: Bundle, link: Link) -> None:
        self._job, self._bundle, self._link = job, bundle, link
        self._path = f"{bundle.visible_root}/{job.file}"
        self._inputs = Inputs(bundle, link)
        self._inputs.files.update(extensions.PLACES_IN_BUNDLE)
        self._is_extended = extensions.may_exist(bundle)
        self._parsed = Parsed()
        self._usual_memory = resource.getrlimit(resource.RLIMIT_DATA)

    def run(self) -> None:
        supervisor.attach(self._inputs)
        scope.current_line = lambda: self._line_at(sys._getframe())
        self._impose_limits()
        try:
            with self._inputs:
                if self._is_extended:
                    load_plugins(self._bundle.visible_root)
                dags = self._bundle.load(self._job.file)
                self._inputs.stop_tracing()
                self._describe(list(with_subdags(dags)))
        except BaseException as error:
            self._fail(error)
        self._report()

    def _impose_limits(self) -> None:
        limits = self._job.parse
        signal.signal(signal.SIGALRM, self._give_up)
        signal.setitimer(signal.ITIMER_REAL, limits.timeout.ToMilliseconds() / 1000)
        most = self._usual_memory[1]
        if limits.memory_limit_bytes and not 0 <= most < limits.memory_limit_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (limits.memory_limit_bytes, most))

    def _describe(self, dags: list[DAG]) -> None:
        counts = Counter(dag.dag_id for dag in dags)
        first_lines: dict[str, int] = {}
        for dag in sorted(dags, key=lambda dag: dag.source_line):
            if dag.dag_id in first_lines:
                self._add_error(
                    dag.source_line,
                    f"The DAG id {dag.dag_id!r} is already used on line {first_lines[dag.dag_id]} "
                    "of this file: give each DAG its own",
                )
            first_lines.setdefault(dag.dag_id, dag.source_line)
            if counts[dag.dag_id] > 1:
                continue
            try:
                if self._is_extended:
                    apply_policies(dag)
                spec = describe_dag(dag)
                if self._is_extended:
                    spec.warnings.extend([*plugin_warnings(), *policy_warnings()])
                self._parsed.dags.add(spec=spec, line=dag.source_line)
            except AirflowClusterPolicySkipDag:
                continue
            except Exception as error:
                self._fail(error, dag)

    def _line_at(self, frame: FrameType | None) -> int:
        """The line at which the DAG file stands, whatever it has called from there."""
        while frame and frame.f_code.co_filename != self._path:
            frame = frame.f_back
        return frame.f_lineno if frame else 0

    def _fail(self, error: BaseException, dag: DAG | None = None) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, self._usual_memory)
        steps = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == self._path]
        line = lines[-1] if lines else 0
        message = summary(error)
        if isinstance(error, SyntaxError):
            if error.filename == self._path:
                line = error.lineno or 0
            elif error.filename:
                where = error.filename.removeprefix(f"{self._bundle.visible_root}/")
                message += f" (in {where}, line {error.lineno})"
        elif isinstance(error, MemoryError):
            limit = self._job.parse.memory_limit_bytes // MIB
            message = (
                f"MemoryError: the file needs more than the {limit} MiB of memory that loading may "
                "use. Move heavy work into its tasks."
            )
        if dag:
            line = line or getattr(error, "line", 0) or dag.source_line
            message = f"DAG {dag.dag_id!r}: {message.removeprefix(f'{type(error).__name__}: ')}"
        self._add_error(line, message, users_traceback(error) if lines or not dag else "")

    def _give_up(self, number: int, frame: FrameType | None) -> None:
        """Answers from here, since the file might catch an exception and carry on."""
        self._inputs.__exit__()
        self._inputs.volatile = True  # Another time, what it waits for may answer.
        seconds = self._job.parse.timeout.ToTimedelta().total_seconds()
        self._add_error(
            self._line_at(frame),
            f"Timed out: the file was still loading after {seconds:g} s. Move slow work into its "
            "tasks.",
            "".join(_stack_of_file(frame, self._path).format()),
        )
        self._report()
        os._exit(0)

    def _add_error(self, line: int, message: str, details: str = "") -> None:
        self._parsed.errors.add(
            file=self._job.file, line=line, message=one_line(message), traceback=details
        )

    def _report(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_DATA, self._usual_memory)
        names = (name.encode(errors="replace").decode() for name in self._inputs.files)
        self._parsed.read_files.extend(sorted(set(names) - {self._job.file}))
        self._parsed.volatile = self._inputs.volatile
        self._link.report(FromChild(parsed=self._parsed))


def _stack_of_file(frame: FrameType | None, path: str) -> traceback.StackSummary:
    """From where the DAG file begins."""
    stack = users_frames(traceback.extract_stack(frame))
    del stack[: next((i for i, each in enumerate(stack) if each.filename == path), 0)]
    return stack
