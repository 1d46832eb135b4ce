"""Calls such as people's pages and dashboards make while the load runs."""

import asyncio
import math
import random
import time
from collections.abc import Sequence

from loadtests.load.pacing import OpenLoop
from loadtests.load.samples import Latency, Samples
from tradewind.client import AsyncClient
from tradewind.v1.dag_service_pb2 import GetDagRequest, ListDagsRequest
from tradewind.v1.dag_service_pb2_grpc import DagServiceStub
from tradewind.v1.run_service_pb2 import ListRunsRequest, ListTaskInstancesRequest
from tradewind.v1.run_service_pb2_grpc import RunServiceStub


async def keep_reading(
    client: AsyncClient, dag_ids: Sequence[str], per_second: float, samples: Samples
) -> None:
    """Each read is the first page of a list, or one DAG."""
    dags, runs = DagServiceStub(client.channel), RunServiceStub(client.channel)
    chance = random.Random(0)

    async def read(due: float) -> None:
        dag_id = chance.choice(dag_ids)
        match chance.randrange(5):
            case 0:
                await client.call(dags.ListDags, ListDagsRequest())
            case 1:
                await client.call(dags.GetDag, GetDagRequest(dag_id=dag_id))
            case 2:
                await client.call(runs.ListRuns, ListRunsRequest())
            case 3:
                await client.call(runs.ListRuns, ListRunsRequest(dag_id=dag_id))
            case _:
                await client.call(runs.ListTaskInstances, ListTaskInstancesRequest(dag_id=dag_id))
        samples.latencies[Latency.READ].add(due, time.time() - due)

    async with asyncio.TaskGroup() as calls:
        loop = OpenLoop(read, calls, samples.latencies[Latency.GENERATOR_LAG])
        await loop.offer(per_second, time.time(), math.inf)
