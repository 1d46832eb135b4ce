"""Tells the scheduler of results, once the API holds the snapshot that they came from."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Protocol

from tradewind.internal.v1.scheduler_service_pb2 import BundleReport, FileReport
from tradewind.limits import MIB
from tradewind.wire import timestamp
from tradewind_services.bundles.cache import SnapshotCache, SnapshotError
from tradewind_services.parser.results import Results
from tradewind_services.parser.versions import Version

_GATHER_SECONDS = 0.05
_REPORT_BYTES = 2 * MIB
_RETRY_SECONDS = 2.0
# The API deletes a snapshot that no DAG has used for an hour.
_UPLOAD_LASTS_SECONDS = 600.0


class Outlet(Protocol):
    is_connected: bool
    team: str

    def send_report(self, report: BundleReport) -> None: ...

    def on_all_reported(self) -> None: ...


class Reporter:
    def __init__(self, snapshots: SnapshotCache, outlet: Outlet) -> None:
        self._snapshots = snapshots
        self._outlet = outlet
        self._has_news = asyncio.Event()
        self._uploaded = ("", 0.0)
        self._last_snapshot = ""
        self._fetched_at: datetime | None = None
        self._is_fetch_news = False
        self._next_round = asyncio.Event()

    def note_fetch(self, at: datetime) -> None:
        self._fetched_at, self._is_fetch_news = at, True
        self.wake()

    async def report_now(self) -> None:
        """Return once all that is known now has been sent."""
        self.wake()
        await self._next_round.wait()

    def wake(self) -> None:
        self._has_news.set()

    def start_over(self) -> None:
        """For a new stream, which may lead to a scheduler with another database."""
        self._uploaded = ("", 0.0)
        self._last_snapshot = ""
        self.wake()

    async def run(self, results: Results) -> None:
        while True:
            await self._has_news.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await results.queue.settle()
            self._has_news.clear()
            if not self._outlet.is_connected:
                continue
            try:
                await self._upload_current(results)
            except SnapshotError as error:
                self._report_failure(results, f"The API does not take the bundle's files: {error}")
                await asyncio.sleep(_RETRY_SECONDS)
                self.wake()
                continue
            if self._outlet.is_connected:
                for report in self._reports(results):
                    self._outlet.send_report(report)
                self._outlet.on_all_reported()
                self._next_round.set()
                self._next_round = asyncio.Event()

    async def _upload_current(self, results: Results) -> None:
        while results.version and not self._is_uploaded(results.version):
            snapshot = results.version.snapshot.hold()
            try:
                await self._snapshots.upload(snapshot, self._outlet.team)
            finally:
                snapshot.release()
            self._uploaded = (snapshot.digest, time.monotonic())

    def _is_uploaded(self, version: Version) -> bool:
        digest, at = self._uploaded
        return digest == version.snapshot.digest and time.monotonic() - at < _UPLOAD_LASTS_SECONDS

    def _report_failure(self, results: Results, message: str) -> None:
        whole = FileReport()
        whole.errors.add(message=message)
        self._outlet.send_report(BundleReport(files=[whole]))
        # So that the next report takes this error back.
        results.unreported.add("")

    def _reports(self, results: Results) -> Iterator[BundleReport]:
        version, catalog = results.version, results.catalog
        head = BundleReport()
        if version:
            head.snapshot, head.airflow_version = version.snapshot.digest, version.airflow_version
            if commit := version.snapshot.manifest.commit:
                head.MergeFrom(BundleReport(commit=commit, fetched_at=timestamp(self._fetched_at)))
        is_fetch_news, self._is_fetch_news = self._is_fetch_news, False
        due = results.unreported - results.outdated
        results.unreported -= due
        report, size = BundleReport(), 0
        stored = version.snapshot.manifest.files if version and due else ()
        digests = {each.path: each.digest for each in stored}
        # Files with DAGs go first, so that one that moves to another file is never absent.
        for file in sorted(due, key=lambda file: (not catalog.owns_any(file), file)):
            if size >= _REPORT_BYTES:
                report.MergeFrom(head)
                yield report
                report, size = BundleReport(), 0
            specs = [dag.spec for dag in catalog.dags(file)]
            errors, digest = catalog.errors(file), digests.get(file)
            size += report.files.add(file=file, dags=specs, errors=errors, digest=digest).ByteSize()
        if is_new := head.snapshot != self._last_snapshot:
            self._last_snapshot = head.snapshot
            report.unchanged_files.extend(catalog.results.keys() - results.outdated - due - {""})
        if is_new or due or is_fetch_news:
            report.MergeFrom(head)
            yield report
