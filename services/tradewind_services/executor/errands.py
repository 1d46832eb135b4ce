"""Tests of connections and queries, each in a child of its own. They take no task's slot."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from tradewind.internal.v1.child_pb2 import FromChild, Job
from tradewind.internal.v1.errand_pb2 import Errand, ErrandResult
from tradewind.internal.v1.query_pb2 import Answer, Query
from tradewind.limits import MAX_PAGE_BYTES
from tradewind.reasons import Reason
from tradewind.v1.query_service_pb2 import RunQueryResponse
from tradewind_services.bundles.cache import SnapshotCache, SnapshotError
from tradewind_services.common.data_client import DataClient
from tradewind_services.sandbox.child import Ending
from tradewind_services.sandbox.job import Ask, Roots, SupervisedJob
from tradewind_services.sandbox.masking import Masker
from tradewind_services.sandbox.sandbox import Sandbox

# For the child to tell its database to stop.
_CANCEL_SECONDS = 2.0
_LONGEST_MESSAGE = 2000


class Errands:
    def __init__(
        self,
        sandbox: Sandbox,
        snapshots: SnapshotCache,
        api: DataClient,
        report: Callable[[ErrandResult], None],
    ) -> None:
        self._sandbox, self._snapshots, self._api, self._report = sandbox, snapshots, api, report
        self._running: dict[int, asyncio.Task[ErrandResult]] = {}

    def start(self, errand: Errand) -> None:
        task = self._running[errand.errand_id] = asyncio.create_task(self._run(errand))
        task.add_done_callback(partial(self._finish, errand.errand_id))

    def cancel(self, errand_id: int) -> None:
        if task := self._running.get(errand_id):
            task.cancel()

    def drop_all(self) -> None:
        """Nobody is left to hear of them, and the next leader uses their ids again."""
        while self._running:
            self._running.popitem()[1].cancel()

    def _finish(self, errand_id: int, task: "asyncio.Task[ErrandResult]") -> None:
        if self._running.get(errand_id) is task:
            del self._running[errand_id]
            result = _failure("It was cancelled.") if task.cancelled() else task.result()
            result.errand_id = errand_id
            self._report(result)

    async def _run(self, errand: Errand) -> ErrandResult:
        source = errand.source
        try:
            with ExitStack() as held:
                async with asyncio.timeout(errand.timeout_seconds):
                    roots = Roots(os.devnull, os.devnull, errand.environment)
                    if source.snapshot:
                        snapshot = await self._snapshots.fetch(source.snapshot, errand.team)
                        held.callback(snapshot.release)
                        roots = snapshot.roots(source.file)
                    job = roots.job("", source.airflow_version)
                    job.errand.CopyFrom(errand)
                    job.errand.ClearField("unsaved")
                    child = _ErrandJob(partial(self._ask, errand))
                    result = await child.run(self._sandbox, job)
        except SnapshotError as error:
            return _failure(f"The executor cannot fetch the bundle's files: {error}")
        except TimeoutError:
            message = f"There was no answer in {errand.timeout_seconds:g} s, so it was stopped."
            return _failure(message, Reason.TIMED_OUT)
        return await asyncio.to_thread(child.mask, result)

    async def _ask(self, errand: Errand, query: Query) -> Answer:
        if errand.HasField("unsaved") and query.get_connection == errand.conn_id:
            return Answer(connection=errand.unsaved)
        if query.WhichOneof("kind") in ("get_connection", "get_variable"):
            return await self._api.ask("", query, errand.team)
        message = "Outside a task, a hook may only read connections and variables."
        return Answer(refusal=Answer.Refusal(code="PERMISSION_DENIED", message=message))


class _ErrandJob(SupervisedJob):
    def __init__(self, ask: Ask) -> None:
        super().__init__(ask)
        self._ended = asyncio.Event()
        self._result: ErrandResult | None = None

    async def run(self, sandbox: Sandbox, job: Job) -> ErrandResult:
        """Returns, or is cancelled, only once the child is dead."""
        self._launch(sandbox, job)
        try:
            await self._ended.wait()
        except asyncio.CancelledError:
            self._signal(signal.SIGTERM)
            self._kill_after(_CANCEL_SECONDS, "its result was no longer needed")
            await self._ended.wait()
            raise
        assert self._result is not None
        return self._result

    def mask(self, result: ErrandResult) -> ErrandResult:
        if result.HasField("queried"):
            _mask_rows(self._masker, result.queried)
        else:
            said = result.tested if result.HasField("tested") else result.failure
            said.message = self._masker.mask_text(said.message)[:_LONGEST_MESSAGE].strip()
        return result

    def on_output(self, data: bytes) -> None:
        """Hooks log their statements, which belong in the audit log alone."""

    def _on_reply(self, message: FromChild) -> None:
        if message.HasField("limits"):
            self._limit(message.limits)
            return
        if message.errand_result.WhichOneof("kind") and message.ByteSize() < 2 * MAX_PAGE_BYTES:
            self._result = message.errand_result
        self._kill("it gave no proper result")

    def _conclude(self, ending: Ending) -> None:
        ending = self._release_limits(ending)
        if self._result is None:
            self._result = _failure(f"Its process {ending.description}.")
        self._ended.set()


def _mask_rows(masker: Masker, response: RunQueryResponse) -> None:
    if not masker.finds_any(response.SerializeToString()):
        return
    response.columns[:] = map(masker.mask_text, list(response.columns))
    for row in response.rows:
        for cell in row.cells:
            text = cell.text or cell.number
            if (masked := masker.mask_text(text)) != text:
                cell.text = masked


def _failure(message: str, reason: Reason = Reason.INTERRUPTED) -> ErrandResult:
    return ErrandResult(failure=ErrandResult.Failure(reason=reason, message=message))
