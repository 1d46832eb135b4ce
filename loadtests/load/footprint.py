"""All that a test makes in a deployment, and its removal. Everything carries the test's name."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime

from loadtests.errors import LoadTestError
from loadtests.load.dag_files import Workload
from loadtests.load.delivery import Delivery
from loadtests.load.pacing import as_fast_as_possible
from tradewind.client import (
    AsyncClient,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
)
from tradewind.v1 import bundle_service_pb2 as bundles
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.bundle_service_pb2_grpc import BundleServiceStub

UNLIMITED = -1
NAME = re.compile(r"loadtest_[0-9a-f]{10}")
_LOOK_SECONDS = 0.25


def new_name() -> str:
    return f"loadtest_{secrets.token_hex(5)}"


class Footprint:
    """One bundle with its DAGs and their runs, and a pool for each workload."""

    def __init__(self, name: str, client: AsyncClient, delivery: Delivery, patience: float) -> None:
        self.name = name
        self.has_begun = False
        self.parse_seconds = 0.0
        self._client, self._delivery, self._patience = client, delivery, patience
        self._bundles = BundleServiceStub(client.channel)

    async def set_pool(self, name: str, slots: int) -> None:
        await self._client.set_pools([pb.Pool(name=name, slots=slots, description="A load test's")])

    async def wait_for_queue(self, pool: str, tasks: int) -> None:
        async def waiting() -> int:
            return (await self._client.get_pool(pool)).usage.scheduled_slots

        await self._count_up(waiting, tasks, "task instances were ready")

    async def create(self, workloads: Sequence[Workload]) -> None:
        began, self.has_begun = time.monotonic(), True
        self._put(workloads, None)
        bundle = self._delivery.source(self.name)
        bundle.name, bundle.team, bundle.airflow_version = self.name, self._client.team, 3
        try:
            await self._client.call(
                self._bundles.CreateBundle, bundles.CreateBundleRequest(bundle=bundle)
            )
        except (PermissionDeniedError, InvalidArgumentError, NotFoundError):
            self._delivery.remove(self.name)
            self.has_begun = False
            raise
        total = sum(each.dags for each in workloads)
        await self._count_up(self._count_parsed, total, "DAGs were parsed")
        self.parse_seconds = time.monotonic() - began

    async def publish(self, workloads: Sequence[Workload], due: datetime) -> None:
        """Give the DAGs a schedule."""

        async def scheduled() -> int:
            dags = self._client.list_dags(bundles=[self.name])
            return sum([bool(dag.schedule) async for dag in dags])

        self._put(workloads, due)
        # It refuses after a while if there is much to parse, and the parser goes on.
        with suppress(FailedPreconditionError):
            request = bundles.RefreshBundleRequest(name=self.name)
            await self._client.call(self._bundles.RefreshBundle, request)
        await self._count_up(scheduled, sum(each.dags for each in workloads), "DAGs were scheduled")

    def _put(self, workloads: Sequence[Workload], due: datetime | None) -> None:
        for_parser = {name: text for each in workloads for name, text in each.files(due).items()}
        self._delivery.put(self.name, for_parser)

    async def _count_parsed(self) -> int:
        request = bundles.GetBundleRequest(name=self.name)
        status = (await self._client.call(self._bundles.GetBundle, request)).bundle.status
        if status.error:
            raise LoadTestError(f"The parser cannot read the DAG files: {status.error}")
        if status.failing_file_count:
            async for error in self._client.list_import_errors(bundles=[self.name]):
                raise LoadTestError(f"{error.file} does not load: {error.message}")
        return status.dag_count

    async def _count_up(self, count: Callable[[], Awaitable[int]], goal: int, what: str) -> None:
        best, deadline = -1, 0.0
        while (reached := await count()) < goal:
            if reached > best:
                best, deadline = reached, time.monotonic() + self._patience
            if time.monotonic() > deadline:
                raise LoadTestError(
                    f"Only {reached:,} of {goal:,} {what}, and no more for {self._patience:g} s."
                )
            await asyncio.sleep(_LOOK_SECONDS)

    async def remove(self) -> None:
        """It may be called however far the test came, and again."""
        client = self._client
        try:
            with suppress(NotFoundError):
                await client.call(
                    self._bundles.DeleteBundle, bundles.DeleteBundleRequest(name=self.name)
                )
            while dag_ids := await self._dag_ids():
                await as_fast_as_possible(self._delete_dag, dag_ids)
            for pool in [each.name async for each in client.list_pools()]:
                if pool.startswith(self.name):
                    await client.delete_pool(pool)
        finally:
            self._delivery.remove(self.name)

    async def _dag_ids(self) -> list[str]:
        dags = self._client.list_dags(bundles=[self.name], include_inactive=True)
        return [dag.dag_id async for dag in dags]

    async def _delete_dag(self, dag_id: str) -> None:
        client, deadline = self._client, time.monotonic() + self._patience
        unfinished = [pb.RUN_STATE_QUEUED, pb.RUN_STATE_RUNNING]
        while True:
            try:
                await client.delete_dag(dag_id)
                return
            except FailedPreconditionError:
                if time.monotonic() > deadline:
                    raise
            async for run in client.list_runs(dag_id, states=unfinished):
                # As failures they would set off alerts.
                await client.mark_run(dag_id, run.run_id, "success")
            await asyncio.sleep(_LOOK_SECONDS)
