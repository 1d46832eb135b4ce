"""Time every list and page RPC, with its filters and orders, on 10 million task instances."""

import random
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from google.protobuf.message_factory import GetMessageClass

from loadtests.demo.deployment import USERS, Demo, run_demo
from loadtests.demo.reads import METHODS, Case, cases
from loadtests.demo.scale import Size, add_busy_dags, enlarge
from loadtests.load.samples import percentile
from tradewind.cli.options import Output, command_group
from tradewind.cli.output import Format, print_records
from tradewind.client import Client

app = command_group("Time reads on a long history, one after another, over gRPC.")
# In these the server builds its statements, and Postgres first touches its shared memory.
_WARM_UP_ROUNDS = 3


def _time(client: Client, case: Case) -> float:
    method = METHODS[case.method]
    request: Any = GetMessageClass(method.input_type)(**case.fields)
    stub: Any = client.channel.unary_unary(
        f"/{method.containing_service.full_name}/{method.name}",
        type(request).SerializeToString,
        GetMessageClass(method.output_type).FromString,
    )
    if case.depth:
        request.skip = case.depth
        request.page_token, request.skip = client.call(stub, request).next_page_token, 0
    began = time.perf_counter()
    client.call(stub, request)
    return (time.perf_counter() - began) * 1000


def _measure(demo: Demo, calls: int, only: str) -> list[dict[str, object]]:
    """Round by round, so that a passing disturbance is spread over all the cases."""
    times, chance = defaultdict(list), random.Random()
    with ExitStack() as stack:
        address = demo.state.grpc_address
        clients = {name: stack.enter_context(Client(address, demo.session(name))) for name in USERS}
        for _ in range(_WARM_UP_ROUNDS + calls):
            for case in cases(demo, chance):
                if only in f"{case.method} {case.name}":
                    times[case.method, case.name].append(_time(clients[case.user], case))
    records: list[dict[str, object]] = []
    for (method, name), every in times.items():
        taken = sorted(every[_WARM_UP_ROUNDS:])
        figures = {f"p{each}_ms": round(percentile(taken, each), 1) for each in (50, 99)}
        records.append({"method": method, "case": name, **figures})
    return records


@app.command()
def main(
    instances: Annotated[int, typer.Option(min=200_000, help="In the history.")] = 10_000_000,
    calls: Annotated[int, typer.Option(min=1, help="Of each case.")] = 100,
    only: Annotated[str, typer.Option(help="A part of the names of some cases.")] = "",
    keep: Annotated[
        Path | None, typer.Option(resolve_path=True, help="A folder, to seed only once.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Ten million take 5 GB, and some minutes to seed."""
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        demo = stack.enter_context(run_demo(folder))
        enlarge(demo, Size(log_mb=1))
        add_busy_dags(demo, instances)
        records = _measure(demo, calls, only)
    print_records(records, ("method", "case", "p50_ms", "p99_ms"), output, "No case matches.")


if __name__ == "__main__":
    app()
